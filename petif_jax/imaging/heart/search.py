"""Finds the hearts in a scan, and says why there is not exactly one."""

from typing import NamedTuple

import numpy as np

from petif_jax.errors import InputError
from petif_jax.imaging.heart.geometry import Ellipsoids, fit_ellipsoids
from petif_jax.imaging.heart.model import LATE, MIXED, PEAK
from petif_jax.imaging.heart.scene import Scene, period_weights
from petif_jax.imaging.locate import Survey, find_blobs, missed_bolus, peak_and_fall
from petif_jax.scan import Image

# Lengths are in mm for a 25 g mouse, and grow with the heart's size.
COARSEST_VOXEL = 2.0  # about the cavity's radius
_SMALLEST_VIEW = 5.0  # about the ventricle's width
_SAME_PLACE = 2.0  # a blob this near to one that was tried would give the same fit
_ONE_HEART = 9.0  # blobs closer than this to a heart are its own chambers and vessels
_ONE_CHEST = 15.0
_FITS_TO_FIND = 4
_MOST_FITS = 8  # with the search for a second heart, which may rank below four kidneys
_RIVAL = 0.25  # a second heart's strength over the first's; it may have had a smaller dose
_DRIFT = 0.5  # in radii; after more, a fit that failed is tried again from the first minutes

# What a fit must be to pass for a heart. Activities are relative to the mean around it.
_RADIUS = (0.8, 3.0)  # from a thick-walled cavity to a dilated one
_WIDEST_VEIN = 1.05  # a narrower cavity must have a wall that stands out
_STANDS_OUT = 1.2
_LONGEST = 4.5  # length over width; a longer pool is a vessel
_THINNEST = 0.25  # wall over radius; the fit gives a solid organ a mere skin
_LEAST_BOLUS = 1.5  # in the cavity
_BOLUS_CONTRAST = 1.7  # cavity over wall; in a solid organ, core and rim rise together
_LEAST_IN_WALL = 0.1  # wall over cavity during the bolus: its own vessels
_TAKES_UP = 1.6  # how much that ratio grows if the wall keeps tracer
_FALL = {True: 0.45, False: 0.25}  # of the bolus in a minute, by whether the tracer is cleared like glucose
# The SD of the centre, by whether the wall stands out. Along a tube it is far more; a scar blurs one end.
_WORST_LOCATED = {True: 0.3, False: 0.2}
_HOTTEST_RV = 4.0  # the right ventricle's wall over the left's; above it, the fit may lie in an atrium
_EMPTIES = 0.9  # a cavity's contrast after mixing over that in the bolus; a kidney keeps its own
# A second animal's cavity over the first's, by whether its wall ends up above its blood. Less is a vessel.
_SMALLER_ANIMAL = {True: 1 / 3, False: 0.6}


class Found(NamedTuple):
    scene: Scene
    heart: Ellipsoids
    peak: int  # the frame in which the bolus peaks there


def find_hearts(image: Image, view: Survey, fwhm: float | None, *, most: int = 2) -> list[Found]:
    """Up to `most` left ventricles, the clearest first."""
    found: list[Found] = []
    blobs = find_blobs(view)
    for fits in range(_MOST_FITS * most // 2):
        if not blobs or len(found) == most or (not found and fits == _FITS_TO_FIND):
            break
        blob, *blobs = blobs
        scene = Scene(
            image, period_weights(image.frames, blob.curve, blob.peak), fwhm, blob.centre, view.size
        )
        heart = _checked_fit(scene, blob.fall, retry=not fits, rival=bool(found))
        blobs = [other for other in blobs if _apart(other.centre, blob.centre, _SAME_PLACE * view.size)]
        reach = _ONE_HEART * view.size
        if heart and all(_apart(heart.centre, other.heart.centre, reach) for other in found):
            found.append(Found(scene, heart, blob.peak))
            rivals = [other for other in blobs if other.strength > _RIVAL * blob.strength]
            blobs = [other for other in rivals if _apart(other.centre, heart.centre, reach)]
            found = [found[index] for index in likeliest([each.heart for each in found])]
    return found


def find_heart(image: Image, view: Survey, fwhm: float | None) -> Found:
    if image.voxel_size.max() > COARSEST_VOXEL * view.size:
        raise InputError(
            f"voxels of {_voxel_text(image)} are too coarse to find this species' heart; check the species, "
            "and that the header's voxel size has not been scaled up"
        )
    if missed_bolus(view):
        raise InputError(
            "no heart found: the bolus is missing, as if the scan started after the injection; "
            "give `labels`, with `method=population` or `method=measured`"
        )
    found = find_hearts(image, view, fwhm)
    if not found:
        raise InputError(
            "no heart found: nothing of its size and shape fills with the bolus and empties again; "
            "check that the scan covers the chest and the injection, the species, "
            f"and the voxel size ({_voxel_text(image)}), or give `labels`"
        )
    if len(found) > 1:
        places = " and ".join(
            str(tuple(np.rint(each.heart.centre / image.voxel_size).astype(int).tolist())) for each in found
        )
        raise InputError(
            f"more than one heart found, at voxels {places}; run 'petif split', or give `labels`"
        )
    return found[0]


def heart_at(
    image: Image, view: Survey, pool: np.ndarray, curve: np.ndarray, fwhm: float | None
) -> Found | None:
    """The ventricle around a user's mask `pool`, whose mean is `curve`, if there is one.

    The automatic search is tried first, so that the heart does not depend on how the mask was drawn.
    """
    voxel = image.voxel_size / view.size
    if voxel.max() > COARSEST_VOXEL or np.min(voxel * pool.shape) < _SMALLEST_VIEW or curve.max() <= 0:
        return None
    if missed_bolus(view):
        return None
    centre = np.argwhere(pool).mean(axis=0) * image.voxel_size
    for found in find_hearts(image, view, fwhm):
        if np.linalg.norm(found.heart.axes @ (centre - found.heart.centre) / found.heart.half_axes) < 0.5:
            return found
    peak, fall = peak_and_fall(image.frames, curve)
    scene = Scene(image, period_weights(image.frames, curve, peak), fwhm, centre, view.size)
    heart = _checked_fit(scene, fall, centred=True)
    return Found(scene, heart, peak) if heart else None


def _checked_fit(
    scene: Scene, fall: float, *, centred: bool = False, retry: bool = True, rival: bool = False
) -> Ellipsoids | None:
    fits = [fit_ellipsoids(scene, centred=centred, hasty=rival)]
    heart = fits[0]
    cavity, wall, _, rv_wall = heart.activity[:4, LATE]
    if rv_wall > _HOTTEST_RV * max(cavity, wall) and not (centred or rival):
        fits.append(fit_ellipsoids(scene._replace(origin=heart.rv_centre), centred=True))
    if hearts := [fit for fit in fits if _is_heart(scene, fit, fall)]:
        return max(hearts, key=lambda fit: fit.volume)  # the left ventricle is the largest chamber
    if not retry or np.linalg.norm(np.ptp(heart.shifts, axis=0)) < _DRIFT * heart.radius:
        return None
    # After a drift of a radius, the late wall lies where the bolus was. The first minutes sort that out.
    first_minutes = scene.periods * (np.arange(len(scene.periods)) <= MIXED)[:, None]
    early = fit_ellipsoids(scene._replace(periods=first_minutes), centred=centred)
    heart = fit_ellipsoids(scene._replace(origin=early.centre, shifts=early.shifts), centred=True)
    return heart if _is_heart(scene, heart, fall) else None


def _is_heart(scene: Scene, heart: Ellipsoids, fall: float) -> bool:
    """Whether a fit is a cavity of blood inside a wall, given the `fall` of the bolus there."""
    (cavity, wall), radius, shape = heart.activity[:2], heart.radius / scene.size, heart.shape
    # The peak may have been timed in the right ventricle, and then reaches the left in the next period.
    if cavity[PEAK : PEAK + 2].max() < _LEAST_BOLUS or cavity[PEAK] <= max(_BOLUS_CONTRAST * wall[PEAK], 0):
        return False
    in_bolus = max(wall[PEAK] / cavity[PEAK], _LEAST_IN_WALL)
    takes_up = np.any(wall[MIXED:] > np.maximum(_TAKES_UP * in_bolus * cavity[MIXED:], 0))
    blood_like = fall > _FALL[scene.image.tracer.traces_glucose]
    hollow = (takes_up or blood_like) and np.exp(shape.log_wall) > _THINNEST
    stands_out = bool(wall[MIXED:].max() > _STANDS_OUT)
    narrowest = _RADIUS[0] if stands_out else _WIDEST_VEIN
    sized = narrowest < radius < _RADIUS[1] and np.exp(shape.log_length) < _LONGEST
    # Noise also gives a "wall" that stands out in some period, but then falls below zero in another.
    is_clear = stands_out and bool(min(cavity[PEAK:].min(), wall[PEAK + 1 :].min()) >= 0)
    return bool(hollow and sized and np.sqrt(np.trace(heart.covariance[:3, :3])) < _WORST_LOCATED[is_clear])


def likeliest(hearts: list[Ellipsoids]) -> list[int]:
    """The indices of those that still pass for a heart beside the others."""
    empties = [i for i, h in enumerate(hearts) if h.activity[0, MIXED] < _EMPTIES * h.activity[0, PEAK]]
    kept = empties or range(len(hearts))
    volumes = {i: hearts[i].volume for i in kept if not any(_outshines(hearts[j], hearts[i]) for j in kept)}
    has_wall = {
        i: bool(hearts[i].activity[1, LATE] > _STANDS_OUT * hearts[i].activity[0, LATE]) for i in volumes
    }
    return [i for i in volumes if volumes[i] > _SMALLER_ANIMAL[has_wall[i]] * max(volumes.values())]


def _outshines(heart: Ellipsoids, other: Ellipsoids) -> bool:
    """Whether `other` is in the same chest with less bolus and less uptake, as a lung's edge is."""
    own, others = (each.activity[[0, 1], [PEAK, LATE]] for each in (heart, other))
    return not _apart(heart.centre, other.centre, _ONE_CHEST * heart.size) and bool(np.all(own > others))


def _voxel_text(image: Image) -> str:
    return " x ".join(f"{size:.3g}" for size in image.voxel_size) + " mm"


def _apart(first: np.ndarray, second: np.ndarray, distance: float) -> bool:
    return bool(np.linalg.norm(first - second) > distance)
