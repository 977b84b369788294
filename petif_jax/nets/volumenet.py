"""A small network from an image to blood. It draws its own soft regions and hands their curves to a CurveNet.

A voxel is judged by its own course and by that of its surroundings, never by its place. So the animal's pose
does not matter, and all work in space is done on a few images of fixed times and not on every frame.
"""

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from petif_jax.arrays import Values
from petif_jax.imaging.blur import gaussian_matrix
from petif_jax.nets.curvenet import CurveNet, compress
from petif_jax.nets.inputs import Inputs, arrival, window_weights

_PHASES = np.array([-10, 15, 45, 150, 600, 1500, 3000.0])  # seconds from arrival
_SURROUNDINGS = 1 / 14  # the SD of their blur, over the grid's width
_HIDDEN = 12
# The regions at the start of training, as powers of a voxel's activity in each phase.
_FIRST_REGIONS = np.array([
    [2, 5, 3, 0, -1, -1],  # blood
    [2, 2, 0, 0, 1, 3],  # the heart's wall
    [-2, -1, 4, 4, 0, -3],  # liver and kidneys
    [0, 0, 0, 0, 0, 0],  # the whole body
    [1, 2, 0, -1, -1, 0],  # lungs and veins
], np.float32)  # fmt: skip


class VolumeNet(nnx.Module):
    def __init__(self, width: int, *, rngs: nnx.Rngs) -> None:
        self.spatial = SoftRegions(rngs=rngs)
        self.temporal = CurveNet(len(_FIRST_REGIONS), width, rngs=rngs)

    def __call__(self, inputs: Inputs) -> Array:
        chex.assert_shape(inputs.values, (*inputs.present.shape, None, None, None))
        return self.temporal(inputs._replace(values=jax.vmap(self.spatial)(inputs)))


class SoftRegions(nnx.Module):
    """From one scan's images (frames, x, y, z) to curves (frames, regions), as weighted means of voxels."""

    def __init__(self, *, rngs: nnx.Rngs) -> None:
        regions, phases = _FIRST_REGIONS.shape
        first = jax.random.normal(rngs.params(), (_HIDDEN, 2 * phases)) / np.sqrt(phases)
        self.hidden, self.bias = nnx.Param(first), nnx.Param(jnp.zeros((_HIDDEN, 1)))
        self.powers = nnx.Param(jnp.zeros((regions, 2 * phases + _HIDDEN)))

    def __call__(self, scan: Inputs) -> Array:
        voxels = jnp.reshape(scan.values, (len(scan.values), -1))
        total = voxels.mean(1)
        phases = window_weights(arrival(total, scan) + _PHASES, scan)
        own = (phases / jnp.maximum(phases @ total, 1e-6)[:, None] / 4) @ voxels
        around = smooth(own.reshape(-1, *scan.values.shape[1:]), _SURROUNDINGS * scan.values.shape[-1])
        own, around = compress(own), compress(around.reshape(own.shape))
        features = jnp.vstack([own, 3 * (own - around)])
        features = jnp.vstack([features, jax.nn.relu(self.hidden[...] @ features + self.bias[...])])
        scores = _FIRST_REGIONS @ own + 3 * self.powers[...] @ features
        return voxels @ jax.nn.softmax(scores, -1).T


def smooth(volumes: Values, sigma: Array | float, shift: Array | tuple[float, ...] = (0, 0, 0)) -> Array:
    """Volumes (..., x, y, z) under a Gaussian blur and a shift, both in voxels."""
    places = [jnp.arange(count, dtype=float) for count in volumes.shape[-3:]]
    x, y, z = (gaussian_matrix(axis + by, axis, sigma) for axis, by in zip(places, shift, strict=True))
    return jnp.einsum("ix,jy,kz,...xyz->...ijk", x, y, z, volumes)
