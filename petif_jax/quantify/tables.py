"""From an input function to the two tables of results."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from petif_jax.errors import InputError
from petif_jax.findings import Finding, Level
from petif_jax.findings.regions import Region
from petif_jax.frames import Frames
from petif_jax.kinetics.arrival import find_onset, onset_of_samples, shows_arrival
from petif_jax.kinetics.draws import draw_rows
from petif_jax.kinetics.ki_intervals import FrameMeans, frame_means, with_draws
from petif_jax.kinetics.models import MODELS
from petif_jax.kinetics.models.shape import Fit, Tissues
from petif_jax.kinetics.patlak import T_STAR, late_frames
from petif_jax.organs import BLOOD_POOLS, URINARY, organs_by_row
from petif_jax.quantify.estimate import Estimate, Evidence
from petif_jax.quantify.tissue_models import (
    TEXT_COLUMNS,
    choose_models,
    least_late_frames,
    model_columns,
    table_columns,
)
from petif_jax.quantify.uptake import ENDS, glucose_rates, lumped_constant, suv_window, wall_ki, window_means


class Kinetics(NamedTuple):
    table: pd.DataFrame
    means: FrameMeans
    models: dict[str, dict[str, Fit]]  # by model, then by tissue
    findings: dict[str, tuple[Finding, ...]]  # each region's statuses and notes
    suv_window: tuple[float, float]  # seconds


def input_table(frames: Frames, means: FrameMeans) -> pd.DataFrame:
    blood, draws = means.whole_blood[0], means.whole_blood[1:]
    low, high = np.percentile(draws, [2.5, 97.5], 0) if len(draws) else np.full((2, len(blood)), np.nan)
    return pd.DataFrame({
        "frame_start": frames.start,
        "frame_end": frames.end,
        "whole_blood": blood,
        "whole_blood_low": np.minimum(np.maximum(low, 0), blood),
        "whole_blood_high": np.maximum(high, blood),
        "plasma": means.plasma[0],
    })  # fmt: skip


def fit_kinetics(evidence: Evidence, estimate: Estimate, models: Sequence[str] = ()) -> Kinetics:
    """Fits `models`, or else those that suit the scan, to every tissue."""
    curves, settings = evidence.curves, evidence.settings
    models = models or choose_models(evidence)[0]
    organs = organs_by_row(curves.regions, settings.organs)
    rows = [row for row, organ in enumerate(organs) if organ not in BLOOD_POOLS and curves.values[row].any()]
    tissues = _tissues(evidence, estimate, {row: organs[row] for row in rows}, models)
    names = [curves.regions[row] for row in rows]
    fits = {model: dict(zip(names, MODELS[model].fit(tissues), strict=True)) for model in models}
    window = suv_window(curves.frames, settings.suv_window)
    suv = window_means(curves.values, curves.frames, window) * (curves.to_suv or np.nan)

    records, findings = [], {}
    for row, (region, organ) in enumerate(zip(curves.regions, organs, strict=True)):
        if row in rows:
            own = {model: fits[model][region] for model in models}
            values = _model_values(own)
            if "patlak" in models:
                values |= _uptake(evidence, estimate, tissues, row, organ, values)
            found = _doubts(evidence, estimate, row, organ, values)
            found += [finding for fit in own.values() for finding in fit.findings]
        else:
            values, found = {}, [Region.BLOOD_POOL() if organ in BLOOD_POOLS else Region.NO_ACTIVITY()]
        findings[region] = tuple(dict.fromkeys(found))
        status = "; ".join(f for f in findings[region] if f.code.level is Level.STATUS) or Region.OK()
        records.append({"region": region, "organ": organ, **values, "SUV": suv[row], "status": str(status)})

    named = model_columns(models).values()
    columns = table_columns(column + end for own in named for column in own.values() for end in ENDS)
    table = {
        name: [record.get(name) for record in records]
        if name in TEXT_COLUMNS
        else np.array([record.get(name, np.nan) for record in records], float)
        for name in columns
    }
    return Kinetics(pd.DataFrame(table), tissues.means, fits, findings, window)


def _tissues(
    evidence: Evidence, estimate: Estimate, organs: dict[int, str | None], models: Sequence[str]
) -> Tissues:
    """The rows in `organs`, checked and ready for the models."""
    curves, t_star = evidence.curves, evidence.settings.t_star
    inputs = with_draws(estimate.input, estimate.draws)
    means, late = (
        frame_means(inputs, curves.frames),
        late_frames(curves.frames, t_star, least_late_frames(models)),
    )
    if len(estimate.decay) > len(means.plasma):  # measured blood needs few draws of its own
        rows = draw_rows(len(means.plasma), len(estimate.decay) - 1)
        means = FrameMeans(*(part[rows] for part in means))
    arrival, _ = find_onset(curves.frames, means.whole_blood[0])
    if not shows_arrival(means.whole_blood[0]):  # the scan began after the tracer arrived
        arrival = min(arrival, onset_of_samples(np.asarray(inputs.time), np.asarray(inputs.whole_blood[0])))
    if t_star - arrival < min(300, t_star / 2):
        raise InputError(
            f"activity arrives at {arrival:.0f} s, too close to t* = {t_star:g} s, which counts "
            f"from the start of the scan; try `t_star={arrival + T_STAR:.0f}`"
        )
    if not organs:
        raise InputError("the scan has no tissue curve with any activity")
    losses = np.array(
        [curves.tracer.usual_loss(evidence.settings.species, organ) for organ in organs.values()]
    )
    reversible = bool(curves.tracer.reversible) or "logan" in models
    return Tissues(
        curves.values[list(organs)],
        curves.frames,
        late,
        inputs,
        means,
        estimate.delays,
        losses,
        reversible,
        estimate.decay,
    )


def _model_values(fits: dict[str, Fit]) -> dict[str, Any]:
    """One region's values by column. `tissue_model` names the compartment model that has the plain names."""
    values = {
        column + end: fits[model].values[name + end]
        for model, columns in model_columns(list(fits)).items()
        for name, column in columns.items()
        for end in ENDS
        if name + end in fits[model].values
    }
    return {
        **values,
        "tissue_model": next((name for name, fit in fits.items() if fit.curve is not None), None),
    }


def _uptake(
    evidence: Evidence, estimate: Estimate, tissues: Tissues, row: int, organ: str | None, values: dict
) -> dict[str, float]:
    found = wall_ki(evidence, estimate, tissues, row) if organ == "myocardium" else {}
    if evidence.curves.tracer.traces_glucose:
        found["lumped_constant"] = lumped_constant(evidence, organ, evidence.curves.regions[row])
        if evidence.settings.glucose is not None:
            found |= glucose_rates(values | found, evidence.settings.glucose, found["lumped_constant"])
    return found


def _doubts(
    evidence: Evidence, estimate: Estimate, row: int, organ: str | None, values: dict
) -> list[Finding]:
    """What is found about a tissue whichever model is fitted to it."""
    is_small_wall = organ == "myocardium" and evidence.settings.species != "human"
    holds = {
        Region.CHECK_INPUT: bool(estimate.warnings),
        Region.NOT_CORRECTED: is_small_wall
        and bool({"Ki_patlak", "FUR"} & set(values))
        and "Ki_corrected" not in values,
        Region.WALL_PART: "Ki_corrected" in values and row != evidence.organs["myocardium"],
        Region.HOLDS_URINE: organ in URINARY,
    }
    return [code() for code, found in holds.items() if found]
