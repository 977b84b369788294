"""The errors and agreement of several models' forecasts of the same scans."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.papers import plots
from experiments.papers.validation import Forecast, best_median_worst
from petif_jax import metrics

Forecasts = Mapping[str, Sequence[Forecast]]  # by model
Pair = tuple[np.ndarray, np.ndarray]  # predicted and reference values
Pairs = Mapping[str, Pair]  # by model


def scan_errors(forecasts: Sequence[Forecast]) -> pd.DataFrame:
    """MSE and mean bias of each scan, over all frames and by phase."""
    rows = []
    for one in forecasts:
        row: dict[str, object] = {"scan": one.scan, "fold": one.fold}
        phase = metrics.phase_of(one.frames)
        parts = {"": phase >= 0} | {f"_{name}": phase == index for index, name in enumerate(metrics.PHASES)}
        for suffix, inside in parts.items():
            pair = one.predicted[inside], one.reference[inside]
            row |= {f"mse{suffix}": metrics.mse(*pair), f"bias{suffix}": metrics.mean_bias(*pair)}
        rows.append(row)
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


def _scatter(axes: Axes, pair: Pair, quantity: str, name: str, hidden: float) -> None:
    y, x = metrics.agreement.known_pairs(*pair)
    ends = np.quantile(np.append(x, y), (hidden, 1 - hidden)) if x.size else np.arange(2)
    slope, intercept = metrics.orthogonal_regression(y, x)
    axes.plot(x, y, ".", markersize=2, alpha=0.35, rasterized=True)
    axes.plot(ends, ends, "k--", linewidth=0.8, label="y = x")
    axes.plot(ends, slope * ends + intercept, "C1", linewidth=1, label=f"y = {slope:.2f} x {intercept:+.2g}")
    axes.set(xlim=ends, ylim=ends, xlabel=f"Reference {quantity}", ylabel=f"Predicted {quantity}")
    fit = f"r = {metrics.pearson_r(y, x):.3f}, R\u00b2 = {metrics.r_squared(y, x):.3f}"
    axes.set_title(f"{name}\n{fit}")
    axes.legend(loc="upper left")


def scatter_figure(pairs: Pairs, quantity: str, *, rows: int = 1, hidden: float = 0.0) -> Figure:
    """With the orthogonal regression of all values. A share `hidden` lies beyond each end of the axes."""
    figure, cells = plots.panels(len(pairs) // rows, rows)
    for axes, (name, pair) in zip(cells, pairs.items(), strict=True):
        _scatter(axes, pair, quantity, name, hidden)
    return figure


def examples_figure(forecasts: Sequence[Forecast], model: str) -> Figure:
    figure, cells = plots.panels(3)
    for axes, (rank, one) in zip(cells, best_median_worst(forecasts).items(), strict=True):
        plots.curve(axes, one.frames, one.reference, "k.-", "reference")
        plots.spread(axes, one, "C0", f"{model}, mean and SD of {len(one.runs)} runs")
        axes.set_title(f"{rank}: {one.scan}\nMSE {metrics.mse(one.predicted, one.reference):.2g}")
    cells[0].set_ylabel("Whole blood [SUV]")
    figure.legend(*cells[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure
