"""The time-activity curves (TACs) by which a scan and its predicted blood are checked."""

from typing import NamedTuple

import numpy as np

from petif_jax.frames import Frames
from petif_jax.kinetics.arrival import find_onset
from petif_jax.organs import organ_of
from petif_jax.scan import Curves, Image, Scan
from petif_jax.training.checks.phases import phase_weights
from petif_jax.training.checks.voxel_groups import body_groups
from petif_jax.training.domain import Domain, unit_factor

_MOST_REGIONS = 12


class Tacs(NamedTuple):
    curves: dict[str, np.ndarray]  # by organ or name; the first sets the clock
    frames: Frames
    scaled: bool  # whether the curves are in the model's unit

    @property
    def onset(self) -> float:
        return find_onset(self.frames, next(iter(self.curves.values())))[0] if self.curves else 0.0

    def phase_means(self, values: np.ndarray) -> np.ndarray:
        """Of `values` (..., frames) in each phase; NaN where the scan ends too soon."""
        weights, covered = phase_weights(self.frames, self.onset)
        return np.where(covered, values @ weights.T, np.nan)


def tacs_of(scan: Scan, domain: Domain) -> Tacs:
    """The model's regions and any other known organs or, in an image, groups of voxels in their place."""
    factor = unit_factor(scan, domain.unit)
    if isinstance(scan, Image):
        found = body_groups(scan, domain.species) if domain.grid else {}
    else:
        found = _regions(scan, domain) if isinstance(scan, Curves) else {}
    return Tacs(
        {name: curve * (factor or 1) for name, curve in found.items()}, scan.frames, factor is not None
    )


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
