"""A picture of a shared bed with each animal's number, and the curves that show their injections."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from nibabel.affines import apply_affine
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation
from scipy import ndimage

from petif_jax.imaging.bed.bodies import Bed
from petif_jax.report.page import STYLE
from petif_jax.scan import Image

_COLOURS = ("#d1153f", "#00873f", "#1f66e0", "#d96a00", "#9b2fbd", "#008a94")
_VIEWS = ((0, 1), (0, 2), (1, 2))  # the axes across and up each projection
_AFTER = 180.0  # seconds of the curves that are shown after the last injection


def write_bed_figure(path: Path, image: Image, bed: Bed) -> None:
    with matplotlib.rc_context(STYLE):
        bed_figure(image, bed).savefig(path, dpi=130)


def bed_figure(image: Image, bed: Bed) -> Figure:
    """Projections along the affine's three axes, in its coordinates, and each animal's first minutes."""
    orientation = io_orientation(image.affine)
    affine = image.affine @ inv_ornt_aff(orientation, bed.summed.shape)
    summed, owner = (apply_orientation(volume, orientation) for volume in (bed.summed, bed.owner))
    voxel = np.linalg.norm(affine[:3, :3], axis=0)
    axes = [
        start + size * np.arange(count)
        for start, size, count in zip(affine[:3, 3], voxel, summed.shape, strict=True)
    ]
    indices = apply_affine(np.linalg.inv(affine), [body.centre for body in bed.bodies])
    centres = affine[:3, 3] + voxel * indices  # they differ from the affine's only on an oblique grid
    # Each animal has a scale of its own, so that a low dose shows as well as a high one.
    scales = np.array([1.0, *(np.average(body.curve, weights=image.frames.duration) for body in bed.bodies)])
    scales[0] = scales[1:].max()
    shown = ndimage.gaussian_filter(summed, 0.7) / np.maximum(scales, 1e-30)[owner]

    figure = Figure(figsize=(10, 8.5), layout="constrained")
    *panels, below = figure.subplots(2, 2).ravel()
    for panel, (across, up) in zip(panels, _VIEWS, strict=True):
        along = 3 - across - up
        projection = np.maximum(shown, 0).mean(along)
        scale = PowerNorm(0.7, 0, np.quantile(projection, 0.995) + 1e-30)
        panel.pcolormesh(axes[across], axes[up], projection.T, cmap="gray_r", norm=scale, rasterized=True)
        for number in range(1, len(bed.bodies) + 1):
            _outline(
                panel, axes[across], axes[up], ((owner == number) * shown).clip(0, 0.5).sum(along), number
            )
        _number(panel, centres[:, [across, up]], 0.06 * np.ptp(axes[across]))
        panel.set(aspect="equal", xlabel=f"{'xyz'[across]} [mm]", ylabel=f"{'xyz'[up]} [mm]")
        panel.set_title(f"Mean over the scan, along {'xyz'[along]}", fontsize=10)
    _curves(below, image, bed)
    return figure


def _colour(number: int) -> str:
    return _COLOURS[(number - 1) % len(_COLOURS)]


def _outline(panel: Axes, across: np.ndarray, up: np.ndarray, own: np.ndarray, number: int) -> None:
    panel.contour(across, up, own.T, [0.15 * own.max()], colors=_colour(number), linewidths=1)


def _number(panel: Axes, centres: np.ndarray, room: float) -> None:
    """The numbers of animals that lie behind each other stand next to each other."""
    for number, centre in enumerate(centres, 1):
        hidden = np.sum(np.linalg.norm(centres[: number - 1] - centre, axis=1) < 2 * room)
        panel.annotate(
            str(number),
            tuple(centre),
            xytext=(0, -24 * hidden),
            textcoords="offset points",
            ha="center",
            va="center",
            color="white",
            fontsize=12,
            fontweight="bold",
            bbox={"boxstyle": "circle", "color": _colour(number)},
        )


def _curves(panel: Axes, image: Image, bed: Bed) -> None:
    frames = image.frames
    end = max(body.arrival or frames.start[0] for body in bed.bodies) + _AFTER
    early = frames.start < end
    for number, body in enumerate(bed.bodies, 1):
        when = "before the scan" if body.arrival is None else f"at {body.arrival:.0f} s"
        label = f"{number}: injected {when}"
        panel.plot(frames.middle[early], body.curve[early], ".-", color=_colour(number), label=label)
        if body.arrival is not None:
            panel.axvline(body.arrival, color=_colour(number), linestyle=":", linewidth=1)
    panel.set(xlabel="Time from the start of the scan [s]", ylabel=f"Activity [{image.unit}]")
    panel.set_title("90th percentile in each trunk", fontsize=10)
    panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=2)
