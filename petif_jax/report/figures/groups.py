"""Groups of animals: dot plots, time courses and mean input functions."""

from collections.abc import Callable, Iterable
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from petif_jax.cohort.design import Design, as_numbers
from petif_jax.cohort.stored import EARLY, ScanFolder, StoredStudy
from petif_jax.cohort.values import by_animal
from petif_jax.kinetics.models import MODELS

UNITS = {name: unit for model in MODELS.values() for name, unit in model.UNITS.items()}
UNITS |= {"Ki_corrected": UNITS["Ki_patlak"], "MRGlu": "\u00b5mol/min/100 g", "SUV": "g/mL"}
# Okabe and Ito's colours, and shapes that tell the groups apart in grey too.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MARKERS = "os^Dvp"
_PAGE = 9.6  # inches
_TICK = 12  # characters in a line of a group's name
_GOLDEN = (5**0.5 - 1) / 2


def dots_figure(values: pd.DataFrame, design: Design, title: str = "") -> Figure:
    """A panel for each region and measure in `scan_values`: every animal, with its group's mean and SD."""
    groups, places = design.in_order(0), design.in_order(-1)
    is_nested = len(design.factors) == 2
    step = 0.8 / len(groups) if is_nested else 0.8

    def place(cell: tuple[str, ...]) -> float:
        return places.index(cell[-1]) + is_nested * step * (groups.index(cell[0]) - (len(groups) - 1) / 2)

    def draw(axes: Axes, animals: pd.DataFrame) -> None:
        # Animals of like value get offsets that are far apart, so that few dots hide one another.
        rank = animals.groupby("cell")["value"].rank(method="first")
        offset = 0.6 * step * ((rank * _GOLDEN) % 1 - 0.5)
        animals = animals.assign(x=animals["cell"].map(place) + offset).sort_values("x")
        if not is_nested:
            _join_scans(axes, animals, "#bbbbbb")
        for (group, is_flagged), own in animals.groupby([animals["cell"].str[0], "is_flagged"]):
            face = {"markerfacecolor": "white"} if is_flagged else {"markeredgewidth": 0, "alpha": 0.85}
            axes.plot(own["x"], own["value"], linestyle="", **_style(groups.index(group)), **face)
        spread = animals.groupby("cell")["value"].agg(["mean", "std"])
        x = [place(cell) for cell in spread.index]
        axes.errorbar(x, spread["mean"], spread["std"], 0.35 * step, "none", color="black", linewidth=0.9)
        _name_ticks(axes, places)

    width = 1.1 + max(0.2 * len(groups) if is_nested else 0.45, _tick_room(places)) * len(places)
    return _panels(values, design, draw, width=min(max(width, 2.3), _PAGE), title=title, has_legend=is_nested)


def course_figure(values: pd.DataFrame, design: Design, title: str = "") -> Figure:
    """Over the last factor: a thin line for each animal, and each group's mean with its standard error."""
    places, numbers = design.in_order(-1), as_numbers(design.in_order(-1))
    times = dict(zip(places, range(len(places)) if numbers is None else numbers, strict=True))
    is_nested = len(design.factors) == 2

    def draw(axes: Axes, animals: pd.DataFrame) -> None:
        animals = animals.assign(x=animals["cell"].str[-1].map(times)).sort_values("x")
        for index, group in enumerate(design.in_order(0) if is_nested else [None]):
            own, style = animals[animals["cell"].str[0] == group] if is_nested else animals, _style(index)
            _join_scans(axes, own, style["color"], alpha=0.25)
            means = own.groupby("x")["value"].agg(["mean", "sem"])
            axes.errorbar(means.index, means["mean"], means["sem"], capsize=2, zorder=3, **style)
        if numbers is None:
            _name_ticks(axes, places)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))

    width = 3.0 if numbers is not None else min(max(1.1 + _tick_room(places) * len(places), 3.0), _PAGE)
    return _panels(values, design, draw, width=width, title=title, has_legend=is_nested)


def inputs_figure(study: StoredStudy, design: Design) -> Figure:
    """Each group's mean whole blood and its SD between animals, from the tracer's arrival on."""
    scans = {name: study.scans[name] for name in design.cells if name in study.scans}
    end = min(scan.input_function["time"].iloc[-1] for scan in scans.values())
    time = np.unique(np.append(np.linspace(0, min(EARLY, end), 150), np.linspace(0, end, 150)))
    in_suv = all(scan.to_suv for scan in scans.values())
    curves = pd.DataFrame(blood_curves(scans.values(), time, in_suv=in_suv), list(scans))
    animals = curves.groupby([{name: design.cells[name][0] for name in scans}, study.subjects]).mean()

    figure = Figure((7.2, 2.9), layout="constrained")
    early, whole = figure.subplots(1, 2)
    for index, group in enumerate(design.in_order(0)):
        own = animals[animals.index.get_level_values(0) == group]
        mean, sd, colour = own.mean(), own.std(), _style(index)["color"]
        for axes in (early, whole):
            axes.fill_between(time / 60, mean - sd, mean + sd, color=colour, alpha=0.18, linewidth=0)
            axes.plot(time / 60, mean, color=colour)
    ylabel = "Whole blood [SUV]" if in_suv else "Whole blood / its mean over 5 min"
    early.set(xlim=(0, 3), ylim=(0, None), title="The bolus", ylabel=ylabel)
    tail = animals.loc[:, time >= min(120, end / 2)]
    whole.set(xlim=(0, end / 60), ylim=(0, 1.1 * tail.quantile(0.9).max()), title="The tail")
    figure.supxlabel("Time from the tracer's arrival [min]", fontsize="medium")
    _legend(figure, design, marker="")
    return figure


def blood_curves(scans: Iterable[ScanFolder], time: np.ndarray, *, in_suv: bool) -> np.ndarray:
    """Each scan's input at `time`, in SUV or else over its early mean; NaN past the scan's end."""
    return np.array([
        np.interp(time, scan.input_function["time"], scan.input_function["whole_blood"], right=np.nan)
        * (scan.to_suv if in_suv else 1 / scan.early_blood)
        for scan in scans
    ])  # fmt: skip


def _panels(
    values: pd.DataFrame,
    design: Design,
    draw: Callable[[Axes, pd.DataFrame], None],
    *,
    width: float,
    title: str,
    has_legend: bool,
) -> Figure:
    panels = values.groupby(["region", "measure"], sort=False)
    rows = -(-len(panels) // int(_PAGE / width))
    columns = -(-len(panels) // rows)
    figure = Figure((columns * width + has_legend, 2.7 * rows + 0.2), layout="constrained")
    for index, ((region, measure), own) in enumerate(panels):
        axes = figure.add_subplot(rows, columns, index + 1)
        draw(axes, by_animal(own))
        axes.set(xlabel=wrapped(design.factors[-1], 28), ylabel=axis_label(measure))
        axes.set_title("" if title else wrapped(region, 28), fontsize="medium")
        axes.set_ylim(bottom=0 if own["value"].min() >= 0 else None)
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if title:
        figure.suptitle(wrapped(title, 28))
    if has_legend:
        _legend(figure, design)
    return figure


def axis_label(measure: str) -> str:
    return f"{measure} [{UNITS[measure]}]" if UNITS.get(measure) else measure


def _style(index: int) -> dict:
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 4.5,
    }


def _join_scans(axes: Axes, animals: pd.DataFrame, colour: str, alpha: float = 1.0) -> None:
    """One line, with a gap after each animal."""
    points = animals[["x", "value"]].to_numpy(float)
    paths = [points[rows] for rows in animals.groupby("subject").indices.values() if len(rows) > 1]
    if paths:
        line = np.vstack([part for path in paths for part in (path, [np.nan, np.nan])])
        axes.plot(*line.T, color=colour, alpha=alpha, linewidth=0.6, zorder=1)


def _name_ticks(axes: Axes, names: list[str]) -> None:
    axes.set_xticks(range(len(names)), [wrapped(name, _TICK) for name in names])
    axes.set_xlim(-0.6, len(names) - 0.4)


def _tick_room(names: list[str]) -> float:
    """The inches that the widest of `_name_ticks` needs."""
    return 0.1 + 0.075 * max(len(line) for name in names for line in wrapped(name, _TICK).split("\n"))


def _legend(figure: Figure, design: Design, **style: Any) -> None:
    groups = design.in_order(0)
    lines = [Line2D([], [], **_style(index) | style) for index in range(len(groups))]
    names = [wrapped(group, _TICK) for group in groups]
    figure.legend(lines, names, title=wrapped(design.factors[0], _TICK), loc="outside right center")


def wrapped(name: str, width: int) -> str:
    return fill(name, width, max_lines=4, placeholder="\u2026")
