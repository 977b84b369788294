"""The models on tracers that they were not trained on."""

from collections.abc import Mapping

import pandas as pd
from scipy import stats

from experiments.papers.fcdlif.mice import BASELINE, FCDLIF, Mice
from experiments.papers.fcdlif.scoring import (
    Forecasts,
    curve_pairs,
    examples_figure,
    scan_errors,
    scatter_figure,
)
from experiments.papers.fcdlif.voxels import KI, OUTLYING, ki_agreement
from experiments.papers.page import Claim, Section
from experiments.papers.validation import Comparison, Validation, forecast

_TITLE = "Unseen tracers"


def tracers_section(trained: Mapping[str, Validation], seen: Forecasts, mice: Mice) -> Section:
    if not mice.others:
        claim = Claim("Both models do worse on an unseen tracer", "the study has one tracer", None)
        return Section(_TITLE, "The study has one tracer.", [claim])
    claims, rows, curves, slopes, everything = [], [], {}, {}, []
    for tracer, cohort in mice.others.items():
        forecasts = {
            name: [forecast(trained[name].models[0], item) for item in cohort.items] for name in seen
        }
        errors = {name: scan_errors(own) for name, own in forecasts.items()}
        ki, ki_table, _ = ki_agreement(forecasts, mice.voxels, cohort.network.domain)
        worse = {name: _unpaired(scan_errors(seen[name]), errors[name]) for name in (FCDLIF, BASELINE)}
        peak, tail = errors[FCDLIF][["bias_peak", "bias_tail"]].mean()
        claims += [
            Claim(
                f"Both models do worse on {tracer}",
                "; ".join(
                    f"{name} MSE {Comparison(test.second, test.first, test.p)}"
                    for name, test in worse.items()
                ),
                all(test.lower for test in worse.values()),
            ),
            Claim(
                f"On {tracer}, FC-DLIF is too low at the peak and too high in the tail",
                f"mean bias {peak:+.2f} and {tail:+.2f} SUV",
                bool(peak < 0 < tail),
            ),
        ]
        for name, pair in curve_pairs(forecasts).items():
            curves[f"{name} on {tracer}"], slopes[f"{name} on {tracer}"] = pair, ki[name]
            means = errors[name][["mse", "bias_peak", "bias_tail"]].mean()
            found = ki_table.loc[name, ["median_ki_error", "scans_with_no_ki"]]
            rows.append({"tracer": tracer, "model": name, "scans": len(cohort.items), **means, **found})
        everything += forecasts[FCDLIF]
    text = (
        "The first fold's models, with no retraining, against their cross-validated error on the training "
        "tracer (Mann-Whitney test). Ki is taken against whole blood, as these tracers' plasma ratio is not "
        "known."
    )
    figures = {
        "tracers_scatter": scatter_figure(curves, "[SUV]", rows=len(mice.others)),
        "tracers_ki": scatter_figure(slopes, KI, hidden=OUTLYING, rows=len(mice.others)),
        "tracers_examples": examples_figure(everything, FCDLIF),
    }
    return Section(_TITLE, text, claims, {"tracers": pd.DataFrame(rows)}, figures)


def _unpaired(first: pd.DataFrame, second: pd.DataFrame) -> Comparison:
    return Comparison(
        first["mse"].mean(), second["mse"].mean(), stats.mannwhitneyu(first["mse"], second["mse"])[1]
    )
