"""Loss curves, and the figures of a cross-validation."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from petif_jax import metrics
from petif_jax.io import whole_file
from petif_jax.metrics import PHASES
from petif_jax.metrics.curves import best_median_worst
from petif_jax.training.optimise.summary import Summary


def draw_losses(history: pd.DataFrame, path: Path) -> None:
    """One pair of lines for each run. A model with a closed form has none, and gets no figure."""
    if history.empty:
        path.unlink(missing_ok=True)
        return
    figure = Figure((6, 4), layout="constrained")
    plot_losses(figure.subplots(), history)
    _save(figure, path)


def plot_losses(axes: Axes, history: pd.DataFrame) -> None:
    for index, (_, run) in enumerate(history.groupby([name for name in ("fold", "run") if name in history])):
        for part, colour in (("train", "C0"), ("validation", "C1")):
            axes.plot(
                run["epoch"], run[part], colour, linewidth=0.8, alpha=0.7, label=None if index else part
            )
    axes.set(xlabel="Epoch", ylabel="Loss", yscale="log")
    axes.legend()


def compress_time(axes: Axes, last_minute: float) -> None:
    """Gives the first two minutes, which hold the peak, half of the axis."""
    axes.set_xscale("symlog", linthresh=2, linscale=1.5)
    ticks = [tick for tick in (0, 1, 2, 5, 10, 20, 60) if tick <= 1.1 * last_minute]
    axes.set_xticks(ticks, map(str, ticks))
    axes.set(xlabel="Time [min], compressed after 2", xlim=(0, None))


def draw_summary(summary: Summary, directory: Path, *, title: str) -> None:
    """Writes `loss.png` and `summary.png`."""
    draw_losses(summary.history, directory / "loss.png")
    scored = summary.scans.dropna(subset="mse")
    if scored.empty:
        return
    figure = Figure((13, 7.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    (scatter, phases, relative), examples = figure.subplots(2, 3)
    plot_agreement(scatter, summary.curves["predicted"], summary.curves["reference"], f"[{summary.unit}]")
    _boxes(phases, summary.scans, {"mse": "all", **{f"mse_{phase}": phase for phase in PHASES}})
    phases.set(ylabel=f"MSE [({summary.unit})\u00b2]", yscale="log", title="Error by phase")
    names = {"auc_error": "area", "peak_error": "peak", "ki_error": "Patlak Ki"}
    _boxes(relative, 100 * summary.scans[list(names)], names)
    relative.axhline(0, color="grey", linewidth=0.8)
    relative.set(ylabel="Error [%]", title="Relative errors")
    for axes, (rank, row) in zip(examples, best_median_worst(scored["mse"].to_numpy()).items(), strict=True):
        scan = scored["scan"].iloc[row]
        _curves(axes, summary.curves[summary.curves["scan"] == scan], summary.unit)
        axes.set_title(f"{rank}: {scan}", parse_math=False)
    _save(figure, directory / "summary.png")


def plot_agreement(
    axes: Axes, predicted: ArrayLike, reference: ArrayLike, quantity: str, *, hidden: float = 0.0
) -> None:
    """With the orthogonal regression of all values. A share `hidden` lies beyond each end of the axes."""
    y, x = metrics.agreement.known_pairs(predicted, reference)
    ends = np.quantile(np.append(x, y), (hidden, 1 - hidden)) if x.size else np.arange(2)
    slope, intercept = metrics.orthogonal_regression(y, x)
    axes.plot(x, y, ".", markersize=2, alpha=0.35, rasterized=True)
    axes.plot(ends, ends, "k--", linewidth=0.8, label="y = x")
    axes.plot(ends, slope * ends + intercept, "C1", linewidth=1, label=f"y = {slope:.2f} x {intercept:+.2g}")
    axes.set(xlim=ends, ylim=ends, xlabel=f"Reference {quantity}", ylabel=f"Predicted {quantity}")
    axes.set_title(f"r = {metrics.pearson_r(y, x):.3f}, R\u00b2 = {metrics.r_squared(y, x):.3f}")
    axes.legend(loc="upper left")


def _boxes(axes: Axes, table: pd.DataFrame, labels: dict[str, str]) -> None:
    axes.boxplot([table[name].dropna() for name in labels], tick_labels=list(labels.values()), whis=(5, 95))


def _curves(axes: Axes, scan: pd.DataFrame, unit: str) -> None:
    minutes = (scan["frame_start"] + scan["frame_end"]) / 120
    axes.plot(minutes, scan["reference"], "k.-", linewidth=0.8, label="reference")
    axes.plot(minutes, scan["predicted"], "C1.-", linewidth=0.8, label="predicted")
    compress_time(axes, minutes.max())
    axes.set_ylabel(f"Whole blood [{unit}]")
    axes.legend()


def _save(figure: Figure, path: Path) -> None:
    with whole_file(path) as partial:
        figure.savefig(partial, dpi=130)
