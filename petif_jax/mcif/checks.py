"""Says when a fit should not be trusted, and why. Thresholds come from the simulator's calibration seeds."""

import numpy as np

from petif_jax.errors import InputError
from petif_jax.findings import Finding
from petif_jax.findings.input_function import Fit
from petif_jax.frames import Frames
from petif_jax.mcif.bolus import SLOW_INPUT, USE_MEASURED, NoBolus, started_late
from petif_jax.mcif.departures import Departure, probabilities
from petif_jax.mcif.posterior import Posterior
from petif_jax.mcif.problem import Problem, further_organs, slots
from petif_jax.mcif.samples import SHARED_FAULTS, fault_factor
from petif_jax.organs import BLOOD_POOLS, URINARY, organ_of
from petif_jax.scan import Curves

# They vary freely between labs, or are no prior of the kinetics.
_NOT_KINETICS = ("curves", "samples", "onset", "duration", "dispersion", "spectrum", "lead", "portal")
# Limits on the squared Mahalanobis distance from the priors, for the heart and for each further organ:
_UNUSUAL, _IMPOSSIBLE, _EACH_ORGAN = 24.0, 40.0, 5.0
_DRIFTING = 32.0  # times the usual variance of drift: half the most that the intervals can allow for
_NO_BOLUS, _BLUNT = 1.9, 3.0  # the blood's peak over its level at 5 minutes; a 3 min infusion gives 2
_PURE_NOISE = 5.0  # a count level at which a 5 s frame's SD equals the curve's mean
_SWAPPED = 2.0  # SDs
_PROBABLE = 0.6  # for a mishap; below it, wider intervals allow for the mishap
_DOUBTED = 0.5  # for a fault in the samples
_FROZEN = 8.0  # twice the log likelihood ratio of curves that stop changing against smooth ones
_NO_TISSUE = (*BLOOD_POOLS, *URINARY)
_LEAST_SCATTER = 0.007  # relative, between late frames


def check_fit(
    curves: Curves, rows: dict[str, int], problem: Problem, posterior: Posterior, departures: list[Departure]
) -> tuple[Finding, ...]:
    """Warnings about a fit. Curves that are not FDG after an intravenous bolus are refused."""
    regions = dict(zip(slots(rows).tolist(), (curves.regions[row] for row in rows.values()), strict=True))
    noise, z_scores = posterior.weights.noise, posterior.mode.z_scores
    total = sum(np.sum(z**2) for name, z in z_scores.items() if name not in _NOT_KINETICS)
    if not np.isfinite(total) or noise.counts[[slot for slot in regions if slot < 2]].max() > _PURE_NOISE:
        raise InputError("the heart's curves are mostly noise, and do not fit FDG kinetics")

    by_organ = np.sum(z_scores["organs"] ** 2, -1)
    region = regions[2 + by_organ.argmax()] if by_organ.sum() > total / 2 else "heart's"
    causes = "the tracer, the regions' names, decay correction and " + (
        "the blood samples' times and unit" if problem.samples.precision.any() else "the unit of time"
    )
    distance = total - _EACH_ORGAN * len(further_organs(rows))
    findings = _evident_mishaps(curves, rows, problem, posterior)
    if not findings:  # else the misfit has its explanation, and other guesses would only mislead
        if distance > _IMPOSSIBLE:
            raise InputError(f"the {region} curve does not fit FDG kinetics; check {causes}")
        findings = _probable_mishaps(departures)
        if distance > _UNUSUAL:
            findings.append(Fit.UNUSUAL_KINETICS(region=region, causes=causes))
        if drifting := [name for slot, name in regions.items() if noise.drift[slot] > _DRIFTING]:
            findings.append(Fit.INPUT_FITS_POORLY(regions=", ".join(drifting)))
        if "myocardium" in rows and _seem_swapped(posterior):
            findings.append(Fit.REGIONS_SWAPPED())
    return (*findings, *check_scale(curves, problem, posterior))


def check_scale(curves: Curves, problem: Problem, posterior: Posterior) -> tuple[Finding, ...]:
    """Warnings about SUV, the samples and the solver, which hold even where no curve is fitted."""
    findings = []
    if curves.to_suv and (
        posterior.weights.suv < 1 or not np.isclose(problem.to_suv, curves.to_suv, 1e-4, 0)
    ):
        findings.append(Fit.SUV_IMPLAUSIBLE())
    if posterior.sample_faults.sum() > _DOUBTED:
        findings.append(_doubt_about_samples(problem, posterior))
    return (*findings, *([] if posterior.converged else [Fit.NOT_CONVERGED()]))


def _evident_mishaps(
    curves: Curves, rows: dict[str, int], problem: Problem, posterior: Posterior
) -> list[Finding]:
    shown = list(rows.values())
    if len(shown) == 1:  # a pool alone says little, so the tissues that are not fitted are looked at too
        shown += [row for row, organ in enumerate(map(organ_of, curves.regions)) if organ not in _NO_TISSUE]
    frames, values = (
        curves.frames,
        curves.values[[row for row in dict.fromkeys(shown) if curves.values[row].any()]],
    )
    level = posterior.mode.parameters["blood_level"] / problem.to_suv
    sharpness = posterior.mode.curves.whole_blood.max() / level
    if started_late(frames, values, has_wall="myocardium" in rows):
        return [Fit.STARTED_LATE()]
    if sharpness < _NO_BOLUS:
        raise NoBolus(f"no bolus: the blood rises slowly, {SLOW_INPUT}", USE_MEASURED)
    if (since := _frozen_since(frames, values, float(posterior.mode.parameters["onset"]))) is not None:
        return [Fit.CIRCULATION_STOPPED(minutes=since / 60)]
    return [Fit.BLUNT_BOLUS()] if sharpness < _BLUNT else []


def _probable_mishaps(departures: list[Departure]) -> list[Finding]:
    """Where some mishap is probable, the likeliest, and any other that cannot be told from it."""
    by_code = dict.fromkeys((departure.code for departure in departures), 0.0)
    for departure, probability in zip(departures, probabilities(departures), strict=True):
        by_code[departure.code] += probability
    if sum(by_code.values()) < _PROBABLE:
        return []
    ranked = sorted(by_code, key=by_code.__getitem__, reverse=True)
    return [code() for code in ranked if by_code[code] > by_code[ranked[0]] / 3]


def _frozen_since(frames: Frames, values: np.ndarray, onset: float) -> float | None:
    """The time after which all curves are flat, if that describes them better than smooth curves do."""
    late = (frames.middle > onset + 300) & (values > 0).all(0)
    time, logs = frames.middle[late] - onset, np.log(values[:, late])
    candidates = frames.start[late][3:-2]
    candidates = candidates[candidates < frames.end[-1] - 600]
    if not candidates.size:
        return None

    def deviance(axis: np.ndarray) -> np.ndarray:
        basis, freedom = np.vander(axis, 3), time.size - 3
        squares = np.sum((logs.T - basis @ np.linalg.lstsq(basis, logs.T)[0]) ** 2, 0)
        return freedom * np.log(squares + freedom * _LEAST_SCATTER**2)

    frozen = {
        float(until): deviance(np.log(np.minimum(time, until - onset) / 1000)).sum() for until in candidates
    }
    best = min(frozen, key=frozen.__getitem__)
    # A living LV may fall and then level off, as the wall's spill-over makes up for the blood.
    living = np.minimum(deviance(np.log(time / 1000)), deviance((time / 1000) ** -0.5)).sum()
    # Short frames share their errors, so they count as no more than a dozen.
    return best if (living - frozen[best]) * min(1, 12 / time.size) > _FROZEN else None


def _seem_swapped(posterior: Posterior) -> bool:
    p, spread = posterior.mode.parameters, posterior.spread.parameters
    signs = {"S_mb": 1, "S_bm": 1, "r_b": -1, "r_m": -1}
    excess = sum(sign * np.log(p[name]) for name, sign in signs.items())
    return excess > _SWAPPED * np.linalg.norm(
        sum(sign * spread[name] / p[name] for name, sign in signs.items())
    )


def _doubt_about_samples(problem: Problem, posterior: Posterior) -> Finding:
    faults = np.asarray(posterior.sample_faults)
    fault, several = faults.sum(1).argmax(), np.count_nonzero(problem.samples.precision) > 1
    which = ("they are", "the last is", "one is")[min(fault, SHARED_FAULTS)] if several else "the sample is"
    return Fit.SAMPLES_DOUBTED(which=which, factor=fault_factor(faults[[fault]]))
