"""Which tissue models a scan gets, and the columns that follow from them."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from petif_jax.findings import Finding
from petif_jax.findings.study import Analysis
from petif_jax.kinetics.models import MODELS
from petif_jax.kinetics.patlak import MIN_LATE_FRAMES, late_frames
from petif_jax.organs import BLOOD_POOLS, URINARY, organs_by_row
from petif_jax.quantify.estimate import Evidence
from petif_jax.quantify.uptake import ENDS

FOR_TRAPPED, FOR_REVERSIBLE = ("patlak", "two-tissue"), ("logan", "two-tissue")
_LEAST_SPAN = 300.0  # seconds; over less, a Patlak slope is mostly noise
_WASHOUT = 0.9  # the last third of the late frames over their first third
# Every table has these, whichever models ran. Those of other models stand between them.
_FIRST = ["region", "organ", *(name + end for name in ("Ki_patlak", "Ki_corrected") for end in ENDS)]
_FIRST += ["K1", "k2", "k3", "k4", "vB", "Ki"]
_LAST = [*(f"MRGlu{end}" for end in ENDS), "lumped_constant", "SUV", "tissue_model", "status"]
TEXT_COLUMNS = ("region", "organ", "tissue_model", "status")


def choose_models(evidence: Evidence) -> tuple[tuple[str, ...], tuple[Finding, ...]]:
    """The user's models, else those that suit the tracer; and a note where only the curves could tell."""
    curves, settings = evidence.curves, evidence.settings
    if settings.kinetics:
        return tuple(settings.kinetics), ()
    if settings.method == "population":  # a typical curve has no bolus to fit compartments to
        late = curves.frames.middle[curves.frames.middle >= settings.t_star]
        has_slope = late.size >= MIN_LATE_FRAMES and np.ptp(late) >= _LEAST_SPAN
        return ("patlak", "fur") if has_slope else ("fur",), ()
    if curves.tracer.reversible is not None:
        return FOR_REVERSIBLE if curves.tracer.reversible else FOR_TRAPPED, ()
    is_tissue = [
        organ not in (*BLOOD_POOLS, *URINARY) for organ in organs_by_row(curves.regions, settings.organs)
    ]
    late = curves.values[:, late_frames(curves.frames, settings.t_star)] * np.array(is_tissue)[:, None]
    first, _, last = (third.mean(1) for third in np.array_split(late, 3, axis=1))
    if last.max() < _WASHOUT * first[last.argmax()]:
        models, binding, trend = FOR_REVERSIBLE, "reversible", "is losing it"
    else:
        models, binding, trend = FOR_TRAPPED, "trapped", "keeps it"
    return models, (Analysis.MODELS_FROM_CURVES(tracer=curves.tracer.name, binding=binding, trend=trend),)


def least_late_frames(models: Sequence[str]) -> int:
    return 1 if set(models) == {"fur"} else MIN_LATE_FRAMES


def model_columns(models: Sequence[str]) -> dict[str, dict[str, str]]:
    """Each model's columns by parameter. One that shares a name with an earlier model adds its own."""
    columns: dict[str, dict[str, str]] = {}
    for model in models:
        names = MODELS[model].UNITS
        is_shared = any(name in earlier for earlier in columns.values() for name in names)
        columns[model] = {name: f"{name}_{model.replace('-', '_')}" if is_shared else name for name in names}
    return columns


def main_results(table: pd.DataFrame) -> list[str]:
    """The columns that answer the user's question: the slopes if there are any, else Ki or VT."""
    filled = set(table.columns[table.notna().any()])
    slopes = [name for name in ("Ki_patlak", "Ki_corrected", "FUR", "VT_logan") if name in filled]
    fitted = [name for name in ("Ki", "VT") if name in filled]
    return [*slopes, "VT"] if {"VT_logan", "VT"} <= filled else slopes or fitted


def table_columns(columns: Iterable[str]) -> list[str]:
    """The columns of a kinetics.tsv that has these among them, in their order."""
    return [*dict.fromkeys([*_FIRST, *(name for name in columns if name not in _LAST)]), *_LAST]
