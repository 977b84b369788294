"""3x3x3 convolutions for a GPU, on cells of 2x2x2 voxels.

Tensor cores idle on eight channels. A cell holds its voxels' channels side by side, 64 of them, and the same
convolution becomes a 2x2x2 one from cells to cells that are shifted by a voxel. A second one shifts back.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_WIDEST = 16  # channels; a wider layer gains nothing


def fold(volumes: Array, width: int) -> Array:
    """From (n, x, y, z, channels) to (n, x, y, z, side, side, side, channels), for a layer of `width`."""
    n, *grid, channels = volumes.shape
    side = 2 if width <= _WIDEST and not any(size % 2 for size in grid) else 1
    x, y, z = (size // side for size in grid)
    return volumes.reshape(n, x, side, y, side, z, side, channels).transpose(0, 1, 3, 5, 2, 4, 6, 7)


def unfold(cells: Array, *, pool: bool) -> Array:
    n, x, y, z, side, _, _, channels = cells.shape
    if pool and side == 2:
        return cells.max((4, 5, 6))
    volumes = cells.transpose(0, 1, 4, 2, 5, 3, 6, 7).reshape(n, x * side, y * side, z * side, channels)
    return unfold(fold(volumes, 0), pool=True) if pool else volumes


def mix(cells: Array, matrix: Array) -> Array:
    """A 1x1x1 convolution."""
    return cells * matrix[0] if len(matrix) == 1 else cells @ matrix


def convolve_twice(cells: Array, first: Array, second: Array) -> Array:
    """Two zero-padded convolutions with a ReLU between them."""
    side, joined = cells.shape[4], cells.reshape(*cells.shape[:4], -1)
    if side == 1:
        result = convolve(jax.nn.relu(convolve(joined, first, 1)), second, 1)
    else:
        shifted = jax.nn.relu(convolve(joined, _between_cells(first), 1))
        result = convolve(jnp.where(_inside(shifted.shape), shifted, 0), _between_cells(second), 0)
    return result.reshape(*cells.shape[:7], -1)


def convolve(volumes: Array, kernel: Array, padding: int) -> Array:
    """XLA's convolution of (n, x, y, z, channels)."""
    layout = ("NXYZC", "XYZIO", "NXYZC")
    return jax.lax.conv_general_dilated(
        volumes, kernel, (1, 1, 1), [(padding,) * 2] * 3, dimension_numbers=layout
    )


def _between_cells(kernel: Array) -> Array:
    """Along an axis, voxel i of cell t reaches voxel o of the output through tap 2 t + i - o."""
    copies = [
        jnp.pad(kernel, [*((o, 1 - o) for o in place), (0, 0), (0, 0)]) for place in np.ndindex(2, 2, 2)
    ]
    taps = jnp.stack(copies, -2).reshape(2, 2, 2, 2, 2, 2, kernel.shape[3], -1)
    return taps.transpose(0, 2, 4, 1, 3, 5, 6, 7).reshape(2, 2, 2, 8 * kernel.shape[3], -1)


def _inside(shape: tuple[int, ...]) -> Array:
    """Shifted cells overhang the volume by a voxel on every side, where the padding must stay zero."""
    voxel, inside = jnp.arange(shape[4]) // (shape[4] // 8), jnp.array(True)
    for axis, count in enumerate(shape[1:4]):
        position = 2 * jnp.arange(count).reshape(-1, *[1] * (3 - axis)) + (voxel >> (2 - axis) & 1)
        inside &= (position > 0) & (position < 2 * count - 1)
    return inside
