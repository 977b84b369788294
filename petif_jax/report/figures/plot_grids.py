"""Rows of plots that serve one report after another, since making their axes and ticks is slow."""

from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from petif_jax.report.figures.panels import PAGE, FewTicks, add_panel

_LEFT, _RIGHT, _BELOW, _ABOVE, _BETWEEN = 0.72, 0.1, 0.48, 0.28, 0.62  # inches around a plot
_LABEL_GAP = 0.54  # from a plot to the label of its y axis


class _Layout(NamedTuple):
    plots: int
    columns: int
    height: float  # of a row, in inches


_LAYOUTS: WeakKeyDictionary[Figure, _Layout] = WeakKeyDictionary()
_SPARE: dict[_Layout, Figure] = {}


def plot_grid(
    titles: list[str], columns: int, height: float, xlabel: str, ylabel: str
) -> tuple[Figure, list[Axes]]:
    """An empty plot for each title, in rows that are `height` inches high. They share their axes' labels."""
    layout = _Layout(len(titles), columns, height)
    figure = _SPARE.pop(layout, None) or _new_grid(layout)
    for index, (axes, title) in enumerate(zip(figure.axes, titles, strict=True)):
        axes.title.set_text(title if len(title) <= 24 else f"{title[:23]}\u2026")
        axes.set_ylabel("" if index % columns else ylabel)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(FewTicks(5))
            axis.set_major_formatter(ScalarFormatter(useOffset=False))
        axes.ticklabel_format(scilimits=(-3, 4))
    row = [axes.get_position() for axes in figure.axes[:columns]]
    figure.supxlabel(
        xlabel, x=(row[0].x0 + row[-1].x1) / 2, y=0.05 / figure.get_figheight(), fontsize="medium"
    )
    return figure, figure.axes


def recycle(figures: Iterable[Figure]) -> None:
    """Empties those that `plot_grid` made, for it to give out again. The caller must be done with them."""
    for figure in figures:
        if figure in _LAYOUTS:
            for axes in figure.axes:
                for artist in (*axes.lines, *axes.collections, *axes.patches, *axes.texts, axes.get_legend()):
                    if artist:
                        artist.remove()
                axes.relim()
                axes.set(xlim=(0, 1), ylim=(0, 1))
                axes.set_autoscale_on(True)
            _SPARE[_LAYOUTS[figure]] = figure


def _new_grid(layout: _Layout) -> Figure:
    plots, columns, height = layout
    rows = -(-plots // columns)
    figure = Figure((PAGE, rows * height))
    width, tall = (PAGE - _LEFT - _RIGHT + _BETWEEN) / columns - _BETWEEN, height - _BELOW - _ABOVE
    for index in range(plots):
        row, column = divmod(index, columns)
        axes = add_panel(
            figure, (_LEFT + column * (width + _BETWEEN), (rows - 1 - row) * height + _BELOW, width, tall)
        )
        axes.xaxis.set_label_coords(0.5, 0)  # even an empty label is otherwise placed by measuring the ticks
        axes.yaxis.set_label_coords(-_LABEL_GAP / width, 0.5)
    _LAYOUTS[figure] = layout
    return figure
