"""From a curve of blood to an input, for every method."""

import numpy as np
from jax.typing import ArrayLike

from petif_jax.kinetics.arrival import find_onset
from petif_jax.kinetics.plasma import plasma_over_blood
from petif_jax.kinetics.sampled import Input, through_frames
from petif_jax.quantify.estimate import Estimate, Evidence
from petif_jax.tracer import PlasmaRatio


def with_plasma(
    time: ArrayLike, values: ArrayLike, ratio: PlasmaRatio, onset: float, *, is_plasma: bool = False
) -> Input:
    """Completes whole blood with plasma, or plasma with whole blood."""
    time, values = np.asarray(time), np.asarray(values)
    factor = plasma_over_blood(ratio, time - onset)
    return Input(time, values / factor, values) if is_plasma else Input(time, values, values * factor)


def from_frames(evidence: Evidence, whole_blood: np.ndarray, draws: np.ndarray | None = None) -> Estimate:
    frames = evidence.curves.frames
    onset, _ = find_onset(frames, whole_blood, evidence.curves.acquisition.injection_time)
    rows = np.array([whole_blood, *(() if draws is None else draws)], float)
    time, values = through_frames(frames, rows)
    if onset < time[0]:  # injected before the first frame: the area since then counts
        time, values = np.append(onset, time), np.pad(values, ((0, 0), (1, 0)))
    blood = with_plasma(time, values[0], evidence.plasma_ratio, onset)
    return Estimate(input=blood, draws=None if draws is None else values[1:])
