"""Cuts the box that the heart model is fitted to out of an image: a few periods on a fixed grid."""

from typing import NamedTuple

import jax
import numpy as np

from petif_jax.frames import Frames
from petif_jax.imaging.blur import FWHM_PER_SIGMA, centred_axis, cube, resample, voxel_axes
from petif_jax.imaging.heart.model import CELLS, GRID, SPREAD, Box, Shape
from petif_jax.scan import Image

_PERIOD_ENDS = (15, 60, 240, 900)  # seconds after the peak; two periods come before these and one after
_USUAL_FWHM = 1.6  # mm, for any rodent
_BEAT = 0.2  # the blur from heartbeat and breathing, as a standard deviation in mm in a 25 g mouse
BALL_WINDOW = np.clip((GRID / 2 - 0.5 - np.linalg.norm(CELLS, axis=0)) / 2, 0, 1).reshape([GRID] * 3)


class Scene(NamedTuple):
    image: Image
    periods: np.ndarray  # (periods, frames), see `period_weights`
    fwhm: float | None  # the scanner's, in mm
    origin: np.ndarray  # the middle of the box, in mm
    size: float  # mm in the image for each unit of the model's lengths
    cell: float = 0.75  # in the model's lengths
    shifts: np.ndarray = np.zeros(3)  # of the box in each frame, in mm
    window: np.ndarray = BALL_WINDOW  # (x, y, z): how much each cell counts

    @property
    def cells(self) -> np.ndarray:
        """(3, cells), in the model's lengths."""
        return cube(len(self.window)) * np.float32(self.cell)

    @property
    def smoothing(self) -> np.ndarray:
        """The least blur, in mm, with which the voxels can be read on the box's grid."""
        return np.maximum(0.5 * self.image.voxel_size, 0.45 * self.cell * self.size)

    def volumes(self) -> np.ndarray:
        """(frames, cells)"""
        axes = [position + centred_axis(len(self.window), self.cell * self.size) for position in self.origin]
        return resample(self.image, axes, self.smoothing, self.shifts).reshape(-1, self.window.size)

    def box(self) -> Box:
        half_view = np.array([axis[-1] / 2 for axis in voxel_axes(self.image)])
        positions = self.origin + self.cells.T * self.size
        in_view = np.all(np.abs(positions - half_view) <= half_view, axis=1)
        weights = self.window.ravel() * in_view
        values = self.periods @ self.volumes()
        scale = np.sqrt(values**2 @ weights**2 / (weights @ weights + 1e-9))
        values /= np.maximum(scale, 1e-6 * scale.max() + 1e-30)[:, None]

        fwhm = self.fwhm or _USUAL_FWHM * max(1, self.size / 3)
        expected = Shape(log_blur=np.log(np.hypot(fwhm / FWHM_PER_SIGMA / self.size, _BEAT)))
        spread = SPREAD._replace(log_blur=0.06) if self.fwhm else SPREAD
        added = (self.smoothing**2 + self.image.voxel_size**2 / 12) / self.size**2
        box = Box(values, weights, np.array(self.cell), added, np.eye(3), expected.vector(), spread.vector())
        return jax.tree.map(np.float32, box)


def ellipsoid_window(count: int, axes: np.ndarray, half_axes: np.ndarray) -> np.ndarray:
    """Weights on a cube of `count` cells a side, which fade out across an ellipsoid's surface."""
    level = np.linalg.norm(axes @ cube(count) / half_axes[:, None], axis=0)
    return np.clip((1.15 - level) / 0.3, 0, 1).reshape([count] * 3)


def period_weights(frames: Frames, curve: np.ndarray, peak: int) -> np.ndarray:
    """Weights that average the frames over each stage of a bolus whose `curve` peaks in the frame `peak`."""
    after, since_peak = np.arange(curve.size) > peak, frames.middle - frames.middle[peak]
    stage = np.where(after, 2 + np.searchsorted(_PERIOD_ENDS, since_peak), curve > 0.6 * curve[peak])
    begun = after | (curve > 0.1 * curve[peak])
    weights = (stage == np.arange(3 + len(_PERIOD_ENDS))[:, None]) * begun * frames.duration
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
