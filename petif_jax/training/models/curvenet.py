"""Region curves on any frames in, and a loss for what Ki needs: the area and the tail as well as the peak."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from petif_jax.errors import InputError
from petif_jax.nets.curvenet import CurveNet
from petif_jax.scan import Curves
from petif_jax.training.config import Config
from petif_jax.training.domain import Domain
from petif_jax.training.model import Batch, Encoded, Model, on_own_frames, require_activity
from petif_jax.training.models.augment import vary_timing

_GAIN_SD = 0.03  # of each region, for the way that it is drawn
_NOISE_SD = 0.04  # of a frame of one second
# In thousandths of the epochs.
_WARM_UP, _DECAY = optax.linear_schedule(0.2, 1.0, 24), optax.cosine_decay_schedule(1.0, 1000)


def _encode(curves: Curves, factor: float, config: Config, domain: Domain) -> Encoded:
    values = curves.values.T * factor
    require_activity(curves)
    # Only in SUV does the level say anything about the animal.
    scale = 1.0 if domain.unit == "SUV" else float(np.abs(values).mean()) / 3
    return on_own_frames(values / scale, curves.frames, scale)


def width_of(config: Config) -> int:
    if not 1 <= config.options["width"] <= 1024:
        raise InputError("width must be from 1 to 1024")
    return config.options["width"]


def _loss(predicted: Array, batch: Batch) -> Array:
    """Three relative errors of each scan: by frame for the peak, by second for the tail, and the area's."""
    known = batch.weight > 0
    predicted, target, seconds = predicted * known, batch.target, known * batch.inputs.duration
    share = seconds / seconds.sum(-1, keepdims=True)
    level = jnp.sum(share * jnp.abs(target), -1, keepdims=True)
    peak = jnp.sum((predicted - target) ** 2, -1) / jnp.sum(target**2, -1)
    tail = jnp.log((predicted + 0.1 * level) / (jnp.maximum(target, 0) + 0.1 * level))
    area = jnp.cumsum(share * (predicted - target), -1) / level
    errors = jnp.stack([peak, jnp.sum(share * tail**2, -1), jnp.sum(share * area**2, -1)], -1)
    # Roots, so that one scan with a faulty blood record cannot outweigh the others.
    return jnp.sum(jnp.array([1, 0.5, 0.5]) * jnp.sqrt(errors + 1e-5), -1)


def _augment(key: Array, scan: Batch, config: Config) -> Batch:
    timing_key, gain_key, noise_key = jax.random.split(key, 3)
    scan = vary_timing(timing_key, scan)
    values, seconds = scan.inputs.values, jnp.maximum(scan.inputs.duration, 1)[:, None]
    gains = 1 + _GAIN_SD * jax.random.normal(gain_key, values.shape[1:])
    noise = _NOISE_SD * jax.random.normal(noise_key, values.shape) / jnp.sqrt(seconds)
    return scan.with_values(values * (gains + noise))


def _optimizer(config: Config) -> optax.GradientTransformation:
    return optax.chain(
        optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99), optax.add_decayed_weights(0.05)
    )


MODEL = Model(
    Config("curvenet", epochs=250, batch_size=8, learning_rate=4e-3, runs=5, options={"width": 48}),
    takes="curves",
    frames="any",
    encode=_encode,
    build=lambda config, domain, rngs: CurveNet(len(domain.regions), width_of(config), rngs=rngs),
    loss=_loss,
    augment=_augment,
    optimizer=_optimizer,
    schedule=lambda done: _WARM_UP(1000 * done) * _DECAY(1000 * done),
    reads_seconds=True,
    takes_turns=True,
    tuning={"epochs": 40, "learning_rate": 5e-4},
)
