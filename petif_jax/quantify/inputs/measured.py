"""An input function from a measured blood curve."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from petif_jax.errors import InputError, naming
from petif_jax.findings import Level
from petif_jax.findings.blood import MeasuredBlood
from petif_jax.kinetics.arrival import find_onset, onset_of_samples, shows_arrival
from petif_jax.kinetics.records import as_lines
from petif_jax.kinetics.sampled import Input
from petif_jax.quantify.estimate import Estimate, Evidence
from petif_jax.quantify.inputs.curves import with_plasma
from petif_jax.quantify.recovery import with_recovery
from petif_jax.scan import Blood, Curves

TITLE = "measured blood"
_BOLUS = 90.0  # seconds
_LEAST_EARLY, _ENOUGH_EARLY = 3, 5  # samples in it
_LONGEST_LAG = 90.0  # seconds; no arterial line is this slow
_TISSUE_LAG = 20.0  # seconds; how far a tissue's first activity may lie from the artery's
_LONGEST_HOLD = 300.0  # seconds
_TAIL_STEP = 60.0  # seconds
_LOST = 0.1  # of the median late sample
_USUAL_SCATTER = 0.04  # of a sample drawn by hand
_NORMALS = ndtri((np.arange(64) + 0.5) / 64)


def estimate(evidence: Evidence) -> Estimate:
    found = measured_input(evidence)
    assert evidence.blood
    factors = np.exp(_level_error(evidence.blood) * _NORMALS)
    return with_recovery(evidence, replace(found, draws=np.outer(factors, found.input.whole_blood)))


def _level_error(blood: Blood) -> float:
    """The relative error that the scatter of the late samples leaves in the curve's level."""
    values, elapsed = blood.values, blood.time - blood.time[blood.values.argmax()]
    late = elapsed > 2 * _BOLUS
    late &= values > (max(_LOST * np.median(values[late]), 0) if late.any() else 0)
    time, logs = np.log(elapsed[late]), np.log(values[late])
    if time.size < 5:
        return _USUAL_SCATTER / np.sqrt(2)
    # Each sample beside the cubic through its four neighbours, which follows any smooth curve.
    windows = [np.lib.stride_tricks.sliding_window_view(part, 5) for part in (time, logs)]
    weights = 1 / np.prod(windows[0][:, :, None] - windows[0][:, None] + np.eye(5), -1)
    departures = np.sum(weights * windows[1], 1) / np.linalg.norm(weights, axis=1)
    return float(np.sqrt(np.mean(departures**2) / (time.size / 2)))


def measured_input(evidence: Evidence) -> Estimate:
    """The measured curve, taken as exact: its one draw is itself."""
    if evidence.blood is None:
        raise InputError("`method=measured` needs a blood curve; give it with `blood=FILE`")
    blood, curves = evidence.blood, evidence.curves
    with naming(blood.sources[0] if blood.sources else ""):
        time, columns, dropped = as_lines(blood)
        onset, lag, slack = _timing(time, columns[0], curves, evidence.organs)
        # The curve starts with the injection, not with the last blank or the first sample.
        if not np.isclose(time, onset, rtol=0, atol=0.01).any():
            at = np.searchsorted(time, onset)
            time, columns = np.insert(time, at, onset), np.insert(columns, at, 0, axis=1)
        are_instants = np.array_equal(blood.start, blood.end)
        sampled = np.isin(time, blood.time) if are_instants else np.ones(time.size, bool)
        early = _early_samples(time[sampled], onset) if are_instants else _ENOUGH_EARLY
        share = (time[-1] - onset) / (curves.frames.end[-1] - onset)
        if share < 0.6:
            raise InputError(
                f"the blood ends at {time[-1]:g} s and the scan at {curves.frames.end[-1]:g} s; "
                "check the unit of its times, or give a few samples as `samples`"
            )
        # Other Patlak tools hold the last value; over one frame that changes little, and results then agree.
        held = time[-1] > max(curves.frames.start[-1], curves.frames.end[-1] - _LONGEST_HOLD) - 5
        filled, columns = _with_tail(time, columns, sampled, time[-1] if held else curves.frames.end[-1])
        result = with_plasma(
            filled, columns[0], evidence.plasma_ratio, onset, is_plasma=blood.whole_blood is None
        )
        result = result._replace(plasma=columns[1]) if len(columns) == 2 else result
        _check_size(result, curves, evidence.organs)

    found = []
    if share <= 0.8:
        found.append(MeasuredBlood.BLOOD_ENDS_EARLY(minutes=time[-1] / 60))
    elif share < 0.99:
        code = MeasuredBlood.BLOOD_TAIL_HELD if held else MeasuredBlood.BLOOD_TAIL_EXTENDED
        found.append(code(minutes=time[-1] / 60))
    if dropped:
        found.append(MeasuredBlood.BLOOD_SAMPLES_LOST(count=dropped))
    if early < _ENOUGH_EARLY:
        found.append(MeasuredBlood.BLOOD_BOLUS_SPARSE(count=early))
    if abs(lag) > 15 + slack:
        found.append(
            MeasuredBlood.BLOOD_CLOCK_DIFFERS(seconds=abs(lag), when="later" if lag > 0 else "earlier")
        )
    if np.isinf(slack) and onset < curves.frames.start[0]:
        found.append(MeasuredBlood.BLOOD_CLOCK_UNCHECKED(minutes=(curves.frames.start[0] - onset) / 60))
    return Estimate(
        input=result,
        draws=np.asarray(result.whole_blood)[None],
        delays=np.linspace(-12, 12, 13) - (lag if abs(lag) > 6 + slack else 0),
        notes=(*blood.notes, *(finding for finding in found if finding.code.level is Level.NOTE)),
        warnings=tuple(finding for finding in found if finding.code.level is Level.WARNING),
    )


def _timing(
    time: np.ndarray, values: np.ndarray, curves: Curves, organs: dict[str, int]
) -> tuple[float, float, float]:
    """When the blood's bolus starts, how long after the scan's that is, and how well the latter is known."""
    if not values.max() > 1.2 * values[-1]:
        raise InputError("no bolus in the blood curve: it has no peak above its last value")
    injected = curves.acquisition.injection_time
    candidates = curves.values[[organs["lv"]]] if "lv" in organs else curves.values
    active = [curve for curve in candidates if curve.max() > 0]
    seen, slack = min((find_onset(curves.frames, curve, injected) for curve in active), default=(0.0, np.inf))
    if "lv" not in organs:
        slack += _TISSUE_LAG
    onset = onset_of_samples(time, values, seen)
    start = curves.frames.start[0]
    if onset < start - _TISSUE_LAG and seen >= start and not any(map(shows_arrival, active)):
        return onset, 0.0, np.inf  # the scan began late, and says only that the tracer came before it
    if abs(onset - seen) > _LONGEST_LAG + slack:
        raise InputError(
            f"activity arrives at {onset:.0f} s in the blood and at {seen:.0f} s in the scan; the blood "
            "is on another clock"
        )
    return onset, onset - seen, slack


def _early_samples(time: np.ndarray, onset: float) -> int:
    count = int(np.sum((time > onset + 0.01) & (time <= onset + _BOLUS)))
    if count < _LEAST_EARLY:
        raise InputError(
            f"the blood misses the bolus, with {count} sample(s) in the {_BOLUS:g} s after it arrives at "
            f"{onset:.0f} s; check its clock, or pass the samples as `samples`"
        )
    return count


def _with_tail(
    time: np.ndarray, columns: np.ndarray, sampled: np.ndarray, end: float
) -> tuple[np.ndarray, np.ndarray]:
    """Continues a curve until `end` by an exponential through its late samples."""
    late = sampled & (time >= min(time[sampled][-3], time[-1] * 2 / 3))
    if columns[:, late].mean(1).min() <= 0:
        raise InputError("the late blood samples hold no activity")
    added = np.linspace(time[-1], end, max(int(np.ceil((end - time[-1]) / _TAIL_STEP)), 0) + 1)[1:]
    # A sampler's last second is noisy, so the level comes from its last minute.
    last = sampled & (time >= time[-1] - _TAIL_STEP)
    tails = []
    for values in columns:
        logs = np.log(np.maximum(values[late], 0.05 * values[late].mean()))
        slope = min(np.polyfit(time[late], logs, 1)[0], 0)
        level = np.mean(values[last] * np.exp(slope * (time[-1] - time[last])))
        tails.append(level * np.exp(slope * (added - time[-1])))
    return np.append(time, added), np.hstack([columns, tails])


def _check_size(blood: Input, curves: Curves, organs: dict[str, int]) -> None:
    """Refuses blood whose early level cannot be in the scan's unit, whatever its file says."""
    frames, time = curves.frames, np.asarray(blood.time)
    early = frames.start < time[np.argmax(blood.whole_blood)] + 180
    if not early.any():
        return
    grid = np.linspace(frames.start[0], frames.end[early][-1], 500)
    level = np.interp(grid, time, blood.whole_blood, left=0).mean()
    seen = np.average(curves.values[:, early], 1, frames.duration[early])
    ratio, (low, high) = (seen[organs["lv"]], (0.2, 5)) if "lv" in organs else (seen.max(), (0.005, 30))
    if not low * level < ratio < high * level:
        raise InputError(
            f"the early blood is {level / max(ratio, 1e-30):.3g} times the scan's activity; check both units"
        )
