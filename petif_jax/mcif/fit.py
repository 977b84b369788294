"""Fits the default model to a scan's curves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from petif_jax.calibration import Calibration
from petif_jax.errors import naming
from petif_jax.findings import Finding
from petif_jax.kinetics.patlak import T_STAR, patlak_ki
from petif_jax.kinetics.sampled import Input
from petif_jax.mcif.checks import check_fit, check_scale
from petif_jax.mcif.density import prior_shift
from petif_jax.mcif.departures import DECAY_POWERS, Departure, Score, probabilities, score, weigh_departures
from petif_jax.mcif.lab_offsets import as_shifts
from petif_jax.mcif.model import ModelCurves
from petif_jax.mcif.posterior import Posterior, solve_again, solve_on_host
from petif_jax.mcif.priors import MIXING, Prior, PriorChanges, Priors, replace_priors
from petif_jax.mcif.problem import Problem, fitted_rows, further_organs, prepare, prepare_population, slots
from petif_jax.mcif.samples import sample_error_quantiles
from petif_jax.scan import Blood, Curves
from petif_jax.tracer import F18_HALF_LIFE

DRAWS = 512
_BOLUS_PASSED = 45.0  # seconds after the injection's end


@dataclass(frozen=True, eq=False)
class Mcif:
    """A fitted input function. Activity is in the scan's own unit."""

    curves: Curves
    rows: dict[str, int]  # the organs that were fitted, and their rows of `curves.values`
    problem: Problem
    posterior: Posterior
    departures: list[Departure]
    warnings: tuple[Finding, ...]
    calibration: Calibration | None = None

    @property
    def priors(self) -> Priors:
        organs = Prior(*(part[: len(further_organs(self.rows))] for part in self.problem.priors["organs"]))
        return self.problem.priors | {"organs": organs}

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(value) for name, value in self.posterior.mode.parameters.items()}

    @property
    def input(self) -> Input:
        return self._as_input(self.posterior.mode.curves)

    @property
    def whole_blood(self) -> np.ndarray:
        """The input's mean in each of the scan's frames."""
        return np.asarray(self.posterior.whole_blood)[self._frames]

    @property
    def fitted(self) -> dict[str, np.ndarray]:
        """The model's curve for each region that it was fitted to."""
        curves = np.asarray(self.posterior.mode.curves.regions)[:, self._frames]
        return {
            self.curves.regions[row]: curves[slot]
            for slot, row in zip(slots(self.rows), self.rows.values(), strict=True)
        }

    def draws(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Joint posterior draws, the same every time: whole blood at `input.time`, and the heart's mixing.

        That is the four coefficients, and in each frame the "filling" and "surroundings" of `ModelCurves`.
        "decay" is the factor that the curves lack in a draw which takes their decay correction to be wrong.
        """
        found, spread, samples = self.posterior.mode, self.posterior.spread, self.problem.samples
        errors = sample_error_quantiles(samples, np.asarray(self.posterior.sample_faults), DRAWS)
        pulls = samples.precision * (self.posterior.weights.sample_errors - errors)
        normals = self._normals() + np.asarray(pulls @ spread.z_scores["samples"].T)
        # Each mishap gets its share of the draws, counted from the other end than the samples' faults.
        picks = np.searchsorted(
            np.cumsum(probabilities(self.departures)), (np.arange(DRAWS, 0, -1) - 0.5) / DRAWS
        )
        normals += np.array([*(one.shift for one in self.departures), 0 * normals[0]])[picks]
        powers = np.array([*(DECAY_POWERS.get(one.code, 0) for one in self.departures), 0])[picks]

        # The tail and the bolus's area are uncertain by a factor. The bolus's timing must keep that area.
        p, best, moves = self.parameters, found.curves.whole_blood, normals @ spread.curves.whole_blood
        tail = self.input.time > p["onset"] + p["duration"] + _BOLUS_PASSED
        bolus = self.problem.design.bolus
        area = (moves @ bolus / (best @ bolus))[:, None]
        blood = np.asarray(((1 - area) * best + moves) * np.exp(area))
        blood[:, tail] = best[tail] * np.exp(moves[:, tail] / best[tail])
        mixing = {name: p[name] * np.exp(normals @ spread.parameters[name] / p[name]) for name in MIXING}
        for name in ("filling", "surroundings"):
            mixing[name] = (getattr(found.curves, name) + normals @ getattr(spread.curves, name))[
                :, self._frames
            ]
        return blood, mixing | {"decay": 2 ** np.outer(powers, self.curves.frames.middle / F18_HALF_LIFE)}

    def refit(self, values: ArrayLike, priors: PriorChanges | None = None) -> Input:
        """The input for other `curves.values` or priors; differentiable in both. The weights stay.

        `priors` replaces some or all of `self.priors`. A fit that does not converge gives NaN.
        """

        def within(padded: ArrayLike, part: Array) -> Array:
            return jnp.asarray(padded).at[tuple(map(slice, jnp.shape(part)))].set(part)

        seen = jnp.asarray(values)[np.array(list(self.rows.values()))]
        values = jnp.asarray(self.problem.values).at[slots(self.rows), self._frames].set(seen)
        beliefs = jax.tree.map(within, self.problem.priors, replace_priors(self.priors, priors or {}))
        again = solve_again(self.problem._replace(values=values, priors=beliefs), self.posterior)
        time, *curves = self._as_input(again.mode.curves)
        return Input(time, *(jnp.where(again.converged, curve, jnp.nan) for curve in curves))

    def ki(self, values: ArrayLike, priors: PriorChanges | None = None, *, t_star: float = T_STAR) -> Array:
        """Every region's Patlak Ki after `refit`; differentiable like it."""
        return patlak_ki(values, self.refit(values, priors), self.curves.frames, t_star=t_star)

    def offset_score(self, names: Sequence[str], rows: np.ndarray) -> Score:
        """The scan's evidence for moving the priors' centres by each row of offsets."""
        shifts = as_shifts(names, rows, self.problem.priors, further_organs(self.rows))
        return score(self.posterior, prior_shift(self.problem, self.posterior.weights, shifts))

    def _normals(self) -> np.ndarray:
        """Unit normals, widened by what is not known about a calibration's offsets."""
        normals = _normals(len(self.posterior.point))
        if not self.calibration:
            return normals
        shift = self.offset_score(self.calibration.names, np.eye(len(self.calibration.names))).shift
        return (
            normals
            @ np.linalg.cholesky(np.eye(shift.shape[1]) + shift.T @ self.calibration.covariance @ shift).T
        )

    @property
    def _frames(self) -> slice:
        return slice(self.curves.values.shape[1])

    def _as_input(self, model: ModelCurves) -> Input:
        return Input(self.problem.design.time, model.whole_blood, model.plasma)

    def __repr__(self) -> str:
        mixing = ", ".join(f"{name}={self.parameters[name]:.2f}" for name in MIXING)
        return f"Mcif(regions={list(self.fitted)}, {mixing}, warnings={self.warnings})"


def fit_mcif(
    curves: Curves,
    species: str,
    *,
    samples: Blood | None = None,
    priors: PriorChanges | None = None,
    organs: Mapping[str, str] | None = None,
    calibration: Calibration | None = None,
) -> Mcif:
    """The blood input that best explains the LV, the myocardium and any brain, liver, muscle, lung or RV.

    `priors` replaces some of `default_priors` by (centre, SD of the logarithm) pairs. `organs` names the
    regions whose names are no known synonym, as in {"lv": "VOI 1"}. A `calibration` moves the priors'
    centres. The myocardium may be missing, and a vena cava may stand in for the LV.
    """
    problem = prepare(curves, species, samples=samples, priors=priors, organs=organs, calibration=calibration)
    posterior, rows = solve_on_host(problem), fitted_rows(curves, organs)
    departures = weigh_departures(problem, posterior, curves.frames)
    with naming(curves.source):
        warnings = check_fit(curves, rows, problem, posterior, departures)
    return Mcif(curves, rows, problem, posterior, departures, warnings, calibration)


def fit_population(
    curves: Curves,
    species: str,
    onset: float,
    *,
    samples: Blood | None = None,
    priors: PriorChanges | None = None,
    calibration: Calibration | None = None,
) -> Mcif:
    """The typical blood after an injection at `onset` [s], scaled by SUV and by any samples."""
    problem = prepare_population(
        curves, species, onset, samples=samples, priors=priors, calibration=calibration
    )
    posterior = solve_on_host(problem)
    return Mcif(curves, {}, problem, posterior, [], check_scale(curves, problem, posterior), calibration)


@cache
def _normals(size: int) -> np.ndarray:
    """Fixed draws whose mean and covariance are exact, so that few are enough."""
    half = np.random.default_rng(0).standard_normal((DRAWS // 2, size))
    half = np.linalg.solve(np.linalg.cholesky(half.T @ half / len(half)), half.T).T
    return np.concatenate([half, -half]).astype(np.float32)
