"""Follows the heart from frame to frame.

An animal can creep by its wall's thickness in an hour. Frames cannot be registered to each other, because
early ones show the cavity and late ones the wall, so each is registered to the fitted heart.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from petif_jax.frames import Frames
from petif_jax.imaging.blur import along_axes
from petif_jax.imaging.heart.model import EVIDENCE
from petif_jax.imaging.heart.scene import Scene
from petif_jax.scan import Image

_JITTER = 0.1  # mm from one frame to the next
_CREEP = 0.7  # mm in an hour
_STEPS = 3
_STAGES = (180, 900, 1800)  # seconds; a mean between these is free of the jitter


def follow(scene: Scene, basis: np.ndarray, weights: np.ndarray) -> Scene:
    """The scene with the shifts under which `basis` explains each frame best.

    The shifts are a random walk, so that a frame with few counts follows its neighbours.
    """
    middle = scene.image.frames.middle
    count = middle.size
    steps = sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(count - 1, count))
    walk = steps.T @ sparse.diags_array(1 / (_JITTER**2 + _CREEP**2 * np.diff(middle) / 3600)) @ steps
    prior = sparse.kron(walk + 1e-3 * sparse.eye_array(count), np.eye(3))
    inside = np.flatnonzero(weights)
    weighted = np.take(basis * weights, inside, -1)
    regress = (weighted.T @ np.linalg.pinv(weighted.astype(float) @ weighted.T, rtol=1e-6)).astype(np.float32)
    # A frame's gradient is that of the basis, times its activities, so the large products are made once.
    slopes = np.gradient(
        basis.reshape(-1, *scene.window.shape), float(scene.cell * scene.size), axis=(1, 2, 3)
    )
    slopes = np.take(np.reshape(slopes, (-1, weights.size)), inside, -1) * weights[inside]
    slopes -= slopes @ regress @ weighted
    gram = (slopes @ slopes.T).reshape(3, len(basis), 3, len(basis)).astype(float)
    for _ in range(_STEPS):  # Gauss-Newton
        values = np.take(scene.volumes(), inside, -1) * weights[inside]
        values /= np.abs(values).max() + 1e-30  # squares of Bq/mL would strain float32
        activity = values @ regress
        misfit = values - activity @ weighted
        floor = 1e-4 * np.mean(np.sum(values**2, axis=1)) + 1e-20
        trusted = activity * EVIDENCE / (np.sum(misfit**2, axis=1, keepdims=True) + floor)
        precision = np.einsum("fr,arbs,fs->fab", trusted, gram, activity)
        push = np.einsum("fr,far->fa", trusted, (misfit @ slopes.T).reshape(count, 3, -1))
        blocks = sparse.bsr_array((precision, np.arange(count), np.arange(count + 1)))
        shifts = spsolve(
            (blocks + prior).tocsc(), ((precision @ scene.shifts[..., None])[..., 0] - push).ravel()
        )
        scene = scene._replace(shifts=shifts.reshape(count, 3))
    return scene


def drift(shifts: np.ndarray, frames: Frames) -> float:
    """How far apart the mean positions in four stretches of the scan are, in mm."""
    stage = np.searchsorted(_STAGES, frames.middle)
    positions = np.array([shifts[stage == index].mean(axis=0) for index in np.unique(stage)])
    return float(np.linalg.norm(positions[:, None] - positions, axis=-1).max())


def shifted_back(image: Image, shifts: np.ndarray) -> Image:
    """Each frame, moved back by its row of `shifts` [mm]. A missing voxel stays so, and does not spread."""
    data = np.empty_like(image.data)
    for index, steps in enumerate(shifts / image.voxel_size):
        frame = image.data[..., index]
        matrices, known = list(map(_spline_shift, frame.shape, steps)), np.isfinite(frame)
        if known.all():
            data[..., index] = along_axes(matrices, frame)
        else:
            weight = along_axes(matrices, known)
            filled = along_axes(matrices, np.where(known, frame, 0)) / np.maximum(weight, 0.5)
            data[..., index] = np.where(known & (weight > 0.5), filled, frame)
    return replace(image, data=data)


def _spline_shift(count: int, step: float) -> np.ndarray:
    """The matrix that reads a line `step` voxels further on. A cubic spline adds almost no blur."""
    distance = np.abs(np.clip(np.arange(count) + step, 0, count - 1)[:, None] - np.arange(-1, count + 1))
    basis = (np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6
    coefficients = np.pad(ndimage.spline_filter1d(np.eye(count), axis=0), ((1, 1), (0, 0)), "reflect")
    matrix = basis @ coefficients
    return np.where(np.abs(matrix) > 1e-7, matrix, 0)  # denormal numbers are slow
