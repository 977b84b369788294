"""Random changes to one training scan, made on the device. An image has the shape (frames, x, y, z)."""

import jax
import jax.numpy as jnp
import optax
from jax import Array

from petif_jax.nets.inputs import Inputs, window_weights
from petif_jax.training.model import Batch

_SMALL_MEAN, _SMALL_TERMS = 4.0, 16  # a count above 16 at a mean of 4 has a chance of 1e-6
_DOSE_SD, _PACE_SD = 0.08, 0.12
_LONGEST_DELAY = 6.0  # seconds
_MERGED_FRAMES = (1, 1, 1, 1, 1, 1, 2, 3)
_CUT_SHORT = 0.2  # the share of scans


def poisson_noise(key: Array, image: Array) -> Array:
    """The FC-DLIF paper's noise: I + Poisson(p I) - p I, with one p from 0 to 1 for the image."""
    level_key, count_key = jax.random.split(key)
    mean = jnp.maximum(image, 0) * jax.random.uniform(level_key)
    return image + poisson(count_key, mean) - mean


def poisson(key: Array, mean: Array) -> Array:
    """Poisson counts by inversion of one uniform number each, in a single pass with no loop.

    `jax.random.poisson` rejects and redraws the whole array, which costs more than a training step.
    Above a mean of 4 the quantile is a Cornish-Fisher series, within 0.002 in probability.
    """
    uniform = jax.random.uniform(key, mean.shape, minval=1e-7)
    term = jnp.exp(-mean)
    below, small = term, jnp.zeros_like(mean)
    for count in range(1, _SMALL_TERMS + 1):
        small += uniform > below
        term *= mean * (1 / count)
        below += term
    z, root = 2**0.5 * jax.lax.erf_inv(2 * uniform - 1), jnp.sqrt(jnp.maximum(mean, _SMALL_MEAN))
    large = jnp.floor(mean + root * z + (z**2 + 2) / 6 - z * (z**2 + 2) / (72 * root))
    return jnp.where(mean < _SMALL_MEAN, small, jnp.maximum(large, 0))


def random_flips(key: Array, image: Array) -> Array:
    """Reverses each axis half of the time: a header may be wrong about prone and supine, or head and tail."""
    for axis, flip in enumerate(jax.random.bernoulli(key, shape=(3,)), 1):
        index = jnp.arange(image.shape[axis])
        image = jnp.take(image, jnp.where(flip, index[::-1], index), axis, mode="clip")
    return image


def vary_timing(key: Array, scan: Batch) -> Batch:
    """The same animal with another injection, dose, schedule and pace. Tissue and blood stay a true pair."""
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
    return optax.tree.where(varied.target.max() > 0, varied, scan)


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
