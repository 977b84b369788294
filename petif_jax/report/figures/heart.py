"""The left ventricle in its own axes, and its polar map."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Circle
from scipy import ndimage

from petif_jax.imaging.blur import cube
from petif_jax.imaging.heart.form import FINE
from petif_jax.imaging.heart.segments import RINGS, cardiac_axes
from petif_jax.imaging.heart.ventricle import Heart
from petif_jax.imaging.locate import LATE_SECONDS, mean_volume
from petif_jax.quantify.segments import Regional
from petif_jax.report.figures.bullseye import DEPTH, draw_bullseye
from petif_jax.report.figures.panels import PAGE, add_colour_bar, add_panel, add_picture
from petif_jax.scan import Image

_HEIGHTS = (0, *RINGS, 1)
_SMOOTHING = 0.06  # of the polar map's radius


def heart_figure(image: Image, heart: Heart, regional: Regional) -> Figure:
    """Three short axes and two long ones of the late image, turned as cardiologists do, and the polar map."""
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
    figure = Figure((PAGE, 6.7))
    style = {"cmap": "inferno", "vmin": 0, "vmax": np.max(planes)}
    for index, (title, plane) in enumerate(zip(views, planes, strict=True)):
        shown = add_picture(
            figure, (0.05 + 1.72 * index, 4.8, 1.6, 1.6), title, plane, line[1] - line[0], **style
        )
    add_colour_bar(figure, (8.65, 4.8, 0.14, 1.6), shown, image.unit)
    polar = _polar_map(add_panel(figure, (2.05, 0, 4.5, 4.5)), regional)
    add_colour_bar(figure, (6.8, 0.75, 0.14, 3), polar, "Ki_corrected [mL/min/mL]")
    return figure


def _polar_map(panel: Axes, regional: Regional) -> AxesImage:
    """Seen from the apex, which is in the middle. Each segment shows its number and its Ki_corrected."""
    wall, line = regional.wall, np.linspace(-1, 1, 101)
    radius = np.interp(wall.height, _HEIGHTS, DEPTH * np.arange(len(_HEIGHTS)))
    cells = 1j * radius * np.exp(1j * wall.angle)
    across, up = (
        np.exp(-0.5 * ((line[:, None] - part) / _SMOOTHING) ** 2) for part in (cells.real, cells.imag)
    )
    ki = (up * wall.volume * wall.uptake) @ across.T / ((up * wall.volume) @ across.T)
    top = np.abs(ki[np.hypot(line, line[:, None]) <= 1]).max()
    shown = panel.imshow(
        ki, "inferno", vmin=0, vmax=top, origin="lower", extent=(-1, 1, -1, 1), interpolation="none"
    )
    shown.set_clip_path(Circle((0, 0), 1, transform=panel.transData))
    segments = zip(regional.segments["segment"], regional.segments["Ki_corrected"], strict=True)
    draw_bullseye(panel, (f"{number}\n{value:.3f}" for number, value in segments), size=8)
    return shown
