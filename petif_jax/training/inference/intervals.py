"""Plausible blood curves around a prediction, from the model's errors on animals that it was not trained on.

A draw is a random sum of those errors, so it errs as they do in all frames at once, which carries into Ki.
Its size follows Student's t, which makes an interval from few animals as wide as it must be.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from petif_jax.frames import Frames
from petif_jax.kinetics.arrival import find_onset

DRAWS = 400
_ELAPSED = np.sinh(np.linspace(np.arcsinh(-3), np.arcsinh(1000), 128)) * 10  # seconds from arrival
_OPTIMISM = 3  # a few held-out animals rarely include a bad case
_LEAST_ALIKE, _LIKE_LENGTH = 30, 0.15  # scans, and a logarithm of their lengths' ratio
_LARGEST_ERROR = 3.0  # of a logarithm


class HeldOut(NamedTuple):
    subject: str
    frames: Frames
    runs: np.ndarray  # (runs, frames), predicted
    blood: np.ndarray  # NaN where it is not known
    unseen: np.ndarray  # those of `runs` that were not trained on this animal


def error_statistics(scans: Sequence[HeldOut]) -> dict[str, np.ndarray]:
    """Each scan's errors as logarithms, by the time from arrival. One animal is too few."""
    animals = len({scan.subject for scan in scans})
    if animals < 2:
        return {}
    spreads = np.array([_disagreement(scan.runs, scan.frames) for scan in scans])
    errors = []
    for scan, spread in zip(scans, spreads, strict=True):
        (level, floor, onset), known = _level(scan.unseen, scan.frames), ~np.isnan(scan.blood)
        error = np.log((np.maximum(scan.blood, 0) + floor) / level)[known]
        errors.append(
            error[_nearest(scan.frames.middle[known] - onset, _ELAPSED)] / _widening(spread, spreads)
        )
    return {"errors": np.array(errors, np.float32), "spreads": spreads, "animals": np.array([animals])}


def draw(runs: np.ndarray, frames: Frames, stored: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """(`DRAWS`, frames) around the mean of `runs`; the same on every call. None without stored errors."""
    if "errors" not in stored:
        return None
    level, _, onset = _level(runs, frames)
    alike = _of_like_length(stored, frames.end[-1] - onset)
    errors = stored["errors"][alike][:, _nearest(_ELAPSED, frames.middle - onset)]
    half = DRAWS // 2
    sums = np.random.default_rng(0).normal(size=(half, len(errors))) @ errors / np.sqrt(len(errors))
    # So few draws would miss their SD by 5%, and an interval its coverage by a point or two.
    sums *= np.sqrt(np.mean(errors**2, 0) / (np.mean(sums**2, 0) + 1e-30))
    animals = min(stored["animals"][0], len(errors))
    sums *= np.sqrt(animals / chdtri(animals, (np.arange(half) + 0.5) / half))[:, None]
    sums *= np.sqrt(1 + _OPTIMISM / animals) * _widening(_disagreement(runs, frames), stored["spreads"])
    change = level * np.expm1(np.clip(np.vstack([sums, -sums]), -_LARGEST_ERROR, _LARGEST_ERROR))
    mean = np.maximum(runs.mean(0), 0)
    # Patlak divides by the tail, whereas the frames before the bolus may be empty.
    return np.maximum(mean + change, mean * np.exp(-_LARGEST_ERROR) * (frames.middle > onset + 60))


def _of_like_length(stored: Mapping[str, np.ndarray], length: float) -> np.ndarray:
    """Which held-out scans to go by. A longer scan shows more of the tail, and errs less at every time."""
    count = len(stored["errors"])
    if count <= _LEAST_ALIKE:
        return np.ones(count, bool)
    apart = np.abs(np.log(stored["timing"][:count, 0] / length))  # the held-out scans stand first
    return apart <= np.sort(apart)[_LEAST_ALIKE] + _LIKE_LENGTH


def _level(runs: np.ndarray, frames: Frames) -> tuple[np.ndarray, np.ndarray, float]:
    """What errors are relative to: the curve plus a floor for its rise. Also that floor, and the arrival."""
    mean = np.maximum(runs.mean(0), 0)
    onset, _ = find_onset(frames, mean)
    floor = mean.max() * (0.001 + 0.1 * np.exp(-np.maximum(frames.middle - onset, 0) / 30)) + 1e-30
    return mean + floor, floor, onset


def _disagreement(runs: np.ndarray, frames: Frames) -> float:
    return float(np.average(runs.var(0) / _level(runs, frames)[0] ** 2, weights=frames.duration)) + 1e-12


def _widening(spread: float, usual: np.ndarray) -> float:
    """Half of the variance follows how far the runs disagree on this scan."""
    return float(np.sqrt(0.5 + 0.5 * spread / usual.mean()))


def _nearest(times: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.abs(wanted[:, None] - times).argmin(1)
