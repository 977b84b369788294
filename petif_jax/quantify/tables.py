"""From an input function to the two tables of results."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from petif_jax.errors import InputError
from petif_jax.frames import Frames
from petif_jax.kinetics.arrival import find_onset
from petif_jax.kinetics.ki_intervals import (
    FrameMeans,
    corrected_ki,
    frame_means,
    ki_interval,
    patlak_lines,
    with_draws,
)
from petif_jax.kinetics.patlak import T_STAR, check_plasma, glucose_rate, late_frames
from petif_jax.kinetics.regional import NAMES, UPPER, fit_regions
from petif_jax.kinetics.two_tissue import Rates
from petif_jax.organs import organ_of
from petif_jax.quantify.estimate import Estimate, Evidence
from petif_jax.quantify.status import region_status

_SLOPES = [name + end for name in ("Ki_patlak", "Ki_corrected") for end in ("", "_low", "_high")]
NUMBERS = [*_SLOPES, *NAMES, "Ki", "MRGlu"]
COLUMNS = ["region", *NUMBERS, "status"]


class Kinetics(NamedTuple):
    table: pd.DataFrame
    means: FrameMeans
    lines: dict[str, tuple[float, float]]  # each tissue's Patlak slope and intercept
    two_tissue: dict[str, np.ndarray]  # its fitted curve


def input_table(frames: Frames, means: FrameMeans) -> pd.DataFrame:
    blood, *draws = means.whole_blood
    low, high = np.percentile(draws, [2.5, 97.5], 0) if draws else np.full((2, len(blood)), np.nan)
    return pd.DataFrame({
        "frame_start": frames.start,
        "frame_end": frames.end,
        "whole_blood": blood,
        "whole_blood_low": np.minimum(np.maximum(low, 0), blood),
        "whole_blood_high": np.maximum(high, blood),
        "plasma": means.plasma[0],
    })  # fmt: skip


def fit_kinetics(evidence: Evidence, estimate: Estimate) -> Kinetics:
    curves, settings = evidence.curves, evidence.settings
    means, late = (
        frame_means(with_draws(estimate.input, estimate.draws), curves.frames),
        late_frames(curves.frames, settings.t_star),
    )
    arrival, _ = find_onset(curves.frames, means.whole_blood[0])
    if settings.t_star - arrival < min(300, settings.t_star / 2):
        raise InputError(
            f"activity arrives at {arrival:.0f} s, too close to t* = {settings.t_star:g} s, which counts "
            f"from the start of the scan; try `t_star={arrival + T_STAR:.0f}`"
        )
    check_plasma(means.plasma[0], late)
    organs = organ_by_row(evidence)
    rows = [
        {
            "region": region,
            "status": "blood pool" if organ in ("lv", "rv") else "" if curve.any() else "no activity",
        }
        for region, organ, curve in zip(curves.regions, organs, curves.values, strict=True)
    ]
    tissues = [index for index, row in enumerate(rows) if not row["status"]]
    if not tissues:
        raise InputError("the scan has no tissue curve with any activity")
    regional = fit_regions(curves.values[tissues], estimate.input, curves.frames, estimate.delays)

    lines, fitted = {}, {}
    for index, parameters, model, converged in zip(tissues, *regional, strict=True):
        curve, region = curves.values[index], curves.regions[index]
        line = patlak_lines(curve, means, late)
        row = ki_interval("Ki_patlak", line, late.sum(), known=estimate.draws is not None)
        if index == evidence.organs.get("myocardium") and estimate.recovery is not None:
            surroundings = estimate.cleared * evidence.surroundings[index]
            row |= corrected_ki(curve, estimate.recovery, surroundings, means, late)
        row |= dict(zip(NAMES, parameters, strict=True), Ki=Rates(*parameters[:4]).Ki)
        lumped = curves.tracer.lumped_constant(settings.species, organs[index])
        if settings.glucose is not None and curves.tracer.traces_glucose:
            ki = row.get("Ki_corrected", row["Ki_patlak"])
            row["MRGlu"] = glucose_rate(ki, glucose=settings.glucose, lumped_constant=lumped)
        bounded = [name for name, value, top in zip(NAMES, parameters, UPPER, strict=True) if value >= top]
        points = means.area[0, late] / means.plasma[0, late], curve[late] / means.plasma[0, late]
        misfit = np.average((model - curve) ** 2, weights=curves.frames.duration) ** 0.5
        doubts = {
            "check the input": bool(estimate.warnings),
            "not corrected": organs[index] == "myocardium"
            and settings.species != "human"
            and "Ki_corrected" not in row,
            "holds urine": organs[index] in ("kidney", "bladder"),
            "poor two-tissue fit": not converged or misfit > 0.15 * np.abs(curve).max(),
            f"{', '.join(bounded)} at its bound": bool(bounded),
        }
        status = region_status(row, points, doubts)
        rows[index] |= row | {"status": status}
        lines[region], fitted[region] = (float(line.Ki[0]), float(line.intercept[0])), model

    table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(NUMBERS, float))
    return Kinetics(table, means, lines, fitted)


def organ_by_row(evidence: Evidence) -> list[str | None]:
    chosen = {row: organ for organ, row in evidence.organs.items()}
    return [chosen.get(row) or organ_of(region) for row, region in enumerate(evidence.curves.regions)]
