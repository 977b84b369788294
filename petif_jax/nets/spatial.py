"""The parts that the image networks share: blocks of 3D convolutions, applied to each frame alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import chex
import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.nn import initializers
from jaxtyping import Float

from petif_jax.arrays import Values
from petif_jax.nets import cells, planes
from petif_jax.nets.inputs import Inputs

Images: TypeAlias = Float[Values, "scans frames x y z"]
Features: TypeAlias = Float[Array, "scans frames features"]
SMALLEST_GRID = (4, 2, 2)
_PLANE = 2400  # voxels in one matrix product on a CPU


def pool_count(grid: Sequence[int]) -> int:
    """Four pools, or as many as halve a coarser grid evenly and leave `SMALLEST_GRID`."""

    def fits(pools: int) -> bool:
        pairs = zip(grid, SMALLEST_GRID, strict=True)
        return all(size % 2**pools == 0 and size >> pools >= least for size, least in pairs)

    return max(filter(fits, range(5)))


class Block(nnx.Module):
    """Two 3x3x3 convolutions with ReLU and no bias, then a max-pool if asked for."""

    def __init__(self, inputs: int, outputs: int, *, residual: bool, pool: bool, rngs: nnx.Rngs) -> None:
        self.residual, self.pool = residual, pool
        he = initializers.he_normal()
        self.first = nnx.Param(he(rngs.params(), (3, 3, 3, inputs, outputs)))
        # Activity is never negative and there is no bias, so a channel that starts below zero stays dead.
        # A residual block therefore starts close to its skip, and the skip as a weighted mean.
        self.second = nnx.Param((0.25 if residual else 1) * he(rngs.params(), (3, 3, 3, outputs, outputs)))
        projects = residual and inputs != outputs
        self.skip = nnx.Param(mean_weights(rngs.params(), (inputs, outputs))) if projects else None

    def __call__(self, volumes: Array) -> Array:
        """Takes and gives (n, x, y, z, channels)."""
        layout = planes if on_cpu() else cells
        first, second = (kernel[...].astype(volumes.dtype) for kernel in (self.first, self.second))
        x = layout.fold(volumes, second.shape[-1])
        y = layout.convolve_twice(x, first, second)
        if self.residual:
            y += x if self.skip is None else layout.mix(x, self.skip[...].astype(x.dtype))
        return jax.nn.relu(layout.unfold(y, pool=self.pool))


class FrameByFrame(nnx.Module, ABC):
    """A network that first takes features from each frame alone, so that cores can share out the frames."""

    @abstractmethod
    def features(self, images: Images) -> Features: ...

    @abstractmethod
    def curve(self, features: Features, present: Values) -> Array: ...

    def __call__(self, inputs: Inputs) -> Array:
        return self.curve(self.features(inputs.values), inputs.present)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def blocks(widths: Sequence[int], pools: int, *, residual: bool, rngs: nnx.Rngs) -> nnx.List:
    """A chain from one channel through `widths`, with a pool after each of the first `pools` blocks."""
    pairs = enumerate(zip((1, *widths), widths, strict=False))
    return nnx.List([Block(*pair, residual=residual, pool=index < pools, rngs=rngs) for index, pair in pairs])


def mean_weights(key: Array, shape: tuple[int, ...]) -> Array:
    """Random positive weights that sum to one for each output, which is the last axis."""
    weights = jax.random.uniform(key, shape) ** 2
    return weights / weights.sum(tuple(range(len(shape) - 1)))


def each_frame(layers: Iterable[Callable[[Array], Array]], images: Images) -> Features:
    """Passes each frame through `layers`, and takes each channel's mean over what is left of the volume."""
    chex.assert_rank(images, 5)
    volumes = jnp.reshape(images, (-1, *images.shape[2:], 1))

    def extract(volumes: Array) -> Array:
        for layer in layers:
            volumes = layer(volumes)
        return volumes.mean((1, 2, 3), dtype=jnp.float32)

    if on_cpu():
        # A few frames' activations fit in the cache. A batch's take gigabytes, so most are computed twice.
        most = max(_PLANE // (images.shape[3] * images.shape[4]), 1)
        count = max(count for count in range(1, most + 1) if len(volumes) % count == 0)
        sparing = jax.checkpoint(extract, policy=jax.checkpoint_policies.save_only_these_names(planes.KEPT))
        features = jax.lax.map(sparing, volumes.reshape(-1, count, *volumes.shape[1:]))
    else:
        features = extract(volumes)
    return features.reshape(*images.shape[:2], -1)
