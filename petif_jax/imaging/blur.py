"""Gaussian blur and resampling, as one small matrix for each axis.

Positions are in mm along the image's own axes, from its first voxel, so the affine's directions never matter.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from petif_jax.scan import Image

FWHM_PER_SIGMA = 2.3548


def gaussian_matrix(targets: Any, sources: Any, sigma: Any) -> Any:
    """Row i averages `sources` about `targets[i]`. NumPy in gives NumPy out."""
    exponent = -0.5 * ((targets[:, None] - sources) / sigma) ** 2
    xp = exponent.__array_namespace__()
    exponent = exponent - exponent.max(axis=1, keepdims=True)
    weights = xp.where(exponent > -16, xp.exp(exponent), 0)  # denormal numbers are slow
    return weights / weights.sum(axis=1, keepdims=True)


def along_axes(matrices: Sequence[np.ndarray], volume: np.ndarray) -> np.ndarray:
    """Applies one matrix along each of a volume's three axes, in float32."""
    if volume.strides[0] < volume.strides[-1]:  # as in a file; reordering it would take most of the time
        return along_axes(matrices[::-1], volume.T).T
    first, second, third = (matrix.astype(np.float32) for matrix in matrices)
    return second @ np.tensordot(first, volume, 1) @ third.T


def centred_axis(count: int, spacing: float = 1.0) -> np.ndarray:
    return (np.arange(count) - (count - 1) / 2) * spacing


def cube(count: int) -> np.ndarray:
    """The positions of `count` cells along each side, in cells from the middle: (3, cells)."""
    return np.array(np.meshgrid(*[centred_axis(count)] * 3, indexing="ij"), np.float32).reshape(3, -1)


def voxel_axes(image: Image) -> list[np.ndarray]:
    """The positions of the voxels along each axis."""
    return [np.arange(count) * size for count, size in zip(image.data.shape, image.voxel_size, strict=False)]


def resample(
    image: Image, axes: Sequence[np.ndarray], sigma: ArrayLike, shifts: ArrayLike = 0.0
) -> np.ndarray:
    """Every frame, smoothed by `sigma` mm and read on the grid `axes`: (frames, x, y, z).

    Each frame's grid is moved by its row of `shifts`. A voxel with no number is filled in from around it.
    """
    count, voxels, sigmas = image.data.shape[-1], voxel_axes(image), np.broadcast_to(sigma, 3)
    result = np.empty((count, *map(len, axes)), np.float32)

    @cache
    def reading(axis: int, shift: float) -> tuple[np.ndarray, slice]:
        """An axis's matrix, cut to the voxels that it uses."""
        matrix = gaussian_matrix(axes[axis] + shift, voxels[axis], sigmas[axis])
        first, last = np.flatnonzero(matrix.any(axis=0))[[0, -1]]
        return matrix[:, first : last + 1], slice(first, last + 1)

    for index, shift in enumerate(np.broadcast_to(shifts, (count, 3))):
        matrices, box = zip(*map(reading, range(3), shift), strict=True)
        frame = image.data[..., index][box]
        known = np.isfinite(frame)
        if known.all():
            result[index] = along_axes(matrices, frame)
        else:
            filled = along_axes(matrices, np.where(known, frame, 0))
            result[index] = filled / np.maximum(along_axes(matrices, known), 0.1)
    return result
