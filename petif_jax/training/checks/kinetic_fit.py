"""Whether a blood curve can explain the scan's own tissue curves.

Any tracer's curve in any region is a sum, with positive weights, of the blood and of the blood convolved with
decaying exponentials. No such sum falls faster than the blood does, or rises before it.
"""

from collections.abc import Mapping, Sequence

import jax
import numpy as np
from scipy.optimize import nnls

from petif_jax.findings import Finding
from petif_jax.findings.learned import Refusal
from petif_jax.kinetics.padding import pad_times
from petif_jax.kinetics.sampled import Input, responses, series_weights, through_frames
from petif_jax.training.checks.outliers import upper_limit
from petif_jax.training.checks.tacs import Tacs

_PREFIX = "misfit "
_RATES = np.append(0, np.geomspace(0.005, 10, 14))  # 1/min
_LEAST_LIMIT = 0.06  # for what the sum leaves out: motion, delay and the plasma ratio
_UNKNOWN_LIMIT = 0.3  # for a curve that too few training scans had
_weights = jax.jit(series_weights)


def misfits(scan: Tacs, blood: np.ndarray) -> dict[str, float]:
    """For each curve, the relative RMS error over the phases of the best such sum."""
    time, values = through_frames(scan.frames, blood / (np.abs(blood).max() or 1))
    table = responses(pad_times(Input(time, values, values)), pad_times(scan.frames), np.float32(0))
    basis = np.vstack([table.whole_blood, np.asarray(_weights(_RATES)) @ np.asarray(table.series)])
    phases = scan.phase_means(basis[:, : len(blood)].astype(float)).T
    covered, found = np.isfinite(phases[:, 0]), {}
    for name, curve in scan.curves.items():
        means = scan.phase_means(curve)[covered]
        if means.size and means.max() > 0:
            size = np.abs(means / means.max()) + 0.1
            residual = nnls(phases[covered] / size[:, None], means / means.max() / size, maxiter=1000)[1]
            found[name] = float(residual / np.sqrt(means.size))
    return found


def misfit_limits(scans: Sequence[Mapping[str, float]], held_out: int) -> dict[str, np.ndarray]:
    """A limit for each curve, from the `misfits` of the model's predictions for scans of its own kind."""
    names = dict.fromkeys(name for scan in scans for name in scan)
    seen = {name: np.array([scan[name] for scan in scans if name in scan]) for name in names}
    optimism = len(scans) / held_out  # a model fits its training scans better than any others
    return {
        _PREFIX + name: np.array([_LEAST_LIMIT + np.sqrt(optimism) * upper_limit(values)])
        for name, values in seen.items()
        if len(values) >= 3
    }


def check_blood(scan: Tacs, blood: np.ndarray, stored: Mapping[str, np.ndarray]) -> Finding | None:
    """Why the blood cannot be this scan's, if it cannot."""
    found = misfits(scan, blood)
    limits = {name: stored.get(_PREFIX + name, [_UNKNOWN_LIMIT])[0] for name in found}
    worst = max(found, key=lambda name: found[name] / limits[name], default=None)
    if worst is None or found[worst] <= limits[worst]:
        return None
    return Refusal.PREDICTION_DOES_NOT_FIT(region=worst, error=found[worst], limit=limits[worst])
