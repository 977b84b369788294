"""Panels that both papers' figures are made of."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import ArrayLike

from experiments.papers.validation import Forecast
from petif_jax.frames import Frames
from petif_jax.report.figures.training import compress_time, plot_losses


def panels(columns: int, rows: int = 1, *, height: float = 3.4, **shared: Any) -> tuple[Figure, np.ndarray]:
    """A figure as wide as the page, and its axes row by row."""
    figure = Figure((min(5 * columns, 10), rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared).ravel()


def boxes(axes: Axes, groups: Mapping[str, ArrayLike], label: str, *, signed: bool = False) -> None:
    """Whiskers end at the 5th and 95th percentiles. Errors that have no sign get a logarithmic axis."""
    values = [pd.Series(np.ravel(group)).dropna() for group in groups.values()]
    names = [name.replace(" ", "\n", 1) for name in groups]
    axes.boxplot(values, tick_labels=names, whis=(5, 95), widths=0.55, flierprops={"markersize": 2})
    axes.set_ylabel(label)
    if signed:
        axes.axhline(0, color="grey", linewidth=0.8, zorder=0)
    else:
        logarithmic(axes)


def logarithmic(axes: Axes) -> None:
    """With plain numbers, as the page's style does not typeset powers. Call it after drawing."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(LogLocator(subs=(1,) if high > 1000 * low else (1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())


def curve(axes: Axes, frames: Frames, values: np.ndarray, style: str, label: str) -> None:
    axes.plot(frames.middle / 60, values, style, linewidth=1, markersize=3, label=label)
    compress_time(axes, frames.end[-1] / 60)


def spread(axes: Axes, forecast: Forecast, colour: str, label: str) -> None:
    """The mean over runs, with a band of one SD where there are several."""
    mean = forecast.predicted
    curve(axes, forecast.frames, mean, f"{colour}.-", label)
    if len(forecast.runs) > 1:
        sd = forecast.runs.std(0, ddof=1)
        axes.fill_between(forecast.frames.middle / 60, mean - sd, mean + sd, color=colour, alpha=0.3, lw=0)


def losses_figure(histories: Mapping[str, pd.DataFrame]) -> Figure:
    figure, cells = panels(len(histories), sharey=True)
    for axes, (name, history) in zip(cells, histories.items(), strict=True):
        plot_losses(axes, history)
        axes.set_title(name)
    logarithmic(cells[0])
    return figure
