"""Rough organs of an image, by which it is checked. They need only be picked alike in every scan.

Stored checkpoints hold these groups' means under their names, so a group that changes needs a new name.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from petif_jax.frames import Frames
from petif_jax.imaging.crop import Grid, along_body
from petif_jax.imaging.locate import heart_size
from petif_jax.kinetics.arrival import find_onset
from petif_jax.scan import Image
from petif_jax.species import find_species
from petif_jax.training.checks.phases import phase_weights

# Lengths are in mm for a 25 g mouse, and grow with the animal.
_CELL, _CELLS = 2.0, (52, 16, 16)
_FINEST = 0.62  # of a cell; voxels closer together add time and nothing else
_HEART = 5.0  # its reach from the blood pool
_EITHER_SIDE = 10.0  # of the heart must be in view to tell head from tail


def body_groups(image: Image, species: str) -> dict[str, np.ndarray]:
    """The most active voxels of the chest, the head and two parts of the abdomen, as far as they are in view.

    Only the first minutes say where those lie, when blood flow and not the tracer's kind rules the image.
    """
    grid = Grid(_CELLS, (_CELL * heart_size(image, find_species(species)),) * 3)
    # The crop's own centre lies up to 0.5 mm from the one found here, which would move stored means by 7%.
    volumes, in_view = along_body(_thinned(image, _FINEST * grid.voxel_size[0]), grid)
    bolus, mixed, middle, late = _key_volumes(volumes, image.frames)
    headwards = _from_heart(bolus, mixed, in_view)
    places = _CELL * np.indices(_CELLS).reshape(3, -1).T

    def between(low: float, high: float) -> np.ndarray:
        return np.repeat(in_view & (low <= headwards) & (headwards <= high), _CELLS[1] * _CELLS[2])

    def fullest(volume: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
        among = np.flatnonzero(allowed)
        return among[np.argsort(volume.ravel()[among], kind="stable")[-count:]]

    pool = fullest(bolus, between(-6, 6), 8)
    heart = np.linalg.norm(places - np.median(places[pool], 0), axis=1)
    groups = {"presumed blood pool": pool, "presumed myocardium": fullest(late, heart < _HEART, 8)}
    tail_end, head_end = np.sort(headwards[in_view][[0, -1]])
    if min(head_end, -tail_end) >= _EITHER_SIDE:
        # An opening removes what is small and hot, such as a gland or a vessel.
        if head_end >= 22:
            groups["presumed brain"] = fullest(ndimage.grey_opening(middle, 2), between(18, 32), 16)
        if tail_end <= -12:
            groups["presumed liver"] = fullest(ndimage.grey_opening(mixed, 2), between(-14, -6), 30)
        if tail_end <= -22:
            groups["presumed kidneys"] = fullest(mixed, between(-28, -16), 12)
    return group_means(volumes, groups)


def _thinned(image: Image, spacing: float) -> Image:
    x, y, z = np.maximum(spacing // image.voxel_size, 1).astype(int)
    return replace(image, data=image.data[::x, ::y, ::z], affine=image.affine * [x, y, z, 1])


def _key_volumes(volumes: np.ndarray, frames: Frames) -> np.ndarray:
    """While the dose flows in, at the level that it reaches; then the means of three later phases."""
    total = volumes.mean((1, 2, 3))
    onset, _ = find_onset(frames, total)
    weights = phase_weights(frames, onset)[0][:4]
    given = frames.end[np.argmax(total >= 0.8 * total[frames.start < onset + 120].max())]
    inflow = frames.duration * ((frames.end > onset) & (frames.start < given))
    weights[0] = inflow * (weights[1] @ total) / max(inflow @ total, 1e-30)
    return np.tensordot(weights.astype(np.float32), volumes, 1)


def _from_heart(bolus: np.ndarray, mixed: np.ndarray, in_view: np.ndarray) -> np.ndarray:
    """Each cross-section's distance from the heart, towards the head.

    The chest is where most of the bolus passes through, and the abdomen then holds more than the neck.
    """
    passing = ndimage.gaussian_filter1d(np.maximum(bolus - mixed, 0).sum((1, 2)), 2)
    offset = _CELL * (np.arange(len(passing)) - np.where(in_view, passing, -1).argmax())
    sides = [in_view & (sign * offset >= 6) & (sign * offset <= 24) for sign in (1, -1)]
    ahead, behind = (mixed[side].sum() / max(side.sum(), 1) for side in sides)
    return -offset if ahead > behind else offset


def group_means(volumes: np.ndarray, groups: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    voxels = volumes.reshape(len(volumes), -1)
    return {name: voxels[:, group].mean(1, dtype=float) for name, group in groups.items()}
