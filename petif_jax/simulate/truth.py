"""What is true of a simulated animal, worked out without the code that is tested against it."""

import numpy as np

from petif_jax.frames import Frames
from petif_jax.kinetics.patlak import T_STAR
from petif_jax.scan import Blood, Curves, Scan
from petif_jax.simulate.physiology import STEP, Physiology

_SAMPLE_ERROR = 0.03


def true_blood(physiology: Physiology) -> Blood:
    """The arterial curve as a perfect sampler would record it: each second, then every ten."""
    end = physiology.curves["blood"].size * STEP
    time = np.unique(np.concatenate([np.arange(0, end, 10), np.arange(min(240, end)), [end]]))
    return Blood(start=time, end=time, unit="SUV", whole_blood=_blood_at(physiology, time))


def late_sample(rng: np.random.Generator, physiology: Physiology, frames: Frames) -> Blood:
    """One sample in the middle of the last frame, with a counter's error."""
    time = frames.middle[-1:]
    value = _blood_at(physiology, time) * rng.lognormal(0, _SAMPLE_ERROR)
    return Blood(start=time, end=time, unit="SUV", whole_blood=value)


def true_slope(physiology: Physiology, curve: np.ndarray, frames: Frames, t_star: float = T_STAR) -> float:
    """The Patlak slope of `curve` against the true plasma."""
    late = frames.middle >= t_star
    if late.sum() < 2:
        return np.nan
    level = physiology.frame_means("plasma", frames)[late]
    return float(np.polyfit(_plasma_area(physiology, frames)[late] / level, curve[late] / level, 1)[0])


def true_fur(physiology: Physiology, curve: np.ndarray, frames: Frames) -> float:
    """The fractional uptake rate of `curve` over all of `frames`."""
    return float(curve @ frames.duration / (_plasma_area(physiology, frames) @ frames.duration))


def true_ki(physiology: Physiology, scan: Scan) -> dict[str, float]:
    """The myocardium's Ki, named as in kinetics.tsv. An image has no Ki_patlak until regions are drawn."""
    k1, k2, k3, _, vb = physiology.rates["myocardium"]
    whole, blood = (physiology.frame_means(name, scan.frames) for name in ("myocardium", "blood"))
    truth = {
        "Ki": k1 * k3 / (k2 + k3),
        "Ki_corrected": true_slope(physiology, (whole - vb * blood) / (1 - vb), scan.frames),
    }
    if isinstance(scan, Curves):
        truth["Ki_patlak"] = true_slope(
            physiology, scan.values[scan.regions.index("Myocardium")], scan.frames
        )
    return truth


def _plasma_area(physiology: Physiology, frames: Frames) -> np.ndarray:
    plasma = physiology.curves["plasma"]
    area = physiology._replace(curves={"area": (np.cumsum(plasma) - plasma / 2) * STEP / 60})
    return area.frame_means("area", frames)


def _blood_at(physiology: Physiology, time: np.ndarray) -> np.ndarray:
    blood = physiology.curves["blood"]
    return np.interp(time, (np.arange(blood.size) + 0.5) * STEP, blood)
