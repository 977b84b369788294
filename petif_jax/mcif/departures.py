"""Mishaps that the model leaves out, and how probable each is for a scan.

The fit is linearised at its mode, so a mishap's Bayes factor and its effect on the input have closed forms.
A probable mishap gets a warning, and every one widens the intervals in step with its probability.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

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


def score(posterior: Posterior, changes: dict[str, np.ndarray]) -> Score:
    """`changes` holds what each departure adds to some of the z-scores, on a leading axis."""
    rows, spread = (
        np.hstack([np.reshape(tree[name], (len(tree[name]), -1)) for name in changes], dtype=float)
        for tree in (changes, posterior.spread.z_scores)
    )
    z_scores = np.hstack([np.ravel(posterior.mode.z_scores[name]) for name in changes])
    absorbed = rows @ spread.T  # what the parameters can mimic
    return Score(-rows @ z_scores, rows @ rows.T - absorbed @ absorbed.T, -absorbed)


def weigh_departures(problem: Problem, posterior: Posterior, frames: Frames) -> list[Departure]:
    def of_curves(additions: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "curves": np.asarray(problem.noise.whiten(additions * problem.to_suv, posterior.weights.noise))
        }

    def weighed(code: Fit, found: Score, prior: ArrayLike, ways: int = 1) -> Departure:
        mean, sd = np.array(prior)
        pull, precision = found.gradient + mean / sd**2, found.information + np.diag(sd**-2)
        size = np.linalg.solve(precision, pull)
        gain = pull @ size - np.sum((mean / sd) ** 2) - np.linalg.slogdet(precision * sd**2)[1]
        return Departure(code, gain / 2 + np.log(_RATES[code] / ways), size @ found.shift)

    lost = np.log(2) / F18_HALF_LIFE * pad(frames.middle) * np.asarray(posterior.mode.curves.regions)
    decay = score(posterior, of_curves(-lost[None]))
    departures = [weighed(code, decay, [[power], [0.02]]) for code, power in DECAY_POWERS.items()]
    depot = score(posterior, prior_shift(problem, posterior.weights, {n: x[None] for n, x in _DEPOT.items()}))
    departures.append(weighed(Fit.SLOW_ABSORPTION, depot, [[1.0], [0.4]]))

    onsets = np.arange(_STEADY, frames.end[-1] - _STEADY + 1, _STEADY / 2)
    for onset in onsets:
        later = np.clip(1 - onset / problem.design.landmarks[1:], 0, 0.5) * 2  # how much of each doubling
        changes = prior_shift(problem, posterior.weights, {"decline": np.outer([0, 0, 1], later)})
        found = score(posterior, changes | of_curves(_trapped_since(problem, posterior, frames, onset)))
        ways = len(onsets) * len(_UPTAKE_CHANGES)
        departures += [weighed(Fit.UPTAKE_CHANGED, found, way, ways) for way in _UPTAKE_CHANGES]
    return departures


def probabilities(departures: list[Departure]) -> np.ndarray:
    """Of each departure. What is left of 1 is the probability of none."""
    log_odds = np.array([departure.log_odds for departure in departures])
    return np.exp(log_odds - logsumexp(np.append(log_odds, 0)))


def log_bayes_factors(departures: list[Departure]) -> dict[Fit, float]:
    """The scan's evidence for each mishap against none, which adds up over scans that share it."""
    return {
        code: float(
            logsumexp([one.log_odds for one in departures if one.code is code]) - np.log(_RATES[code])
        )
        for code in dict.fromkeys(departure.code for departure in departures)
    }


def _trapped_since(problem: Problem, posterior: Posterior, frames: Frames, onset: float) -> np.ndarray:
    """What the wall and the brain trap after `onset`, as the regions see it, and a row of zeros."""
    p, time = posterior.mode.parameters, np.asarray(problem.design.time)
    grid = np.arange(onset, frames.end[-1], 20.0)
    plasma = np.interp(grid, time, posterior.mode.curves.plasma) * 20 / 60
    minutes = np.maximum(pad(frames.middle)[:, None] - grid, 0) / 60

    def trapped(k1: float, k2: float, k3: float, k4: float) -> np.ndarray:
        stays, exchange = k2 / (k2 + k3), k2 + k3 + k4  # more trapping also empties the free pool
        return (
            k1
            * k3
            / (k2 + k3)
            * stays
            * (np.exp(-k4 * stays * minutes) - np.exp(-exchange * minutes))
            @ plasma
        )

    additions = np.zeros((3, *problem.values.shape))
    additions[0, :2] = np.outer(
        [p["S_mb"], p["r_m"]], trapped(*(float(p[name]) for name in ("K1", "k2", "k3", "k4")))
    )
    additions[1, 2:] = [
        is_brain * trapped(*rates[:4])
        for is_brain, rates in zip(problem.design.brain, p["organs"], strict=True)
    ]
    return additions
