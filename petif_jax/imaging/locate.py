"""Where the heart is: the one compact blob of its size that a bolus fills and then leaves.

A bladder only fills, kidneys and liver hold on to the tracer, and a vein is a tube and no blob.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from petif_jax.frames import Frames
from petif_jax.imaging.blur import resample, voxel_axes
from petif_jax.scan import Image
from petif_jax.species import Species

LATE_SECONDS = 900  # at the scan's end; they make the late image
# Lengths are in mm for a 25 g mouse, and grow with `heart_size`.
_SMOOTHING = 1.2
_HEART = 3.8  # from its middle to its base
_REACH = 7.0  # from the veins' end to the left ventricle
_MOST_BLOBS = 12
_SOONER = 0.5  # about the mixed blood's activity over that just after the bolus
_ALREADY_THERE = 0.7  # the first frame's total over the highest, in a scan that began after the injection
_BLOOD_FALLS = 1.25  # the first minute over the next few, somewhere in a scan that caught the bolus
_USUAL_WEIGHT = {"mouse": 25.0, "rat": 250.0, "human": 70_000.0}  # g


class Survey(NamedTuple):
    """The scan, smoothed to the scale of the heart's chambers."""

    values: np.ndarray  # (frames, x, y, z)
    spacing: np.ndarray  # mm
    frames: Frames
    size: float

    def mean(self, start: float, end: float) -> np.ndarray:
        return np.tensordot(window(self.frames, start, end), self.values, 1)

    def tissue_level(self, volume: np.ndarray) -> float:
        """The activity of ordinary tissue, however much air is in view."""
        third_of_body = 8000 * self.size**3 / self.spacing.prod()
        return float(np.quantile(volume, 1 - min(0.25, third_of_body / volume.size)))


class Blob(NamedTuple):
    centre: np.ndarray  # mm
    curve: np.ndarray
    peak: int  # the frame
    strength: float  # how far it stands out, during the bolus and after it
    fall: float  # see `peak_and_fall`


def heart_size(image: Image, species: Species) -> float:
    """The expected size of the heart over that of a 25 g mouse."""
    weight = np.clip(image.acquisition.weight or _USUAL_WEIGHT[species.name], *species.weight_range)
    return float(weight / 25) ** 0.3


def window(frames: Frames, start: float, end: float) -> np.ndarray:
    """Weights that average the frames between two times; the nearest frame where there is none."""
    overlap = np.maximum(np.minimum(frames.end, end) - np.maximum(frames.start, start), 0)
    if not overlap.any():
        overlap[np.abs(frames.middle - start).argmin()] = 1
    return (overlap / overlap.sum()).astype(np.float32)


def mean_volume(image: Image, start: float, end: float) -> np.ndarray:
    weights = window(image.frames, start, end)
    with np.errstate(invalid="ignore"):
        return np.asarray(sum(weights[index] * image.data[..., index] for index in np.flatnonzero(weights)))


def survey(image: Image, size: float) -> Survey:
    spacing = np.maximum(image.voxel_size, _SMOOTHING * size)
    axes = [
        np.arange(0, axis[-1] + 1e-3, step) for axis, step in zip(voxel_axes(image), spacing, strict=True)
    ]
    return Survey(resample(image, axes, _SMOOTHING * size), spacing, image.frames, size)


def missed_bolus(view: Survey) -> bool:
    """Whether the tracer is there from the first frame, and nothing empties in the minutes that follow."""
    totals, start = view.values.sum(axis=(1, 2, 3)), view.frames.start[0]
    # The highest value nearby, since motion empties the edge of any hot organ.
    first, later = (
        view.mean(start, start + 60),
        ndimage.maximum_filter(view.mean(start + 120, start + 360), 3),
    )
    empties = first > _BLOOD_FALLS * np.maximum(later, view.tissue_level(later))
    return bool(totals[0] > _ALREADY_THERE * totals.max() and not empties.any())


def find_blobs(view: Survey) -> list[Blob]:
    """The places that could be a heart, the likeliest first."""
    washout = np.zeros_like(view.values[0])
    for peak, sides in zip(*_transient_weights(view.frames), strict=True):
        height = np.tensordot(peak, view.values, 1)
        passing = np.maximum(height - np.tensordot(sides, view.values, 1).max(axis=0), 0)
        # Weighted by the share that passes, so that a hot organ's ripple counts for little.
        np.maximum(washout, passing * (passing / np.maximum(height, passing + 1e-30)), out=washout)
    indices = np.argwhere(washout > np.quantile(washout, 0.7))
    # Whatever the image's edge cuts looks like a blob.
    indices = indices[np.all((indices > 1) & (indices < np.subtract(washout.shape, 2)), axis=1)]
    sharpness, positions, blobs = (
        _curvature(washout, indices, view.spacing),
        indices * view.spacing / view.size,
        [],
    )
    unseen = sharpness > 0
    for _ in range(_MOST_BLOBS):
        if not unseen.any():
            break
        best = np.argmax(sharpness * unseen)
        near = np.linalg.norm(positions - positions[best], axis=1) < _REACH
        blobs.append(_blob(view, washout, indices[best], indices[near], sharpness[near]))
        unseen &= ~near
    return sorted(filter(None, blobs), key=lambda blob: -blob.strength)


def _blob(
    view: Survey, washout: np.ndarray, index: np.ndarray, nearby: np.ndarray, sharpness: np.ndarray
) -> Blob | None:
    """The bolus is brightest where the veins end; the ventricles stand out near there once it has mixed."""
    passed = view.frames.end[peak_and_fall(view.frames, view.values[:, *index])[0]]
    mixed = view.mean(passed + 20, passed + 140)
    # Beside a hot liver they do so only before that has filled.
    sooner = _SOONER * view.mean(passed + 5, passed + 30)
    bulge = np.maximum(*(_curvature(volume, nearby, view.spacing) for volume in (mixed, sooner)))
    best = np.argmax(bulge * np.sqrt(np.minimum(washout, 0.5 * mixed)[*nearby.T].clip(0)))
    centre, level = tuple(nearby[best]), view.tissue_level(mixed)
    # A hot wall hides the bolus in the middle, so that is read where it shows best within the heart.
    within = np.linalg.norm((nearby - centre) * view.spacing, axis=1) < _HEART * view.size
    curve = view.values[:, *nearby[np.argmax(sharpness * within)]]
    peak, fall = peak_and_fall(view.frames, curve)
    # A needle's site empties completely, or stays far hotter than blood can be.
    in_range = (
        0.5 * level < mixed[centre] < 20 * level and 1.2 * level < view.values[peak, *centre] < 80 * level
    )
    if not (in_range and 0.1 < fall < 0.95 and bulge[best] > 0):
        return None
    strength = np.sqrt(np.max(sharpness * within).clip(0)) * np.sqrt(bulge[best]) * min(fall, 0.5) ** 2
    return Blob(nearby[best] * view.spacing, curve, peak, float(strength), fall)


def _transient_weights(frames: Frames) -> tuple[np.ndarray, np.ndarray]:
    """For each moment, the frame weights of that moment and of the minutes before and after it.

    Every moment is tried, because animals that share a bed are injected one after another.
    """
    peaks, sides = [], []
    moments = np.unique(frames.start // 4, return_index=True)[1]
    for index in moments[frames.duration[moments] <= max(120, frames.duration[moments].min())]:
        start = frames.start[index]
        end = max(frames.end[index], start + 12)
        begun = start - 30 > frames.start[0]
        peaks.append(window(frames, start, end))
        sides.append([begun * window(frames, start - 90, start - 30), window(frames, end + 10, end + 70)])
    return np.array(peaks), np.array(sides)


def peak_and_fall(frames: Frames, curve: np.ndarray) -> tuple[int, float]:
    """The frame in which the bolus peaks, and the share of it that is gone a minute later."""
    peaks, sides = _transient_weights(frames)
    best = np.argmax(peaks @ curve - (sides @ curve).max(axis=1))
    height = peaks[best] @ curve
    fall = 1 - sides[best, 1] @ curve / height if height > 0 else 0
    return int(np.argmax(np.where(peaks[best] > 0, curve, -np.inf))), float(fall)


def _curvature(volume: np.ndarray, indices: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """How fast the volume falls off in its flattest direction: not at all along a tube or an edge."""
    slopes = np.gradient(np.pad(volume, 2, "edge"), *spacing)
    hessian = [[part[*(indices + 2).T] for part in np.gradient(slope, *spacing)] for slope in slopes]
    return np.linalg.eigvalsh(-np.transpose(hessian))[:, 0]
