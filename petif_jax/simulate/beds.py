"""Simulated animals that share a bed, each with its own dose and time of injection."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from petif_jax.frames import Frames
from petif_jax.scan import Image
from petif_jax.simulate.anatomy import TISSUES
from petif_jax.simulate.animals import Animal
from petif_jax.simulate.images import simulate_image

# Each animal's place: the earlier animal that it lies against, and along which axis. Axis 0 is the body's.
LAYOUTS = {
    "side by side": ((0, 1), (1, 1), (2, 1)),
    "two by two": ((0, 1), (0, 2), (2, 1)),
    "end to end": ((0, 0), (0, 1), (1, 1)),
}
_SCATTER_WIDTH = 10.0  # mm, a standard deviation


class Occupant(NamedTuple):
    """An animal as a scan of it alone shows it, in kBq/mL."""

    scan: Image
    labels: np.ndarray  # as in `SimulatedImage`
    injection_time: float


class SimulatedBed(NamedTuple):
    scan: Image  # its header holds the sums of the doses and of the weights
    owner: np.ndarray  # 0 in air, else 1 + the index of the animal
    hearts: np.ndarray  # (animals, 3), the voxel in the middle of each left ventricle that is present


def simulate_occupant(rng: np.random.Generator, animal: Animal, delay: float, **options: Any) -> Occupant:
    """An animal that is injected at the first frame edge from `delay` seconds on, which must be 20 or more.

    `options` are those of `simulate_image`.
    """
    frames = options.pop("frames", animal.frames)
    last_empty = int(np.searchsorted(frames.end, delay))
    # The simulator injects after a long first frame.
    joined = Frames(np.append(frames.start[0], frames.start[last_empty + 1 :]), frames.end[last_empty:])
    simulated = simulate_image(rng, animal, frames=joined, **options)
    per_suv = 1e3 * animal.dose / animal.weight
    data = np.pad(simulated.scan.data * np.float32(per_suv), [(0, 0)] * 3 + [(last_empty, 0)])
    scan = replace(simulated.scan, frames=frames, data=data, unit="kBq/mL", to_suv=1 / per_suv)
    return Occupant(scan, simulated.labels, simulated.physiology.injection_time)


def simulate_bed(
    occupants: Sequence[Occupant],
    layout: str = "side by side",
    *,
    gap: float = 8.0,
    turned: Sequence[int] = (),
    absent: Sequence[int] = (),
    scatter: float = 0.0,
) -> SimulatedBed:
    """The sum of up to four animals on one grid.

    Args:
        layout: one of `LAYOUTS`.
        gap: mm of air between the bodies; 0 where they touch, and negative where they are pressed together.
        turned: the indices of those that lie head to tail with the others.
        absent: the indices of those whose places stay empty.
        scatter: the share of all activity that is added again, widely spread.
    """
    first = occupants[0].scan
    flips = [(0, 1) if index in turned else () for index in range(len(occupants))]
    labels = [np.flip(occupant.labels, flip) for occupant, flip in zip(occupants, flips, strict=True)]
    corners = np.zeros((len(occupants), 3), int)
    for index, (beside, axis) in enumerate(LAYOUTS[layout][: len(occupants) - 1], 1):
        corners[index] = corners[beside]
        taken = np.concatenate([np.argwhere(labels[other]) + corners[other] for other in range(index)])
        steps = _touching_offset(taken - corners[index], labels[index] > 0, axis)
        corners[index, axis] += steps + round(gap / first.voxel_size[axis])

    shape = corners.max(axis=0) + first.data.shape[:3]
    data, owner = np.zeros((*shape, first.data.shape[3]), np.float32, order="F"), np.zeros(shape, np.uint8)
    present, hearts = [index for index in range(len(occupants)) if index not in absent], []
    for index in present:
        occupant, corner = occupants[index], corners[index]
        box = tuple(map(slice, corner, corner + labels[index].shape))
        data[box] += np.flip(occupant.scan.data, flips[index])
        owner[box][labels[index] > 0] = index + 1
        hearts.append(corner + np.argwhere(labels[index] == 1 + TISSUES.index("lv")).mean(axis=0))
    headers = [occupants[index].scan.acquisition for index in present]
    totals: dict[str, Any] = {
        name: sum(getattr(header, name) for header in headers) for name in ("dose", "weight")
    }
    acquisition = replace(first.acquisition, **totals)
    scan = replace(first, data=data, acquisition=acquisition, to_suv=1e-3 * totals["weight"] / totals["dose"])
    return SimulatedBed(_with_scatter(scan, scatter), owner, np.rint(hearts).astype(int))


def _with_scatter(image: Image, share: float) -> Image:
    """Adds `share` of the activity again, widely spread, as a scan with no scatter correction shows it."""
    if not share:
        return image
    spread = image.data
    for axis, voxel in enumerate(image.voxel_size):
        count = image.data.shape[axis]
        blur = ndimage.gaussian_filter1d(
            np.eye(count, dtype=np.float32), _SCATTER_WIDTH / voxel, mode="constant"
        )
        spread = np.moveaxis(np.tensordot(blur, spread, (1, axis)), 0, axis)
    return replace(image, data=np.asfortranarray(image.data + np.float32(share) * spread))


def _touching_offset(taken: np.ndarray, body: np.ndarray, axis: int) -> int:
    """By how many voxels along `axis` a body must move to touch the voxels `taken` without overlap."""
    starts = np.where(body.any(axis), body.argmax(axis), np.inf)
    across = np.delete(taken, axis, 1)
    in_the_way = np.all((across >= 0) & (across < starts.shape), axis=1)
    return int(np.max(taken[in_the_way, axis] + 1 - starts[*across[in_the_way].T]))
