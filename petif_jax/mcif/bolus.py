"""Finds the bolus in the heart's curves, and refuses curves that hold none."""

from typing import NamedTuple

import numpy as np

from petif_jax.errors import InputError
from petif_jax.frames import Frames
from petif_jax.kinetics.arrival import find_onset
from petif_jax.organs import required_row
from petif_jax.scan import Curves

MIN_EARLY_FRAMES = 3
_EARLY = 180.0  # seconds after arrival; any bolus has passed by then


class Bolus(NamedTuple):
    """Rough times in seconds, good enough to start a fit."""

    onset: float
    peak: float
    resolution: float  # the length of the frame in which activity arrives


def find_bolus(curves: Curves, organs: dict[str, int]) -> Bolus:
    frames = curves.frames
    lv, wall = (curves.values[required_row(organ, organs, curves.regions)] for organ in ("lv", "myocardium"))
    onset, resolution = find_onset(frames, lv, curves.acquisition.injection_time)
    if frames.start[0] - onset > 30:
        raise InputError(
            f"no bolus: it had passed by the first frame, {frames.start[0] - onset:g} s after the injection"
        )
    if frames.start[0] > 30 and onset < frames.end[0]:
        raise InputError(f"no bolus: the first frame starts at {frames.start[0]:g} s, after it has passed")
    early = (frames.end > onset) & (frames.middle < onset + _EARLY)
    late = frames.middle > onset + (frames.end[-1] - onset) / 2
    if lv.max() <= 0 or wall[late].sum() <= 0 or lv[late].sum() <= 0:
        raise InputError("no bolus: the LV or the myocardium holds no activity")
    if early.sum() < MIN_EARLY_FRAMES:
        raise InputError(
            f"no bolus can be seen: {early.sum()} frames in the {_EARLY:g} s after activity arrives, "
            f"and a fit needs {MIN_EARLY_FRAMES}; check the unit of the frame times"
        )
    if np.allclose(lv * wall.sum(), wall * lv.sum(), rtol=1e-3, atol=0):
        raise InputError(
            "the LV and myocardium curves have the same shape, so blood cannot be told from wall"
        )

    late_ratio = lv[late].sum() / wall[late].sum()
    peak = _find_peak(frames, lv, wall * late_ratio, min(1, 1 / late_ratio), early, late)
    first_pass = early & (frames.start < min(frames.middle[peak], onset + 45))
    early_ratio = lv[first_pass].sum() / max(wall[first_pass].sum(), 1e-30)
    if early_ratio < 0.7 and late_ratio > 1.2 * early_ratio:
        raise InputError("the bolus is higher in the myocardium than in the LV; are the two names swapped?")
    return Bolus(onset, float(frames.middle[peak]), resolution)


def _find_peak(
    frames: Frames, lv: np.ndarray, wall: np.ndarray, spill: float, early: np.ndarray, late: np.ndarray
) -> int:
    """A hot wall can hide the bolus in the LV, so some or most of it is taken off first.

    `wall` is scaled to the LV's late level, and `spill` is the most of it that is likely to be in the LV.
    """
    for blood_like in (
        lv - 0.8 * spill * wall,
        lv - 0.95 * wall,
        lv * (frames.start < frames.start[early][0] + 60),
    ):
        peak = int(np.argmax(np.where(early, blood_like, -np.inf)))
        following = (frames.middle > frames.middle[peak] + 15) & (frames.start < frames.end[peak] + 60)
        falls = following.any() and lv[peak] > 1.1 * abs(lv[following].mean())
        stands_out = blood_like[late].any() and blood_like[peak] > 1.5 * max(
            blood_like[late].mean(), 0.05 * lv[late].mean()
        )
        if falls or (stands_out and lv[peak] > 1.5 * lv.min()):
            return peak
    raise InputError("no bolus in the LV curve: it has no early peak")
