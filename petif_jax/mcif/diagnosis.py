"""Says when a fit should not be trusted. Thresholds come from the simulator's calibration seeds."""

import numpy as np

from petif_jax.errors import InputError
from petif_jax.frames import Frames
from petif_jax.mcif.posterior import Posterior, Problem
from petif_jax.scan import Blood

_TIMING = ("onset", "duration", "dispersion", "spectrum", "lead", "portal")  # they vary freely between labs
# Limits on the summed squared surprise, for the heart and for each further organ:
_UNUSUAL, _IMPOSSIBLE, _EACH_ORGAN = 24.0, 40.0, 5.0
_DRIFTING = 16.0  # times the usual variance of drift
_BLUNT = 3.0  # the blood's peak over its level at 5 minutes
_PURE_NOISE = 5.0  # a count level at which a 5 s frame's SD equals the curve's mean


def check_samples(samples: Blood, frames: Frames, lv: np.ndarray) -> None:
    """Refuses samples that no recovery or spill-over could reconcile with the LV curve."""
    values = samples.values
    seen = np.interp(samples.time, frames.middle, lv)
    usable = (values > 0) & (seen > 0.05 * lv.max())
    if usable.any() and not 0.005 < (ratio := np.median(values[usable] / seen[usable])) < 6:
        raise InputError(f"the blood samples are {ratio:.3g} times the LV's activity; check their unit")


def suv_is_implausible(posterior: Posterior) -> bool:
    """Whether the blood's SUV lies so far out that its prior would only mislead the fit."""
    return bool(abs(posterior.at_mode.surprise["blood_level"]) > 3)


def diagnose(problem: Problem, posterior: Posterior, regions: list[str]) -> dict[str, str]:
    """Warnings in plain words, by their kind. Curves that no FDG animal could give are refused."""
    p, surprise, noise = posterior.at_mode.parameters, posterior.at_mode.surprise, problem.noise
    total = sum(np.sum(z**2) for name, z in surprise.items() if name not in _TIMING)
    oddity = total - _EACH_ORGAN * (len(regions) - 2)
    by_organ = np.sum(surprise["organs"] ** 2, -1)
    oddest = regions[2 + by_organ.argmax()] if by_organ.sum() > total / 2 else "the heart"
    sampled = np.isfinite(problem.samples.error).any()
    causes = "the tracer, the regions' names, decay correction and " + (
        "the blood samples' times and unit" if sampled else "the unit of time"
    )
    if not np.isfinite(total) or noise.counts[:2].max() > _PURE_NOISE:
        raise InputError("no FDG animal could give these curves: the heart's are mostly noise")
    if oddity > _IMPOSSIBLE:
        raise InputError(f"no FDG animal could give these curves, {oddest} least of all; check {causes}")

    drifting = ", ".join(np.array(regions)[noise.drift > _DRIFTING])
    sharpness = posterior.at_mode.prediction.whole_blood.max() / p["blood_level"]
    findings = (
        (
            "unusual",
            oddity > _UNUSUAL,
            f"These curves are unusual for FDG, {oddest} most of all. Check {causes}.",
        ),
        (
            "bolus",
            sharpness < _BLUNT,
            "The bolus is blunt. If the injection missed the vein, was a slow infusion or came before the "
            "scan, Ki can be far too high.",
        ),
        (
            "drift",
            drifting,
            f"The model does not follow {drifting} well; see the residuals. Motion is one possible cause.",
        ),
        (
            "swapped",
            p["r_b"] * p["r_m"] < p["S_mb"] * p["S_bm"],
            "The myocardium's curve holds more blood for its wall than the LV's does. Check that the two are "
            "not swapped.",
        ),
        (
            "samples",
            sampled and max(np.abs(posterior.at_mode.sample_misfit).max(), abs(surprise["pool_total"])) > 3.3,
            "The blood samples disagree with the scan. Check their times, unit and decay correction.",
        ),
        ("convergence", not posterior.converged, "The fit of the input function did not converge."),
    )
    return {kind: warning for kind, found, warning in findings if found}
