"""The curves by which a scan and its predicted blood are checked."""

from typing import NamedTuple

import numpy as np

from petif_jax.frames import Frames
from petif_jax.imaging.crop import Grid
from petif_jax.mcif.bolus import find_onset
from petif_jax.organs import organ_of
from petif_jax.scan import Curves, Scan
from petif_jax.training.domain import Domain, unit_factor
from petif_jax.training.model import Encoded

PHASES = np.array([-10, 60, 180, 480, 1000, 1700, 2600.0])  # seconds from the tracer's arrival
_LEAST_COVERED = 0.7  # of a phase
_MOST_REGIONS = 12


class Witnesses(NamedTuple):
    curves: dict[str, np.ndarray]  # by organ or name; the first sets the clock
    frames: Frames
    onset: float
    scaled: bool  # whether the curves are in the model's unit

    def phase_means(self, values: np.ndarray) -> np.ndarray:
        """Of `values` (..., frames) in each of `PHASES`; NaN where the scan ends too soon."""
        weights, covered = _phase_weights(self.frames, self.onset)
        return np.where(covered, values @ weights.T, np.nan)


def witnesses_of(scan: Scan, encoded: Encoded, domain: Domain) -> Witnesses:
    """The model's regions and any other known organs or, in an image, groups of voxels by their activity."""
    factor = unit_factor(scan, domain.unit)
    if domain.grid:
        curves = _voxel_groups(encoded.values, scan.frames, domain.grid)
    else:
        found = _regions(scan, domain) if isinstance(scan, Curves) else {}
        curves = {name: curve * (factor or 1) for name, curve in found.items()}
    onset = find_onset(scan.frames, next(iter(curves.values())))[0] if curves else 0.0
    return Witnesses(curves, scan.frames, onset, factor is not None)


def _regions(scan: Curves, domain: Domain) -> dict[str, np.ndarray]:
    organs = [organ_of(region) for region in scan.regions]
    found = {
        organ if organ and organs.count(organ) == 1 else region.casefold(): curve
        for region, organ, curve in zip(scan.regions, organs, scan.values, strict=True)
        if np.isfinite(curve).all()
    }
    own = [name for region in domain.regions for name in (region.casefold(), organ_of(region))]
    names = [name for name in dict.fromkeys([*own, "lv", *organs]) if name and name in found]
    return {name: found[name] for name in names[:_MOST_REGIONS]}


def _voxel_groups(images: np.ndarray, frames: Frames, grid: Grid) -> dict[str, np.ndarray]:
    """Rough organs, by each voxel's rank in activity. They need only be picked alike in every scan."""
    voxels = images.reshape(len(images), -1)
    weights, _ = _phase_weights(frames, find_onset(frames, voxels.mean(1))[0])
    first, second, _, late = np.maximum(weights[:4].astype(np.float32) @ voxels, 1e-6)
    every = np.arange(len(first))

    def ranked(score: np.ndarray, low: float, high: float = 1.0, among: np.ndarray = every) -> np.ndarray:
        order = among[np.argsort(score[among], kind="stable")]
        return order[int(low * len(order)) : int(np.ceil(high * len(order)))]

    places = np.indices(grid.shape).reshape(3, -1).T * grid.voxel_size
    from_heart = np.linalg.norm(places - np.median(places[ranked(first - second, 0.995)], 0), axis=1)
    filling_late = ranked(first / second, 0, 0.5, ranked(second, 0.9))
    groups = {
        "blood-rich voxels": ranked(first, 0.995),
        "voxels of the heart": ranked(late, 0.8, among=ranked(from_heart, 0, 0.016)),
        "liver-like voxels": ranked(late / second, 0, 0.4, filling_late),
        "lung-like voxels": ranked(first / second, 0.9, among=ranked(second, 0.5)),
        "rest of the body": ranked(second, 0.5, 0.85),
    }
    return {name: voxels[:, group].mean(1, dtype=float) for name, group in groups.items()}


def _phase_weights(frames: Frames, onset: float) -> tuple[np.ndarray, np.ndarray]:
    """The matrix (phases, frames) of means, with the last frame held, and the phases that are covered."""
    edges = onset + PHASES[:, None]
    end = np.append(frames.start[1:], np.inf)
    weights = np.maximum(np.minimum(edges[1:], end) - np.maximum(edges[:-1], frames.start), 0)
    lengths = np.diff(PHASES)
    return weights / lengths[:, None], frames.end[-1] - edges[:-1, 0] >= _LEAST_COVERED * lengths
