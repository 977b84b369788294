"""Many small problems through one compiled function, on every core."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import numpy as np

from petif_jax.frames import Frames
from petif_jax.kinetics.sampled import Input

Item = TypeVar("Item")
Result = TypeVar("Result")
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, a call on each core: XLA does not spread a small problem over cores by itself."""
    pool = ThreadPoolExecutor(CORES)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)


def in_chunks(function: Callable[..., Any], *batched: Any, size: int) -> Any:
    """Calls `function` on `size` rows of its arguments at a time, and joins the results on the host.

    The last chunk is filled up, so that any number of rows needs one compilation.
    """
    count = len(jax.tree.leaves(batched)[0])

    def run(first: int) -> Any:
        rows = np.minimum(np.arange(first, first + size), count - 1)
        return jax.device_get(function(*jax.tree.map(lambda array: array[rows], batched)))

    results = [run(0)] if count <= size else list(in_threads(run, range(0, count, size)))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)


def padded_length(count: int) -> int:
    """One of a few lengths, so that different frame schedules share a compilation."""
    return int(24 * 2 ** max(0, np.ceil(np.log2(count / 24))))


def pad(values: np.ndarray, *, repeat: bool = False) -> np.ndarray:
    """Lengthens the last axis to `padded_length` with zeros, or by repeating its last entry."""
    widths = [(0, 0)] * (values.ndim - 1) + [(0, padded_length(values.shape[-1]) - values.shape[-1])]
    return np.pad(values, widths, "edge" if repeat else "constant")


def pad_times(timed: Frames | Input) -> Any:
    """Frames or an input with the last entry repeated up to `padded_length`."""
    return type(timed)(*(pad(np.asarray(values), repeat=True) for values in timed))
