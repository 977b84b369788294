"""A dynamic image as a scanner would show it: posed, blurred, moving between frames and noisy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from petif_jax.frames import Frames
from petif_jax.imaging.blur import FWHM_PER_SIGMA, along_axes, centred_axis, gaussian_matrix
from petif_jax.scan import Image
from petif_jax.simulate.anatomy import TISSUES, Anatomy, draw_anatomy, tissue_shares
from petif_jax.simulate.animals import Animal, scan_fields
from petif_jax.simulate.physiology import Physiology, draw_physiology
from petif_jax.tracer import F18_HALF_LIFE

FIELD_OF_VIEW = {"mouse": (76.8, 28.8, 28.8), "rat": (134.4, 57.6, 57.6)}  # mm, along the body first
_FWHM = {"LabPET8": (1.0, 1.7), "microPET": (1.3, 1.9), "Albira": (1.7, 2.5)}  # mm
_COUNTS_PER_DECAY = 0.003  # after reconstruction has amplified the noise


class SimulatedImage(NamedTuple):
    animal: Animal
    scan: Image
    physiology: Physiology
    labels: np.ndarray  # 0 outside the body, else 1 + the index in `TISSUES` of a voxel's main tissue
    wall_thickness: float  # mm, in diastole
    fwhm: float  # mm
    injected_volume: float  # microlitres

    def mask(self, tissue: str) -> np.ndarray:
        return self.labels == 1 + TISSUES.index(tissue)


def simulate_image(
    rng: np.random.Generator,
    animal: Animal,
    *,
    tracer: str = "FDG",
    frames: Frames | None = None,
    shape: Sequence[int] = (96, 48, 48),
    voxel_size: Sequence[float] | None = None,
    fwhm: float | None = None,
    tilt: float = 5.0,
    any_orientation: bool = False,
    motion: float = 0.27,
    noise: float = 1.0,
    wall_scale: float = 1.0,
) -> SimulatedImage:
    """One scan in SUV. The animal lies along the first axis with its head at the high end.

    Args:
        shape, voxel_size: the grid; with no voxel size [mm], it spans the species' `FIELD_OF_VIEW`.
        fwhm: the blur in mm, else drawn for the animal's scanner.
        tilt: the standard deviation of the body's angle about each axis, in degrees.
        any_orientation: also rolls the animal, and swaps and flips the axes without telling the affine.
        motion: the typical distance of a frame from the frames' mean position, in mm.
        noise: scales the standard deviation of the counting noise; 0 gives none.
        wall_scale: scales the thickness of the heart's wall.
    """
    frames = frames or animal.frames
    physiology = draw_physiology(rng, animal, frames, tracer=tracer)
    anatomy = draw_anatomy(rng, animal, wall_scale=wall_scale)
    usual_fwhm = rng.uniform(*_FWHM[animal.scanner])
    fwhm = fwhm or usual_fwhm
    voxel = np.divide(FIELD_OF_VIEW[animal.species], shape) if voxel_size is None else np.array(voxel_size)

    # Tissues are drawn on cells that resolve the heart, however coarse the voxels are.
    split = np.ceil(voxel / (0.85 * anatomy.size) - 1e-6).astype(int)
    cell = voxel / split
    cells = [centred_axis(count, size) for count, size in zip(shape * split, cell, strict=True)]
    points = _pose(rng, anatomy, cells, tilt, any_orientation)
    shares = tissue_shares(anatomy, points, cell.mean()).reshape(-1, *shape * split)

    # Reconstruction smooths the noise too, so part of the blur comes after it.
    variance = (fwhm / FWHM_PER_SIGMA) ** 2
    smoothing = 0.3 * np.minimum(variance / voxel**2, 1)  # in voxels squared
    sigma = np.sqrt(variance - smoothing * voxel**2 + (voxel**2 - cell**2) / 12)
    filters = [_three_taps(count, amount) for count, amount in zip(shape, smoothing, strict=True)]
    voxels = [centred_axis(count, size) for count, size in zip(shape, voxel, strict=True)]
    decays_per_suv = 1e3 * animal.dose / animal.weight * voxel.prod() * frames.duration
    counts_per_suv = decays_per_suv * 0.5 ** (frames.middle / F18_HALF_LIFE) * _COUNTS_PER_DECAY
    counts_per_suv *= rng.lognormal(0, 0.4)
    activity, shifts = _activity(rng, physiology, frames), _draw_motion(rng, frames, motion)
    order = rng.permutation(3) if any_orientation else np.arange(3)
    flipped = tuple(np.flatnonzero(rng.integers(2, size=3) * any_orientation).tolist())

    data = np.empty((*np.take(shape, order), frames.start.size), np.float32, order="F")
    for index, shift in enumerate(shifts):
        blurs = [gaussian_matrix(voxels[axis] - shift[axis], cells[axis], sigma[axis]) for axis in range(3)]
        frame = along_axes(blurs, np.tensordot(activity[index], shares, 1))
        if noise:
            counts = counts_per_suv[index] / noise**2
            frame = (rng.poisson(frame * counts) / counts).astype(np.float32)
        data[..., index] = np.flip(along_axes(filters, frame), flipped).transpose(order)

    affine = np.diag([*voxel[order], 1.0])
    affine[:3, 3] = [voxels[axis][0] for axis in order]
    scan = Image(frames=frames, data=data, affine=affine, **scan_fields(animal, tracer))
    labels = np.flip(_main_tissue(shares, split), flipped).transpose(order)
    volume = physiology.injection_duration * 5 * anatomy.size  # a larger volume takes longer to give
    return SimulatedImage(animal, scan, physiology, labels, anatomy.wall_thickness, fwhm, volume)


def _pose(
    rng: np.random.Generator, anatomy: Anatomy, cells: list[np.ndarray], tilt: float, rolled: bool
) -> np.ndarray:
    """Where each cell of the scanner's grid lies in the body: (3, cells)."""
    angles = rng.normal(0, tilt, 3) + np.array([rng.uniform(0, 360) * rolled, 0, 0])
    turn = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    # A short field of view stays on the chest; a long one takes in the bladder too.
    behind = min(7 * anatomy.size, 0.2 * cells[0][-1])
    centre = np.array([-behind, 0, -2 * anatomy.size]) + rng.normal(0, (1.5, 0.8, 0.8)) * anatomy.size
    grid = np.array(np.meshgrid(*cells, indexing="ij"), np.float32).reshape(3, -1)
    return turn.T.astype(np.float32) @ grid + centre.astype(np.float32)[:, None]


def _activity(rng: np.random.Generator, physiology: Physiology, frames: Frames) -> np.ndarray:
    """SUV in each frame and each of `TISSUES`."""
    means = {name: physiology.frame_means(name, frames) for name in physiology.curves}
    blood = means["blood"]
    means |= {
        "lv": blood,
        "arteries": blood,
        "rv_wall": means["myocardium"],
        "glands": rng.uniform(1.5, 4) * means["gut"],
        # The tail's bolus has not yet mixed with the blood from the head.
        "veins": means["rv"] + rng.uniform(0.5, 2) * np.maximum(means["rv"] - blood, 0),
    }
    return np.maximum(np.array([means[tissue] for tissue in TISSUES], np.float32).T, 0)


def _draw_motion(rng: np.random.Generator, frames: Frames, motion: float) -> np.ndarray:
    """Each frame's shift in mm: a slow creep, and a jitter from breathing."""
    steps = (
        rng.normal(size=(frames.start.size, 3)) * np.sqrt(frames.duration / frames.duration.sum())[:, None]
    )
    shifts = np.cumsum(steps, axis=0) + rng.normal(0, 0.25, steps.shape)
    shifts -= shifts.mean(axis=0)
    shifts *= motion / max(np.median(np.linalg.norm(shifts, axis=1)), 0.6)
    return shifts - np.average(shifts, axis=0, weights=frames.duration)


def _three_taps(count: int, variance: float) -> np.ndarray:
    sides = variance / 2 * (np.eye(count, k=1) + np.eye(count, k=-1))
    return sides + np.diag(1 - sides.sum(axis=1))


def _main_tissue(shares: np.ndarray, split: np.ndarray) -> np.ndarray:
    merges = [
        np.kron(np.eye(count // parts), np.full(parts, 1 / parts))
        for count, parts in zip(shares.shape[1:], split, strict=True)
    ]
    merged = np.array([along_axes(merges, share) for share in shares])
    return np.where(merged.sum(axis=0) > 0.5, 1 + merged.argmax(axis=0), 0).astype(np.uint8)
