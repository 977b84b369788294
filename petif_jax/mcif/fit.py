"""Fits the default model to a scan's curves."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from petif_jax.errors import naming
from petif_jax.kinetics.patlak import T_STAR, patlak_ki
from petif_jax.kinetics.sampled import Input
from petif_jax.mcif.bolus import find_bolus
from petif_jax.mcif.diagnosis import check_samples, diagnose, suv_is_implausible
from petif_jax.mcif.posterior import Posterior, Problem, differentiable_mode, prior_point, solve
from petif_jax.mcif.priors import FLAT, MIXING, ORGAN_PRIORS, Priors, default_priors, replace_priors
from petif_jax.mcif.problem import build_problem
from petif_jax.organs import find_organs
from petif_jax.scan import Blood, Curves, require_fdg

DRAWS = 512
_ROUNDS = 3  # of fitting and then re-estimating the noise
_EARLY_SUV = 2.8  # a typical LV over the three minutes after its peak
_CALIBRATION = 0.92  # on the posterior's SD; the wide priors alone cover 98% on the calibration seeds


@dataclass(frozen=True, eq=False)
class Mcif:
    """A fitted input function. Activity is in the scan's own unit."""

    curves: Curves
    rows: dict[str, int]  # the organs that were fitted, and their rows of `curves.values`
    priors: Priors
    findings: dict[str, str]  # warnings, by their kind
    problem: Problem
    posterior: Posterior
    scale: float  # the problem's unit over the scan's

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self.findings.values())

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return dict(self.posterior.at_mode.parameters)

    @property
    def input(self) -> Input:
        prediction = self.posterior.at_mode.prediction
        return Input(
            self.problem.design.time, prediction.whole_blood / self.scale, prediction.plasma / self.scale
        )

    @property
    def whole_blood(self) -> np.ndarray:
        """The input's mean in each of the scan's frames."""
        return (self.input.whole_blood @ self.problem.design.unit.whole_blood)[: self.curves.values.shape[1]]

    @property
    def fitted(self) -> dict[str, np.ndarray]:
        """The model's curve for each region that it was fitted to."""
        regions = self.posterior.at_mode.prediction.regions[:, : self.curves.values.shape[1]] / self.scale
        return {
            self.curves.regions[row]: curve for row, curve in zip(self.rows.values(), regions, strict=True)
        }

    def draws(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Joint posterior draws, the same every time: whole blood at `input.time`, and the coefficients."""
        normals = _normals(len(self.posterior.point))
        time, mode, _ = self.input
        moves = normals @ self.posterior.blood_spread / self.scale
        # The tail is uncertain by a factor. The bolus is uncertain in its timing, which must keep its area.
        tail = time > self.parameters["onset"] + self.parameters["duration"] + 45
        blood = mode + moves
        blood[:, tail] = mode[tail] * np.exp(moves[:, tail] / mode[tail])
        factors = np.exp(normals @ self.posterior.mixing_spread).T
        return blood, {
            name: self.parameters[name] * factor for name, factor in zip(MIXING, factors, strict=True)
        }

    def refit(self, values: ArrayLike, priors: Priors | None = None) -> Input:
        """The input for other `curves.values` or priors; differentiable in both. The noise levels stay."""
        chosen = jnp.asarray(values)[np.array(list(self.rows.values()))] * self.scale
        problem = self.problem._replace(
            values=jnp.zeros_like(self.problem.values).at[:, : chosen.shape[1]].set(chosen)
        )
        prediction = differentiable_mode(problem, priors or self.priors, self.posterior.point).prediction
        return Input(problem.design.time, prediction.whole_blood / self.scale, prediction.plasma / self.scale)

    def ki(self, values: ArrayLike, priors: Priors | None = None, *, t_star: float = T_STAR) -> Array:
        """Every region's Patlak Ki after `refit`; differentiable like it."""
        return patlak_ki(values, self.refit(values, priors), self.curves.frames, t_star=t_star)

    def __repr__(self) -> str:
        mixing = ", ".join(f"{name}={self.parameters[name]:.2f}" for name in MIXING)
        return f"Mcif(regions={list(self.fitted)}, {mixing}, warnings={self.warnings})"


def fit_mcif(
    curves: Curves,
    species: str,
    *,
    samples: Blood | None = None,
    priors: Mapping[str, tuple[ArrayLike, ArrayLike]] | None = None,
    organs: Mapping[str, str] | None = None,
) -> Mcif:
    """The blood input that best explains the LV, the myocardium and any brain, liver, muscle, lung or RV.

    `priors` replaces some of `default_priors` by (centre, SD of the logarithm) pairs. `organs` names the
    regions whose names are no known synonym, as in {"lv": "VOI 1"}.
    """
    with naming(curves.source):
        require_fdg(curves)
        found = find_organs(curves.regions, organs)
        further = [
            organ for organ in ORGAN_PRIORS if organ in found and curves.values[found[organ]].sum() > 0
        ]
        beliefs = replace_priors(default_priors(species, further), priors or {})
        bolus, frames = find_bolus(curves, found), curves.frames
        rows = {organ: found[organ] for organ in ("lv", "myocardium", *further)}
        values = curves.values[list(rows.values())]
        if samples is not None:
            check_samples(samples, frames, values[0])
        ratio = curves.tracer.plasma_ratio(species)

        def attempt(scale: float, beliefs: Priors) -> tuple[Problem, Posterior]:
            return _settle(build_problem(frames, values, list(rows), bolus, ratio, samples, scale), beliefs)

        early = (frames.end > bolus.peak) & (frames.start < bolus.peak + 180)
        rough_scale = _EARLY_SUV / np.average(values[0, early], weights=frames.duration[early])
        scale = curves.to_suv if curves.to_suv and 0.2 < curves.to_suv / rough_scale < 5 else None
        if scale:
            problem, posterior = attempt(scale, beliefs)
        findings = {}
        if not scale or suv_is_implausible(posterior):
            scale = rough_scale
            beliefs = replace_priors(beliefs, {"blood_level": (beliefs["blood_level"].centre, FLAT)})
            problem, posterior = attempt(scale, beliefs)
            if curves.to_suv:
                findings["suv"] = (
                    "The blood's SUV is far from any usual animal's. Check the dose, the weight, the unit "
                    "and the injection. The fit did not rely on SUV."
                )
        findings |= diagnose(problem, posterior, [curves.regions[row] for row in rows.values()])
    return Mcif(curves, rows, beliefs, findings, problem, posterior, float(scale))


@cache
def _normals(size: int) -> np.ndarray:
    """Fixed draws whose mean and covariance are exact, so that few are enough."""
    half = np.random.default_rng(0).standard_normal((DRAWS // 2, size))
    half = np.linalg.solve(np.linalg.cholesky(half.T @ half / len(half)), half.T).T
    return (_CALIBRATION * np.concatenate([half, -half])).astype(np.float32)


def _settle(problem: Problem, priors: Priors) -> tuple[Problem, Posterior]:
    posterior = solve(problem, priors, prior_point(problem, priors))
    for _ in range(_ROUNDS - 1):
        problem = problem._replace(noise=posterior.noise)
        posterior = solve(problem, priors, posterior.point)
    return jax.device_get((problem, posterior))
