"""Finds the animals in a bed from their bodies in the summed image, and from the tracer's arrival in each.

No heart is looked for, so it works for any tracer and for a static scan.
"""

from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from petif_jax.errors import InputError
from petif_jax.findings import Finding
from petif_jax.findings.bed import SharedBed
from petif_jax.frames import Frames
from petif_jax.imaging.bed.basins import CELL, find_basins, neighbours
from petif_jax.imaging.blur import resample, voxel_axes
from petif_jax.kinetics.arrival import find_onset, shows_arrival
from petif_jax.scan import Image
from petif_jax.species import Species

_BODY_SIZE = {"mouse": 1.0, "rat": 2.15}  # the header's weight is the bed's, so it is not used
# Lengths are in mm for a 25 g mouse, and grow with the body's size.
_COARSEST_VOXEL = 4.0
_ABREAST = 14.0  # the axes of two animals are further apart, and those of two halves of one are not
_IN_LINE = (35.0, 55.0)  # the middles of two parts on one axis are one animal's if nearer, two's if further
_NECK = 100.0  # mm2; a neck's section is larger, and the place where a nose touches another animal smaller
_LUMP = 4000.0  # mm3; a head or a tumour
_SOURCE = 1000.0  # mm3; a syringe's activity lies within this
_SAME_INJECTION = 30.0  # seconds; the tracer reaches all parts of one animal within this


class Body(NamedTuple):
    centre: np.ndarray  # mm, as the affine gives them
    curve: np.ndarray  # the activity of its blood-rich organs in each frame
    arrival: float | None  # seconds after the scan's start; None if the tracer was there before


class Bed(NamedTuple):
    bodies: list[Body]  # body k has the number k + 1
    owner: np.ndarray  # on the image's grid: the number of the nearest body, or 0 around another object
    summed: np.ndarray  # the mean over the scan, on the image's grid
    touching: list[tuple[int, int]]  # numbers
    others: list[np.ndarray]  # the centres of thick objects that are no animal


class _Part(NamedTuple):
    """One basin, or several that belong together."""

    basins: list[int]
    cells: np.ndarray  # (cells, 3), the indices of its tissue
    curve: np.ndarray

    @property
    def centre(self) -> np.ndarray:
        return CELL * self.cells.mean(axis=0)


def check_one_animal(image: Image, species: Species, *, lv_is_labelled: bool = False) -> tuple[Finding, ...]:
    """Refuses a bed of several, whatever their doses. Where a user's LV picks the animal, it only warns."""
    count = len(find_animals(image, species).bodies) if species.name in _BODY_SIZE else 1
    if count > 1 and not lv_is_labelled:
        raise InputError(SharedBed.SEVERAL_ANIMALS(count=count))
    return (SharedBed.LABELS_IN_SHARED_BED(count=count),) if count > 1 else ()


def find_animals(image: Image, species: Species) -> Bed:
    """The bodies in a bed, numbered along the affine's x, then y, then z. There may be none."""
    if species.name not in _BODY_SIZE:
        raise InputError(f"a shared bed holds mice or rats, and `species` is {species.name}")
    size, summed = _BODY_SIZE[species.name], _summed(image)
    axes = [np.arange(0, axis[-1] + 1e-3, CELL * size) for axis in voxel_axes(image)]
    if image.voxel_size.max() > _COARSEST_VOXEL * size or min(map(len, axes)) < 3:
        return Bed([], np.zeros(summed.shape, np.uint8), summed, [], [])
    smooth = partial(resample, sigma=np.maximum(0.4 * CELL * size, image.voxel_size / 2))
    volume = smooth(replace(image, data=summed[..., None]), axes)[0]
    basins = find_basins(volume)
    tissue, count = basins.labels * basins.inside, basins.labels.max() + 1

    parts: list[_Part] = []
    sources: list[_Part] = []
    for label in range(1, count):
        # Deep in the body, a neighbour or a syringe adds least.
        deep = basins.deep & (tissue == label)
        box = ndimage.find_objects(deep.astype(np.uint8))[0]
        values = smooth(image, [axis[span] for axis, span in zip(axes, box, strict=True)])[:, deep[box]]
        part = _Part([label], np.argwhere(tissue == label), np.quantile(values, 0.9, axis=1))
        (sources if _is_source(part, volume, image.frames) else parts).append(part)
    contact = np.zeros((count, count))
    np.add.at(contact, neighbours(tissue), CELL**2)
    contact += contact.T
    parts = _joined(parts, contact, basins.axis, image.frames)
    sources += [part for part in parts if _is_small(part, parts)]
    parts = [part for part in parts if not _is_small(part, parts)]

    def position(part: _Part) -> np.ndarray:
        return apply_affine(image.affine, part.centre * size / image.voxel_size)

    parts = [parts[index] for index in _in_order(np.reshape([*map(position, parts)], (-1, 3)) / size)]
    numbers = np.zeros(count, np.uint8)
    for number, part in enumerate(parts, 1):
        numbers[part.basins] = number
    # In air the watershed follows noise, so air goes to the nearest body.
    nearest = ndimage.distance_transform_edt(~basins.inside, return_distances=False, return_indices=True)
    cells = [
        np.abs(fine[:, None] - axis).argmin(axis=1)
        for fine, axis in zip(voxel_axes(image), axes, strict=True)
    ]
    return Bed(
        [Body(position(part), part.curve, find_arrival(image.frames, part.curve)) for part in parts],
        numbers[basins.labels[*nearest]][np.ix_(*cells)],
        summed,
        [(i, j) for (i, a), (j, b) in combinations(enumerate(parts, 1), 2) if _shared((a, b), contact)],
        [position(part) for part in sources],
    )


def find_arrival(frames: Frames, curve: np.ndarray) -> float | None:
    """When the tracer reaches a body, or `None` if it is there from the first frame."""
    half = int(np.argmax(curve > 0.5 * curve.max()))
    before = curve[:half][frames.end[:half] > frames.start[half] - 60].min(initial=np.inf)
    # What is there before a sudden rise is scatter from a neighbour that was injected earlier.
    if before < 0.4 * curve[frames.start < frames.end[half] + 30].max():
        curve = np.where(frames.end > frames.start[half] - 60, np.maximum(curve - before, 0), 0)
    return find_onset(frames, curve)[0] if shows_arrival(curve) else None


def _summed(image: Image) -> np.ndarray:
    summed = np.zeros_like(image.data[..., 0])
    for index, share in enumerate(image.frames.duration / image.frames.duration.sum()):
        frame = image.data[..., index]
        summed += np.float32(share) * np.where(np.isfinite(frame), frame, 0)
    return summed


def _is_source(part: _Part, volume: np.ndarray, frames: Frames) -> bool:
    """A syringe is thin, but its scatter can be as thick and as active as a body."""
    values = np.sort(volume[*part.cells.T])
    hottest = values[-int(_SOURCE / CELL**3) :].sum()
    return hottest > 0.9 * values.sum() and find_arrival(frames, part.curve) is None


def _is_small(part: _Part, parts: list[_Part]) -> bool:
    largest = max(len(other.cells) for other in parts)
    return len(part.cells) < np.clip(_LUMP / CELL**3, 0.2 * largest, 0.5 * largest)


def _shared(pair: tuple[_Part, _Part], contact: np.ndarray) -> float:
    """The area over which two parts touch."""
    return float(contact[np.ix_(pair[0].basins, pair[1].basins)].sum())


def _joined(parts: list[_Part], contact: np.ndarray, axis: np.ndarray, frames: Frames) -> list[_Part]:
    """Joins a head, chest and abdomen that lie in line, then any lump to the body that it touches most."""
    pairs = sorted(combinations(parts, 2), key=lambda pair: -_shared(pair, contact))
    in_line = [pair for pair in pairs if _are_one_body(*pair, _shared(pair, contact), axis, frames)]
    lumps = [pair for pair in pairs if _shared(pair, contact) and any(_is_small(p, parts) for p in pair)]
    if not in_line + lumps:
        return parts
    first, second = (in_line + lumps)[0]
    curve = np.average([first.curve, second.curve], axis=0, weights=[len(first.cells), len(second.cells)])
    whole = _Part(first.basins + second.basins, np.concatenate([first.cells, second.cells]), curve)
    rest = [part for part in parts if part is not first and part is not second]
    return _joined([whole, *rest], contact, axis, frames)


def _are_one_body(first: _Part, second: _Part, area: float, axis: np.ndarray, frames: Frames) -> bool:
    offset = first.centre - second.centre
    if np.linalg.norm(np.cross(offset, axis)) > _ABREAST:
        return False
    times = [find_arrival(frames, part.curve) for part in (first, second)]
    early, late = sorted(frames.start[0] if time is None else time for time in times)
    slack = max(_SAME_INJECTION, frames.duration[np.searchsorted(frames.end, late)])
    return abs(offset @ axis) < _IN_LINE[bool(area > _NECK and late - early < slack)]


def _in_order(centres: np.ndarray) -> np.ndarray:
    """Sorts by z, y and x in turn. Animals that are about level along an axis count as equal along it."""
    ranks = []
    for values, gap in zip(centres.T, (0, _ABREAST, _IN_LINE[0]), strict=True):
        ordered = np.sort(values)
        ranks.append(np.searchsorted(ordered[1:][np.diff(ordered) > gap], values, side="right"))
    return np.lexsort(ranks)
