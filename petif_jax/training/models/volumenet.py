"""The cropped image on any frames in, curvenet's loss, and varied blur, noise, place and timing."""

from dataclasses import replace

import jax
import jax.numpy as jnp
from jax import Array

from petif_jax.nets.volumenet import VolumeNet, smooth
from petif_jax.training.config import Config
from petif_jax.training.model import Batch
from petif_jax.training.models import curvenet, fcdlif
from petif_jax.training.models.augment import vary_timing

_BLUR = (0.15, 0.5)  # the range of its SD, in voxels
_MOST_NOISE = 0.3  # the SD at 1 SUV in a frame of one second


def _augment(key: Array, scan: Batch, config: Config) -> Batch:
    timing_key, blur_key, shift_key, noise_key = jax.random.split(key, 4)
    scan = vary_timing(timing_key, scan)
    sigma = jax.random.uniform(blur_key, minval=_BLUR[0], maxval=_BLUR[1])
    images = smooth(scan.inputs.values, sigma, jax.random.uniform(shift_key, (3,), minval=-0.4, maxval=0.4))
    variance = jnp.maximum(images, 0) / jnp.maximum(scan.inputs.duration, 1)[:, None, None, None]
    noisy = images + jnp.sqrt(variance) * _noise(noise_key, images.shape)
    return scan.with_values(noisy)


def _noise(key: Array, shape: tuple[int, ...]) -> Array:
    """Each frame reads another stretch of one row of random numbers, which costs far less than its own."""
    row_key, start_key, level_key = jax.random.split(key, 3)
    size = shape[1] * shape[2] * shape[3]
    row = _MOST_NOISE * jax.random.uniform(level_key) * jax.random.normal(row_key, (2 * size,))
    starts = jax.random.randint(start_key, shape[:1], 0, size)
    return jax.vmap(lambda start: jax.lax.dynamic_slice(row, (start,), (size,)))(starts).reshape(shape)


MODEL = curvenet.MODEL._replace(
    defaults=replace(
        curvenet.MODEL.defaults,
        model="volumenet",
        epochs=100,
        batch_size=4,
        runs=3,
        options={"grid": (32, 16, 16), "width": 48},
    ),
    takes="image",
    encode=fcdlif.MODEL.encode,
    build=lambda config, domain, rngs: VolumeNet(curvenet.width_of(config), rngs=rngs),
    augment=_augment,
)
