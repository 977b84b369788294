"""The regions and the maps, drawn over planes through the heart."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from scipy import ndimage

from petif_jax.imaging.extract import ImageRegions
from petif_jax.imaging.locate import LATE_SECONDS, mean_volume, peak_and_fall, window
from petif_jax.kinetics.maps import Status
from petif_jax.quantify.image_maps import STATUS_NAMES, Map
from petif_jax.report.figures.panels import PAGE, Box, add_colour_bar, add_picture
from petif_jax.scan import Image

_COLOURS = ("#e6194b", "#00a651", "#2f7fff", "#f58231", "#b23bd6", "#00b8c4", "#a68a00", "#f032a6")
_STATUS_COLOURS = ("#4c9f70", "#d1495b", "#000000", "#edae49")
_AIR = 0.1  # of the body's mean activity


def regions_figure(image: Image, regions: ImageRegions, main: int = 0) -> Figure:
    """Three planes through the heart at the bolus and late, and the whole scan projected along two axes."""
    frames, centre, box = image.frames, *_focus(image, regions, main)
    peak = peak_and_fall(frames, regions.curves.values[main])[0]
    stages = {
        "Bolus": (frames.start[peak] - 5, frames.end[peak] + 5),
        "Late": (frames.end[-1] - LATE_SECONDS, frames.end[-1]),
    }
    figure = Figure((PAGE, 8.6))
    colours = {number: _COLOURS[index % len(_COLOURS)] for index, number in enumerate(regions.names)}

    def finish_row(bottom: float, height: float, shown: AxesImage, title: str) -> None:
        add_colour_bar(figure, (8.65, bottom, 0.14, height), shown, image.unit)
        at = 0.15, bottom + height / 2
        figure.text(*at, title, rotation=90, ha="center", va="center", transform=figure.dpi_scale_trans)

    for bottom, (title, (start, end)) in zip((5.8, 2.95), stages.items(), strict=True):
        volume = mean_volume(image, start, end)
        grey = {"cmap": "gray_r", "vmin": 0, "vmax": _top(volume[box], 1.0)}
        for axis in range(3):
            plane, place = (
                (*box[:axis], centre[axis], *box[axis + 1 :]),
                (0.4 + 2.73 * axis, bottom, 2.6, 2.35),
            )
            shown = _show(
                figure, place, f"{'xyz'[axis]} = {centre[axis]}", image, volume[plane], axis, **grey
            )
            _outline(figure.axes[-1], regions.labels[plane], colours, image, axis)
        finish_row(bottom, 2.35, shown, f"{title}, {max(start, frames.start[0]):.0f} to {end:.0f} s")

    volume = mean_volume(image, frames.end[peak], frames.end[peak] + 1200)
    grey = {"cmap": "gray_r", "vmin": 0, "vmax": 1.3 * _top(volume[regions.labels > 0], 1.0)}
    for axis, left in zip(np.argsort(image.voxel_size * volume.shape)[:2], (0.4, 4.5), strict=True):
        title = f"Maximum along {'xyz'[axis]}"
        shown = _show(
            figure, (left, 0.75, 3.96, 1.7), title, image, np.fmax.reduce(volume, axis), axis, **grey
        )
        for number in list(colours)[: len(_COLOURS)]:
            _outline(figure.axes[-1], number * (regions.labels == number).any(axis), colours, image, axis)
    finish_row(0.75, 1.7, shown, "First 20 min")
    named = list(regions.names.items())[: len(_COLOURS)]
    lines = [Line2D([], [], color=colours[number]) for number, _ in named]
    legend = figure.legend(
        lines, [name[:24] for _, name in named], loc="lower center", ncols=5, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def maps_figure(image: Image, regions: ImageRegions, maps: Mapping[str, Map], main: int = 0) -> Figure:
    """Each map in the long plane through the heart. Air is blanked, and the regions set the colour scale."""
    centre, _ = _focus(image, regions, main)
    axis = int(np.argmin(image.voxel_size * regions.labels.shape))
    plane = (*[slice(None)] * axis, centre[axis])
    activity = np.nan_to_num(image.data[plane], posinf=0, neginf=0) @ window(image.frames, -np.inf, np.inf)
    smooth = ndimage.gaussian_filter(activity, 1)
    air = smooth < _AIR * min(
        np.quantile(smooth, 0.95), 2 * np.median(smooth[smooth >= 0.02 * np.quantile(smooth, 0.98)])
    )

    fitted = maps["status"].values == Status.FITTED if "status" in maps else True
    scaling = [np.nonzero(fitted & (regions.labels == number)) for number in list(regions.names)[:20]]
    rows = -(-len(maps) // 2)
    short, long = np.sort(np.delete(image.voxel_size * regions.labels.shape, axis))
    height = max(3.7 * short / long, 1.1)
    figure = Figure((PAGE, rows * (height + 0.5)))
    for index, item in enumerate(maps.values()):
        if item.unit:
            colours, low, high = colormaps["inferno"], 0.0, max(_top(item.values[at], 0.9) for at in scaling)
        else:
            colours, low, high = ListedColormap(_STATUS_COLOURS), -0.5, len(STATUS_NAMES) - 0.5
        left, bottom = 0.05 + index % 2 * PAGE / 2, 0.22 + (rows - 1 - index // 2) * (height + 0.5)
        style = {"cmap": colours.with_extremes(bad="0.92"), "vmin": low, "vmax": high}
        values = np.ma.masked_where(air, item.values[plane])
        shown = _show(figure, (left, bottom, 3.7, height), item.title, image, values, axis, **style)
        bar = add_colour_bar(figure, (left + 3.8, bottom, 0.12, height), shown, item.unit)
        if not item.unit:
            bar.set_yticks(list(STATUS_NAMES), list(STATUS_NAMES.values()))
    return figure


def _focus(image: Image, regions: ImageRegions, main: int) -> tuple[np.ndarray, tuple[slice, ...]]:
    """The voxel in the middle of the region in row `main`, and a box around it."""
    voxels = np.argwhere(regions.labels == list(regions.names)[main])
    centre = np.rint(voxels.mean(axis=0)).astype(int)
    reach = (
        1.8 * regions.heart.half_length
        if regions.heart
        else 2 * (np.ptp(voxels + 2, axis=0) * image.voxel_size).max()
    )
    steps = np.maximum(np.ceil(reach / image.voxel_size), 6).astype(int)
    return centre, tuple(slice(max(i - n, 0), i + n + 1) for i, n in zip(centre, steps, strict=True))


def _top(values: np.ndarray, quantile: float) -> float:
    positive = values[np.isfinite(values) & (values > 0)]
    return float(np.quantile(positive, quantile)) if positive.size else 1e-3


def _wide(plane: np.ndarray, image: Image, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """A plane across `axis` with the scan's longer side as its columns, and its pixels' height and width."""
    pixel = np.delete(image.voxel_size, axis)
    height, width = pixel * np.delete(image.data.shape[:3], axis)
    return (plane.T, pixel[::-1]) if height > width else (plane, pixel)


def _show(
    figure: Figure, box: Box, title: str, image: Image, plane: np.ndarray, axis: int, **style: Any
) -> AxesImage:
    return add_picture(figure, box, title, *_wide(plane, image, axis), **style)


def _outline(panel: Axes, labels: np.ndarray, colours: dict[int, str], image: Image, axis: int) -> None:
    """Draws each label's border along the edges of its voxels."""
    labels, pixel = _wide(labels, image, axis)
    for number in reversed(np.unique(labels[labels > 0])):
        mask = np.pad(labels == number, 1)
        level, upright = np.argwhere(np.diff(mask[:, 1:-1], axis=0)), np.argwhere(np.diff(mask[1:-1], axis=1))
        edges = np.concatenate(
            [
                np.stack([level, level + np.array([0, 1])], 1),
                np.stack([upright, upright + np.array([1, 0])], 1),
            ]
        )
        # One line with gaps draws faster than a line for each edge.
        y, x = np.pad(edges * pixel, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2).T
        panel.add_line(Line2D(x, y, color=colours[number], linewidth=1.1))
