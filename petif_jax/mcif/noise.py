"""How far a region's curve may lie from the model: counting noise, and slow drift in proportion to activity.

Late frames hold so many counts that, weighted by counts alone, a few per cent of motion would decide the
input's tail.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from petif_jax.arrays import Values
from petif_jax.frames import Frames
from petif_jax.tracer import F18_HALF_LIFE

_BASELINE = 30.0  # seconds before the arrival that still count
_JITTER = 0.008  # frame to frame, of a region's activity
_FIRST_PASS = 0.03  # the same while the bolus passes, whose shape the model only approximates
_UNMIXED = 0.5  # the share of a vein's first pass that the arteries do not see
_WANDER = 0.01  # slow, over log time
_CREEP = 0.03  # steady, over an hour
_FOLLOWED = 0.5  # the share of all that which is left after motion correction
_COUNT_LEVELS = np.geomspace(1e-5, 30, 42)  # variance of a one-second frame over squared mean activity
_DRIFT_LEVELS = np.geomspace(0.5, 64, 8)  # factors on the drift's variance
_DRIFT_SPREAD = 1.2  # the prior SD of their logarithm
TYPICAL_COUNTS = 0.02


class NoiseLevels(NamedTuple):
    counts: Float[Values, " regions"]
    drift: Float[Values, " regions"]


class Noise(NamedTuple):
    """Each region's covariance in a basis where it is diagonal: counts + drift x `drift_shape`.

    Both arrays are zero for a frame or a region that is only padding, so it has no weight.
    """

    basis: Float[Values, "regions frames frames"]
    drift_shape: Float[Values, "regions frames"]

    def variance(self, levels: NoiseLevels) -> Values:
        return levels.counts[:, None] + levels.drift[:, None] * self.drift_shape

    def whiten(self, differences: Float[Values, "... regions frames"], levels: NoiseLevels) -> Values:
        """`differences` as independent unit normals. NumPy in gives NumPy out."""
        with jax.default_matmul_precision("highest"):
            return (self.basis @ differences[..., None])[..., 0] / self.variance(levels) ** 0.5


def describe_noise(
    frames: Frames,
    values: np.ndarray,
    onset: float,
    vein_until: float = -np.inf,
    followed: np.ndarray | bool = False,
) -> Noise:
    """The shape of the noise on `values` (regions, frames). The fit finds its levels.

    Until `vein_until` seconds, the first region is a vein that carries the dose before it has mixed.
    `followed` marks the regions whose motion has been corrected.
    """
    # Frames long before the tracer arrives are empty, and would pass for evidence that there is no noise.
    skipped = int(np.sum(frames.end < onset - _BASELINE))
    frames, values = Frames(*(edge[skipped:] for edge in frames)), values[:, skipped:]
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
    unmixed = _UNMIXED * np.outer(np.arange(len(values)) == 0, frames.start < vein_until)
    relative = relative * np.where(followed, _FOLLOWED**2, 1).reshape(-1, 1, 1)
    relative = relative + unmixed[:, :, None] * unmixed[:, None] * (1 + np.eye(len(elapsed)) / 4)
    scaled = level / count_sd
    shape, vectors = np.linalg.eigh(scaled[:, :, None] * relative * scaled[:, None])
    before = (skipped, 0)
    return Noise(
        np.pad(vectors.mT / count_sd[:, None], ((0, 0), before, before)), np.pad(shape, ((0, 0), before))
    )


def likeliest_levels(noise: Noise, squares: Float[Array, "regions frames"]) -> NoiseLevels:
    """The levels that suit the expected squares of the residuals in the noise's basis."""
    chex.assert_equal_shape([squares, noise.drift_shape])
    variance = _COUNT_LEVELS[:, None, None, None] + _DRIFT_LEVELS[:, None, None] * noise.drift_shape
    # Two sums, so that the logarithms and divisions are made once for all the fit's rounds.
    real = noise.drift_shape > 0
    misfit = jnp.einsum("rf,cdrf->cdr", squares, real / variance, precision="highest")
    misfit += jnp.sum(jnp.log(variance), -1, where=real)
    misfit += (np.log(_DRIFT_LEVELS)[:, None] / _DRIFT_SPREAD) ** 2
    # A weighted mean over the grid, not its best point: the result must not jump with the data.
    weight = jax.nn.softmax(-misfit / 2, (0, 1))
    return NoiseLevels(
        jnp.exp(jnp.sum(weight.sum(1) * np.log(_COUNT_LEVELS)[:, None], 0)),
        jnp.exp(jnp.sum(weight.sum(0) * np.log(_DRIFT_LEVELS)[:, None], 0)),
    )
