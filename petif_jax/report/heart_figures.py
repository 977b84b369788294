"""The left ventricle in its own axes, and its polar map."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from scipy import ndimage

from petif_jax.imaging.blur import cube
from petif_jax.imaging.heart.form import FINE
from petif_jax.imaging.heart.segments import RINGS, cardiac_axes
from petif_jax.imaging.heart.ventricle import Heart
from petif_jax.imaging.locate import LATE_SECONDS, mean_volume
from petif_jax.quantify.segments import Regional
from petif_jax.scan import Image

_RADII = (0, 0.25, 0.5, 0.75, 1)  # of the polar map's rings
_HEIGHTS = (0, *RINGS, 1)
_SMOOTHING = 0.06  # of the polar map's radius


def heart_figure(image: Image, heart: Heart, regional: Regional) -> Figure:
    """Three short axes and two long ones of the late image, turned as cardiologists do, and the polar map."""
    figure = Figure(figsize=(9.5, 8.4), layout="constrained")
    top, bottom = np.ravel(figure.subfigures(2, 1, squeeze=False, height_ratios=(1, 2.2)))
    base, septum, anterior = cardiac_axes(heart.axes, image.affine)
    cells, wall = cube(FINE) * heart.cell, heart.parts[1].ravel()
    middle = np.average(cells, 1, wall)
    along = base @ (cells - middle[:, None])
    levels = np.quantile(along, (0.2, 0.5, 0.8), weights=wall, method="inverted_cdf")
    views = {  # how far towards the base, and what points right and up
        **{
            f"{name} short axis": (z, -septum, anterior)
            for name, z in zip(("Apical", "Mid", "Basal"), levels, strict=True)
        },
        "Horizontal long axis": (0, -septum, -base),
        "Vertical long axis": (0, -base, anterior),
    }
    late = np.nan_to_num(mean_volume(image, image.frames.end[-1] - LATE_SECONDS, np.inf), posinf=0, neginf=0)
    line = np.linspace(-1.3, 1.3, 100) * heart.half_length
    planes = []
    for level, right, up in views.values():
        points = heart.centre + middle + level * base + line[:, None] * right + line[:, None, None] * up
        planes.append(ndimage.map_coordinates(late, np.moveaxis(points / image.voxel_size, -1, 0), order=1))
    panels, length = top.subplots(1, len(views)), max(round(heart.radius), 1)
    for panel, title, plane in zip(panels, views, planes, strict=True):
        extent = (0, np.ptp(line), 0, np.ptp(line))
        shown = panel.imshow(
            plane, origin="lower", extent=extent, cmap="inferno", vmin=0, vmax=np.max(planes)
        )
        panel.set_title(title, fontsize=9)
        panel.set_xticks([0, length], ["", f"{length} mm"], fontsize=8)
        panel.set_yticks([])
    top.colorbar(shown, ax=panels, label=image.unit, shrink=0.6, aspect=10).ax.yaxis.label.set_parse_math(
        False
    )
    polar = bottom.add_subplot(projection="polar")
    bottom.colorbar(_polar_map(polar, regional), label="Ki_corrected [mL/min/mL]", shrink=0.8, pad=0.08)
    return figure


def _polar_map(panel: Axes, regional: Regional) -> QuadMesh:
    """Seen from the apex, which is in the middle. Each segment shows its number and its Ki_corrected."""
    wall = regional.wall
    angle, radius = np.meshgrid(np.linspace(0, 2 * np.pi, 73), np.linspace(0, 1, 25))
    cells = np.interp(wall.height, _HEIGHTS, _RADII) * np.exp(1j * wall.angle)
    apart = np.abs((radius * np.exp(1j * angle))[..., None] - cells) / _SMOOTHING
    weights = wall.volume * np.exp(-0.5 * (apart**2 - apart.min(-1, keepdims=True) ** 2))
    ki = weights @ wall.uptake / weights.sum(-1)
    shown = panel.pcolormesh(
        angle, radius, ki, shading="gouraud", cmap="inferno", vmin=0, vmax=np.abs(ki).max(), rasterized=True
    )
    segments = zip(regional.segments["segment"], regional.segments["Ki_corrected"], strict=True)
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none", "alpha": 0.8}
    for count, inner, outer in zip((6, 6, 4, 1), _RADII[-2::-1], _RADII[:0:-1], strict=True):
        panel.plot(angle[0], np.full_like(angle[0], outer), color="white", linewidth=0.8)
        for turn, (number, value) in zip(2 * np.pi * np.arange(count) / count, segments, strict=False):
            panel.text(
                turn,
                (inner + outer) / 2 * (count > 1),
                f"{number}\n{value:.3f}",
                ha="center",
                va="center",
                fontsize=8,
                bbox=box,
            )
            if count > 1:
                panel.plot([turn + np.pi / count] * 2, [inner, outer], color="white", linewidth=0.8)
    panel.set(theta_offset=np.pi / 2, yticks=[], ylim=(0, 1))
    panel.set_xticks(np.arange(4) * np.pi / 2, ["anterior", "septal", "inferior", "lateral"])
    panel.tick_params(pad=10)
    panel.grid(False)
    return shown
