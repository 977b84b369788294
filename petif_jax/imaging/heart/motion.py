"""Follows the heart from frame to frame.

An animal can creep by its wall's thickness in an hour. Frames cannot be registered to each other, because
early ones show the cavity and late ones the wall, so each is registered to the fitted heart.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from petif_jax.imaging.heart.model import EVIDENCE, GRID
from petif_jax.imaging.heart.scene import Scene

_JITTER = 0.1  # mm from one frame to the next
_CREEP = 0.7  # mm in an hour
_STEPS = 3


def follow(scene: Scene, basis: np.ndarray, weights: np.ndarray) -> Scene:
    """The scene with the shifts under which `basis` explains each frame best.

    The shifts are a random walk, so that a frame with few counts follows its neighbours.
    """
    middle = scene.image.frames.middle
    count = middle.size
    steps = sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(count - 1, count))
    walk = steps.T @ sparse.diags_array(1 / (_JITTER**2 + _CREEP**2 * np.diff(middle) / 3600)) @ steps
    prior = sparse.kron(walk + 1e-3 * sparse.eye_array(count), np.eye(3))
    weighted = np.float64(basis * weights)
    regress = np.linalg.pinv(weighted, rtol=1e-3)
    for _ in range(_STEPS):  # Gauss-Newton
        values = scene.volumes() * weights.astype(float)
        fitted = values @ regress @ basis
        misfit = (values - fitted * weights)[..., None]
        slopes = np.gradient(fitted.reshape(count, GRID, GRID, GRID), scene.cell * scene.size, axis=(1, 2, 3))
        slopes = np.stack(slopes, 1).reshape(count, 3, -1) * weights
        slopes -= slopes @ regress @ weighted
        floor = 1e-4 * np.mean(np.sum(values**2, axis=1)) + 1e-30
        trusted = slopes * EVIDENCE / (np.sum(misfit**2, axis=1, keepdims=True) + floor)
        precision = trusted @ slopes.transpose(0, 2, 1)
        pull = precision @ scene.shifts[..., None] - trusted @ misfit
        shifts = spsolve(
            (sparse.block_diag(list(map(sparse.coo_array, precision))) + prior).tocsc(), pull.ravel()
        )
        scene = scene._replace(shifts=shifts.reshape(count, 3))
    return scene
