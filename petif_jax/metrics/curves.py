"""The errors of one blood curve. Frames in which the reference is missing are left out."""

import numpy as np
from numpy.typing import ArrayLike

from petif_jax.frames import Frames
from petif_jax.kinetics.padding import pad, pad_times
from petif_jax.kinetics.patlak import MIN_LATE_FRAMES, T_STAR, patlak
from petif_jax.kinetics.plasma import plasma_over_blood
from petif_jax.kinetics.sampled import Input, Responses, responses, through_frames
from petif_jax.metrics.agreement import known_pairs, mean, ratio
from petif_jax.metrics.warping import dtw
from petif_jax.tracer import PlasmaRatio

PHASES = ("peak", "middle", "tail")
_PHASE_ENDS = (150, 330)  # seconds; 25, 9 and 8 frames of the FC-DLIF paper's schedule
_STANDARD_KI, _STANDARD_VOLUME = 0.05, 0.5  # 1/min and mL/mL
_NO_CONVERSION = PlasmaRatio()


def phase_of(frames: Frames) -> np.ndarray:
    """Each frame's index into `PHASES`."""
    return np.digitize(frames.middle, _PHASE_ENDS)


def mse(predicted: ArrayLike, reference: ArrayLike) -> float:
    return mean(np.subtract(*known_pairs(predicted, reference)) ** 2)


def mean_bias(predicted: ArrayLike, reference: ArrayLike) -> float:
    """Positive where the prediction is too high."""
    return mean(np.subtract(*known_pairs(predicted, reference)))


def responses_to(blood: np.ndarray, frames: Frames, plasma_ratio: PlasmaRatio) -> Responses:
    """For frame means of whole blood; padded."""
    time, curve = through_frames(frames, blood)
    plasma = curve * plasma_over_blood(plasma_ratio, time)
    return responses(pad_times(Input(time, curve, plasma)), pad_times(frames))


def ki_error(
    predicted: np.ndarray,
    reference: np.ndarray,
    frames: Frames,
    *,
    tissue: np.ndarray | None = None,
    plasma_ratio: PlasmaRatio = _NO_CONVERSION,
    t_star: float = T_STAR,
) -> float:
    """The relative error in Patlak Ki from using `predicted` whole blood; NaN with too few late frames.

    Without `tissue`, the reference drives a standard one with Ki 0.05 /min and an intercept of 0.5.
    """
    known = ~np.isnan(reference)
    frames = Frames(frames.start[known], frames.end[known])
    late = frames.middle >= t_star
    if late.sum() < MIN_LATE_FRAMES:
        return np.nan
    tables = [responses_to(curve[known], frames, plasma_ratio) for curve in (predicted, reference)]
    standard = _STANDARD_KI * tables[1].area + _STANDARD_VOLUME * tables[1].plasma
    uptake = standard if tissue is None else pad(tissue[known])
    return ratio(*(patlak(uptake, table.plasma, table.area, pad(late)).Ki for table in tables)) - 1


def curve_errors(
    predicted: np.ndarray,
    reference: np.ndarray,
    frames: Frames,
    *,
    plasma_ratio: PlasmaRatio = _NO_CONVERSION,
) -> dict[str, float]:
    """Every error of one curve. Those named `_error` are relative; the others are in the curve's unit."""
    ours, theirs = known_pairs(predicted, reference)
    duration = frames.duration[~np.isnan(predicted + reference)]
    errors = {
        "mse": mse(ours, theirs),
        "bias": mean_bias(ours, theirs),
        "dtw": float(dtw(ours, theirs)),
        "auc_error": ratio(ours @ duration, theirs @ duration) - 1,
        "peak_error": ratio(ours.max(), theirs.max()) - 1,
        "ki_error": ki_error(predicted, reference, frames, plasma_ratio=plasma_ratio),
    }
    return errors | errors_by_phase(predicted, reference, frames)


def errors_by_phase(predicted: np.ndarray, reference: np.ndarray, frames: Frames) -> dict[str, float]:
    return {
        f"{name}_{phase}": error(*(curve[phase_of(frames) == index] for curve in (predicted, reference)))
        for index, phase in enumerate(PHASES)
        for name, error in (("mse", mse), ("bias", mean_bias))
    }


def best_median_worst(errors: ArrayLike) -> dict[str, int]:
    """The indices of the three scans that a figure shows."""
    ranked = np.argsort(errors, kind="stable")
    return {"Best": int(ranked[0]), "Median": int(ranked[len(ranked) // 2]), "Worst": int(ranked[-1])}
