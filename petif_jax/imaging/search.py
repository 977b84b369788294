"""Finds the one heart in a scan, or says why there is not exactly one."""

import numpy as np

from petif_jax.errors import InputError
from petif_jax.imaging.geometry import Heart, fit_heart
from petif_jax.imaging.heart_model import MIXED, PEAK
from petif_jax.imaging.locate import Blob, Survey, find_blobs
from petif_jax.imaging.scene import Scene, period_weights
from petif_jax.scan import Image

# Lengths are in mm for a 25 g mouse, and grow with the heart's size.
_RADIUS = (0.75, 3.0)
_ONE_HEART = 9.0  # blobs closer than this to a heart are its own chambers and vessels
_MOST_FITS = 4
_RIVAL = 0.25  # a second heart's strength over the first's; it may have had a smaller dose


def find_heart(image: Image, view: Survey, fwhm: float | None) -> tuple[Heart, int]:
    """The fitted left ventricle, and the frame in which the bolus peaks there."""
    found: list[tuple[Heart, Blob]] = []
    blobs = find_blobs(view)
    for _ in range(_MOST_FITS):
        if not blobs:
            break
        blob, *blobs = blobs
        periods = period_weights(image.frames, blob.curve, blob.peak)
        heart = fit_heart(Scene(image, periods, fwhm, blob.centre, view.size))
        if is_heart(heart, view.size) and all(_apart(heart.centre, other, view) for other, _ in found):
            found.append((heart, blob))
            blobs = [
                b for b in blobs if b.strength > _RIVAL * blob.strength and _apart(b.centre, heart, view)
            ]
    if not found:
        raise InputError(
            "no heart found: nothing of its size fills with the bolus and has a wall that takes it up; check that "
            f"the scan covers the chest and the injection, the species, and the voxel size ({voxel_text(image)}), "
            "or give --labels"
        )
    if len(found) > 1:
        places = " and ".join(
            str(tuple(np.rint(h.centre / image.voxel_size).astype(int).tolist())) for h, _ in found
        )
        raise InputError(
            f"more than one heart found, at voxels {places}; crop the image to one animal, or give --labels"
        )
    return found[0][0], found[0][1].peak


def is_heart(heart: Heart, size: float) -> bool:
    """Whether a fit is a cavity of blood inside a wall, and neither a vessel nor a solid organ."""
    cavity, wall = heart.activity[:2]
    in_bolus = max(wall[PEAK] / cavity[PEAK], 0.1)
    # In a solid organ, core and rim rise and fall together.
    takes_up = np.any(wall[MIXED:] > np.maximum(1.6 * in_bolus * cavity[MIXED:], 0))
    sized = _RADIUS[0] < heart.radius / size < _RADIUS[1] and np.exp(heart.shape.log_length) < 4.5
    located = np.sqrt(np.trace(heart.covariance[:3, :3])) < 0.25
    return bool(takes_up and sized and located and cavity[PEAK] > 1.85)


def voxel_text(image: Image) -> str:
    return " x ".join(f"{size:.3g}" for size in image.voxel_size) + " mm"


def _apart(position: np.ndarray, heart: Heart, view: Survey) -> bool:
    return bool(np.linalg.norm(position - heart.centre) > _ONE_HEART * view.size)
