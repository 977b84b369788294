"""A dynamic image as a scanner would show it: posed, blurred, moving between frames and noisy."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import signal
from scipy.spatial.transform import Rotation

from petif_jax.frames import Frames
from petif_jax.imaging.blur import FWHM_PER_SIGMA, along_axes, centred_axis, gaussian_matrix
from petif_jax.scan import Image
from petif_jax.simulate.anatomy import TISSUES, Anatomy, draw_anatomy, tissue_shares
from petif_jax.simulate.animals import Animal, scan_fields
from petif_jax.simulate.hearts import Variant, draw_variant, relative_uptake, warped
from petif_jax.simulate.physiology import STEP, Physiology, draw_physiology
from petif_jax.simulate.scanner import acquire, draw_scanner
from petif_jax.simulate.truth import true_ki
from petif_jax.tracer import F18_HALF_LIFE

FIELD_OF_VIEW = {"mouse": (76.8, 28.8, 28.8), "rat": (134.4, 57.6, 57.6)}  # mm, along the body first
_FWHM = {"LabPET8": (1.0, 1.7), "microPET": (1.3, 1.9), "Albira": (1.7, 2.5)}  # mm
_COUNTS_PER_DECAY = 0.003  # after reconstruction has amplified the noise
_SENSITIVITY = 0.0003  # counts per decay along each of a sinogram's angles, 2% in all
_WALL, _RV_WALL = TISSUES.index("myocardium"), TISSUES.index("rv_wall")


class Wall(NamedTuple):
    """The left ventricle's true wall, as small cells."""

    positions: np.ndarray  # (3, cells), mm along the image's axes from its first voxel
    volume: np.ndarray  # the wall's share of each cell
    uptake: np.ndarray  # over that of `Physiology`'s myocardium
    scar: np.ndarray  # from 0 to 1
    axes: np.ndarray  # rows: apex to base, and towards the right ventricle

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.volume))


class SimulatedImage(NamedTuple):
    animal: Animal
    scan: Image
    physiology: Physiology
    labels: np.ndarray  # 0 outside the body, else 1 + the index in `TISSUES` of a voxel's main tissue
    wall_thickness: float  # mm, in diastole
    fwhm: float  # mm
    injected_volume: float  # microlitres
    wall: Wall

    @property
    def truth(self) -> dict[str, float]:
        """As in the results, with Ki as the mean over the whole wall."""
        uptake, ki = self.wall.mean(self.wall.uptake), true_ki(self.physiology, self.scan)
        scaled = {name: uptake * value for name, value in ki.items()}
        return scaled | {"fwhm": self.fwhm, "defect_percent": 100 * self.wall.mean(self.wall.scar)}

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
    form: str = "ellipsoid",
    disease: str | None = None,
    infarct: float | None = None,
    reconstruction: str | None = None,
    tail: float = 0.0,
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
        form, disease: one of `hearts.FORMS`, and one of `hearts.DISEASES` or none.
        infarct: an infarct's share of the wall, else drawn from 0.1 to 0.5.
        reconstruction: one of `scanner.RECONSTRUCTIONS`, with `fwhm` as the detectors' blur. With none, the
            image is blurred by a Gaussian, which is several times faster.
        tail: the share of a reconstructed scan's counts that lie in a wide tail of the blur.
    """
    frames = frames or animal.frames
    physiology = draw_physiology(rng, animal, frames, tracer=tracer)
    anatomy = draw_anatomy(rng, animal, wall_scale=wall_scale)
    usual_fwhm = rng.uniform(*_FWHM[animal.scanner])
    fwhm = fwhm or usual_fwhm
    voxel = np.divide(FIELD_OF_VIEW[animal.species], shape) if voxel_size is None else np.array(voxel_size)

    variant = None
    if form != "ellipsoid" or disease:
        anatomy, variant = draw_variant(rng, anatomy, form, disease, infarct)

    # Tissues are drawn on cells that resolve the heart, however coarse the voxels are.
    split = np.ceil(voxel / ((0.45 if reconstruction else 0.85) * anatomy.size) - 1e-6).astype(int)
    cell = voxel / split
    cells = [centred_axis(count, size) for count, size in zip(shape * split, cell, strict=True)]
    voxels = [centred_axis(count, size) for count, size in zip(shape, voxel, strict=True)]
    grid = np.array(np.meshgrid(*cells, indexing="ij"), np.float32).reshape(3, -1)
    turn, centre = _pose(rng, anatomy, cells[0][-1], tilt, any_orientation)
    points = turn.T.astype(np.float32) @ grid + centre.astype(np.float32)[:, None]
    points = warped(anatomy, variant, points) if variant else points
    shares = tissue_shares(anatomy, points, cell.mean())
    labels = _main_tissue(shares.reshape(-1, *shape * split), split)

    decays_per_suv = 1e3 * animal.dose / animal.weight * voxel.prod() * frames.duration
    counts_per_suv = decays_per_suv * 0.5 ** (frames.middle / F18_HALF_LIFE) * rng.lognormal(0, 0.4)
    counts_per_suv *= _SENSITIVITY if reconstruction else _COUNTS_PER_DECAY
    activity, shifts = _activity(rng, physiology, frames), _draw_motion(rng, frames, motion)
    order = rng.permutation(3) if any_orientation else np.arange(3)
    signs = 1 - 2 * rng.integers(2, size=3) * any_orientation

    inside = np.flatnonzero(shares[_WALL])
    volume = shares[_WALL, inside]
    uptake, scar = np.ones_like(volume), np.zeros_like(volume)
    if variant and inside.size:
        uptake, scar = relative_uptake(anatomy, variant, points[:, inside], volume)
        added = np.zeros_like(shares[:2])
        added[:, inside] = volume * (uptake - 1), volume * scar
        added[0] += (variant.rv_uptake - 1) * shares[_RV_WALL]
        shares = np.concatenate([shares, added])
        activity = np.column_stack([activity, *_uneven_activity(variant, physiology, frames)])
    positions = signs[:, None] * grid[:, inside] + np.array([axis[-1] for axis in voxels])[:, None]
    wall = Wall(positions[order], volume, uptake, scar, (anatomy.heart_axes[:2] @ turn.T * signs)[:, order])

    def count(expected: np.ndarray, per_suv: float) -> np.ndarray:
        if not noise:
            return expected
        return (rng.poisson(expected.clip(0) * (per_suv / noise**2)) / (per_suv / noise**2)).astype(
            np.float32
        )

    shares = shares.reshape(-1, *shape * split)
    if reconstruction:
        image_of = acquire(draw_scanner(rng, reconstruction, fwhm, tail=tail), shares, cells, voxels)
    else:
        image_of = _gaussian_blur(fwhm, shares, cells, voxels, cell, voxel)
    flipped = tuple(np.flatnonzero(signs < 0).tolist())
    data = np.empty((*np.take(shape, order), frames.start.size), np.float32, order="F")
    for index, shift in enumerate(shifts):
        frame = image_of(activity[index], shift, partial(count, per_suv=counts_per_suv[index]))
        data[..., index] = np.flip(frame, flipped).transpose(order)

    affine = np.diag([*voxel[order], 1.0])
    affine[:3, 3] = [voxels[axis][0] for axis in order]
    scan = Image(frames=frames, data=data, affine=affine, **scan_fields(animal, tracer))
    labels = np.flip(labels, flipped).transpose(order)
    injected = physiology.injection_duration * 5 * anatomy.size  # a larger volume takes longer to give
    return SimulatedImage(animal, scan, physiology, labels, anatomy.wall_thickness, fwhm, injected, wall)


def _gaussian_blur(
    fwhm: float,
    shares: np.ndarray,
    cells: list[np.ndarray],
    voxels: list[np.ndarray],
    cell: np.ndarray,
    voxel: np.ndarray,
) -> Callable[..., np.ndarray]:
    """As `scanner.acquire`. Reconstruction smooths the noise too, so part of the blur comes after it."""
    variance = (fwhm / FWHM_PER_SIGMA) ** 2
    smoothing = 0.3 * np.minimum(variance / voxel**2, 1)  # in voxels squared
    sigma = np.sqrt(variance - smoothing * voxel**2 + (voxel**2 - cell**2) / 12)
    filters = [_three_taps(len(axis), amount) for axis, amount in zip(voxels, smoothing, strict=True)]

    def frame(activity: np.ndarray, shift: np.ndarray, count: Callable[..., np.ndarray]) -> np.ndarray:
        blurs = [gaussian_matrix(voxels[axis] - shift[axis], cells[axis], sigma[axis]) for axis in range(3)]
        return along_axes(filters, count(along_axes(blurs, np.tensordot(activity, shares, 1))))

    return frame


def _pose(
    rng: np.random.Generator, anatomy: Anatomy, half_view: float, tilt: float, rolled: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The rotation from the body to the scanner, and where in the body the middle of the image lies."""
    angles = rng.normal(0, tilt, 3) + np.array([rng.uniform(0, 360) * rolled, 0, 0])
    # A short field of view stays on the chest; a long one takes in the bladder too.
    behind = min(7 * anatomy.size, 0.2 * half_view)
    centre = np.array([-behind, 0, -2 * anatomy.size]) + rng.normal(0, (1.5, 0.8, 0.8)) * anatomy.size
    return Rotation.from_euler("xyz", angles, degrees=True).as_matrix(), centre


def _uneven_activity(variant: Variant, physiology: Physiology, frames: Frames) -> list[np.ndarray]:
    """The wall's uptake without its blood, and the tracer that enters a scar and leaves it again."""
    curves, vb = physiology.curves, physiology.rates["myocardium"][4]
    exchange = signal.lfilter([STEP / 90], [1, STEP / 90 - 1], curves["plasma"])
    parts = {"uptake": curves["myocardium"] - vb * curves["blood"], "scar": variant.scar_uptake * exchange}
    return [physiology._replace(curves=parts).frame_means(name, frames).astype(np.float32) for name in parts]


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
