"""Where the heart's fit starts. Nothing is assumed about how the animal lies."""

import numpy as np
from scipy import ndimage

from petif_jax.imaging.heart.model import CELLS, GRID, LIVER_RADIUS, MIXED, PEAK, Box, as_shape

_LONG_AXES = np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)])  # one is within 55 degrees of any
_RIM = np.abs(np.linalg.norm(CELLS, axis=0) - GRID / 2 + 1.5) < 1


def search_poses(box: Box, *, centred: bool) -> list[Box]:
    """The box with each of several axes and expected shapes; `centred` keeps the ventricle in its middle."""
    rim, values = CELLS[:, _RIM] * box.cell, box.values[:, _RIM]
    # The liver is on the most active side, and the vein leads from where the bolus enters to where it is.
    liver = rim @ values[MIXED] ** 2 + 1e-6
    entry, end = rim[:, np.argmax(values[: PEAK + 1].sum(axis=0))], _towards_bolus(box, np.zeros(3))
    usual = as_shape(box.expected)._replace(
        liver_centre=liver / np.linalg.norm(liver) * (LIVER_RADIUS + 4.5),
        vein_end=end,
        vein_direction=(entry - end) / np.linalg.norm(entry - end),
    )
    return [
        box._replace(
            axes=_axes(axis, _towards_bolus(box, centre)), expected=usual._replace(centre=centre).vector()
        )
        for centre in ([np.zeros(3)] if centred else _likely_centres(box))
        for axis in _LONG_AXES
    ]


def turned_poses(box: Box, axes: np.ndarray, radius: float) -> list[Box]:
    """A ventricle of that outer radius in the box's middle: either way up, and two ways round."""
    most_blood = axes_towards_blood(box, CELLS * box.cell, axes[0], radius)[1]
    return [
        box._replace(axes=_axes(up, side)) for up in (axes[0], -axes[0]) for side in (axes[1], most_blood)
    ]


def axes_towards_blood(box: Box, points: np.ndarray, long_axis: np.ndarray, radius: float) -> np.ndarray:
    """A ventricle's axes, with the right ventricle where the bolus shows most just outside `radius`."""
    along = long_axis @ points
    across = np.linalg.norm(points - np.outer(long_axis, along), axis=0)
    belt = (np.abs(along) < 0.7 * radius) & (np.abs(across - radius - 0.5) < 1)
    sides = (points - np.outer(long_axis, along))[:, belt] / across[belt]
    tried = sides[:, :: max(1, belt.sum() // 100)]
    near = np.exp(3 * tried.T @ sides)  # a sector about 70 degrees wide
    bolus = near @ box.values[PEAK:MIXED, belt].sum(axis=0) / near.sum(axis=1)  # the rise has too few counts
    return _axes(long_axis, tried[:, bolus.argmax()] if bolus.size else np.ones(3))


def _likely_centres(box: Box) -> list[np.ndarray]:
    """The middle of the late uptake, the two brightest pools of blood, and the middle of the box."""
    volumes = box.values.reshape(-1, GRID, GRID, GRID)
    fine, medium, coarse = (
        ndimage.gaussian_filter(volumes, sigma, axes=(1, 2, 3)).reshape(box.values.shape)
        for sigma in (0.8, 1.8, 3)
    )
    blood, uptake = fine[PEAK : PEAK + 2].sum(axis=0), (medium - coarse)[MIXED:].sum(axis=0)
    points, centres = CELLS.T * box.cell, []
    free = np.linalg.norm(points, axis=1) < 3.5
    for score in (uptake, medium[MIXED], medium[MIXED]):
        centres.append(points[np.argmax(np.where(free, score * blood, -np.inf))])
        free &= np.linalg.norm(points - centres[-1], axis=1) > 1.8
    return centres + [np.zeros(3)] * bool(np.linalg.norm(centres, axis=1).min() > 1)


def _towards_bolus(box: Box, centre: np.ndarray) -> np.ndarray:
    """From `centre` to where the bolus is strongest nearby."""
    offsets = CELLS * box.cell - centre[:, None]
    bolus = box.values[: PEAK + 1].sum(axis=0) ** 4 * (np.linalg.norm(offsets, axis=0) < 4.5)
    return offsets @ bolus / (bolus.sum() + 1e-9)


def _axes(long_axis: np.ndarray, towards_rv: np.ndarray) -> np.ndarray:
    axes, lengths = np.linalg.qr(np.column_stack([long_axis, towards_rv]), mode="complete")
    return (axes * np.where(np.append(np.diag(lengths) < 0, False), -1, 1)).T.astype(np.float32)
