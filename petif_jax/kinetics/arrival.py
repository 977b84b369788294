"""When the tracer arrives in a curve. No JAX is imported, so that the readers can use it."""

import numpy as np

from petif_jax.frames import Frames


def find_onset(frames: Frames, curve: np.ndarray, injection_time: float | None = None) -> tuple[float, float]:
    """When activity arrives in a curve, and the length of the frame in which it does."""
    first = int(np.argmax(curve > 0.15 * curve.max()))
    while first and curve[first - 1] > 0.03 * curve.max() and curve[first - 1] < curve[first]:
        first -= 1
    following = curve[min(first + 1, len(curve) - 1)]
    empty_part = 1 - np.clip(curve[first] / max(following, 1e-30), 0, 1) ** 0.5
    onset = frames.start[first] + empty_part * frames.duration[first]
    # Headers often give the time of the dose's assay instead, so an arrival that can be seen outranks them.
    if injection_time is not None and injection_time < frames.start[0] and first == 0:
        onset = injection_time
    return float(onset), float(frames.duration[first])
