"""The one table of input methods."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from petif_jax.errors import InputError
from petif_jax.kinetics.arrival import find_onset
from petif_jax.kinetics.inputs import Feng, feng_curve
from petif_jax.kinetics.sampled import through_frames
from petif_jax.mcif.paper import fit_paper
from petif_jax.mcif.priors import MIXING
from petif_jax.organs import organ_of, required_row
from petif_jax.quantify.estimate import Estimate, Evidence
from petif_jax.quantify.inputs.measured import measured_input, with_plasma
from petif_jax.quantify.recovery import fit_heart_curves, recovery_by_draw, recovery_of, with_recovery
from petif_jax.scan import Curves, require_fdg


def estimate_input(evidence: Evidence) -> Estimate:
    method = "checkpoint" if evidence.settings.checkpoint else evidence.settings.method
    if evidence.samples is not None and method != "mcif":
        raise InputError(f"`samples` anchor the default method only; {method} would ignore them")
    return METHODS[method](evidence)


def _mcif(evidence: Evidence) -> Estimate:
    fit = fit_heart_curves(evidence, evidence.samples)
    draws, mixing = fit.draws()
    added = dict(zip(evidence.curves.regions, evidence.surroundings, strict=True))
    notes = [f"The input was fitted to {', '.join(fit.fitted)}."]
    if evidence.samples is not None:
        notes += [
            "It is anchored by the positive blood samples that follow the peak.",
            *evidence.samples.notes,
        ]
    if evidence.curves.to_suv is None:
        notes.append(
            "SUV is not known; with `dose` and `weight` the usual level of blood would inform the fit."
        )
    return Estimate(
        # The fit itself always uses the species' ratio: the animal has one, whatever the user reports in.
        input=with_plasma(*fit.input[:2], evidence.plasma_ratio, float(fit.parameters["onset"])),
        draws=draws,
        recovery=recovery_of(fit, mixing),
        cleared=True,
        fitted={region: curve + added[region] for region, curve in fit.fitted.items()},
        parameters={name: float(fit.parameters[name]) for name in (*MIXING, "onset", "duration")},
        notes=tuple(notes),
        warnings=fit.warnings,
    )


def _mcif_paper(evidence: Evidence) -> Estimate:
    curves, settings = evidence.curves, evidence.settings
    require_fdg(curves)
    fit = fit_paper(curves, settings.species, bounds=settings.bounds, organs=evidence.organ_names)
    feng = Feng(*(fit.parameters[name] for name in Feng._fields))
    time = feng.tau + np.append(0, np.geomspace(0.2, curves.frames.end[-1] - feng.tau, 383))
    warnings = [
        "The published model cannot fix its own scale: equally good fits give very different Ki, so no "
        "interval is given. Prefer `method=mcif`."
    ]
    if fit.at_bounds:
        warnings.append(f"These parameters ended at a bound: {', '.join(fit.at_bounds)}. See `bounds`.")
    if not fit.converged:
        warnings.append("The fit of the input function did not converge.")
    return Estimate(
        input=with_plasma(time, np.asarray(feng_curve(feng, time)), evidence.plasma_ratio, float(feng.tau)),
        recovery=np.array([[fit.parameters["r_m"], fit.parameters["S_bm"]]]),
        fitted=fit.fitted,
        parameters=fit.parameters,
        warnings=tuple(warnings),
    )


def _idif(evidence: Evidence) -> Estimate:
    lv = evidence.curves.values[required_row("lv", evidence.organs, evidence.curves.regions)]
    warning = "The LV curve was used as it is. Spill-over from the wall lowers every Ki, often below zero."
    return replace(_from_frames(evidence, lv), warnings=(warning,))


def _measured(evidence: Evidence) -> Estimate:
    return with_recovery(evidence, measured_input(evidence))


def _checkpoint(evidence: Evidence) -> Estimate:
    from petif_jax.training import restore_once  # Flax and Orbax take seconds to import

    settings = evidence.settings
    assert settings.checkpoint is not None
    model = restore_once(settings.checkpoint)
    scan = evidence.scan if model.domain.grid else _as_chosen(evidence, model.domain.regions)
    predicted = model.predict(scan, species=settings.species, insist=settings.insist)
    estimate = _from_frames(evidence, predicted.whole_blood, predicted.draws)
    estimate = with_recovery(evidence, replace(estimate, notes=predicted.notes, warnings=predicted.warnings))
    return recovery_by_draw(estimate)


METHODS: dict[str, Callable[[Evidence], Estimate]] = {
    "mcif": _mcif,
    "mcif-paper": _mcif_paper,
    "idif": _idif,
    "measured": _measured,
    "checkpoint": _checkpoint,
}


def _as_chosen(evidence: Evidence, wanted: tuple[str, ...]) -> Curves:
    """The curves, renamed so that a model which looks for `wanted` finds the regions that the user chose."""
    names = list(evidence.curves.regions)
    for region in wanted:
        if (organ := organ_of(region)) in evidence.settings.organs:
            names = [f"not {name}" if organ_of(name) == organ else name for name in names]
            names[evidence.organs[str(organ)]] = region
    return replace(evidence.curves, regions=tuple(names))


def _from_frames(evidence: Evidence, whole_blood: np.ndarray, draws: np.ndarray | None = None) -> Estimate:
    frames = evidence.curves.frames
    onset, _ = find_onset(frames, whole_blood, evidence.curves.acquisition.injection_time)
    rows = np.array([whole_blood, *(() if draws is None else draws)], float)
    time, values = through_frames(frames, rows)
    if onset < time[0]:  # injected before the first frame: the area since then counts
        time, values = np.append(onset, time), np.pad(values, ((0, 0), (1, 0)))
    blood = with_plasma(time, values[0], evidence.plasma_ratio, onset)
    return Estimate(input=blood, draws=None if draws is None else values[1:])
