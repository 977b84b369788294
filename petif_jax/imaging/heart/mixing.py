"""What the heart's regions really see, according to its fitted form and blur.

    LV = r_b blood + S_mb wall + ...        Myocardium = r_m wall + S_bm blood + ...

`wall` is the mean of the muscle without the blood in its own vessels, and `blood` is all that follows the
input. What lung, liver and chest add to the myocardium is measured beside it, and taken off its curve first.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from petif_jax.imaging.blur import FWHM_PER_SIGMA, along_axes, voxel_axes
from petif_jax.imaging.heart.calibration import WEIGHTS, signs
from petif_jax.imaging.heart.form import (
    BLOOD,
    COSINES,
    FINE,
    LIVER,
    SURROUNDINGS,
    WALL,
    WALL_BLOOD,
    Blur,
    cosines,
)
from petif_jax.imaging.heart.model import EDGE, PARTS, PEAK
from petif_jax.imaging.heart.ventricle import Heart
from petif_jax.scan import Image

NAMES = ("r_b", "S_mb", "r_m", "S_bm", "spill_ratio")  # S_mb / r_m, in which the wall's thickness cancels
_SPILL_IN_ERROR = 0.15  # of S_bm, over itself
_SCAR_ERROR = 0.25  # of a scar's volume, which only the gap in the bolus shows
# A misplaced edge adds to S_mb what it takes from r_b, so their errors correlate by -0.7 and partly cancel.
_OWN_SHARE = 0.7  # of the ratio's SD, given r_b
_LEAST_RATIO = 0.3  # well above its own error, as a log-normal prior needs
_NEAR = 0.6  # of the blur's FWHM; the SD over which surroundings are sampled
_CLEAR = 0.7  # the share of a voxel that they must fill to count
_WHOLE_WALL = 0.7  # a region that comes near less of the wall's uptake than this is a part of the wall


class Mixing(NamedTuple):
    mean: dict[str, float]  # by `NAMES`
    sd: dict[str, float]
    # Ringing can make S_mb negative. So much of the wall's curve is then added to the pool's.
    added_wall: float = 0.0


class Drawing(NamedTuple):
    """The heart on the image's voxels near it."""

    box: tuple[slice, ...]
    sharp: np.ndarray  # (model.PARTS, x, y, z): the share of each voxel
    blurred: np.ndarray  # the same, under a Gaussian blur
    blood: np.ndarray  # (x, y, z): what the image shows of unit activity in the blood
    muscle: np.ndarray  # and in the wall
    uptake: np.ndarray  # over the wall's mean


def draw(image: Image, heart: Heart) -> Drawing:
    places = [
        (axis - centre) / heart.cell for axis, centre in zip(voxel_axes(image), heart.centre, strict=True)
    ]
    box = tuple(slice(*np.searchsorted(place, (-FINE / 2, FINE / 2))) for place in places)
    to_voxels = [cosines(place[part]) for place, part in zip(places, box, strict=True)]
    voxel_variance = (image.voxel_size / heart.cell) ** 2 / 12

    def seen(volumes: np.ndarray, blur: Blur) -> np.ndarray:
        transfer = np.asarray(blur.transfer(voxel_variance))
        return np.array(
            [along_axes(to_voxels, transfer * along_axes([COSINES.T] * 3, one)) for one in volumes]
        )

    sharp = seen(np.concatenate([heart.parts, heart.uptake[None]]), Blur(np.full(3, EDGE)))
    # The liver and the surroundings count as blood as far as the bolus showed in them.
    in_bolus = np.clip(heart.activity[[LIVER, SURROUNDINGS], PEAK] / heart.activity[BLOOD, PEAK], 0, 0.35)
    blood = heart.sources[BLOOD] + np.tensordot(in_bolus, heart.sources[[LIVER, SURROUNDINGS]], 1)
    return Drawing(
        box,
        sharp[:-1].clip(0, 1),
        seen(heart.parts, Blur(np.full(3, heart.blur_fwhm / FWHM_PER_SIGMA / heart.cell))),
        seen(blood[None], heart.blood_blur)[0],
        seen((1 - WALL_BLOOD) * heart.sources[[WALL]], heart.wall_blur)[0],
        sharp[-1],
    )


def weights_beside(
    image: Image, drawing: Drawing, heart: Heart, wall: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """Weights under which the voxels beside the heart add up to what spills into `wall` from there."""
    box, weights = drawing.box, np.zeros(wall.shape, np.float32)
    outside = 1 - drawing.blurred[: PARTS.index("liver")].sum(axis=0)
    near = ndimage.gaussian_filter(wall[box].astype(float), _NEAR * heart.blur_fwhm / image.voxel_size)
    near *= known[box] * np.clip((outside - _CLEAR) / (1 - _CLEAR), 0, 1)
    if near.any() and wall[box].any():
        weights[box] = near * outside[wall[box]].mean() / np.sum(near * outside)
    return weights


def wall_level(image: Image, drawing: Drawing, heart: Heart, wall: np.ndarray) -> float:
    """The uptake that the region `wall` stands for, over the whole wall's mean. A part stands for itself."""
    wall, share = wall[drawing.box], drawing.sharp[1]
    near = ndimage.distance_transform_edt(~wall, image.voxel_size) < heart.wall_thickness
    if np.average(near, weights=share * drawing.uptake.clip(0)) > _WHOLE_WALL or not share[wall].any():
        return 1.0
    return float(np.average(drawing.uptake[wall], weights=share[wall]))


def mixing(
    drawing: Drawing,
    heart: Heart,
    pool: np.ndarray,
    wall: np.ndarray,
    beside: np.ndarray,
    level: float = 1.0,
    defect: float = 0.0,
) -> Mixing:
    """The coefficients of the region `pool`, and of `wall` less what lies `beside` it (`weights_beside`)."""
    box = drawing.box
    masks = pool[box] / pool.sum(), wall[box] / wall.sum() - beside[box]
    (r_b, s_mb), (s_bm, r_m) = np.tensordot(masks, [drawing.blood, drawing.muscle / level], ([1, 2, 3],) * 2)
    r_m, s_bm = max(r_m, 0.01), max(s_bm, 0.01)
    seen = signs(heart)
    (on_blood, on_wall, on_ratio), (blood_sd, wall_sd, ratio_sd) = WEIGHTS @ seen.terms, seen.errors
    wall_sd, ratio_sd = np.hypot(wall_sd, _SCAR_ERROR * defect), _OWN_SHARE * ratio_sd
    r_b, r_m, ratio = r_b * np.exp(on_blood), r_m * np.exp(on_wall), s_mb / r_m + on_ratio
    added = max(_LEAST_RATIO - ratio, 0)
    r_b, ratio = max(r_b + added * s_bm, 0.01), ratio + added
    mean = np.array([r_b, ratio * r_m, r_m, s_bm, ratio])
    sd = mean * [blood_sd, np.hypot(wall_sd, ratio_sd / ratio), wall_sd, _SPILL_IN_ERROR, ratio_sd / ratio]
    return Mixing(
        dict(zip(NAMES, mean.tolist(), strict=True)), dict(zip(NAMES, sd.tolist(), strict=True)), added
    )
