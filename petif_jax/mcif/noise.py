"""How far a region's curve may lie from the model: counting noise, and slow drift in proportion to activity.

Late frames hold so many counts that, weighted by counts alone, a few per cent of motion would decide the
input's tail.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from petif_jax.frames import Frames
from petif_jax.kinetics.types import Values
from petif_jax.tracer import F18_HALF_LIFE

_JITTER = 0.008  # frame to frame, of a region's activity
_FIRST_PASS = 0.03  # the same while the bolus passes, whose shape the model only approximates
_WANDER = 0.01  # slow, over log time
_CREEP = 0.03  # steady, over an hour
_COUNT_LEVELS = np.geomspace(1e-5, 30, 42)  # variance of a one-second frame over squared mean activity
_DRIFT_LEVELS = np.geomspace(0.5, 64, 8)  # factors on the drift's variance


class Noise(NamedTuple):
    """Each region's covariance in a basis where it is diagonal: counts + drift x `drift_shape`."""

    basis: Values  # (regions, frames, frames); rows of zeros for padding
    drift_shape: Values  # (regions, frames)
    counts: Values  # (regions,)
    drift: Values  # (regions,)

    def rotate(self, differences: Array) -> Array:
        return jnp.einsum("rij,rj->ri", self.basis, differences, precision="highest")

    @property
    def sd(self) -> Array:
        return jnp.sqrt(self.counts[:, None] + self.drift[:, None] * self.drift_shape)


def describe_noise(frames: Frames, values: np.ndarray, onset: float, length: int) -> Noise:
    """A first guess for `values` (regions, frames), padded to `length` frames."""
    typical = np.average(np.abs(values), 1, frames.duration)[:, None]
    # Averaging with the neighbours keeps a frame that is low by chance from gaining weight.
    beside = np.pad(np.abs(values), ((0, 0), (1, 1)), "edge")
    level = (beside[:, :-2] + 2 * beside[:, 1:-1] + beside[:, 2:]) / 4 + 0.05 * typical
    count_sd = np.sqrt(level * typical / frames.duration * 2 ** (frames.middle / F18_HALF_LIFE))

    elapsed = np.maximum(frames.middle - onset, 0)
    log_time = np.log(elapsed + 30)
    relative = (
        np.diag(_JITTER**2 + (_FIRST_PASS * np.exp(-elapsed / 60)) ** 2)
        + _WANDER**2 * np.exp(-0.5 * (log_time[:, None] - log_time) ** 2)
        + _CREEP**2 * np.outer(elapsed, elapsed) / 3600**2
    )
    scaled = level / count_sd
    shape, vectors = np.linalg.eigh(scaled[:, :, None] * relative * scaled[:, None])
    extra = (0, length - len(elapsed))
    basis = np.pad(vectors.mT / count_sd[:, None], ((0, 0), extra, extra))
    ones = np.ones(len(values))
    return Noise(*(np.float32(part) for part in (basis, np.pad(shape, ((0, 0), extra)), 0.02 * ones, ones)))


def update_noise(noise: Noise, squares: Array) -> Noise:
    """The likeliest levels, given the expected squares of the rotated residuals (regions, frames)."""
    variance = _COUNT_LEVELS[:, None, None, None] + _DRIFT_LEVELS[:, None, None] * noise.drift_shape
    misfit = jnp.sum(squares / variance + jnp.log(variance), -1, where=noise.drift_shape > 0)
    misfit += (np.log(_DRIFT_LEVELS)[:, None] / 1.2) ** 2
    # A weighted mean over the grid, not its best point: the result must not jump with the data.
    weight = jnp.exp((misfit.min((0, 1)) - misfit) / 2)
    weight /= weight.sum((0, 1))
    counts = jnp.exp(jnp.sum(weight.sum(1) * np.log(_COUNT_LEVELS)[:, None], 0))
    return noise._replace(
        counts=counts, drift=jnp.exp(jnp.sum(weight.sum(0) * np.log(_DRIFT_LEVELS)[:, None], 0))
    )
