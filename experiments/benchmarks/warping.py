"""Batched DTW beside dtaidistance's threaded C."""

from collections.abc import Iterator

import jax.numpy as jnp
import numpy as np

from experiments.benchmarks.case import Case, Size
from petif_jax.metrics import dtw


def cases(size: Size) -> Iterator[Case]:
    for length, count in {"small": ((20, 256), (200, 48)), "large": ((20, 1024), (200, 192))}[size]:
        yield _all_pairs(length, count)


def _all_pairs(length: int, count: int) -> Case:
    """Every curve of one set with every curve of another, which is the form that the peer threads."""
    from dtaidistance.dtw import distance_matrix_fast

    curves = np.random.default_rng(0).normal(size=(2 * count, length)).cumsum(1)
    first, second = jnp.asarray(curves[:count, None]), jnp.asarray(curves[count:])
    block = ((0, count), (count, 2 * count))

    def agreement(ours: np.ndarray, theirs: np.ndarray) -> str:
        error = np.abs(ours.ravel() / np.square(theirs) - 1).max()
        assert error < 1e-4, error
        return f"within {error:.0e}"

    return Case(
        f"DTW, {count**2} pairs of length {length}",
        "dtaidistance",
        lambda: np.asarray(dtw(first, second)),
        lambda: distance_matrix_fast(curves, block=block, compact=True, use_pruning=False),
        agreement,
    )
