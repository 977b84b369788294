"""The wall's recovery and spill-in, which every input method takes from the heart's fitted model."""

from dataclasses import replace
from typing import Any

import numpy as np

from petif_jax.errors import InputError
from petif_jax.findings import Finding, has
from petif_jax.findings.input_function import Fit, Recovery
from petif_jax.kinetics.draws import draw_rows
from petif_jax.kinetics.ki_intervals import WallDrift
from petif_jax.mcif.bolus import NoBolus
from petif_jax.mcif.departures import log_bayes_factors
from petif_jax.mcif.fit import Mcif, fit_mcif
from petif_jax.mcif.priors import PriorChanges
from petif_jax.mcif.samples import LOG_FACTORS, SHARED_FAULTS, fault_factor
from petif_jax.mcif.wall_geometry import wall_priors
from petif_jax.quantify.estimate import Estimate, Evidence
from petif_jax.scan import Blood, Image

# They spoil a Ki whichever way its input was found.
_OF_THE_SCAN = (
    Fit.CIRCULATION_STOPPED,
    Fit.UPTAKE_CHANGED,
    Fit.NOT_DECAY_CORRECTED,
    Fit.DECAY_CORRECTED_TWICE,
)
_CONFLICT = 0.19  # the logarithm of a factor on all of an input that no scanner or drawing habit explains


def fit_heart_curves(evidence: Evidence, samples: Blood | None) -> Mcif:
    species, organs = evidence.settings.species, evidence.organ_names
    return fit_mcif(
        evidence.cleared,
        species,
        samples=samples,
        priors=heart_priors(evidence),
        organs=organs,
        calibration=evidence.calibration,
    )


def with_wall(evidence: Evidence, estimate: Estimate, fit: Mcif, draws: dict[str, np.ndarray]) -> Estimate:
    """Adds what `fit` says about the wall, and its evidence for mishaps."""
    mishaps = {code.key: value for code, value in log_bayes_factors(fit.departures).items()}
    if "myocardium" not in fit.rows:
        return replace(estimate, mishaps=mishaps)
    count, model = len(evidence.curves.frames.start), fit.posterior.mode.curves
    return replace(
        estimate,
        recovery=np.stack([np.append(fit.parameters[name], draws[name]) for name in ("r_m", "S_bm")], -1),
        drift=WallDrift(
            *(np.vstack([getattr(model, name)[:count], draws[name]]) for name in WallDrift._fields)
        ),
        cleared=True,
        mishaps=mishaps,
        notes=(*estimate.notes, *_thickness_notes(evidence)),
    )


def with_recovery(evidence: Evidence, estimate: Estimate) -> Estimate:
    """Checks an input that was found another way against the heart's model, and adds the wall's recovery."""
    curves, settings = evidence.curves, evidence.settings

    def uncorrected(cause: str) -> Estimate:
        notes = [Recovery.NO_RECOVERY(cause=cause)] * ("myocardium" in evidence.organs)
        return replace(estimate, notes=(*estimate.notes, *notes))

    if settings.species == "human":
        return estimate
    if not curves.tracer.traces_glucose or "lv" not in evidence.organs:
        return uncorrected("it needs an LV curve" if curves.tracer.traces_glucose else "it is for FDG only")
    heart_priors(evidence)  # a wrong thickness is the user's to mend, and no conflict with the input
    conflict = Recovery.MODEL_CONTRADICTS_SCAN if settings.checkpoint else Recovery.BLOOD_CONTRADICTS_SCAN
    try:
        fit = fit_heart_curves(evidence, as_samples(evidence, estimate))
    except NoBolus as error:
        return uncorrected(error.cause)
    except InputError:
        warning = conflict(detail="no FDG kinetics join them")
        return replace(estimate, warnings=(*estimate.warnings, warning))

    warnings = [warning for warning in fit.warnings if warning.code in _OF_THE_SCAN]
    # Single frames may differ, as a line broadens the bolus; the scale and the kinetics may not.
    shared = np.asarray(fit.posterior.sample_faults)[:SHARED_FAULTS]
    if shared[:, abs(LOG_FACTORS) > _CONFLICT].sum() > 0.5:
        warnings.append(
            conflict(detail=f"it is about {fault_factor(shared):.2f} times what the scan suggests")
        )
    elif has(fit.warnings, Fit.UNUSUAL_KINETICS):
        warnings.append(conflict(detail="the kinetics that join them are unusual for FDG"))
    draws = fit.draws()[1]
    estimate = replace(estimate, warnings=(*estimate.warnings, *warnings))
    if not settings.checkpoint:  # a model's input comes from the curves, and shares any fault in their decay
        estimate = replace(estimate, decay=decay_rows(draws))
    return with_wall(evidence, estimate, fit, draws)


def decay_rows(draws: dict[str, np.ndarray]) -> np.ndarray:
    """`Estimate.decay` from a fit's draws. The estimate itself takes the curves as they are."""
    return np.pad(draws["decay"], ((1, 0), (0, 0)), constant_values=1)


def as_samples(evidence: Evidence, estimate: Estimate) -> Blood:
    """An input at each mid-frame time, to anchor the heart's model. Measured plasma stays plasma."""
    only_plasma = not evidence.settings.checkpoint and evidence.blood and evidence.blood.whole_blood is None
    column, time = "plasma" if only_plasma else "whole_blood", evidence.curves.frames.middle
    values: Any = {column: np.interp(time, estimate.input.time, getattr(estimate.input, column))}
    return Blood(start=time, end=time, unit=evidence.curves.unit, **values)


def recovery_by_draw(estimate: Estimate) -> Estimate:
    """Gives each of the input's draws a recovery. With a higher bolus, less of the wall's signal is blood."""
    if estimate.recovery is None or estimate.drift is None or estimate.draws is None:
        return estimate
    time, blood = np.asarray(estimate.input.time), np.asarray(estimate.input.whole_blood)
    bolus = np.gradient(time) * (time < time[blood.argmax()] + 60)
    picks = draw_rows(len(estimate.recovery), len(estimate.draws))
    r_m, s_bm = estimate.recovery[picks].T
    spill_in = s_bm / np.append(1, estimate.draws @ bolus / (blood @ bolus))
    return replace(
        estimate,
        recovery=np.stack([np.maximum(r_m + s_bm - spill_in, r_m / 4), spill_in], -1),
        drift=WallDrift(*(part[picks] for part in estimate.drift)),
    )


def heart_priors(evidence: Evidence) -> PriorChanges:
    """What the image or the wall's thickness implies, under the user's own priors."""
    settings = evidence.settings
    if "r_m" in evidence.priors or settings.wall_thickness is None:
        return {**evidence.priors, **evidence.own_priors}
    if settings.fwhm is None:
        raise InputError("`wall_thickness` sets the recovery only with the scanner's resolution; give `fwhm`")
    weight = evidence.curves.acquisition.weight
    return {
        **evidence.priors,
        **wall_priors(settings.species, settings.wall_thickness, settings.fwhm, weight),
        **evidence.own_priors,
    }


def _thickness_notes(evidence: Evidence) -> list[Finding]:
    thickness = evidence.settings.wall_thickness
    if isinstance(evidence.scan, Image) and "r_m" in evidence.priors:
        return [Recovery.THICKNESS_FROM_IMAGE()] if thickness else []
    if thickness:
        return [Recovery.THICKNESS_GIVEN(thickness=thickness, fwhm=evidence.settings.fwhm)]
    return [Recovery.TYPICAL_WALL()]
