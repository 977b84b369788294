"""The input function, the fits and the Patlak or Logan plots of one scan."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from petif_jax.kinetics.models import MODELS
from petif_jax.kinetics.patlak import late_frames
from petif_jax.quantify import Result
from petif_jax.report.figures.panels import FewTicks, tick_label
from petif_jax.report.figures.plot_grids import plot_grid

MAX_REGIONS = 12  # drawn; the tables hold all
_BLUE, _ORANGE, _GREY = "#1f5fa8", "#d55e00", "#555555"
_MINUTES = (0, 1, 5, 15, 30, 60, 120)  # the ticks of a root scale
_DROP, _STRIP = 0.3, 0.14  # the residuals' zero below a curve, and their reach, as shares of its range


def input_figure(result: Result) -> Figure:
    table, curves, organs = result.input_function, result.evidence.curves, result.evidence.organs
    minutes = curves.frames.middle / 60
    figure, (early, whole) = plot_grid(
        ["The bolus", "The tail"], 2, 3.4, "Time [min]", f"Activity [{curves.unit}]"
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
    peak = minutes[table["whole_blood"].argmax()]
    early.set_xlim(0, peak + 3)
    early.legend(loc="upper right")
    late = minutes > peak + 1.5
    shown = [
        np.asarray(line.get_ydata())[late]
        for line in whole.lines
        if len(np.asarray(line.get_ydata())) == late.size
    ]
    whole.set(xlim=(0, None), ylim=(0, 1.25 * np.max(shown) if late.any() else None))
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
    ticks = np.array([tick for tick in _MINUTES if tick <= minutes[-1] * 1.1])
    labels = "Time [min], root scale", f"Residual      Activity [{curves.unit}]      "
    figure, plots = plot_grid(list(models), _columns(len(models)), 3.0, *labels)
    for axes, (region, model) in zip(plots, models.items(), strict=True):
        draw_fit(axes, minutes**0.5, curves.values[curves.regions.index(region)], model)
        axes.set_xticks(ticks**0.5, [str(tick) for tick in ticks])
    return figure


def draw_fit(axes: Axes, x: np.ndarray, values: np.ndarray, model: np.ndarray) -> None:
    """The residuals are enlarged in a strip below the curve, since further axes would double the time."""
    low, high = np.nanmin([values, model], initial=0), np.nanmax([values, model], initial=1e-9)
    reach = np.nanmax(np.abs(values - model), initial=1e-6 * (high - low))
    zero, scale = low - _DROP * (high - low), _STRIP * (high - low) / reach
    axes.plot(x, values, ".", x, zero + scale * (values - model), ".", color=_GREY, markersize=4)
    axes.plot(x, model, color=_BLUE)
    axes.plot(x[[0, -1]], [zero, zero], color=_BLUE, linewidth=0.8)
    levels, limit = FewTicks(4).tick_values(low, high), FewTicks(2).tick_values(0, reach)[-1]
    names = [tick_label(level) for level in (*levels, -limit, limit)]
    axes.set_yticks([*levels, zero - scale * limit, zero + scale * limit], names)
    bottom, top = zero + 1.2 * scale * reach * np.array([-1, 1])
    axes.axhspan(bottom, top, color="#f0f0f0", linewidth=0)
    axes.set_ylim(bottom, high + 0.05 * (high - low))


def graphical_figure(result: Result, model: str) -> Figure:
    """Each tissue's Patlak or Logan plot, from the input's peak on."""
    found = [(region, fit.plot) for region, fit in result.fits.models[model].items() if fit.plot]
    shown = dict(found[:MAX_REGIONS])
    late = late_frames(result.evidence.curves.frames, result.evidence.settings.t_star)
    early = ~late & (np.arange(late.size) >= result.fits.means.plasma[0].argmax())
    name, (*_, labels) = next(iter(MODELS[model].UNITS)), found[0][1]
    figure, plots = plot_grid(list(shown), _columns(len(shown)), 2.5, *labels)
    for axes, (x, y, slope, intercept, _) in zip(plots, shown.values(), strict=True):
        axes.plot(x[early], y[early], ".", color="#bbbbbb")
        axes.plot(x[late], y[late], "o", color=_GREY, markersize=4)
        axes.plot(x[late], intercept + slope * x[late], color=_BLUE)
        axes.text(0.05, 0.92, f"{name} = {slope:.3g}", transform=axes.transAxes, color=_BLUE)
    return figure


def _columns(count: int) -> int:
    return 3 if count in (1, 2, 3, 5, 6, 9) else 4
