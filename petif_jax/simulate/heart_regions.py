"""What the LV and myocardial regions see when they are drawn on a beating heart under a scanner's blur."""

from typing import NamedTuple

import numpy as np

from petif_jax.imaging.blur import FWHM_PER_SIGMA, along_axes, centred_axis, gaussian_matrix
from petif_jax.simulate.anatomy import TISSUES, Anatomy, tissue_shares

_CELLS = 32  # along each side of a box around the heart
_BREATHING = 0.2  # mm in a mouse; the SD by which it blurs the heart
_MISPLACEMENT = 0.08  # of the FWHM; the SD of a region's position along each axis
# The curve that each tissue follows, where that has another name.
_FOLLOWS = {"lv": "blood", "arteries": "blood", "veins": "rv", "rv_wall": "myocardium", "glands": "gut"}


class Habit(NamedTuple):
    """How large a lab draws its regions, over the volume of the cavity and of the wall."""

    pool: float
    wall: float


class HeartRegions(NamedTuple):
    """Each region's share of each of `Physiology.curves`."""

    pool: dict[str, float]
    wall: dict[str, float]


def draw_regions(
    rng: np.random.Generator, anatomy: Anatomy, fwhm: float, habit: Habit | None = None
) -> HeartRegions:
    """Each region is the brightest part of its tissue, and how large a part is a matter of habit."""
    cell = 2 * (anatomy.cavity[0] + anatomy.wall_thickness + fwhm) / _CELLS
    axis = centred_axis(_CELLS, cell)
    points = np.array(np.meshgrid(axis, axis, axis, indexing="ij"), np.float32).reshape(3, -1)
    shares = tissue_shares(anatomy, points, cell)
    # A cell's own width already blurs the edges.
    sigma = np.sqrt((fwhm / FWHM_PER_SIGMA) ** 2 + (_BREATHING * anatomy.size) ** 2 - cell**2 / 12)

    def blurred(values: np.ndarray, shift: np.ndarray) -> np.ndarray:
        matrices = [gaussian_matrix(axis + offset, axis, sigma) for offset in shift]
        return along_axes(matrices, values.reshape([_CELLS] * 3)).ravel()

    def region(tissue: str, part: float) -> dict[str, float]:
        own = shares[TISSUES.index(tissue)]
        count = max(round(part * own.sum()), 1)
        mask = np.zeros_like(own)
        mask[np.argsort(blurred(own, np.zeros(3)))[-count:]] = 1 / count
        seen: dict[str, float] = {}
        view = blurred(mask, rng.normal(0, _MISPLACEMENT * fwhm, 3))
        for name, share in zip(TISSUES, (shares @ view).tolist(), strict=True):
            curve = _FOLLOWS.get(name, name)
            seen[curve] = seen.get(curve, 0.0) + share
        return seen

    pool_part = (
        habit.pool * rng.lognormal(0, 0.2) if habit else np.exp(rng.uniform(np.log(0.06), np.log(0.8)))
    )
    pool = region("lv", pool_part)
    return HeartRegions(
        pool, region("myocardium", habit.wall * rng.lognormal(0, 0.1) if habit else rng.uniform(0.4, 1.2))
    )
