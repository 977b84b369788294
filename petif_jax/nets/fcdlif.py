"""FC-DLIF: a 3D ResNet on each frame, then convolutions over time. Also the paper's baseline."""

from itertools import pairwise

import chex
import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.nn import initializers

from petif_jax.arrays import Values
from petif_jax.nets.cells import convolve
from petif_jax.nets.spatial import (
    SMALLEST_GRID,
    Features,
    FrameByFrame,
    Images,
    blocks,
    each_frame,
    mean_weights,
)


class SpatialExtractor(nnx.Module):
    """32 features of each frame, computed in the images' precision."""

    def __init__(self, pools: int, *, rngs: nnx.Rngs) -> None:
        self.blocks = blocks((8, 8, 16, 16, 32), pools, residual=True, rngs=rngs)
        self.cuboid = nnx.Param(_near_mean(rngs, (*SMALLEST_GRID, 32, 32), spread=1.0))

    def __call__(self, images: Images) -> Features:
        return each_frame([*self.blocks, self._last_layer], images)

    def _last_layer(self, volumes: Array) -> Array:
        return jax.nn.relu(convolve(volumes, self.cuboid[...].astype(volumes.dtype), 0))


class TemporalExtractor(nnx.Module):
    """Four convolutions of length 3 with edge padding, and ELU between them."""

    def __init__(self, *, rngs: nnx.Rngs) -> None:
        shapes = [(3, *widths) for widths in pairwise((32, 16, 8, 4, 1))]
        self.kernels = nnx.List([nnx.Param(_near_mean(rngs, shape, spread=0.3)) for shape in shapes])

    def __call__(self, features: Features, present: Values) -> Array:
        chex.assert_shape(features, (*present.shape, 32))
        taps = jnp.arange(present.shape[1])[:, None] + jnp.arange(-1, 2)
        taps = jnp.clip(taps, 0, present.sum(1)[:, None, None] - 1)  # each scan ends at its own last frame
        for index, kernel in enumerate(self.kernels):
            windows = jax.vmap(lambda scan, rows: scan[rows])(
                jax.nn.elu(features) if index else features, taps
            )
            features = jnp.einsum("bftc,tco->bfo", windows, kernel[...])
        return features[..., 0]


class FCDLIF(FrameByFrame):
    def __init__(self, pools: int = 4, *, rngs: nnx.Rngs) -> None:
        self.spatial = SpatialExtractor(pools, rngs=rngs)
        self.temporal = TemporalExtractor(rngs=rngs)

    def features(self, images: Images) -> Features:
        return self.spatial(images)

    def curve(self, features: Features, present: Values) -> Array:
        return self.temporal(features, present)


class DLIFBaseline(FrameByFrame):
    """Built to its published outline and size only: 92,104 weights for a fixed number of 42 frames."""

    def __init__(self, frames: int = 42, pools: int = 4, *, rngs: nnx.Rngs) -> None:
        self.spatial = blocks((4, 16, 24, 24), pools, residual=False, rngs=rngs)
        self.temporal = nnx.List([nnx.Conv(24, 48, 5, rngs=rngs), nnx.Conv(48, 10, 5, rngs=rngs)])
        self.dense = nnx.Linear(10 * frames, frames, rngs=rngs)

    def features(self, images: Images) -> Features:
        return each_frame(self.spatial, images)

    def curve(self, features: Features, present: Values) -> Array:
        for layer in self.temporal:
            features = jax.nn.elu(layer(features))
        return self.dense(features.reshape(len(features), -1))


def _near_mean(rngs: nnx.Rngs, shape: tuple[int, ...], *, spread: float) -> Array:
    """Random weights that sum to one for each output.

    A common level then passes with a positive sign, so no ReLU starts dead and no ELU saturated.
    """
    noise = initializers.lecun_normal()(rngs.params(), shape)
    noise -= noise.mean(tuple(range(len(shape) - 1)))
    return spread * noise + mean_weights(rngs.params(), shape)
