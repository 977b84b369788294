"""Whether a scan is an outlier among the training scans: by Mahalanobis distance, level or frames."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import chdtri, stdtrit

from petif_jax.findings import Finding
from petif_jax.findings.learned import Refusal
from petif_jax.training.checks.phases import PHASES
from petif_jax.training.checks.tacs import Tacs

PROFILE = "profile "  # with a curve's name, that of its stored means
_FALSE_ALARMS = 0.01  # of each test, on scans like the training scans
# What labs differ by beyond any one training set, as SDs of a logarithm.
_EACH_PHASE, _EACH_REGION, _TILT, _LEVEL = 0.06, 0.15, 0.08, 0.12
_FREE = 100.0  # a variance that leaves the common level out of the test
_SHORTEST, _LONGEST, _COARSEST = 0.45, 2.0, 4.0  # times the training scans' length and bolus frames
_ENOUGH_SCANS = 50  # to show how scans vary


def training_statistics(
    scans: Sequence[Tacs], earlier: Mapping[str, np.ndarray] | None = None
) -> dict[str, np.ndarray]:
    """What `check_curves` needs of the training scans: a few means of each, and nothing that names it.

    Too few scans are made up from the `earlier` statistics of a model of the same tracer.
    """
    profiles, missing = [_profile(scan) for scan in scans], np.full(len(PHASES) - 1, np.nan)
    names = dict.fromkeys(name for profile in profiles for name in profile)
    stored = {
        PROFILE + name: np.array([profile.get(name, missing) for profile in profiles]) for name in names
    }
    timing = np.array([_timing(scan) for scan in scans])
    stored |= {"scaled": np.array([scan.scaled for scan in scans])}
    return _filled_up(stored, earlier or {}) | {"timing": timing}


def _filled_up(own: dict[str, np.ndarray], earlier: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Adds earlier scans, moved to the mean of the model's own: they lend only their variation."""
    shared = [name for name in own if name.startswith(PROFILE) and name in earlier]
    count = len(own["scaled"])
    if len(shared) < 2 or count >= _ENOUGH_SCANS:
        return own
    gaps = sum(np.isnan(earlier[name]).sum(1) for name in shared)
    rows = np.argsort(gaps, kind="stable")[: _ENOUGH_SCANS - count]
    filled = {"scaled": np.append(own["scaled"], earlier["scaled"][rows]), "own scans": np.array([count])}
    for name in shared:
        ours, theirs = np.ma.masked_invalid(own[name]), np.ma.masked_invalid(earlier[name][rows])
        filled[name] = np.vstack([own[name], (theirs - theirs.mean(0) + ours.mean(0)).filled(np.nan)])
    return filled


def check_curves(scan: Tacs, stored: Mapping[str, np.ndarray], *, level: bool) -> Finding | None:
    """Why the curves are unlike the training scans', if they are. Only what both have is compared."""
    profile = {name: row for name, row in _profile(scan).items() if PROFILE + name in stored}
    if not profile:
        return None
    own, others = np.hstack(list(profile.values())), np.hstack([stored[PROFILE + name] for name in profile])
    columns = np.flatnonzero(np.isfinite(own) & (np.isfinite(others).mean(0) >= 0.5))
    rows = np.isfinite(others[:, columns]).all(1)
    if rows.sum() < 3 or len(columns) < 2:
        return None
    own, others, (region, phase) = own[columns], others[rows][:, columns], np.divmod(columns, len(PHASES) - 1)
    level = level and scan.scaled and bool(stored["scaled"][rows].all())
    precision = np.linalg.inv(_covariance(others, region, phase) + (_LEVEL**2 if level else _FREE))
    offsets = np.vstack([own, others]) - others.mean(0)
    weighted = offsets @ precision
    distances = np.sum(weighted * offsets, 1)  # Mahalanobis's, squared
    # The common factor that best fits the scan, and its part in the distance.
    factor, by_level = np.exp(weighted[0].sum() / precision.sum()), weighted[0].sum() ** 2 / precision.sum()
    usual, ours = _left_out(distances[1:]), rows[: stored.get("own scans", [len(rows)])[0]].sum()
    if 0 < ours < len(usual):  # a lab's animals may vary more than the borrowed ones
        usual[ours:] *= max(usual[:ours].mean() / usual[ours:].mean(), 1)
    far = distances[0] > max(upper_limit(usual), chdtri(len(own), 0.25))
    if by_level > _prediction_limit(len(others), _FALSE_ALARMS / 2) ** 2 and (
        by_level > distances[0] / 2 or not far
    ):
        return Refusal.UNLIKE_TRAINING_LEVEL(factor=factor)
    if far:
        furthest = np.bincount(region, weighted[0] * offsets[0]).argmax()
        return Refusal.UNLIKE_TRAINING_CURVES(region=list(profile)[furthest])
    return None


def check_timing(scan: Tacs, stored: Mapping[str, np.ndarray]) -> Finding | None:
    """Why the frames lie too far from the training scans' for a model that reads seconds, if they do."""
    (length, bolus), (lengths, boluses) = _timing(scan), stored["timing"].T
    if length < _SHORTEST * lengths.min() or length > _LONGEST * lengths.max():
        return Refusal.UNLIKE_TRAINING_LENGTH(minutes=length / 60, usual=np.median(lengths) / 60)
    if bolus > _COARSEST * boluses.max():
        return Refusal.UNLIKE_TRAINING_FRAMES(seconds=bolus, longest=boluses.max())
    return None


def upper_limit(values: np.ndarray) -> float:
    """What one more of these positive, skewed values will rarely exceed."""
    roots = np.cbrt(values)  # near normal for a sum of squares
    return float((roots.mean() + _prediction_limit(len(values), _FALSE_ALARMS) * roots.std(ddof=1)) ** 3)


def _covariance(profiles: np.ndarray, region: np.ndarray, phase: np.ndarray) -> np.ndarray:
    tilt = phase / 2.5 - 1
    by_region = (region[:, None] == region) * (_EACH_REGION**2 + _TILT**2 * np.outer(tilt, tilt))
    return np.cov(profiles.T) + _EACH_PHASE**2 * np.eye(len(region)) + by_region


def _left_out(distances: np.ndarray) -> np.ndarray:
    """Each training scan's distance from the others alone, by Sherman and Morrison's formula."""
    count = len(distances)
    from_others = distances * (count / (count - 1)) ** 2
    return from_others / np.maximum(1 - from_others / count, 1e-3)


def _prediction_limit(count: int, chance: float) -> float:
    """The SDs above the mean of `count` normal values that one more exceeds with this chance."""
    return float(stdtrit(count - 1, 1 - chance) * np.sqrt(1 + 1 / count))


def _profile(scan: Tacs) -> dict[str, np.ndarray]:
    """The logarithm of each curve's mean in each phase."""
    means = {name: np.maximum(scan.phase_means(curve), 0) for name, curve in scan.curves.items()}
    floor = 0.01 * np.nan_to_num(next(iter(means.values()), np.zeros(1))[0]) + 1e-30
    return {name: np.log(row + floor) for name, row in means.items()}


def _timing(scan: Tacs) -> tuple[float, float]:
    """Seconds from the tracer's arrival to the end, and the length of the frame 10 s after arrival."""
    frames = scan.frames
    return frames.end[-1] - scan.onset, frames.duration[np.argmax(frames.end > scan.onset + 10)]
