"""The errors and agreement of several models' forecasts of the same scans."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.papers import plots
from experiments.papers.validation import Forecast, typical
from petif_jax import metrics
from petif_jax.metrics.curves import errors_by_phase
from petif_jax.report.figures.training import plot_agreement

Forecasts = Mapping[str, Sequence[Forecast]]  # by model
Pair = tuple[np.ndarray, np.ndarray]  # predicted and reference values
Pairs = Mapping[str, Pair]  # by model


def scan_errors(forecasts: Sequence[Forecast]) -> pd.DataFrame:
    """MSE and mean bias of each scan, over all frames and by phase."""
    rows = []
    for one in forecasts:
        pair = one.predicted, one.reference
        overall = {"mse": metrics.mse(*pair), "bias": metrics.mean_bias(*pair)}
        rows.append({"scan": one.scan, "fold": one.fold, **overall, **errors_by_phase(*pair, one.frames)})
    return pd.DataFrame(rows)


def curve_pairs(forecasts: Forecasts) -> Pairs:
    """Each of shape (scans, frames)."""
    return {
        model: (np.array([one.predicted for one in own]), np.array([one.reference for one in own]))
        for model, own in forecasts.items()
    }


def agreement(pairs: Pairs) -> pd.DataFrame:
    rows = {
        model: (*metrics.orthogonal_regression(*pair), metrics.pearson_r(*pair), metrics.r_squared(*pair))
        for model, pair in pairs.items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["slope", "intercept", "r", "r_squared"])
    return table.rename_axis("model")


def scatter_figure(pairs: Pairs, quantity: str, *, rows: int = 1, hidden: float = 0.0) -> Figure:
    figure, cells = plots.panels(len(pairs) // rows, rows)
    for axes, (name, pair) in zip(cells, pairs.items(), strict=True):
        plot_agreement(axes, *pair, quantity, hidden=hidden)
        axes.set_title(f"{name}\n{axes.get_title()}")
    return figure


def examples_figure(forecasts: Sequence[Forecast], model: str) -> Figure:
    figure, cells = plots.panels(3)
    for axes, (rank, one) in zip(cells, typical(forecasts).items(), strict=True):
        plots.curve(axes, one.frames, one.reference, "k.-", "reference")
        plots.spread(axes, one, "C0", f"{model}, mean and SD of {len(one.runs)} runs")
        axes.set_title(f"{rank}: {one.scan}\nMSE {metrics.mse(one.predicted, one.reference):.2g}")
    cells[0].set_ylabel("Whole blood [SUV]")
    figure.legend(*cells[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure
