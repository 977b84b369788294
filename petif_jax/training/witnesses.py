"""The curves by which a scan and its predicted blood are checked."""

from typing import NamedTuple

import numpy as np

from petif_jax.frames import Frames
from petif_jax.mcif.bolus import find_onset
from petif_jax.organs import organ_of
from petif_jax.scan import Curves, Scan
from petif_jax.training.domain import Domain, unit_factor
from petif_jax.training.model import Encoded

PHASES = np.array([-10, 60, 180, 480, 1000, 1700, 2600.0])  # seconds from the tracer's arrival
_LEAST_COVERED = 0.7  # of a phase
_MOST_REGIONS = 12
# Groups of voxels: the phase in which they are ranked, and the range of ranks.
_VOXELS = {
    "blood-rich voxels": (0, 0.995, 1.0),
    "well-perfused organs": (1, 0.93, 0.995),
    "hottest voxels": (3, 0.99, 1.0),
    "rest of the body": (1, 0.5, 0.85),
}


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
        curves = _voxel_groups(encoded.values.reshape(len(encoded.values), -1), scan.frames)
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


def _voxel_groups(voxels: np.ndarray, frames: Frames) -> dict[str, np.ndarray]:
    weights, _ = _phase_weights(frames, find_onset(frames, voxels.mean(1))[0])
    curves = {}
    for name, (phase, *ranks) in _VOXELS.items():
        activity = weights[phase].astype(np.float32) @ voxels
        low, high = np.quantile(activity, ranks)
        curves[name] = voxels[:, (activity >= low) & (activity <= high)].mean(1, dtype=float)
    return curves


def _phase_weights(frames: Frames, onset: float) -> tuple[np.ndarray, np.ndarray]:
    """The matrix (phases, frames) of means, with the last frame held, and the phases that are covered."""
    edges = onset + PHASES[:, None]
    end = np.append(frames.start[1:], np.inf)
    weights = np.maximum(np.minimum(edges[1:], end) - np.maximum(edges[:-1], frames.start), 0)
    lengths = np.diff(PHASES)
    return weights / lengths[:, None], frames.end[-1] - edges[:-1, 0] >= _LEAST_COVERED * lengths
