"""A record of measured blood as a straight-line curve, without its lost samples."""

import numpy as np

from petif_jax.errors import InputError
from petif_jax.frames import Frames
from petif_jax.kinetics.sampled import through_frames
from petif_jax.scan import Blood

_MIN_SAMPLES = 6


def as_lines(blood: Blood) -> tuple[np.ndarray, np.ndarray, int]:
    """Times, a row for whole blood and one for plasma as far as measured, and how many samples were lost."""
    columns = np.array([values for values in (blood.whole_blood, blood.plasma) if values is not None])
    kept = ~np.any([_dropouts(blood.time, values) for values in columns], 0)
    if kept.sum() < _MIN_SAMPLES:
        raise InputError(f"{kept.sum()} samples are too few for an input function; pass them as `samples`")
    lost = int((~kept).sum())
    if np.all(blood.end > blood.start):
        return *through_frames(Frames(blood.start[kept], blood.end[kept]), columns[:, kept]), lost
    return blood.time[kept], columns[:, kept], lost


def _dropouts(time: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Lost tubes and a sampler's gaps. Its one-second readings may be low by chance, so only zeros count."""
    falling = np.arange(values.size) > values.argmax()
    lost = falling & (values == 0)
    for index in np.flatnonzero(falling & (np.diff(time, prepend=time[0]) > 10)):
        lost[index] = values[index] <= 0.3 * max(
            np.median(values[index + 1 :]) if index + 1 < values.size else 0, 0
        )
    return lost
