"""What the heart's regions really see, according to its fitted shape and the blur.

    LV = r_b blood + S_mb wall + ...        Myocardium = r_m wall + S_bm blood + ...

`wall` is muscle without the blood in its own vessels, and `blood` is all that follows the input. What lung,
liver and chest add to the myocardium is measured beside the heart, and is taken off its curve first.
"""

from typing import NamedTuple

import jax
import numpy as np
from scipy import ndimage

from petif_jax.imaging.blur import FWHM_PER_SIGMA, along_axes, centred_axis, gaussian_matrix, voxel_axes
from petif_jax.imaging.heart import model
from petif_jax.imaging.heart.geometry import Heart
from petif_jax.imaging.heart.model import LATE, PARTS, PEAK
from petif_jax.scan import Image

NAMES = ("r_b", "S_mb", "r_m", "S_bm", "spill_ratio")  # S_mb / r_m, in which the wall's thickness cancels
WALL_BLOOD = 0.1  # the myocardium's blood volume, which a blurred image cannot tell from spill-in
# No heart is an ellipsoid, and no blur a Gaussian. Papillary muscles lie in the cavity.
_RELATIVE_ERROR = np.array([0.025, 0.12, 0.09, 0.15])
_ABSOLUTE_ERROR = np.array([0.015, 0.012, 0, 0])
_RATIO_ERROR = 0.08
_NEAR = 0.6  # of the blur's FWHM; the SD over which surroundings are sampled
_CLEAR = 0.7  # the share of a voxel that they must fill to count
_FINE = 56  # cells along each side
_CELLS = np.array(np.meshgrid(*[centred_axis(_FINE)] * 3, indexing="ij"), np.float32).reshape(3, -1)
_shares = jax.jit(lambda vector, *others: model.shares(model.as_shape(vector), *others))


class Mixing(NamedTuple):
    mean: dict[str, float]  # by `NAMES`
    sd: dict[str, float]


class Drawing(NamedTuple):
    """The share of each of `PARTS` in the voxels near the heart."""

    box: tuple[slice, ...]
    sharp: np.ndarray  # (PARTS, x, y, z)
    blurred: np.ndarray


def draw(image: Image, heart: Heart) -> Drawing:
    """The heart on the image's voxels, at its mean position."""
    box, fine = _box(image, heart), _fine_shares(heart, heart.vector)
    sharp, blurred = (_to_voxels(image, heart, blur) for blur in (0, heart.fwhm / FWHM_PER_SIGMA))
    return Drawing(
        box, *(np.array([along_axes(matrices, part) for part in fine]) for matrices in (sharp, blurred))
    )


def weights_beside(
    image: Image, drawing: Drawing, heart: Heart, wall: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """Weights under which the voxels beside the heart add up to what spills into `wall` from there."""
    box, weights = drawing.box, np.zeros(wall.shape, np.float32)
    outside = 1 - np.delete(drawing.blurred, PARTS.index("liver"), 0).sum(axis=0)
    near = ndimage.gaussian_filter(wall[box].astype(float), _NEAR * heart.fwhm / image.voxel_size)
    near *= known[box] * np.clip((outside - _CLEAR) / (1 - _CLEAR), 0, 1)
    if near.any() and wall[box].any():
        weights[box] = near * outside[wall[box]].mean() / np.sum(near * outside)
    return weights


def mixing(
    image: Image, heart: Heart, pool: np.ndarray, wall: np.ndarray, beside: np.ndarray, *, followed: bool
) -> Mixing:
    """The coefficients of the region `pool`, and of `wall` less what lies `beside` it (`weights_beside`).

    Their curves have `followed` the heart or not.
    """
    peak, late = (heart.activity[: len(PARTS) + 1, period] for period in (PEAK, LATE))
    # The other parts, and last the surroundings, count as blood as far as the bolus showed in them.
    blood = np.clip(peak / peak[0], 0, [1, 1, 1.1, 0.4, 1.1, 0.3, 1.1, 0.35])
    blood[1] = WALL_BLOOD
    muscle = np.zeros_like(blood)
    muscle[[1, 3]] = (1 - WALL_BLOOD) * np.array([1, np.clip(late[3] / max(late[1], 1e-6), 0, 1)])
    box = _box(image, heart)
    masks = [mask[box] / np.float32(mask.sum()) for mask in (pool, wall)]
    masks[1] -= beside[box]

    def coefficients(vector: np.ndarray) -> np.ndarray:
        matrices = _to_voxels(image, heart, heart.size * np.exp(model.as_shape(vector).log_blur))
        views = [along_axes([matrix.T for matrix in matrices], mask) for mask in masks]
        seen = np.tensordot(views, _fine_shares(heart, vector), ([1, 2, 3], [1, 2, 3]))
        seen = np.column_stack([seen, np.sum(masks, (1, 2, 3)) - seen.sum(axis=1)])
        return np.array([seen[0] @ blood, seen[0] @ muscle, seen[1] @ muscle, seen[1] @ blood])

    mean = coefficients(heart.vector)
    variances, directions = np.linalg.eigh(heart.covariance)
    steps = (directions * np.sqrt(np.maximum(variances, 0))).T
    errors = [2 * (coefficients(heart.vector + step / 2) - mean) for step in steps]
    if not followed:  # blood is seen early, where the heart was then
        moved = heart.vector.copy()
        moved[:3] += heart.shifts[: len(heart.shifts) // 2].mean(axis=0) / heart.size
        change = coefficients(moved) - mean
        mean, errors = mean + change * [1, 0, 0, 1], [*errors, change / 2]
    mean = np.maximum(mean, 0.01)
    sd = np.linalg.norm([*errors, _RELATIVE_ERROR * mean, _ABSOLUTE_ERROR], axis=0)
    in_ratio = (np.array([*errors, _ABSOLUTE_ERROR]) / mean) @ [0, 1, -1, 0]
    ratio = mean[1] / mean[2]
    mean, sd = np.append(mean, ratio), np.append(sd, ratio * np.linalg.norm([*in_ratio, _RATIO_ERROR]))
    return Mixing(*(dict(zip(NAMES, values.tolist(), strict=True)) for values in (mean, sd)))


def _reach(heart: Heart) -> float:
    return heart.half_length + 2 * heart.fwhm


def _box(image: Image, heart: Heart) -> tuple[slice, ...]:
    offsets = (axis - centre for axis, centre in zip(voxel_axes(image), heart.centre, strict=True))
    return tuple(slice(*np.searchsorted(offset, (-_reach(heart), _reach(heart)))) for offset in offsets)


def _fine_shares(heart: Heart, vector: np.ndarray) -> np.ndarray:
    cell = 2 * _reach(heart) / _FINE / heart.size
    points = _CELLS * np.float32(cell) + heart.shape.centre[:, None]
    return np.asarray(_shares(vector, heart.start_axes, points, model.EDGE * cell)).reshape(-1, *[_FINE] * 3)


def _to_voxels(image: Image, heart: Heart, blur: float) -> list[np.ndarray]:
    """The matrices that take `_fine_shares` to the voxels of `_box`, under a blur with that SD in mm."""
    cell = 2 * _reach(heart) / _FINE
    edge = model.EDGE * cell
    sigma = np.sqrt(np.maximum(blur**2 + image.voxel_size**2 / 12 - edge**2, edge**2))
    axes = zip(voxel_axes(image), _box(image, heart), heart.centre, sigma, strict=True)
    return [
        gaussian_matrix(axis[part] - centre, centred_axis(_FINE, cell), sd) for axis, part, centre, sd in axes
    ]
