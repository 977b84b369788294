"""Cores of the liver and the brain. An organ that is not clearly there is left out."""

import numpy as np
from scipy import ndimage

from petif_jax.imaging.blur import voxel_axes
from petif_jax.imaging.heart.ventricle import Heart
from petif_jax.imaging.locate import LATE_SECONDS, Survey
from petif_jax.scan import Image

# Lengths are in mm for a 25 g mouse, and grow with the animal.
_LIVER = (6.5, 15.0)  # from the heart; the kidneys are further
_BRAIN = (17.0, 33.0)
_CORE = 2.0  # the radius of a region


def organ_masks(image: Image, view: Survey, heart: Heart, peak: int) -> dict[str, np.ndarray]:
    passed, end = view.frames.end[peak], view.frames.end[-1]
    bolus, mixed = view.values[peak], view.mean(passed + 40, passed + 240)
    middle, late = view.mean(passed + 300, passed + 1200), view.mean(end - LATE_SECONDS, end)
    offsets = np.moveaxis(np.indices(mixed.shape), 0, -1) * view.spacing - heart.centre
    distance = np.linalg.norm(offsets, axis=-1) / view.size

    # The liver is a large organ next to the heart that fills after the bolus and then empties.
    liver = _fullest(view, mixed, (distance > _LIVER[0]) & (distance < _LIVER[1]))
    if not liver or mixed[liver] < max(
        1.5 * view.tissue_level(mixed), 0.55 * bolus[liver], 1.05 * late[liver]
    ):
        return {}
    masks = {"Liver": _ball(image, view.spacing * liver, _CORE * view.size)}

    # The brain lies on the other side. It holds little blood, and keeps more than the head around it.
    headwards = offsets @ offsets[liver] < -0.6 * distance * distance[liver] * view.size**2
    brain = _fullest(view, middle, headwards & (distance > _BRAIN[0]) & (distance < _BRAIN[1]))
    if brain:
        head = middle[np.linalg.norm(offsets - offsets[brain], axis=-1) < 8 * view.size]
        bloodless = bolus[brain] < 0.3 * bolus.flat[distance.argmin()]
        if bloodless and 1.4 * np.quantile(head, 0.65) < middle[brain] < 2 * late[brain]:
            masks["Brain"] = _ball(image, view.spacing * brain, _CORE * view.size)
    return masks


def _fullest(view: Survey, volume: np.ndarray, allowed: np.ndarray) -> tuple[int, ...]:
    """The allowed place whose whole neighbourhood is most active, which a small hot gland is not."""
    steps = np.maximum(np.rint(1.2 * view.size / view.spacing), 1).astype(int)
    least = np.where(allowed, ndimage.minimum_filter(volume, 2 * steps + 1, mode="constant"), 0)
    return tuple(map(int, np.unravel_index(least.argmax(), least.shape))) if least.max() > 0 else ()


def _ball(image: Image, centre: np.ndarray, radius: float) -> np.ndarray:
    x, y, z = np.ix_(*((axis - middle) ** 2 for axis, middle in zip(voxel_axes(image), centre, strict=True)))
    return x + y + z <= max(radius, image.voxel_size.max()) ** 2
