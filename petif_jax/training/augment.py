"""Random changes to one training image, of shape (frames, x, y, z), made on the device."""

import jax
import jax.numpy as jnp
from jax import Array

_SMALL_MEAN, _SMALL_TERMS = 4.0, 16  # a count above 16 at a mean of 4 has a chance of 1e-6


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
