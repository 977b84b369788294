"""The FC-DLIF paper's model: the cropped image in, a loss weighted by phase, and Poisson noise."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from petif_jax.errors import InputError
from petif_jax.imaging.crop import crop
from petif_jax.metrics import phase_of
from petif_jax.nets.fcdlif import FCDLIF, DLIFBaseline
from petif_jax.nets.spatial import pool_count
from petif_jax.scan import Image
from petif_jax.training.config import Config
from petif_jax.training.domain import Domain
from petif_jax.training.model import Batch, Encoded, Model, on_own_frames
from petif_jax.training.models.augment import poisson_noise, random_flips

# With a voxel of 0 mm, the grid spans the published field.
_FIELD = {"grid": (96, 48, 48), "voxel": 0.0}


def _encode(image: Image, factor: float, config: Config, domain: Domain) -> Encoded:
    if domain.unit != "SUV":  # the size of the noise and of the first weights presumes it
        raise InputError(f"is in {image.unit}, and {config.model} needs SUV; give the dose and the weight")
    assert domain.grid
    volumes = crop(image, domain.grid)
    volumes *= factor
    return on_own_frames(volumes, image.frames)


def _augment(key: Array, scan: Batch, config: Config) -> Batch:
    image, (flip_key, noise_key) = jnp.asarray(scan.inputs.values), jax.random.split(key)
    if config.options["flips"]:
        image = random_flips(flip_key, image)
    if config.options["noise"]:
        image = poisson_noise(noise_key, image)
    return scan.with_values(image)


MODEL = Model(
    Config(
        "fcdlif",
        batch_size=8,
        validation=0.15,
        folds=10,
        runs=10,
        mixed_precision=True,
        options={**_FIELD, "noise": True, "flips": True},
    ),
    takes="image",
    frames="any",
    encode=_encode,
    build=lambda config, domain, rngs: FCDLIF(pool_count(config.options["grid"]), rngs=rngs),
    frame_weights=lambda frames: np.array([0.4, 0.7, 1.0])[phase_of(frames)],
    augment=_augment,
)
# The paper's comparator: the same data and loss, a fixed number of frames, and no augmentation.
BASELINE = MODEL._replace(
    defaults=replace(MODEL.defaults, model="dlif-baseline", options=_FIELD),
    frames="same",
    build=lambda config, domain, rngs: DLIFBaseline(
        len(domain.frames.start), pool_count(config.options["grid"]), rngs=rngs
    ),
    augment=None,
)
