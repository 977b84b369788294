"""Masks for the heart's regions, from its fitted shape or from two thresholds, and their mean curves."""

import numpy as np
from scipy import ndimage

from petif_jax.errors import InputError
from petif_jax.imaging.heart.mixing import Drawing
from petif_jax.imaging.heart.ventricle import Heart
from petif_jax.imaging.locate import LATE_SECONDS, window
from petif_jax.scan import Image

_POOL_CORE = 0.6  # the share of a cavity that is taken: its rim is mostly wall, and its middle rings most
_RV_CORE = 0.25
_WALL_CORE = 0.85
_RV_BLOOD = 0.4  # what the image must show of blood there
_FEWEST_VOXELS = 3


def fitted_masks(drawing: Drawing, known: np.ndarray) -> dict[str, np.ndarray]:
    """The cores of the cavity, the wall and, if it holds blood, the right ventricle, in the drawing's box."""
    (cavity, wall, rv), volumes = drawing.blurred[:3], drawing.sharp.sum(axis=(1, 2, 3))
    masks = {"LV": _highest(cavity, known, _POOL_CORE * volumes[0])}
    masks["Myocardium"] = _highest(drawing.sharp[1], known & ~masks["LV"], _WALL_CORE * volumes[1])
    if np.sum(rv * drawing.blood) > _RV_BLOOD * rv.sum():
        masks["RV"] = _highest(rv - wall, known & ~masks["LV"] & ~masks["Myocardium"], _RV_CORE * volumes[2])
    return masks


def threshold_masks(
    image: Image, drawing: Drawing, heart: Heart, known: np.ndarray, wall: float | None, pool: float | None
) -> tuple[dict[str, np.ndarray], float, float]:
    """The two-threshold method, and the thresholds used, as shares of the heart's highest late value.

    The wall is above the first. The pool is below the second, and is enclosed by the wall in its slice.
    With no first threshold, the one that encloses most is taken; the second defaults to the first.
    """
    late = np.nan_to_num(image.data[drawing.box], posinf=0, neginf=0) @ window(
        image.frames, image.frames.end[-1] - LATE_SECONDS, np.inf
    )
    around = known & (drawing.blurred[:2].sum(axis=0) > 0.1)
    late = np.where(around, late, 0) / late[around].max()
    # Slices are taken along the image's axis that is nearest to the ventricle's own.
    in_slice = np.expand_dims(ndimage.generate_binary_structure(2, 1), int(np.abs(heart.axes[0]).argmax()))

    def enclosed(level: float) -> np.ndarray:
        return (
            ndimage.binary_fill_holes(late > level, in_slice) & (late <= min(level, pool or level)) & around
        )

    wall = wall or float(max(np.arange(0.3, 0.96, 0.025), key=lambda level: enclosed(level).sum()))
    masks = {"LV": enclosed(wall), "Myocardium": late > wall}
    if masks["LV"].sum() < _FEWEST_VOXELS:
        raise InputError(
            f"a wall above {wall:.2f} of the heart's late maximum encloses no blood pool below "
            f"{pool or wall:.2f}; a cold wall never does, so use `segmentation=auto`"
        )
    return masks, wall, pool or wall


def label_means(image: Image, labels: np.ndarray, numbers: list[int]) -> np.ndarray:
    """(numbers, frames)"""
    inside = np.nonzero(labels)
    frames = np.moveaxis(image.data, -1, 0)
    return np.transpose([ndimage.mean(frame[inside], labels[inside], numbers) for frame in frames])


def _highest(score: np.ndarray, allowed: np.ndarray, count: float) -> np.ndarray:
    """The `count` allowed voxels with the highest score."""
    mask = np.zeros(score.shape, bool)
    mask.flat[
        np.argsort(np.where(allowed, -score, np.inf), axis=None)[: max(round(count), _FEWEST_VOXELS)]
    ] = True
    return mask & allowed
