"""Finds the bolus in the heart's curves, and refuses curves that hold none."""

from typing import NamedTuple

import numpy as np

from petif_jax.errors import InputError
from petif_jax.frames import Frames
from petif_jax.kinetics.arrival import find_onset
from petif_jax.organs import required_row
from petif_jax.scan import Curves

EARLY = 180.0  # seconds after arrival; any bolus has passed by then
SLOW_INPUT = "as after an intraperitoneal dose or a missed vein"
USE_MEASURED = "the fitted input needs an intravenous bolus, so use `method=measured`"
_USE_POPULATION = "use `method=population` or `method=measured`"
_LEAST_EARLY_FRAMES = 3  # for the rise, the peak and the fall
_LATEST_START = 30.0  # seconds; a first frame that starts later has missed a usual injection
_FIRST_PASS = 45.0  # seconds; until then even a hot wall holds little beside the blood
_SWAPPED_RATIO = 0.7  # LV over myocardium in the first pass, where a true LV is above 1
_SWAPPED_RISE = 1.2  # that ratio's rise by the end of the scan, where a true LV's falls
# The shares of the wall's scaled curve that are taken off the LV's: a safe one, and nearly all.
_SOME_SPILL, _MOST_SPILL = 0.8, 0.95
_AFTER_PEAK = (15.0, 60.0)  # seconds in which a bolus falls
_LEAST_FALL = 1.1  # the peak over that stretch; less is within a short frame's noise
_LEAST_RISE = 1.5  # the peak over the late level, which any bolus exceeds
_LEAST_BLOOD = 0.05  # of the late LV; a smaller remainder is only the error of taking the wall off
# A scan that missed the bolus starts near the LV's peak, falls little, and finds the organs already filled.
_NEAR_PEAK, _SMALL_FALL = 0.8, 2.6
_FILLED = (20.0, 60.0), (0.74, 0.85)  # by the first frame's length, since organs also fill during it
_SETTLED = (60.0, 150.0)  # seconds from the first frame's start; what it is compared with


class NoBolus(InputError):
    """Curves that hold no bolus to fit. An input that was found another way may still serve them."""

    def __init__(self, cause: str, remedy: str = _USE_POPULATION) -> None:
        super().__init__(f"{cause}; {remedy}")
        self.cause = cause


class Bolus(NamedTuple):
    """Rough times in seconds, good enough to start a fit."""

    onset: float
    peak: float
    resolution: float  # the length of the frame in which activity arrives


def find_bolus(curves: Curves, organs: dict[str, int]) -> Bolus:
    frames = curves.frames
    lv = curves.values[
        organs["vena_cava"] if "vena_cava" in organs else required_row("lv", organs, curves.regions)
    ]
    # A wall that is unseen is taken to gather tracer as the pool supplies it.
    has_wall = "myocardium" in organs
    wall = (
        curves.values[organs["myocardium"]] if has_wall else np.cumsum(lv * frames.duration) / frames.end[-1]
    )
    onset, resolution = find_onset(frames, lv, curves.acquisition.injection_time)
    if (missed := frames.start[0] - onset) > _LATEST_START:
        raise NoBolus(f"no bolus: it had passed by the first frame, {missed:g} s after the injection")
    if frames.start[0] > _LATEST_START and onset < frames.end[0]:
        raise NoBolus(f"no bolus: the first frame starts at {frames.start[0]:g} s, after it has passed")
    early = (frames.end > onset) & (frames.middle < onset + EARLY)
    late = frames.middle > onset + (frames.end[-1] - onset) / 2
    if lv.max() <= 0 or wall[late].sum() <= 0 or lv[late].sum() <= 0:
        raise NoBolus("no bolus: the LV or the myocardium holds no activity", "check the regions")
    if early.sum() < _LEAST_EARLY_FRAMES:
        raise NoBolus(
            f"no bolus can be seen: {early.sum()} frames in the {EARLY:g} s after activity arrives, and a "
            f"fit needs {_LEAST_EARLY_FRAMES}",
            f"check the unit of the frame times, or {_USE_POPULATION}",
        )
    if np.allclose(lv * wall.sum(), wall * lv.sum(), rtol=1e-3, atol=0):
        raise NoBolus("the LV and myocardium curves have the same shape", "blood cannot be told from wall")

    late_ratio = lv[late].sum() / wall[late].sum()
    peak = _find_peak(frames, lv, wall * late_ratio, min(1, 1 / late_ratio), early, late)
    if peak is None and lv[0] > _NEAR_PEAK * lv[early].max():
        raise NoBolus("no bolus in the LV curve, as if the scan started after the injection")
    if peak is None:
        raise NoBolus(f"no bolus in the LV curve: it has no early peak, {SLOW_INPUT}", USE_MEASURED)
    first_pass = early & (frames.start < min(frames.middle[peak], onset + _FIRST_PASS))
    early_ratio = lv[first_pass].sum() / max(wall[first_pass].sum(), 1e-30)
    if has_wall and early_ratio < _SWAPPED_RATIO and late_ratio > _SWAPPED_RISE * early_ratio:
        raise NoBolus("the bolus is higher in the myocardium than in the LV", "are the two names swapped?")
    return Bolus(onset, float(frames.middle[peak]), resolution)


def started_late(frames: Frames, values: np.ndarray, *, has_wall: bool) -> bool:
    """Whether the first frame of `values` (the pool, any wall, further organs) follows the bolus."""
    elapsed = frames.middle - frames.start[0]
    settled = (elapsed > _SETTLED[0]) & (elapsed < _SETTLED[1])
    if not settled.any():
        return False
    early = values[0, elapsed < EARLY].max()
    if values[0, 0] < _NEAR_PEAK * early or early < _LEAST_BLOOD * values[0].max():
        return False
    fall, *organs = values[:, 0] / np.maximum(values[:, settled].mean(1), 1e-30)
    wall = organs.pop(0) / fall if has_wall else 1.0
    filled = np.interp(frames.duration[0], *_FILLED)
    return bool(fall < _SMALL_FALL and min(organs, default=wall) > filled)


def _find_peak(
    frames: Frames, lv: np.ndarray, wall: np.ndarray, spill: float, early: np.ndarray, late: np.ndarray
) -> int | None:
    """A hot wall can hide the bolus in the LV, so some or most of it is taken off first.

    `wall` is scaled to the LV's late level, and `spill` is the most of it that is likely to be in the LV.
    """
    soon, later = _AFTER_PEAK
    first_minute = lv * (frames.start < frames.start[early][0] + later)
    for blood_like in (lv - _SOME_SPILL * spill * wall, lv - _MOST_SPILL * wall, first_minute):
        peak = int(np.argmax(np.where(early, blood_like, -np.inf)))
        following = (frames.middle > frames.middle[peak] + soon) & (frames.start < frames.end[peak] + later)
        falls = following.any() and lv[peak] > _LEAST_FALL * abs(lv[following].mean())
        floor = max(blood_like[late].mean(), _LEAST_BLOOD * lv[late].mean())
        stands_out = blood_like[late].any() and blood_like[peak] > _LEAST_RISE * floor
        if falls or (stands_out and lv[peak] > _LEAST_RISE * lv.min()):
            return peak
    return None
