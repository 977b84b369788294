"""Checks an image's decay correction: the activity of a whole animal, with its bladder, is constant."""

import numpy as np
from scipy import ndimage

from petif_jax.findings import Finding
from petif_jax.findings.imaging import Imaging
from petif_jax.imaging.locate import Survey
from petif_jax.scan import Image
from petif_jax.tracer import F18_HALF_LIFE

_SETTLED = 180.0  # seconds after the arrival, when the dose has left the tail and spread
_SHORTEST = 900.0  # seconds; over less, decay is no larger than the errors of dead time and scatter
_RATES = (0.7, 1.35)  # over that of F-18: what counts as its decay
_STEADY = 0.5  # the difference between the two halves' rates, over their mean; excretion slows down
_EMPTY_FACE = 0.1  # the activity at the image's edge, over that in the body's widest cross-section
_MOST_OF_DOSE = 0.7
_IN_BLADDER = 0.03  # of all activity, at the end
_BLADDER_RADIUS, _BLADDER_FROM_HEART = 4.0, 25.0  # mm in a 25 g mouse


def check_decay(image: Image, view: Survey, heart_centre: np.ndarray | None) -> tuple[Finding, ...]:
    """A warning if the total changes at the rate of decay, although no tracer can enter or leave the view."""
    frames, total = view.frames, view.values.sum(axis=(1, 2, 3), dtype=float)
    late = frames.start >= frames.end[np.argmax(total > total.max() / 2)] + _SETTLED
    time, weights = frames.middle[late], np.sqrt(frames.duration[late])
    if late.sum() < 4 or np.ptp(time) < _SHORTEST or total[late].min() <= 0:
        return ()
    middle = int(np.clip(np.searchsorted(time, (time[0] + time[-1]) / 2), 1, len(time) - 2))
    rate, first, second = (
        np.polyfit(time[part], np.log2(total[late][part]), 1, w=weights[part])[0] * F18_HALF_LIFE
        for part in (slice(None), slice(middle + 1), slice(middle, None))
    )
    # Other isotopes are faster or far slower, and are named in the file; F-18 is the one to be assumed.
    if not _RATES[0] < abs(rate) < _RATES[1] or abs(first - second) > _STEADY * abs(rate):
        return ()

    early, last = view.values[late.argmax()], view.values[-1]
    profiles = [early.sum(axis=tuple({0, 1, 2} - {axis})) for axis in range(3)]
    enclosed = all(profile[[0, -1]].max() < _EMPTY_FACE * profile.max() for profile in profiles)
    grams = total[late][0] * (image.to_suv or 0) * view.spacing.prod() / 1e3
    most = grams > _MOST_OF_DOSE * (image.acquisition.weight or np.inf)
    if not (enclosed or (most and (rate > 0 or _holds_bladder(view, early, last, heart_centre)))):
        return ()
    code = Imaging.BODY_ACTIVITY_RISES if rate > 0 else Imaging.BODY_ACTIVITY_FALLS
    return (code(minutes=F18_HALF_LIFE / abs(rate) / 60),)


def _holds_bladder(
    view: Survey, early: np.ndarray, last: np.ndarray, heart_centre: np.ndarray | None
) -> bool:
    """Whether the place that gains most, far from the heart, is a large hot spot well inside the image."""
    if heart_centre is None:
        return False
    distance = np.linalg.norm(
        np.moveaxis(np.indices(last.shape), 0, -1) * view.spacing - heart_centre, axis=-1
    )
    gain = (last - early) * (distance > _BLADDER_FROM_HEART * view.size)
    parts, _ = ndimage.label(gain > gain.max() / 5)
    bladder = parts == parts.flat[gain.argmax()]
    compact = bladder.sum() * view.spacing.prod() < (3 * _BLADDER_RADIUS * view.size) ** 3
    inside = bladder.sum() == bladder[1:-1, 1:-1, 1:-1].sum()
    return bool(compact and inside and gain[bladder].sum() > _IN_BLADDER * last.sum())
