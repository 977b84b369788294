"""Lays scans out as arrays of fixed shapes, on the host, so that one compilation serves a study."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from petif_jax.arrays import Scalar, Values
from petif_jax.calibration import Calibration
from petif_jax.errors import InputError, naming
from petif_jax.frames import Frames
from petif_jax.kinetics.draws import unit_responses
from petif_jax.kinetics.padding import pad, pad_times
from petif_jax.kinetics.sampled import reading_weights
from petif_jax.lost_frames import frame_numbers, lost_frames
from petif_jax.mcif.bolus import EARLY, Bolus, find_bolus
from petif_jax.mcif.lab_offsets import calibrated
from petif_jax.mcif.model import Design
from petif_jax.mcif.noise import Noise, describe_noise
from petif_jax.mcif.priors import (
    FLAT,
    LANDMARKS,
    ORGAN_PRIORS,
    UNAIDED_SPREADS,
    VEIN_PRIORS,
    Prior,
    PriorChanges,
    Priors,
    default_priors,
    replace_priors,
)
from petif_jax.mcif.samples import Samples, lay_out_samples
from petif_jax.organs import find_organs, required_row
from petif_jax.scan import Blood, Curves, require_fdg

KNOTS = 80
_LEAST_ORGANS = 2  # fewer are padded to this, so that the usual tables share a compilation
_EARLY_SUV = 2.8  # a typical LV over the three minutes after its peak
_SUV_RANGE = (0.2, 5.0)  # times that; beyond it the dose, the weight or the unit is wrong
_SAMPLE_RANGE = (0.005, 6.0)  # times the LV; no recovery or spill-over reaches further
# How many seconds before the LV a region's blood signal arrives: centre and SD.
_LEAD = {"lv": (0.0, 0.3), "myocardium": (0.0, 1.0), "rv": (2.0, 2.0), "lung": (1.0, 1.5)}
_DOWNSTREAM_LEAD = (-0.5, 2.5)
_MIXING_TIME = 25.0  # seconds after its peak, by which a vein holds mixed blood
_PORTAL_SHARE = (0.45, 0.41)  # centre and SD
_WAVES = np.arange(1, 5)  # half periods in an hour
_FILLING = 0.025 / np.sqrt(_WAVES)  # the SD of each wave


class Problem(NamedTuple):
    """One scan's data and priors, as a pytree of float32 arrays."""

    values: Float[Values, "regions frames"]  # LV, myocardium, further organs; in the scan's unit
    priors: Priors
    signed: Priors  # normal priors for `SIGNED`, which depend on the scan
    to_suv: Scalar  # or to a unit of about that size, where SUV is not known
    samples: Samples
    noise: Noise
    design: Design


def fitted_rows(curves: Curves, organs: Mapping[str, str] | None) -> dict[str, int]:
    """The organs that take part in the fit, in its order, and their rows of `curves.values`."""
    found = find_organs(curves.regions, organs)
    if "lv" not in found and "vena_cava" in found:
        rows = {"vena_cava": found["vena_cava"]}
    else:
        rows = {"lv": required_row("lv", found, curves.regions)}
        rows |= {"myocardium": found["myocardium"]} if "myocardium" in found else {}
    further = {organ: found[organ] for organ in ORGAN_PRIORS if organ in found}
    if curves.heart_is_fitted:  # the RV's own wall and the liver, which it also sees, would then only mislead
        further.pop("rv", None)
    return rows | {organ: row for organ, row in further.items() if curves.values[row].sum() > 0}


def further_organs(rows: Mapping[str, int]) -> list[str]:
    return [organ for organ in rows if organ in ORGAN_PRIORS]


def slots(rows: Mapping[str, int]) -> np.ndarray:
    """The row of `Problem.values` for each of `rows`. The second is the wall's, even where that is unseen."""
    further = len(further_organs(rows))
    return np.append(np.arange(len(rows) - further), 2 + np.arange(further))


def prepare(
    curves: Curves,
    species: str,
    *,
    samples: Blood | None = None,
    priors: PriorChanges | None = None,
    organs: Mapping[str, str] | None = None,
    calibration: Calibration | None = None,
) -> Problem:
    """Checks a scan and lays it out for `solve`. The arguments are those of `fit_mcif`."""
    with naming(curves.source):
        require_fdg(curves)
        rows, frames = fitted_rows(curves, organs), curves.frames
        if (lost := lost_frames(curves)).any():
            raise InputError(f"frame {frame_numbers(lost)} holds no activity; leave it out")
        priors = {**(VEIN_PRIORS if "vena_cava" in rows else {}), **(priors or {})}
        beliefs = _priors(species, further_organs(rows), priors, calibration)
        bolus, pool = find_bolus(curves, rows), curves.values[next(iter(rows.values()))]
        if samples is not None:
            _check_unit(samples, frames, pool)
        early = (frames.end > bolus.peak) & (frames.start < bolus.peak + EARLY)
        rough = _EARLY_SUV / np.average(pool[early], weights=frames.duration[early])
        is_usual = curves.to_suv and _SUV_RANGE[0] < curves.to_suv / rough < _SUV_RANGE[1]
        return _lay_out(curves, species, rows, bolus, beliefs, samples, None if is_usual else rough)


def prepare_population(
    curves: Curves,
    species: str,
    onset: float,
    *,
    samples: Blood | None = None,
    priors: PriorChanges | None = None,
    calibration: Calibration | None = None,
) -> Problem:
    """A problem with no curves to fit, for `fit_population`."""
    with naming(curves.source):
        require_fdg(curves)
        beliefs, rough = _priors(species, [], priors or {}, calibration), None
        if not curves.to_suv:
            if samples is None or not samples.values.max() > 0:
                raise InputError("a population curve needs a scale; give `dose` and `weight`, or `samples`")
            rough = 1 / samples.values.max()
        bolus = Bolus(onset, onset + float(beliefs["duration"].centre), 0.0)
        return _lay_out(curves, species, {}, bolus, beliefs, samples, rough)


def _priors(
    species: str, organs: list[str], changes: PriorChanges, calibration: Calibration | None
) -> Priors:
    if not isinstance(calibration, Calibration | None):
        raise InputError(
            f"`calibration` is what io.read_calibration gives, not a {type(calibration).__name__}"
        )
    priors = replace_priors(default_priors(species, organs), changes)
    return calibrated(priors, calibration, organs) if calibration else priors


def _lay_out(
    curves: Curves,
    species: str,
    rows: dict[str, int],
    bolus: Bolus,
    priors: Priors,
    samples: Blood | None,
    rough_suv: float | None,
) -> Problem:
    """`rough_suv` stands in for the scan's factor to SUV, where that is unknown or cannot be right."""
    organs, to_suv = further_organs(rows), rough_suv or curves.to_suv or 1.0
    if "myocardium" not in rows:
        priors = priors | {
            name: Prior(priors[name].centre, by * priors[name].spread) for name, by in UNAIDED_SPREADS.items()
        }
    if rough_suv:
        priors = priors | {"blood_level": priors["blood_level"]._replace(spread=np.array(FLAT))}
    # With no curve to fit, the input may as well reach a sample that was drawn after the scan.
    end = curves.frames.end[-1]
    end = np.clip(samples.time.max(), end, 2 * end - bolus.onset) if samples and not rows else end
    design = _design(curves, species, organs, bolus, end)
    signed = {
        "onset": Prior(np.array(bolus.onset), np.array(max(5.0, bolus.resolution / 2))),
        "lead": Prior(
            *np.transpose([_LEAD.get(name, _DOWNSTREAM_LEAD) for name in ("lv", "myocardium", *organs)])
        ),
        "portal": Prior(_PORTAL_SHARE[0] * design.liver, np.maximum(_PORTAL_SHARE[1] * design.liver, 0.01)),
        "filling": Prior(0 * _FILLING, _FILLING),
    }
    seen = curves.values[list(rows.values())]
    vein_until = bolus.peak + _MIXING_TIME if "vena_cava" in rows else -np.inf
    followed = curves.heart_is_fitted & (slots(rows) < 2)
    placed = np.eye(2 + len(organs))[:, slots(rows)]  # a region that the scan lacks gets zeros
    values, *noise = (
        np.tensordot(placed, part, 1)
        for part in (seen, *describe_noise(curves.frames, seen * to_suv, bolus.onset, vein_until, followed))
    )
    # Early on the LV holds little but blood, so it can check a whole curve even with the wall unseen.
    is_whole = samples is not None and "lv" in rows and samples.time.min() < bolus.peak + EARLY
    blood = lay_out_samples(
        samples, np.asarray(design.time), bolus, checkable="myocardium" in rows or is_whole
    )
    problem = Problem(values, priors, signed, to_suv, blood, Noise(*noise), design)
    return _padded(problem, max(len(organs), _LEAST_ORGANS), design.waves.shape[1])


def stack(problems: Sequence[Problem]) -> Problem:
    """One batch for `jax.vmap(solve)`. Organs and frames that a scan lacks are padding with no weight."""
    if not problems:
        raise InputError("there is no scan to stack")
    regions, frames = np.max([np.shape(problem.values) for problem in problems], 0)
    return jax.tree.map(
        lambda *parts: np.stack(parts), *(_padded(one, regions - 2, frames) for one in problems)
    )


def _padded(problem: Problem, organs: int, frames: int) -> Problem:
    def grown(array: Values, *shape: int, fill: float = 0.0) -> np.ndarray:
        """Lengthens the last axes to `shape`."""
        larger = np.full((*array.shape[: -len(shape)], *shape), fill, np.float32)
        larger[tuple(map(slice, array.shape))] = array
        return larger

    def more(priors: Priors, name: str, *shape: int) -> Priors:
        return {name: Prior(*(grown(part, *shape, fill=1) for part in priors[name]))}

    design, noise, signed, regions = problem.design, problem.noise, problem.signed, 2 + organs
    unit, slope, waves = jax.tree.map(
        lambda part: grown(part, frames), (design.unit, design.slope, design.waves)
    )
    problem = problem._replace(
        values=grown(problem.values, regions, frames),
        priors=problem.priors | more(problem.priors, "organs", organs, 6),
        signed=signed | more(signed, "lead", regions) | more(signed, "portal", organs),
        noise=Noise(grown(noise.basis, regions, frames, frames), grown(noise.drift_shape, regions, frames)),
        design=design._replace(
            unit=unit,
            slope=slope,
            waves=waves,
            liver=grown(design.liver, organs),
            brain=grown(design.brain, organs),
        ),
    )
    return jax.tree.map(lambda part: np.asarray(part, np.float32), problem)


def _design(curves: Curves, species: str, organs: list[str], bolus: Bolus, end: float) -> Design:
    time, padded = _knots(bolus, end), pad_times(curves.frames)
    real = pad(np.ones_like(curves.frames.start, np.float32))
    unit = jax.tree.map(lambda part: real * part, unit_responses(time, curves.frames))
    slope = (reading_weights(time, padded.end) - reading_weights(time, padded.start)).T / padded.duration
    # An animal settles into anaesthesia, so its heart changes faster early in the scan.
    progress = np.sqrt(np.maximum(padded.middle - bolus.onset, 0) / max(3600, time[-1]))
    waves = np.cos(np.pi * _WAVES[:, None] * progress)
    landmarks = (bolus.onset + bolus.peak) / 2 + LANDMARKS
    spline = _tail_spline(np.append(landmarks, time) - landmarks[0] + LANDMARKS[0])
    before = np.linspace(time[0], landmarks[0], 400)
    early = reading_weights(time, before).mean(0) * np.ptp(before) / LANDMARKS[0]
    liver, brain = (np.array([organ == name for organ in organs], float) for name in ("liver", "brain"))
    return Design(
        time, landmarks, spline, early, unit, slope, waves, curves.tracer.plasma_ratio(species), liver, brain
    )


def _knots(bolus: Bolus, end: float) -> np.ndarray:
    """Even over the bolus, then in step with the time since it."""
    first = bolus.onset - max(8, bolus.resolution)
    passed = max(bolus.peak - bolus.onset + 25, 45)
    tail = np.geomspace(passed, end - bolus.onset, KNOTS // 2)
    return np.append(np.linspace(first, bolus.onset + passed, KNOTS // 2, endpoint=False), bolus.onset + tail)


def _tail_spline(elapsed: np.ndarray) -> np.ndarray:
    """A cubic spline in log time: zero up to the second landmark, and straight in time past the last."""
    nodes = np.log(LANDMARKS[1:])
    knots, powers = nodes[[0, 0, 1, 2, 3]], np.array([2, 3, 3, 3, 3])  # truncated powers; the last is no knot

    def basis(log_time: np.ndarray) -> np.ndarray:
        return np.maximum(log_time[:, None] - knots, 0) ** powers

    within = basis(np.log(np.clip(elapsed, LANDMARKS[1], LANDMARKS[-1])))
    beyond = (
        np.maximum(elapsed / LANDMARKS[-1] - 1, 0)[:, None] * powers * (nodes[-1] - knots) ** (powers - 1)
    )
    return (within + beyond) @ np.linalg.inv(basis(nodes[1:]))


def _check_unit(samples: Blood, frames: Frames, lv: np.ndarray) -> None:
    seen = np.interp(samples.time, frames.middle, lv)
    usable = (samples.values > 0) & (seen > 0.05 * lv.max())
    ratio = np.median(samples.values[usable] / seen[usable]) if usable.any() else 1.0
    if not _SAMPLE_RANGE[0] < ratio < _SAMPLE_RANGE[1]:
        raise InputError(f"the blood samples are {ratio:.3g} times the LV's activity; check their unit")
