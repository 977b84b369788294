"""Random changes to one scan and its blood together, which leave the two a true pair. Made on the device."""

import jax
import jax.numpy as jnp
from jax import Array

from petif_jax.nets.inputs import Inputs
from petif_jax.nets.timing import window_weights
from petif_jax.training.model import Batch

_DOSE_SD, _PACE_SD = 0.08, 0.12
_LONGEST_DELAY = 6.0  # seconds
_MERGED_FRAMES = (1, 1, 1, 1, 1, 1, 2, 3)
_CUT_SHORT = 0.2  # the share of scans


def vary_timing(key: Array, scan: Batch) -> Batch:
    """The same animal with another injection and dose, other frames, and a faster or slower body."""
    injection_key, frames_key, level_key = jax.random.split(key, 3)
    dose, pace = jnp.exp(jnp.array([_DOSE_SD, _PACE_SD]) * jax.random.normal(level_key, (2,)))
    merge, start, duration = _other_frames(frames_key, scan.inputs)
    mix = merge @ _other_injection(injection_key, scan.inputs)
    known = (duration > 0) & (mix @ (scan.weight == 0) < 0.01)
    inputs = Inputs(
        jnp.tensordot(dose * mix, scan.inputs.values, 1), pace * start, pace * duration, duration > 0
    )
    varied = Batch(inputs, known * dose * (mix @ scan.target), known * (merge @ scan.weight))
    # With so little blood left there would be nothing to learn from.
    return jax.tree.map(lambda new, old: jnp.where(varied.target.max() > 0, new, old), varied, scan)


def _other_injection(key: Array, scan: Inputs) -> Array:
    """The matrix over frames by which part of the dose comes later, in any curve of a linear body."""
    share, delay = jax.random.uniform(key, (2,)) ** 2
    edges = jnp.stack([scan.start, scan.start + jnp.maximum(scan.duration, 0.01)], -1)
    late = window_weights(edges - _LONGEST_DELAY * delay, scan)[:, 0]
    return (1 - share) * jnp.eye(len(edges)) + share * late


def _other_frames(key: Array, scan: Inputs) -> tuple[Array, Array, Array]:
    """Neighbours merged or the last dropped: the matrix from old frames to new, their starts and lengths."""
    merge_key, cut_key = jax.random.split(key)
    index, size = jnp.arange(len(scan.start)), jax.random.choice(merge_key, jnp.array(_MERGED_FRAMES))
    end = scan.start.max() * (0.5 + 0.5 / _CUT_SHORT * jax.random.uniform(cut_key))
    # The first frame stays alone, since it is often a long baseline.
    member = (index[:, None] == -(-index // size)) & scan.present & (scan.start <= end)
    duration = member @ scan.duration
    start = jnp.where(duration > 0, scan.start[member.argmax(1)], 0)
    return member * scan.duration / jnp.maximum(duration, 1e-6)[:, None], start, duration
