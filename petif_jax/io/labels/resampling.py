"""Puts regions on a scan's grid: each voxel goes to the region, or the background, that fills most of it."""

import logging
from itertools import product
from typing import NamedTuple

import numpy as np

from petif_jax.errors import InputError
from petif_jax.findings.reading import LabelReading
from petif_jax.scan import Image

_LOG = logging.getLogger(__name__)
_SAME_GRID = 0.1  # voxels
_TIE = 1e-3  # voxels; a shift that settles a voxel which two regions fill equally
_SLIGHT = 0.05  # of a region; outlines drawn by hand overlap by this much
_Box = tuple[slice, ...]


class Region(NamedTuple):
    label: int
    name: str
    mask: np.ndarray  # within `box`
    box: _Box
    shape: tuple[int, ...]  # of the grid that it was drawn on
    affine: np.ndarray  # of that grid


def on_grid(regions: list[Region], image: Image) -> np.ndarray:
    shape = image.data.shape[:3]
    labels, best, total = np.zeros(shape, np.int32), np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    placed = [_shares(region, image) for region in regions]
    _check_inside(regions, image)
    for region, (box, share) in zip(regions, placed, strict=True):
        labels[box][share > best[box]] = region.label
        best[box] = np.maximum(best[box], share)
        total[box] += share
    labels[best <= 1 - total] = 0
    labels[_overlap(regions, placed, shape)] = 0
    for region, (box, _) in zip(regions, placed, strict=True):
        if not (labels[box] == region.label).any():
            size = " x ".join(f"{length:.3g}" for length in image.voxel_size)
            raise InputError(
                f"the region {region.name!r} fills no voxel of the scan ({size} mm): it is too thin, or lies "
                "outside; draw it larger or remove it"
            )
    return labels


def _corners(box: _Box) -> np.ndarray:
    return np.array([[*corner, 1] for corner in product(*[(a.start - 1, a.stop) for a in box])], float).T


def _shares(region: Region, image: Image) -> tuple[_Box, np.ndarray]:
    """A box of the scan around the region, and the share of each voxel in it that the region fills."""
    from scipy import ndimage

    to_scan, shape = np.linalg.solve(image.affine, region.affine), image.data.shape[:3]
    _check_placed(region, to_scan, image)
    corners = (to_scan @ _corners(region.box))[:3]
    low = np.clip(np.floor(corners.min(axis=1)), 0, shape).astype(int)
    high = np.clip(np.ceil(corners.max(axis=1)) + 1, 0, shape).astype(int)
    # A blur with the variance of one scan voxel; linear interpolation already averages two fine ones.
    from_scan = np.linalg.inv(to_scan)
    width = np.minimum(np.linalg.norm(from_scan[:3, :3], axis=1), 4 * np.array(region.shape))
    sigma = np.sqrt(np.maximum(width**2 - 4, 0) / 12)
    margin = np.ceil(3 * sigma).astype(int) + 1
    mask = np.pad(region.mask, np.column_stack([margin, margin])).astype(np.float32)
    origin = (from_scan @ [*low, 1])[:3] - [axis.start for axis in region.box] + margin
    origin += _TIE * np.isclose(origin % 1, 0.5, atol=_TIE / 2)
    share = np.zeros(high - low, np.float32)
    if share.size:
        blurred = ndimage.gaussian_filter(mask, sigma, output=mask)
        ndimage.affine_transform(blurred, from_scan[:3, :3], origin, output=share, order=1)
    return tuple(map(slice, low, high)), share


def _check_placed(region: Region, to_scan: np.ndarray, image: Image) -> None:
    """Refuses another grid where one of the two affines is only a stand-in for a position."""
    corners = _corners(tuple(slice(0, size) for size in region.shape))
    landed, own = (
        (to_scan @ corners)[:3],
        _corners(tuple(slice(0, size) for size in image.data.shape[:3]))[:3],
    )
    if all(np.abs(landed - corner[:, None]).max(axis=0).min() <= _SAME_GRID for corner in own.T):
        return
    if image.source.lower().endswith((".img", ".hdr")):
        raise InputError(
            "lies on another grid than the scan, whose header gives no position; draw the labels on the scan"
        )
    has_lost_origin = region.shape == image.data.shape[:3] and not region.affine[:3, 3].any()
    if has_lost_origin or np.array_equal(region.affine, np.eye(4)):
        raise InputError(
            "its affine gives no position, and so puts it elsewhere than the scan; save it with the affine "
            "of the image that it was drawn on"
        )


def _check_inside(regions: list[Region], image: Image) -> None:
    volumes, inside = [], []
    for region in regions:
        voxels = np.flatnonzero(region.mask)
        some = np.unravel_index(voxels[:: 1 + voxels.size // 100_000], region.mask.shape)
        points = np.array(
            [*(index + axis.start for index, axis in zip(some, region.box, strict=True)), 0 * some[0] + 1]
        )
        landed = np.rint(np.linalg.solve(image.affine, region.affine) @ points)[:3].T
        inside.append(((landed >= 0) & (landed < image.data.shape[:3])).all(axis=1).mean())
        volumes.append(voxels.size * abs(np.linalg.det(region.affine)))
    if (share := np.average(inside, weights=volumes)) < 0.5:
        raise InputError(
            f"its affine puts {1 - share:.0%} of the regions elsewhere than the scan; register the image "
            "that they were drawn on to the scan"
        )
    for region, own in zip(regions, inside, strict=True):
        if 0 < own < 1 - _SLIGHT:
            _LOG.warning(LabelReading.REGION_PARTLY_OUTSIDE(name=region.name, share=1 - own))


def _overlap(
    regions: list[Region], placed: list[tuple[_Box, np.ndarray]], shape: tuple[int, ...]
) -> np.ndarray:
    """The voxels that two regions each fill more than half of. More than a slight overlap is refused."""
    claims = np.zeros(shape, np.int16)
    for box, share in placed:
        claims[box] += share > 0.5
    shared = {
        region.name: float((claims[box][share > 0.5] > 1).mean())
        for region, (box, share) in zip(regions, placed, strict=True)
        if (claims[box][share > 0.5] > 1).any()
    }
    if shared:
        worst, *others = sorted(shared, key=shared.__getitem__, reverse=True)
        if shared[worst] > _SLIGHT:
            raise InputError(
                f"the regions {', '.join(map(repr, [worst, *others[:4]]))} overlap, {worst!r} with "
                f"{shared[worst]:.0%} of its voxels; a voxel can belong to one region only"
            )
        _LOG.warning(LabelReading.REGIONS_OVERLAP(names=", ".join(shared), count=int((claims > 1).sum())))
    return claims > 1
