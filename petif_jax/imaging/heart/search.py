"""Finds the one heart in a scan, or says why there is not exactly one."""

import numpy as np

from petif_jax.errors import InputError
from petif_jax.imaging.heart.geometry import Heart, fit_heart
from petif_jax.imaging.heart.model import LATE, MIXED, PEAK
from petif_jax.imaging.heart.scene import Scene, period_weights
from petif_jax.imaging.locate import Blob, Survey, find_blobs, peak_and_fall
from petif_jax.scan import Image

# Lengths are in mm for a 25 g mouse, and grow with the heart's size.
COARSEST_VOXEL = 2.0
_SMALLEST_VIEW = 5.0
_RADIUS = (0.8, 3.0)
_WIDEST_VEIN = 1.05
_ONE_HEART = 9.0  # blobs closer than this to a heart are its own chambers and vessels
_FITS_TO_FIND = 4
_MOST_FITS = 8  # with the search for a second heart, which may rank below four kidneys
_HOTTEST_RV = 4.0  # the right ventricle's wall over the left's; up to 1.4 in healthy simulated hearts
_RIVAL = 0.25  # a second heart's strength over the first's; it may have had a smaller dose


def find_heart(image: Image, view: Survey, fwhm: float | None) -> tuple[Heart, int]:
    """The fitted left ventricle, and the frame in which the bolus peaks there."""
    found: list[tuple[Heart, Blob]] = []
    blobs = find_blobs(view)
    for fits in range(_MOST_FITS):
        if not blobs or len(found) > 1 or (not found and fits == _FITS_TO_FIND):
            break
        blob, *blobs = blobs
        periods = period_weights(image.frames, blob.curve, blob.peak)
        heart = _checked_fit(Scene(image, periods, fwhm, blob.centre, view.size), blob.fall, retry=not fits)
        blobs = [other for other in blobs if np.linalg.norm(other.centre - blob.centre) > 2 * view.size]
        if heart and all(_apart(heart.centre, other, view) for other, _ in found):
            found.append((heart, blob))
            rivals = [other for other in blobs if other.strength > _RIVAL * blob.strength]
            blobs = [other for other in rivals if _apart(other.centre, heart, view)]
            found = [found[index] for index in likeliest([fitted for fitted, _ in found])]
    if not found:
        raise InputError(
            "no heart found: nothing of its size and shape fills with the bolus and empties again; "
            "check that the scan covers the chest and the injection, the species, "
            f"and the voxel size ({voxel_text(image)}), or give `labels`"
        )
    if len(found) > 1:
        places = " and ".join(
            str(tuple(np.rint(h.centre / image.voxel_size).astype(int).tolist())) for h, _ in found
        )
        raise InputError(
            f"more than one heart found, at voxels {places}; crop the image to one animal, or give `labels`"
        )
    return found[0][0], found[0][1].peak


def heart_at(
    image: Image, pool: np.ndarray, curve: np.ndarray, size: float, fwhm: float | None
) -> Heart | None:
    """The ventricle around a user's mask `pool`, whose mean is `curve`, if there is one."""
    voxel = image.voxel_size / size
    if voxel.max() > COARSEST_VOXEL or np.min(voxel * pool.shape) < _SMALLEST_VIEW or curve.max() <= 0:
        return None
    peak, fall = peak_and_fall(image.frames, curve)
    centre, periods = (
        np.argwhere(pool).mean(axis=0) * image.voxel_size,
        period_weights(image.frames, curve, peak),
    )
    return _checked_fit(Scene(image, periods, fwhm, centre, size), fall, centred=True)


def _checked_fit(scene: Scene, fall: float, *, centred: bool = False, retry: bool = True) -> Heart | None:
    heart = fit_heart(scene, centred=centred)
    if _is_beside_the_wall(heart) and not centred:
        scene = scene._replace(origin=heart.rv_centre)
        heart = fit_heart(scene, centred=True)
    if _is_heart(scene.image, heart, scene.size, fall):
        return heart
    if not retry or np.linalg.norm(np.ptp(heart.shifts, axis=0)) < 0.5 * heart.radius:
        return None
    # After a drift of a radius, the late wall lies where the bolus was. The first minutes sort that out.
    first_minutes = scene.periods * (np.arange(len(scene.periods)) <= MIXED)[:, None]
    early = fit_heart(scene._replace(periods=first_minutes), centred=centred)
    heart = fit_heart(scene._replace(origin=early.centre, shifts=early.shifts), centred=True)
    return heart if _is_heart(scene.image, heart, scene.size, fall) else None


def _is_heart(image: Image, heart: Heart, size: float, fall: float) -> bool:
    """Whether a fit is a cavity of blood inside a wall, given the `fall` of the bolus there."""
    (cavity, wall), radius, shape = heart.activity[:2], heart.radius / size, heart.shape
    if _is_beside_the_wall(heart):
        return False
    if cavity[PEAK] < max(1.5, 1.7 * wall[PEAK]):  # activities are relative to the surroundings
        return False
    # In a solid organ, core and rim rise and fall together, and more slowly than blood.
    in_bolus = max(wall[PEAK] / cavity[PEAK], 0.1)
    takes_up = np.any(wall[MIXED:] > np.maximum(1.6 * in_bolus * cavity[MIXED:], 0))
    blood_like = fall > (0.45 if image.tracer.traces_glucose else 0.25)  # others may skip the wall
    hollow = (takes_up or blood_like) and np.exp(shape.log_wall) > 0.3
    # A vein is long and narrow, and no wall stands out around it.
    narrowest = _RADIUS[0] if wall[MIXED:].max() > 1.2 else _WIDEST_VEIN
    sized = narrowest < radius < _RADIUS[1] and np.exp(shape.log_length) < 4.5
    located = np.sqrt(np.trace(heart.covariance[:3, :3])) < 0.2
    return bool(hollow and sized and located)


def _is_beside_the_wall(heart: Heart) -> bool:
    """Whether the fit has taken an atrium for the cavity, and the left ventricle for the right."""
    cavity, wall, _, rv_wall = heart.activity[:4, LATE]
    return bool(rv_wall > _HOTTEST_RV * max(cavity, wall))


def likeliest(hearts: list[Heart]) -> list[int]:
    """The indices of those that still pass for a heart beside the others."""
    # A kidney can pass for one alone, but unlike a cavity it stays as far above its surroundings.
    empties = [i for i, h in enumerate(hearts) if h.activity[0, MIXED] < 0.9 * h.activity[0, PEAK]]
    # Animals that share a bed are of a size, so a much smaller pool is a vessel.
    volumes = {
        i: hearts[i].radius ** 3 * np.exp(hearts[i].shape.log_length) for i in empties or range(len(hearts))
    }
    return [index for index, volume in volumes.items() if volume > max(volumes.values()) / 3]


def voxel_text(image: Image) -> str:
    return " x ".join(f"{size:.3g}" for size in image.voxel_size) + " mm"


def _apart(position: np.ndarray, heart: Heart, view: Survey) -> bool:
    return bool(np.linalg.norm(position - heart.centre) > _ONE_HEART * view.size)
