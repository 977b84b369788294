"""The heart's regional results: the rows of segments.tsv and heart.tsv."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from petif_jax.findings import Finding
from petif_jax.findings.imaging import Imaging
from petif_jax.imaging.heart.segments import NAMES, WallMap, stands_out, wall_map
from petif_jax.imaging.heart.ventricle import Heart

_NORMAL = 1.96  # SDs in a 95% interval
# The SD of a segment's uptake over the wall's mean: a share of its own, and of the healthy wall's. An image
# cannot tell thinner wall from lower uptake, and a cold segment holds what spills in from its neighbours.
_SEGMENT_ERROR = (0.09, 0.06)
_UNSEEN_SCAR = 0.2  # of a scar's fitted volume; only the bolus outlines it, so it is drawn too thin
_NOTABLE_DEFECT = 5.0  # percent


class Regional(NamedTuple):
    segments: pd.DataFrame
    heart: pd.DataFrame
    wall: WallMap  # its uptake is Ki_corrected
    notes: tuple[Finding, ...]


def regional_results(
    heart: Heart, affine: np.ndarray, myocardium: Mapping[str, float], level: float
) -> Regional:
    """Shares the `myocardium`'s row of kinetics.tsv out over the wall. That region has the uptake `level`."""
    wall = wall_map(heart, affine)
    percent = 100 * wall.defect if stands_out(heart, wall) else np.nan
    level /= 1 + _UNSEEN_SCAR * np.nan_to_num(percent) / 100  # the whole wall's mean counts that scar too
    share, ki = wall.by_segment(wall.uptake) / level, myocardium["Ki_corrected"]
    error = (
        _NORMAL * ki * np.hypot(_SEGMENT_ERROR[0] * share, _SEGMENT_ERROR[1] * wall.healthy_uptake / level)
    )
    segments = pd.DataFrame({
        "segment": np.arange(1, len(NAMES) + 1),
        "name": NAMES,
        "Ki_corrected": share * ki,
        "Ki_corrected_low": share * ki - np.hypot(share * (ki - myocardium["Ki_corrected_low"]), error),
        "Ki_corrected_high": share * ki + np.hypot(share * (myocardium["Ki_corrected_high"] - ki), error),
        "MRGlu": share * myocardium["MRGlu"],
    })  # fmt: skip
    sizes = {"wall_thickness": heart.wall_thickness, "cavity_diameter": 2 * heart.radius}
    notes = [Imaging.WALL_TOO_FAINT()] if np.isnan(percent) else []
    notes += [Imaging.UPTAKE_DEFECT(percent=percent)] * bool(percent > _NOTABLE_DEFECT)
    table = pd.DataFrame([sizes | {"defect_percent": percent}])
    return Regional(segments, table, wall._replace(uptake=wall.uptake * ki / level), tuple(notes))
