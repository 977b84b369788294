"""Radioactive decay over frames, and the time that a file's activity is corrected to."""

import numpy as np

from petif_jax.errors import InputError
from petif_jax.frames import Frames
from petif_jax.io.metadata.header import Header

_MAX_HALF_LIVES = 25  # past this nothing is left to count, so a time or an isotope is wrong
_AGREEMENT = 15.0  # seconds; factors are rounded, and some rest on a frame's middle


def decay_between(earlier: float, later: float | np.ndarray, half_life: float) -> np.ndarray:
    """Activity at `earlier` over activity at `later`."""
    half_lives = (np.asarray(later) - earlier) / half_life
    if np.abs(half_lives).max() > _MAX_HALF_LIVES:
        raise InputError(
            f"its times span {np.abs(half_lives).max():.3g} half-lives of {half_life:g} s; "
            "check the frames, `injection_time` and `tracer`"
        )
    return np.exp2(half_lives)


def mean_activity_delay(duration: np.ndarray, half_life: float) -> np.ndarray:
    """How long after a frame's start decaying activity equals its mean over the frame."""
    lost = np.log(2) * duration / half_life
    return half_life * np.log2(lost / -np.expm1(-lost))


def correction_factors(frames: Frames, reference: float, half_life: float) -> np.ndarray:
    """What corrects each frame's mean to the time `reference`."""
    return decay_between(reference, frames.start + mean_activity_delay(frames.duration, half_life), half_life)


def corrected_to(header: Header, half_life: float | None) -> np.ndarray:
    """The time that a corrected scan is corrected to; one for each frame if they differ.

    The file's decay factors count only where they show one of two things: one time for all frames, or each
    frame's own start. Many programs fill them with ones.
    """
    stated = np.atleast_1d(header.decay_reference)
    factors, start, end = header.decay_factors, header.start, header.end
    if half_life and factors is not None and start is not None and end is not None:
        usable = factors.size == start.size and np.isfinite(factors).all() and (factors > 0).all()
        if usable and np.ptp(factors) > 0 and (end > start).all():
            implied = start + mean_activity_delay(end - start, half_life) - half_life * np.log2(factors)
            if np.ptp(implied) <= _AGREEMENT:
                is_stated = abs(np.median(implied) - stated[0]) <= _AGREEMENT
                return stated[:1] if is_stated else np.round([np.median(implied)])
            if (np.abs(implied - start) <= 1 + 0.03 * (end - start)).all():
                return start
    return stated if np.ptp(stated) > 1 else stated[:1]
