"""What follows from a region's curve and Patlak slope: the wall's own Ki, MRGlu and SUV."""

from collections.abc import Mapping

import numpy as np

from petif_jax.errors import InputError
from petif_jax.frames import ROUNDING, Frames
from petif_jax.kinetics.ki_intervals import corrected_ki
from petif_jax.kinetics.models.shape import Tissues
from petif_jax.kinetics.patlak import glucose_rate
from petif_jax.organs import ORGANS, organ_of, region_key
from petif_jax.quantify.estimate import Estimate, Evidence

ENDS = ("", "_low", "_high")
_SUV_WINDOW = 600.0  # seconds; unless the user chooses, the end of the scan
# How r_m and S_bm differ between parts of one wall, as SDs of their logarithms. Recovery goes with thickness,
# which varies by about a fifth around a wall, and the septum has blood on both sides.
_WALL_VARIATION = (0.2, 0.3)


def wall_ki(evidence: Evidence, estimate: Estimate, tissues: Tissues, row: int) -> dict[str, float]:
    """Ki_corrected of a region on the wall. Any but the fitted one borrows that one's recovery."""
    if estimate.recovery is None or "myocardium" not in evidence.organs:
        return {}
    recovery, fitted = np.array(estimate.recovery), evidence.organs["myocardium"]
    if row != fitted:
        recovery[1:] *= np.random.default_rng(3).lognormal(0, _WALL_VARIATION, (len(recovery) - 1, 2))
    surroundings = estimate.cleared * evidence.surroundings[fitted]
    curve = tissues.decay * evidence.curves.values[row]
    return corrected_ki(curve, recovery, estimate.drift, surroundings, tissues.means, tissues.late)


def glucose_rates(values: dict[str, float], glucose: float, lumped_constant: float) -> dict[str, float]:
    """MRGlu and its interval, from Ki_corrected where there is one and else from Ki_patlak."""
    source = "Ki_corrected" if "Ki_corrected" in values else "Ki_patlak"
    per_ki = float(glucose_rate(np.ones(()), glucose=glucose, lumped_constant=lumped_constant))
    return {f"MRGlu{end}": per_ki * values[source + end] for end in ENDS if source + end in values}


def lumped_constant(evidence: Evidence, organ: str | None, region: str | None = None) -> float:
    """The user's for that region, else the user's for its organ, else the conventional one."""
    given, regions = evidence.settings.lumped_constant, evidence.curves.regions
    if given is not None and not isinstance(given, Mapping):
        return float(given)
    by_organ, by_region = {}, {}
    for name, value in (given or {}).items():
        if region_key(name) in ORGANS:
            by_organ[organ_of(name)] = value
        elif region_key(name) in map(region_key, regions):
            by_region[region_key(name)] = value
        else:
            raise InputError(
                f"`lumped_constant` names {name!r}, which is neither an organ nor among "
                f"{', '.join(regions[:8])}"
            )
    usual = evidence.curves.tracer.lumped_constant(evidence.settings.species, organ)
    return by_region.get(region_key(region or ""), by_organ.get(organ, usual))


def suv_window(frames: Frames, chosen: tuple[float, float] | None) -> tuple[float, float]:
    """The window [s] that the user chose, or else the scan's last ten minutes."""
    first, last = float(frames.start[0]), float(frames.end[-1])
    start, end = (max(first, last - _SUV_WINDOW), last) if chosen is None else map(float, chosen)
    if start < first - ROUNDING or end > last + ROUNDING or not _overlap(frames, (start, end)).any():
        raise InputError(
            f"`suv_window` is {start:g} to {end:g} s, and the frames cover {first:g} to {last:g} s"
        )
    return start, end


def window_means(values: np.ndarray, frames: Frames, window: tuple[float, float]) -> np.ndarray:
    """Each curve's mean over a window. A frame counts by the time that it spends inside."""
    return np.average(values, -1, _overlap(frames, window))


def _overlap(frames: Frames, window: tuple[float, float]) -> np.ndarray:
    return np.clip(frames.end, *window) - np.clip(frames.start, *window)
