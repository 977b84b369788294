"""When the tracer arrives, in frames or in sampled blood. No JAX is imported, so that the readers can use it.

Activity has arrived once it passes `_CLEAR` of its peak. The rise is then traced back to `_BACKGROUND`.
"""

import numpy as np

from petif_jax.frames import Frames

_CLEAR = 0.15  # of the peak; noise before the injection stays below this
_BACKGROUND = 0.03  # of the peak
_DENSE = 10.0  # seconds; samples this close together show the arrival by themselves


def find_onset(frames: Frames, curve: np.ndarray, injection_time: float | None = None) -> tuple[float, float]:
    """When activity arrives in a curve, and the length of the frame in which it does."""
    first = _first_active(curve)
    following = curve[min(first + 1, len(curve) - 1)]
    empty_part = 1 - np.clip(curve[first] / max(following, 1e-30), 0, 1) ** 0.5
    onset = frames.start[first] + empty_part * frames.duration[first]
    # Headers often give the time of the dose's assay instead, so an arrival that can be seen overrides them.
    if injection_time is not None and injection_time < frames.start[0] and first == 0:
        onset = injection_time
    return float(onset), float(frames.duration[first])


def onset_of_samples(time: np.ndarray, values: np.ndarray, expected: float | None = None) -> float:
    """When activity arrives in sampled blood: at the last blank, or at the first sample if none is blank.

    Where the samples leave a long interval open, the onset is the time in it that is nearest to `expected`.
    """
    first = _first_active(values)
    blank = time[first - 1] if first else -np.inf
    if expected is None or time[first] - blank <= _DENSE:
        return float(time[max(first - 1, 0)])
    return float(np.clip(expected, blank, time[first] - 1))


def onset_window(frames: Frames, curve: np.ndarray) -> tuple[float, float]:
    """The earliest and latest times at which activity can have arrived. Samples are frames of no length."""
    clear = int(np.argmax(curve > _CLEAR * curve.max()))
    blanks = np.flatnonzero(curve[:clear] <= _BACKGROUND * curve.max())
    return float(frames.start[blanks[-1]]) if blanks.size else -np.inf, float(frames.end[clear])


def shows_arrival(curve: np.ndarray) -> bool:
    """Whether a curve begins before the tracer arrives or while it does, and not at some time after."""
    return _first_active(curve) > 0 or bool(curve[0] < curve[:2].max() / 2)


def _first_active(curve: np.ndarray) -> int:
    first = int(np.argmax(curve > _CLEAR * curve.max()))
    while first and _BACKGROUND * curve.max() < curve[first - 1] < curve[first]:
        first -= 1
    return first
