"""Mishaps that the model leaves out, and how probable each is for a scan.

The fit is linearised at its mode, so a mishap's Bayes factor and its effect on the input have closed forms.
A probable mishap gets a warning, and every one widens the intervals in step with its probability.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from petif_jax.findings.input_function import Fit
from petif_jax.frames import Frames
from petif_jax.kinetics.padding import pad
from petif_jax.mcif.density import prior_shift
from petif_jax.mcif.posterior import Posterior
from petif_jax.mcif.problem import Problem
from petif_jax.tracer import F18_HALF_LIFE

# How often each is taken to happen, before the scan is seen.
_RATES = {
    Fit.NOT_DECAY_CORRECTED: 0.06,
    Fit.DECAY_CORRECTED_TWICE: 0.02,
    Fit.UPTAKE_CHANGED: 0.08,
    Fit.SLOW_ABSORPTION: 0.03,
}
DECAY_POWERS = {Fit.NOT_DECAY_CORRECTED: 1.0, Fit.DECAY_CORRECTED_TWICE: -1.0}
_STEADY = 600.0  # seconds; a change in uptake needs this much of the scan on either side to show
# The relative change in trapping by the wall and by the brain, and in the blood's decline: means, then SDs.
_UPTAKE_CHANGES = (
    ((-0.5, -0.5, 0.1), (0.2, 0.2, 0.1)),  # glucose competes with FDG
    ((0.8, -0.4, -0.1), (0.6, 0.3, 0.15)),  # insulin answers it
    ((0.0, 0.0, 0.0), (0.6, 0.3, 0.1)),  # anything else
)
# What half the dose in a depot does to the logarithms of the blood's priors.
_DEPOT = {"blood_level": np.array(-0.35), "decline": np.array([0.08, 0.1, 0.17, 0.25, 0.28, 0.15])}


class Score(NamedTuple):
    """Departures of sizes x raise the log likelihood by x . gradient - x . information . x / 2."""

    gradient: np.ndarray  # (departures,)
    information: np.ndarray  # (departures, departures)
    shift: np.ndarray  # (departures, parameters): how each moves the mode, in the posterior's unit normals


class Departure(NamedTuple):
    """One way in which a mishap may have happened."""

    code: Fit
    log_odds: float  # against no mishap
    shift: np.ndarray  # (parameters,): as in `Score`, for its most probable size


def score(posterior: Posterior, changes: dict[str, np.ndarray], batched: bool = False) -> Score:
    """`changes` holds what each departure adds to some of the z-scores, on a leading axis.

    With `batched`, one more axis comes before that, and each field of the result has it too.
    """

    def flat(tree: dict, axes: int) -> np.ndarray:
        parts = [np.reshape(tree[name], (*np.shape(tree[name])[:axes], -1)) for name in changes]
        return np.concatenate(parts, -1, dtype=float)

    rows = flat(changes, 1 + batched)
    absorbed = rows @ flat(posterior.spread.z_scores, 1).T  # what the parameters can mimic
    return Score(-rows @ flat(posterior.mode.z_scores, 0), rows @ rows.mT - absorbed @ absorbed.mT, -absorbed)


def weigh_departures(problem: Problem, posterior: Posterior, frames: Frames) -> list[Departure]:
    def of_curves(additions: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "curves": np.asarray(problem.noise.whiten(additions * problem.to_suv, posterior.weights.noise))
        }

    lost = np.log(2) / F18_HALF_LIFE * pad(frames.middle) * np.asarray(posterior.mode.curves.regions)
    decay = score(posterior, of_curves(-lost[None]))
    departures = [
        one for code, power in DECAY_POWERS.items() for one in _weighed(code, decay, [[power], [0.02]])
    ]
    depot = score(posterior, prior_shift(problem, posterior.weights, {n: x[None] for n, x in _DEPOT.items()}))
    departures += _weighed(Fit.SLOW_ABSORPTION, depot, [[1.0], [0.4]])

    onsets = np.arange(_STEADY, frames.end[-1] - _STEADY + 1, _STEADY / 2)
    if not onsets.size:
        return departures
    later = np.clip(1 - onsets[:, None] / problem.design.landmarks[1:], 0, 0.5) * 2  # of each doubling
    changes = prior_shift(problem, posterior.weights, {"decline": np.eye(3)[:, 2:] * later[:, None]})
    changes |= of_curves(_trapped_since(problem, posterior, frames, onsets))
    found = Score(*(part[:, None] for part in score(posterior, changes, batched=True)))
    return departures + _weighed(Fit.UPTAKE_CHANGED, found, _UPTAKE_CHANGES)


def _weighed(code: Fit, found: Score, prior: ArrayLike) -> list[Departure]:
    """`prior` ends in (mean and SD, departures). Leading axes are the ways in which the mishap can happen."""
    mean, sd = np.moveaxis(np.asarray(prior), -2, 0)
    pull = found.gradient + mean / sd**2
    precision = found.information + np.eye(sd.shape[-1]) / sd[..., None] ** 2
    size = np.linalg.solve(precision, pull[..., None])[..., 0]
    gain = np.sum(pull * size - (mean / sd) ** 2, -1) - np.linalg.slogdet(precision * sd[..., None] ** 2)[1]
    log_odds = np.ravel(gain / 2 + np.log(_RATES[code] / gain.size))
    shifts = (size[..., None, :] @ found.shift).reshape(log_odds.size, -1)
    return [Departure(code, *way) for way in zip(log_odds, shifts, strict=True)]


def probabilities(departures: list[Departure]) -> np.ndarray:
    """Of each departure. What is left of 1 is the probability of none."""
    log_odds = np.array([departure.log_odds for departure in departures])
    return np.exp(log_odds - np.logaddexp.reduce(log_odds, initial=0))


def log_bayes_factors(departures: list[Departure]) -> dict[Fit, float]:
    """The scan's evidence for each mishap against none, which adds up over scans that share it."""
    return {
        code: float(
            np.logaddexp.reduce([one.log_odds for one in departures if one.code is code])
            - np.log(_RATES[code])
        )
        for code in dict.fromkeys(departure.code for departure in departures)
    }


def _trapped_since(problem: Problem, posterior: Posterior, frames: Frames, onsets: np.ndarray) -> np.ndarray:
    """What the wall and the brain trap after each onset, as the regions see it, and a row of zeros."""
    p, time = posterior.mode.parameters, np.asarray(problem.design.time)
    grid = np.arange(onsets[0], frames.end[-1], 20.0)
    plasma = (grid >= onsets[:, None]) * np.interp(grid, time, posterior.mode.curves.plasma) * 20 / 60
    minutes = np.maximum(pad(frames.middle) - grid[:, None], 0) / 60

    def trapped(k1: float, k2: float, k3: float, k4: float) -> np.ndarray:
        stays, exchange = k2 / (k2 + k3), k2 + k3 + k4  # more trapping also empties the free pool
        kept = np.exp(-k4 * stays * minutes) - np.exp(-exchange * minutes)
        return k1 * k3 / (k2 + k3) * stays * plasma @ kept

    additions = np.zeros((len(onsets), 3, *problem.values.shape))
    wall = trapped(*(float(p[name]) for name in ("K1", "k2", "k3", "k4")))
    additions[:, 0, 0], additions[:, 0, 1] = p["S_mb"] * wall, p["r_m"] * wall
    for brain in np.flatnonzero(problem.design.brain):
        additions[:, 1, 2 + brain] = trapped(*p["organs"][brain, :4])
    return additions
