"""Divides a volume among the thick objects in it, whatever their activity.

Erosion by a ball nearly as thick as a trunk gives the lowest activity in that ball. It removes bladders,
tails and syringes, and it falls to the level of air where two bodies touch. Every body is then a peak, and
on a logarithmic scale a low dose changes only its height. A watershed divides the volume among the peaks.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

CELL = 2.0  # mm for a 25 g mouse; the volume's spacing
_TRUNK, _LIMB = 3.5, 1.5  # radii of balls, in cells
_REACH = 8  # cells; there is air this near to the middle of any trunk
_TISSUE_CELLS = 500  # 4 mL; no bladder or syringe is as large
_FLOOR = 0.005  # of the activity of tissue; anything below it is air
_PROMINENCE = np.log(2)  # of a peak over the pass to a higher one
_STEPS = 3  # levels at which peaks are looked for, in each `_PROMINENCE`

_Cell = tuple[np.intp, ...]


class Basins(NamedTuple):
    labels: np.ndarray  # from 1; 0 in air
    inside: np.ndarray  # the cells within their object's outline
    deep: np.ndarray  # those well within its trunk
    axis: np.ndarray  # the unit vector along which the objects lie


def find_basins(volume: np.ndarray) -> Basins:
    floor = max(_FLOOR * np.quantile(volume, 1 - min(_TISSUE_CELLS / volume.size, 0.25)), 1e-30)
    volume = np.maximum(volume, 0) + floor
    thin, thick = (_eroded(volume, radius) for radius in (_LIMB, _TRUNK))
    thicker = _eroded(thick, _LIMB)
    # The trunk's ball finds a small animal beside a hot one. Larger balls find the groove between bodies that
    # are pressed together. One body may have several peaks.
    heights = np.cumsum(np.log([thick, thicker, _eroded(thicker, _LIMB)]), axis=0)
    peaks: list[_Cell] = []
    for height in (2 * heights[0], *heights[1:]):
        peaks += _new_peaks(height, thick > 2 * floor, peaks)
    labels = _watershed(heights[1] + np.log(thin) + np.log(volume), peaks, volume > 1.5 * floor)
    inside, deep = np.zeros((2, *volume.shape), bool)
    for label, peak in enumerate(peaks, 1):
        own, level = labels == label, thick[peak]
        # The ball may lie in liver or gut, so muscle can be far below its level; scatter can be near it.
        air = volume[*(slice(max(index - _REACH, 0), index + _REACH + 1) for index in peak)].min()
        inside |= own & (volume > np.clip(2.5 * air, 0.2 * level, 0.6 * level))
        deep |= own & ndimage.binary_dilation(own & (thick > 0.5 * level), iterations=2)
    return Basins(labels, inside, deep, _flattest_direction(np.log(thin + 0.1 * thick.max())))


def _eroded(volume: np.ndarray, radius: float) -> np.ndarray:
    """A body that the image's edge cuts is taken to go on beyond it."""
    ball = np.linalg.norm(np.indices([2 * int(radius) + 1] * 3) - int(radius), axis=0) <= radius
    return ndimage.minimum_filter(volume, footprint=ball, mode="nearest")


def _new_peaks(height: np.ndarray, allowed: np.ndarray, known: list[_Cell]) -> list[_Cell]:
    """The peaks that stand `_PROMINENCE` above their pass to any higher or `known` one."""
    peaks: list[_Cell] = []
    for level in np.arange(height.max(), height.min(), -_PROMINENCE / _STEPS)[_STEPS:]:
        islands, _ = ndimage.label(height > level, np.ones((3, 3, 3)))
        high = allowed & (height >= level + _PROMINENCE)
        for island in {*np.unique(islands[high])} - {islands[peak] for peak in known + peaks}:
            highest = np.argmax(np.where(high & (islands == island), height, -np.inf))
            peaks.append(np.unravel_index(highest, height.shape))
    return peaks


def _watershed(height: np.ndarray, peaks: list[_Cell], mask: np.ndarray) -> np.ndarray:
    """Each cell's peak, by the spanning forest that keeps to the highest ground (a watershed cut)."""
    nodes = np.cumsum(mask).reshape(mask.shape) * mask  # node 0 is a root that joins the peaks
    first, second = neighbours(nodes)
    first, second = (ends[(first > 0) & (second > 0)] for ends in (first, second))
    depth, seeds = np.append(0, height.max() - height[mask] + 1), np.array([nodes[p] for p in peaks], int)
    costs = np.append(depth[first] + depth[second], np.ones(seeds.size))
    ends = np.append(first, 0 * seeds).astype(np.int32), np.append(second, seeds).astype(np.int32)
    forest = minimum_spanning_tree(sparse.csr_array((costs, ends), shape=(depth.size, depth.size)))[1:, 1:]
    count, trees = connected_components(forest, directed=False)
    numbers, labels = np.zeros(count, int), np.zeros(mask.shape, int)
    numbers[trees[seeds - 1]] = 1 + np.arange(seeds.size)
    labels[mask] = numbers[trees]
    return labels


def neighbours(volume: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values on the two sides of every face between cells."""
    turned = [np.moveaxis(volume, axis, 0) for axis in range(3)]
    return np.concatenate([v[:-1].ravel() for v in turned]), np.concatenate([v[1:].ravel() for v in turned])


def _flattest_direction(volume: np.ndarray) -> np.ndarray:
    slopes = np.reshape(np.gradient(volume), (3, -1))
    return np.linalg.eigh(slopes @ slopes.T)[1][:, 0]
