"""The regions and the maps, drawn over planes through the heart."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from scipy import ndimage

from petif_jax.imaging.extract import ImageRegions
from petif_jax.imaging.locate import LATE_SECONDS, mean_volume, peak_and_fall, window
from petif_jax.kinetics.maps import Status
from petif_jax.quantify.image_maps import STATUS_NAMES, Map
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
    figure = Figure(figsize=(9.5, 8.6), layout="constrained")
    *rows, bottom = np.ravel(figure.subfigures(3, 1, squeeze=False))
    colours = {number: _COLOURS[index % len(_COLOURS)] for index, number in enumerate(regions.names)}
    for row, (title, (start, end)) in zip(rows, stages.items(), strict=True):
        volume, panels = mean_volume(image, start, end), row.subplots(1, 3)
        top = _top(volume[box], 1.0)
        for axis, panel in enumerate(panels):
            plane = (*box[:axis], centre[axis], *box[axis + 1 :])
            shown = _show(panel, image, volume[plane], axis, cmap="gray_r", vmin=0, vmax=top)
            _outline(panel, regions.labels[plane], colours, image, axis)
            panel.set_title(f"{'xyz'[axis]} = {centre[axis]}", fontsize=9)
        row.colorbar(shown, ax=panels, label=image.unit, shrink=0.9).ax.yaxis.label.set_parse_math(False)
        row.supylabel(f"{title}, {max(start, frames.start[0]):.0f} to {end:.0f} s", fontsize=10)

    volume, panels = mean_volume(image, frames.end[peak], frames.end[peak] + 1200), bottom.subplots(1, 2)
    top = _top(volume[regions.labels > 0], 1.0) * 1.3
    for axis, panel in zip(np.argsort(image.voxel_size * volume.shape)[:2], panels, strict=True):
        shown = _show(panel, image, np.fmax.reduce(volume, axis), axis, cmap="gray_r", vmin=0, vmax=top)
        for number in list(colours)[: len(_COLOURS)]:
            _outline(panel, number * (regions.labels == number).any(axis), colours, image, axis)
        panel.set_title(f"Maximum along {'xyz'[axis]}", fontsize=9)
    bottom.colorbar(shown, ax=panels, label=image.unit, shrink=0.9).ax.yaxis.label.set_parse_math(False)
    bottom.supylabel("First 20 min", fontsize=10)
    named = list(regions.names.items())[: len(_COLOURS)]
    lines = [Line2D([], [], color=colours[number]) for number, _ in named]
    legend = bottom.legend(
        lines, [name[:30] for _, name in named], loc="outside lower center", ncols=5, frameon=False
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
    scaling = [fitted & (regions.labels == number) for number in list(regions.names)[:20]]
    rows = -(-len(maps) // 2)
    short, long = np.sort(np.delete(image.voxel_size * regions.labels.shape, axis))
    figure = Figure(figsize=(9.5, rows * (0.45 + 3.7 * short / long)), layout="constrained")
    for index, item in enumerate(maps.values()):
        panel, values = figure.add_subplot(rows, 2, index + 1), np.ma.masked_where(air, item.values[plane])
        if item.unit:
            top = max(_top(item.values[mask], 0.9) for mask in scaling)
            colours = colormaps["inferno"].with_extremes(bad="0.92")
            shown = _show(panel, image, values, axis, cmap=colours, vmin=0, vmax=top)
            figure.colorbar(shown, label=item.unit, extend="max", aspect=12)
        else:
            colours = ListedColormap(_STATUS_COLOURS).with_extremes(bad="0.92")
            shown = _show(panel, image, values, axis, cmap=colours, vmin=-0.5, vmax=len(STATUS_NAMES) - 0.5)
            figure.colorbar(shown, aspect=12).set_ticks(
                list(STATUS_NAMES), labels=list(STATUS_NAMES.values())
            )
        panel.set_title(item.title, fontsize=10)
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


def _show(panel: Axes, image: Image, plane: np.ndarray, axis: int, **style: Any) -> AxesImage:
    """Draws a plane to scale, with a bar of a round number of mm."""
    plane, pixel = _wide(plane, image, axis)
    height, width = pixel * plane.shape
    shown = panel.imshow(
        plane, origin="lower", extent=(0, width, 0, height), interpolation="nearest", **style
    )
    length = max((step for step in (1, 2, 5, 10, 20, 50, 100) if step < width / 5), default=1)
    panel.set_xticks([0, length], ["", f"{length} mm"], fontsize=8)
    panel.set_yticks([])
    return shown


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
        panel.add_collection(
            LineCollection(list((edges * pixel)[..., ::-1]), colors=colours[number], linewidths=1.1),
            autolim=False,
        )
