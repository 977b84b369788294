"""Gaussian blur and resampling, as one small matrix for each axis.

Positions are in mm along the image's own axes, from its first voxel, so the affine's directions never matter.
"""

from collections.abc import Sequence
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
    first, second, third = (matrix.astype(np.float32) for matrix in matrices)
    return second @ np.tensordot(first, volume, 1) @ third.T


def centred_axis(count: int, spacing: float = 1.0) -> np.ndarray:
    return (np.arange(count) - (count - 1) / 2) * spacing


def voxel_axes(image: Image) -> list[np.ndarray]:
    """The positions of the voxels along each axis."""
    return [np.arange(count) * size for count, size in zip(image.data.shape, image.voxel_size, strict=False)]


def resample(
    image: Image, axes: Sequence[np.ndarray], sigma: ArrayLike, shifts: ArrayLike = 0.0
) -> np.ndarray:
    """Every frame, smoothed by `sigma` mm and read on the grid `axes`: (frames, x, y, z).

    Each frame's grid is moved by its row of `shifts`. A voxel with no number is filled in from around it.
    """
    count, voxels, sigma = image.data.shape[-1], voxel_axes(image), np.broadcast_to(sigma, 3)
    result = np.empty((count, *map(len, axes)), np.float32)
    for index, shift in enumerate(np.broadcast_to(shifts, (count, 3))):
        matrices = [gaussian_matrix(axes[axis] + shift[axis], voxels[axis], sigma[axis]) for axis in range(3)]
        used = [np.flatnonzero(matrix.any(axis=0)) for matrix in matrices]
        box = [slice(columns[0], columns[-1] + 1) for columns in used]
        matrices = [matrix[:, part] for matrix, part in zip(matrices, box, strict=True)]
        frame = image.data[..., index][tuple(box)]
        known = np.isfinite(frame)
        result[index] = along_axes(matrices, np.where(known, frame, 0))
        if not known.all():
            result[index] /= np.maximum(along_axes(matrices, known), 0.1)
    return result
