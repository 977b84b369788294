"""A record of measured blood as a straight-line curve, without its lost samples."""

import numpy as np

from petif_jax.errors import InputError
from petif_jax.frames import Frames
from petif_jax.kinetics.sampled import through_frames
from petif_jax.scan import Blood

_MIN_SAMPLES = 6
_SPARSE = 10.0  # seconds between samples; a sampler's readings are closer than this
_LONGEST_STEP = 60.0  # seconds
_GREATEST_FALL = 0.1  # of the logarithm in one step; its chord then lies under 0.1% too high


def as_lines(blood: Blood) -> tuple[np.ndarray, np.ndarray, int]:
    """Times, a row for whole blood and one for plasma as far as measured, and how many samples were lost.

    After the peak, sparse samples are joined by exponentials, since a chord would lie too high.
    """
    columns = np.array([values for values in (blood.whole_blood, blood.plasma) if values is not None])
    kept = ~np.any([_dropouts(blood.time, values) for values in columns], 0)
    if kept.sum() < _MIN_SAMPLES:
        raise InputError(
            f"an input function needs {_MIN_SAMPLES} blood samples, not {kept.sum()}; give so "
            "few as `samples`, or in a study's column samples"
        )
    lost = int((~kept).sum())
    if np.all(blood.end > blood.start):
        time, columns = through_frames(Frames(blood.start[kept], blood.end[kept]), columns[:, kept])
        unsampled = np.arange(time.size - 1) % 3 == 2  # from one frame's end to the next one's start
    else:
        time, columns, unsampled = blood.time[kept], columns[:, kept], np.ones(kept.sum() - 1, bool)
    return *_with_exponentials(time, columns, unsampled), lost


def _with_exponentials(
    time: np.ndarray, columns: np.ndarray, unsampled: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Adds points on an exponential in each long interval after the peak in which nothing was sampled."""
    positive, gaps = columns.min(axis=0) > 0, np.diff(time)
    logs = np.log(np.where(positive, columns, 1))
    joined = unsampled & (gaps > _SPARSE) & positive[:-1] & positive[1:]
    joined[: columns[0].argmax()] = False
    steps = np.ceil(np.maximum(gaps / _LONGEST_STEP, np.abs(np.diff(logs)).max(axis=0) / _GREATEST_FALL))
    inner = [np.linspace(time[i], time[i + 1], int(steps[i]) + 1)[1:-1] for i in np.flatnonzero(joined)]
    added = np.concatenate([[], *inner])
    at, values = np.searchsorted(time, added), np.exp([np.interp(added, time, row) for row in logs])
    return np.insert(time.astype(float), at, added), np.insert(columns.astype(float), at, values, axis=1)


def _dropouts(time: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Lost tubes and a sampler's gaps. Its one-second readings may be low by chance, so only zeros count."""
    falling = np.arange(values.size) > values.argmax()
    lost = falling & (values == 0)
    for index in np.flatnonzero(falling & (np.diff(time, prepend=time[0]) > _SPARSE)):
        lost[index] = values[index] <= 0.3 * max(
            np.median(values[index + 1 :]) if index + 1 < values.size else 0, 0
        )
    return lost
