"""3x3x3 convolutions for a CPU, as one matrix product for each plane.

XLA's own 3D convolution fills its vector registers with channels, of which there are only eight. Here volumes
are (x, channels, y, z, n), so voxels fill the registers and a plane's products stay in the cache.
"""

from functools import reduce
from itertools import product

import jax
import jax.numpy as jnp
from jax import Array
from jax.ad_checkpoint import checkpoint_name

KEPT = "kept"  # marks the small results that spare the backward pass a block's second convolution
_TAPS = list(product(range(3), repeat=2))
_IN_PLANE = ((0, 0), (1, 1), (1, 1), (0, 0))


def fold(volumes: Array, width: int) -> Array:
    """From (n, x, y, z, channels) to this file's layout."""
    return volumes.transpose(1, 4, 2, 3, 0)


def unfold(folded: Array, *, pool: bool) -> Array:
    if pool:
        x, channels, y, z, n = folded.shape
        folded = folded.reshape(x // 2, 2, channels, y // 2, 2, z // 2, 2, n)
        for axis in (1, 3, 4):
            folded = _larger(folded, axis)
    return checkpoint_name(folded, KEPT).transpose(4, 0, 2, 3, 1)


def mix(folded: Array, matrix: Array) -> Array:
    """A 1x1x1 convolution."""
    return (
        folded * matrix[0, :, None, None, None]
        if len(matrix) == 1
        else jnp.einsum("xi...,io->xo...", folded, matrix)
    )


def convolve_twice(folded: Array, first: Array, second: Array) -> Array:
    """Two zero-padded convolutions with a ReLU between them."""
    return _convolve(jax.nn.relu(_convolve(folded, first)), second)


def _larger(pairs: Array, axis: int) -> Array:
    first, second = jnp.unstack(pairs, axis=axis)
    return jnp.where(checkpoint_name(first >= second, KEPT), first, second)


def _slab(padded: Array, index: Array) -> Array:
    return jax.lax.dynamic_slice_in_dim(padded, index, 3).reshape(3 * padded.shape[1], -1)


def _as_matrix(kernel: Array) -> Array:
    """Rows are (y tap, z tap, output) and columns (x tap, input)."""
    return kernel.transpose(1, 2, 4, 0, 3).reshape(9 * kernel.shape[4], -1)


@jax.custom_vjp
def _convolve(folded: Array, kernel: Array) -> Array:
    x, _, y, z, n = folded.shape
    padded, matrix = jnp.pad(folded, ((1, 1), *_IN_PLANE)), _as_matrix(kernel)

    def plane(index: Array) -> Array:
        parts = (matrix @ _slab(padded, index)).reshape(3, 3, -1, y + 2, (z + 2) * n)
        return reduce(jnp.add, (parts[j, k, :, j : j + y, k * n : (k + z) * n] for j, k in _TAPS))

    return jax.lax.map(plane, jnp.arange(x)).reshape(x, -1, y, z, n)


def _backward(saved: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    """Both gradients from one set of shifted copies of each plane of the cotangent."""
    folded, kernel = saved
    x, channels, y, z, n = folded.shape
    padded, matrix = jnp.pad(folded, ((1, 1), *[(0, 0)] * 4)), _as_matrix(kernel)
    transposed = jax.lax.optimization_barrier(matrix.T)  # folded into the product, it picks a slower kernel
    cotangent = jnp.pad(cotangent, ((0, 1), *_IN_PLANE)).reshape(x + 1, -1, y + 2, (z + 2) * n)

    def plane(state: tuple[Array, Array, Array], index: Array) -> tuple[tuple[Array, Array, Array], Array]:
        slopes, behind, level = state
        own = cotangent[index]
        shifted = jnp.concatenate(
            [own[:, 2 - j : 2 - j + y, (2 - k) * n : (2 - k + z) * n] for j, k in _TAPS]
        )
        shifted = shifted.reshape(len(matrix), -1)
        parts = (transposed @ shifted).reshape(3, channels, -1)
        return (slopes + shifted @ _slab(padded, index).T, level + parts[1], parts[2]), behind + parts[0]

    empty = jnp.zeros((channels, y * z * n))
    (slopes, _, _), planes = jax.lax.scan(plane, (jnp.zeros_like(matrix), empty, empty), jnp.arange(x + 1))
    return planes[1:].reshape(folded.shape), slopes.reshape(3, 3, -1, 3, channels).transpose(3, 0, 1, 4, 2)


_convolve.defvjp(lambda folded, kernel: (_convolve(folded, kernel), (folded, kernel)), _backward)
