"""Panels at fixed places. Matplotlib's own layout measures all text again, which doubles a report's time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike

PAGE = 9.6  # inches across
Box = tuple[float, float, float, float]  # left, bottom, width and height, in inches


class FewTicks(MaxNLocator):
    """Round values, and none outside the axis: those cost as much as the ones that are drawn."""

    def __init__(self, count: int) -> None:
        super().__init__(count, steps=[1, 2, 5, 10])

    def tick_values(self, vmin: float, vmax: float) -> Any:
        ticks, margin = np.asarray(super().tick_values(vmin, vmax)), 1e-9 * (vmax - vmin)
        return ticks[(ticks >= vmin - margin) & (ticks <= vmax + margin)]


def add_panel(figure: Figure, box: Box, title: str = "") -> Axes:
    axes = figure.add_axes(tuple(box / np.tile(figure.get_size_inches(), 2)))
    axes.set_title(title, y=1, fontsize=10)
    return axes


def add_picture(
    figure: Figure, box: Box, title: str, plane: np.ndarray, pixel: ArrayLike, **style: Any
) -> AxesImage:
    """A plane to scale, whose pixels' height and width are in mm, over a bar of a round number of mm."""
    axes, (height, width) = add_panel(figure, box, title), np.multiply(pixel, plane.shape)
    shown = axes.imshow(plane, origin="lower", extent=(0, width, 0, height), interpolation="none", **style)
    axes.set_axis_off()
    length = max((step for step in (1, 2, 5, 10, 20, 50, 100) if step < width / 5), default=1)
    below = axes.transData + ScaledTranslation(0, -0.09, figure.dpi_scale_trans)
    axes.add_line(
        Line2D([0, length], [0, 0], color="black", solid_capstyle="butt", transform=below, clip_on=False)
    )
    axes.text(length, 0, f" {length} mm", va="center", fontsize=8, transform=below)
    return shown


def add_colour_bar(figure: Figure, box: Box, colours: ScalarMappable, label: str) -> Axes:
    """`Figure.colorbar` would have the whole figure rasterised again for each bar of an SVG."""
    axes, (low, high) = add_panel(figure, box), colours.get_clim()
    ramp = colours.to_rgba(np.linspace(low, high, 256)[:, None])
    axes.imshow(ramp, origin="lower", extent=(0, 1, low, high), aspect="auto", interpolation="none")
    axes.spines[:].set_visible(True)
    axes.xaxis.set_visible(False)
    axes.yaxis.set(ticks_position="right", label_position="right", major_locator=FewTicks(5))
    axes.yaxis.set_major_formatter(lambda value, _: tick_label(value))
    axes.yaxis.set_label_coords(1 + 0.47 / box[2], 0.5)
    axes.set_ylabel(label, parse_math=False)
    return axes


def tick_label(value: float) -> str:
    """Short enough for the room beside an axis."""
    text = f"{value:.1e}".replace(".0e", "e") if 1e-12 < abs(value) < 0.001 else f"{round(value, 9):z.4g}"
    return text.replace("e+0", "e").replace("e-0", "e-").replace("-", "\u2212")
