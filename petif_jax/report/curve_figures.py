"""The input function, the fits and the Patlak or Logan plots of one scan."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from petif_jax.kinetics.models import MODELS
from petif_jax.kinetics.patlak import late_frames
from petif_jax.quantify import Result

MAX_REGIONS = 12  # drawn; the tables hold all
_BLUE, _ORANGE, _GREY = "#1f5fa8", "#d55e00", "#555555"
_COLUMNS = 4


def input_figure(result: Result) -> Figure:
    table, curves, organs = result.input_function, result.evidence.curves, result.evidence.organs
    minutes = curves.frames.middle / 60
    figure = Figure((9.6, 3.4))
    early, whole = figure.subplots(
        1, 2, gridspec_kw={"left": 0.07, "right": 0.99, "bottom": 0.14, "top": 0.92}
    )
    for axes in (early, whole):
        if table["whole_blood_high"].gt(table["whole_blood"]).any():
            band = table["whole_blood_low"], table["whole_blood_high"]
            axes.fill_between(minutes, *band, color=_BLUE, alpha=0.2, linewidth=0, label="95% interval")
        axes.plot(minutes, table["whole_blood"], color=_BLUE, label="Whole blood")
        if not np.allclose(table["plasma"], table["whole_blood"]):
            axes.plot(minutes, table["plasma"], ":", color=_BLUE, label="Plasma")
        if "lv" in organs:
            axes.plot(minutes, curves.values[organs["lv"]], ".", color=_GREY, label="LV as imaged")
        if result.reference:
            axes.plot(minutes, result.reference.means.whole_blood[0], color=_ORANGE, label="Measured blood")
        if samples := result.evidence.samples:
            axes.plot(samples.time / 60, samples.values, "D", color=_ORANGE, label="Blood samples")
        axes.set(xlabel="Time [min]", ylabel=f"Activity [{curves.unit}]")
    peak = minutes[table["whole_blood"].argmax()]
    early.set(xlim=(0, peak + 3), title="The bolus")
    early.legend(loc="upper right")
    late = minutes > peak + 1.5
    shown = [
        np.asarray(line.get_ydata())[late]
        for line in whole.lines
        if len(np.asarray(line.get_ydata())) == late.size
    ]
    whole.set(xlim=(0, None), ylim=(0, 1.25 * np.max(shown) if late.any() else None), title="The tail")
    return figure


def fitted_curves(result: Result) -> dict[str, np.ndarray]:
    """Each region's model: the input method's own where it has one, else the first compartment model."""
    models = reversed(result.fits.models.values())
    curves = {region: fit.curve for fits in models for region, fit in fits.items() if fit.curve is not None}
    return curves | dict(result.estimate.fitted)


def fits_figure(result: Result) -> Figure:
    curves = result.evidence.curves
    models = dict(list(fitted_curves(result).items())[:MAX_REGIONS])
    minutes = np.maximum(curves.frames.middle, 0) / 60  # a clock may start at the injection
    figure, cells = _grid(len(models), height=3.0)
    for (left, bottom, width, height), (region, model) in zip(cells, models.items(), strict=False):
        top = figure.add_axes((left, bottom + 0.3 * height, width, 0.7 * height))
        below = figure.add_axes((left, bottom, width, 0.24 * height))
        values = curves.values[curves.regions.index(region)]
        top.plot(minutes**0.5, values, ".", color=_GREY, markersize=4)
        top.plot(minutes**0.5, model, color=_BLUE)
        below.axhline(0, color=_BLUE, linewidth=0.8)
        below.plot(minutes**0.5, values - model, ".", color=_GREY, markersize=3)
        ticks = np.array([tick for tick in (0, 1, 5, 15, 30, 60, 120) if tick <= minutes[-1] * 1.1])
        below.set_xticks(ticks**0.5, [str(tick) for tick in ticks])
        below.set(xlabel="Time [min], root scale", ylabel="Residual")
        top.set(xticks=[], xlim=below.get_xlim(), ylabel=f"Activity [{curves.unit}]")
        _finish(top, region)
        below.yaxis.set_major_locator(MaxNLocator(2))
    return figure


def graphical_figure(result: Result, model: str) -> Figure:
    """Each tissue's Patlak or Logan plot, from the input's peak on."""
    plots = [(region, fit.plot) for region, fit in result.fits.models[model].items() if fit.plot][
        :MAX_REGIONS
    ]
    late = late_frames(result.evidence.curves.frames, result.evidence.settings.t_star)
    early = ~late & (np.arange(late.size) >= result.fits.means.plasma[0].argmax())
    figure, cells = _grid(len(plots), height=2.5)
    for cell, (region, (x, y, slope, intercept, labels)) in zip(cells, plots, strict=False):
        axes = figure.add_axes(cell)
        axes.plot(x[early], y[early], ".", color="#bbbbbb")
        axes.plot(x[late], y[late], "o", color=_GREY, markersize=4)
        axes.plot(x[late], intercept + slope * x[late], color=_BLUE)
        name = next(iter(MODELS[model].UNITS))
        axes.text(0.05, 0.92, f"{name} = {slope:.3g}", transform=axes.transAxes, color=_BLUE)
        axes.set(xlabel=labels[0], ylabel=labels[1])
        _finish(axes, region)
    return figure


def _grid(count: int, height: float) -> tuple[Figure, list[tuple[float, float, float, float]]]:
    """Panels at fixed places: a layout engine would double the time that a report takes."""
    columns = min(max(count, 3), _COLUMNS)
    rows = -(-count // columns)
    figure = Figure((9.6, rows * height))
    width, tall = 1 / columns, 1 / rows
    left, below, above = 0.068, 0.48 / height * tall, 0.28 / height * tall
    return figure, [
        (column * width + left, 1 - (row + 1) * tall + below, width - left - 0.008, tall - below - above)
        for row in range(rows)
        for column in range(columns)
    ]


def _finish(axes: Axes, region: str) -> None:
    axes.set_title(region if len(region) <= 24 else f"{region[:23]}\u2026", y=1)
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.ticklabel_format(axis="y", scilimits=(-3, 4))
