"""The wall's recovery and spill-in, which every input method takes from the heart's fitted model."""

from dataclasses import replace
from typing import Any

import numpy as np

from petif_jax.errors import InputError
from petif_jax.mcif.bolus import find_bolus
from petif_jax.mcif.fit import Mcif, fit_mcif
from petif_jax.quantify.estimate import Estimate, Evidence
from petif_jax.scan import Blood


def fit_heart_curves(evidence: Evidence, samples: Blood | None) -> Mcif:
    species, organs = evidence.settings.species, evidence.organ_names
    return fit_mcif(evidence.cleared, species, samples=samples, priors=evidence.priors, organs=organs)


def recovery_of(fit: Mcif, draws: dict[str, np.ndarray]) -> np.ndarray:
    return np.stack([np.append(fit.parameters[name], draws[name]) for name in ("r_m", "S_bm")], -1)


def with_recovery(evidence: Evidence, estimate: Estimate) -> Estimate:
    """Adds the wall's recovery, from the heart's model anchored to an input that was found another way."""
    if "myocardium" not in evidence.organs or evidence.settings.species == "human":
        return estimate
    curves, blood = evidence.curves, evidence.blood
    if not curves.tracer.traces_glucose:
        return replace(estimate, notes=(*estimate.notes, "Ki_corrected is given for FDG only."))
    try:
        find_bolus(curves, evidence.organs)
    except InputError as error:
        return replace(estimate, notes=(*estimate.notes, f"Ki_corrected is not given ({error})."))
    only_plasma = evidence.settings.method == "measured" and blood is not None and blood.whole_blood is None
    column, time = "plasma" if only_plasma else "whole_blood", curves.frames.middle
    values: Any = {column: np.interp(time, estimate.input.time, getattr(estimate.input, column))}
    disagreement = "The input function and the scan's own curves disagree. " + (
        "The model may not suit this scan; compare with the default method."
        if evidence.settings.checkpoint
        else "Check the blood's unit, clock and calibration, and the regions' names."
    )
    try:
        fit = fit_heart_curves(evidence, Blood(start=time, end=time, unit=curves.unit, **values))
    except InputError:
        return replace(estimate, warnings=(*estimate.warnings, f"{disagreement} Ki_corrected is not given."))
    # Single frames may differ, as a line broadens the bolus; the scale and the kinetics may not.
    odd = "unusual" in fit.findings or abs(fit.posterior.at_mode.surprise["pool_total"]) > 3
    return replace(
        estimate,
        recovery=recovery_of(fit, fit.draws()[1]),
        cleared=True,
        warnings=(*estimate.warnings, *[disagreement] * bool(odd)),
    )


def recovery_by_draw(estimate: Estimate) -> Estimate:
    """Gives each of the input's draws a recovery. With a higher bolus, less of the wall's signal is blood."""
    if estimate.recovery is None or estimate.draws is None:
        return estimate
    time, blood = np.asarray(estimate.input.time), np.asarray(estimate.input.whole_blood)
    bolus = np.gradient(time) * (time < time[blood.argmax()] + 60)
    picks = np.resize(np.arange(1, len(estimate.recovery)), len(estimate.draws))
    r_m, s_bm = estimate.recovery[np.append(0, picks)].T
    spill_in = s_bm / np.append(1, estimate.draws @ bolus / (blood @ bolus))
    return replace(estimate, recovery=np.stack([np.maximum(r_m + s_bm - spill_in, r_m / 4), spill_in], -1))
