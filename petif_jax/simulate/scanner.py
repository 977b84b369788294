"""A scanner: parallel projections of each slice, blurred by the detectors, counted, and reconstructed.

Volumes are (axial, x, y) and sinograms (angles, bins, axial). Attenuation and scatter are taken as corrected.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from petif_jax.errors import InputError
from petif_jax.imaging.blur import FWHM_PER_SIGMA, along_axes, centred_axis, gaussian_matrix

RECONSTRUCTIONS = ("fbp", "osem", "osem-psf")
_ANGLES = np.arange(60) * np.pi / 60
_SUBSETS = 12
_RANDOMS = 0.05  # over the true counts
_PARALLAX = 35.0  # mm from the axis, where the detectors' blur has doubled in variance
_TAIL_WIDTH = 2.5  # over the core's


class Scanner(NamedTuple):
    reconstruction: str
    sigma: np.ndarray  # mm: the detectors' blur along the axis, and across it in the middle of the bore
    off_axis: np.ndarray  # mm from the scanner's axis to the middle of the image
    tail: float  # the share of the counts in a wide tail of the blur, as from the positrons' range
    iterations: int
    modelled: float  # the blur that resolution modelling assumes, over the true one
    smoothing: float  # the SD of the filter after reconstruction, in mm


def draw_scanner(rng: np.random.Generator, reconstruction: str, fwhm: float, *, tail: float = 0.0) -> Scanner:
    """A scanner whose detectors blur by about `fwhm` mm. The reconstruction adds to that, or undoes some."""
    if reconstruction not in RECONSTRUCTIONS:
        raise InputError(
            f"unknown reconstruction {reconstruction!r}; choose one of {', '.join(RECONSTRUCTIONS)}"
        )
    sigma = fwhm / FWHM_PER_SIGMA * np.array([rng.uniform(0.85, 1.25), 1])
    smoothing = rng.uniform(0.1, 0.5) * sigma[1]
    return Scanner(
        reconstruction,
        sigma,
        rng.normal(0, 8, 2),
        tail,
        int(rng.integers(3, 7)),
        rng.uniform(0.85, 1.1),
        smoothing,
    )


def projector(axes: Sequence[np.ndarray], bins: np.ndarray) -> sparse.csr_array:
    """(angles * bins, x * y): each pixel's activity is shared between the two nearest bins."""
    _, x, y = axes
    along = np.cos(_ANGLES)[:, None, None] * x[:, None] + np.sin(_ANGLES)[:, None, None] * y
    lower, share = np.divmod((along.reshape(len(_ANGLES), -1) - bins[0]) / (bins[1] - bins[0]), 1)
    rows = lower.astype(int) + len(bins) * np.arange(len(_ANGLES))[:, None]
    pixels = np.broadcast_to(np.arange(x.size * y.size), (2, *rows.shape))
    places = np.ravel([rows, rows + 1]), pixels.ravel()
    shape = len(_ANGLES) * len(bins), x.size * y.size
    return sparse.csr_array((np.array([1 - share, share], np.float32).ravel(), places), shape)


def acquire(
    scanner: Scanner, shares: np.ndarray, cells: Sequence[np.ndarray], voxels: Sequence[np.ndarray]
) -> Callable[[np.ndarray, np.ndarray, Callable[[np.ndarray], np.ndarray]], np.ndarray]:
    """The function that images one frame of a body, whose tissues have `shares` of the grid `cells`.

    It takes the tissues' activity, the body's shift in mm, and a function that adds noise to a sinogram.
    """
    fine, bins = _bins(cells), _bins(voxels)
    flat = shares.transpose(2, 3, 0, 1).reshape(-1, len(shares) * len(cells[0]))
    seen = (projector(cells, fine) @ flat).reshape(len(_ANGLES), len(fine), len(shares), -1)
    seen *= np.float32(_area(cells) / _area(voxels) * _step(bins) / _step(fine))
    directions = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
    across = scanner.sigma[1] * np.hypot(1, (bins + (directions @ scanner.off_axis)[:, None]) / _PARALLAX)
    reconstruct = (_fbp if scanner.reconstruction == "fbp" else _osem)(scanner, voxels, bins)
    filters = [gaussian_matrix(axis, axis, scanner.smoothing) for axis in voxels]
    widths = [(1 - scanner.tail, 1.0)] + [(scanner.tail, _TAIL_WIDTH)] * (scanner.tail > 0)

    def frame(
        activity: np.ndarray, shift: np.ndarray, count: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        sharp, moved = activity @ seen, (bins - (directions @ shift[1:])[:, None]).ravel()
        true = np.zeros((len(_ANGLES), len(bins), len(voxels[0])), np.float32)
        for share, width in widths:
            radial = gaussian_matrix(moved, fine, width * across.reshape(-1, 1))
            axial = gaussian_matrix(
                voxels[0] - shift[0], cells[0], np.hypot(width * scanner.sigma[0], _step(voxels[0]) / 12**0.5)
            )
            true += share * np.float32(radial).reshape(*across.shape, -1) @ sharp @ np.float32(axial).T
        randoms = _RANDOMS * true.mean() + np.float32(1e-12)
        slices = reconstruct(count(true + randoms), randoms)
        return along_axes(filters, slices.T.reshape([len(axis) for axis in voxels]))

    return frame


def _fbp(scanner: Scanner, voxels: Sequence[np.ndarray], bins: np.ndarray) -> Callable[..., np.ndarray]:
    """Filtered back-projection, with the ramp filter of Ramachandran and Lakshminarayanan."""
    apart = np.abs(np.subtract.outer(*[np.arange(len(bins))] * 2))
    ramp = np.where(apart == 0, 0.25, -(apart % 2) / (np.pi * np.maximum(apart, 1)) ** 2)
    ramp = (ramp * np.pi / len(_ANGLES) * _area(voxels) / _step(bins) ** 2).astype(np.float32)
    back = projector(voxels, bins).T.tocsr()
    return lambda counts, randoms: back @ (ramp @ (counts - randoms)).reshape(-1, len(voxels[0]))


def _osem(scanner: Scanner, voxels: Sequence[np.ndarray], bins: np.ndarray) -> Callable[..., np.ndarray]:
    """Ordered-subsets expectation maximisation (Hudson and Larkin). Its model of the blur is one Gaussian."""
    rows = np.arange(len(_ANGLES) * len(bins)).reshape(len(_ANGLES), -1)
    system, order = projector(voxels, bins), np.arange(_SUBSETS) * 5 % _SUBSETS
    subsets = [(first, system[rows[first::_SUBSETS].ravel()]) for first in order]
    backs = [part.T.tocsr() for _, part in subsets]
    sigma = scanner.sigma * scanner.modelled if scanner.reconstruction == "osem-psf" else np.full(2, 1e-3)
    axial, radial = (
        np.float32(gaussian_matrix(a, a, sd)) for a, sd in zip((voxels[0], bins), sigma, strict=True)
    )
    shape = len(_ANGLES) // _SUBSETS, len(bins), len(voxels[0])

    def back_project(back: sparse.csr_array, sinogram: np.ndarray) -> np.ndarray:
        return back @ (radial.T @ sinogram @ axial).reshape(-1, shape[2])

    gains = [1 / back_project(back, np.ones(shape, np.float32)) for back in backs]

    def reconstruct(counts: np.ndarray, randoms: float) -> np.ndarray:
        slices = np.full_like(gains[0], counts.mean() / len(bins))
        for _ in range(scanner.iterations):
            for (first, forward), back, gain in zip(subsets, backs, gains, strict=True):
                expected = radial @ (forward @ slices).reshape(shape) @ axial.T + randoms
                slices *= back_project(back, counts[first::_SUBSETS] / expected) * gain
            slices += np.float32(1e-6) * randoms  # denormal numbers are slow
        return slices

    return reconstruct


def _bins(axes: Sequence[np.ndarray]) -> np.ndarray:
    step = min(_step(axes[1]), _step(axes[2]))
    return centred_axis(int(2 * np.hypot(axes[1][-1], axes[2][-1]) / step) + 4, step)


def _step(axis: np.ndarray) -> float:
    return float(axis[1] - axis[0])


def _area(axes: Sequence[np.ndarray]) -> float:
    return _step(axes[1]) * _step(axes[2])
