"""The posterior density of the default model, as a sum of squared z-scores."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from jaxtyping import Float

from petif_jax.arrays import Scalar, Values
from petif_jax.compute import product
from petif_jax.mcif.model import OF_THE_BLOOD, SIGNED, ModelCurves, Parameters, predict
from petif_jax.mcif.noise import NoiseLevels
from petif_jax.mcif.priors import BLOOD_WHITENING, DERIVED
from petif_jax.mcif.problem import Problem

Point = Float[Array, " parameters"]  # as one vector; logarithms where they are positive
Coordinates = tuple[dict[str, Array], dict[str, Array]]  # the same by name: the blood's, then the rest
ZScores = dict[str, Values]  # of the "curves", the "samples" and each prior


class Weights(NamedTuple):
    """How far each piece of evidence is trusted. `solve` estimates them with the parameters."""

    noise: NoiseLevels
    samples: Scalar  # 1, or 0 to leave them out
    sample_errors: Float[Values, " samples"]  # logarithms of the factors that they are taken to be off by
    suv: Scalar  # 1, or near 0 where the blood's SUV is so far out that its prior would only mislead
    blood: Scalar  # on the prior of the blood's decline; below 1 for an animal that is unlike it


class Evaluation(NamedTuple):
    z_scores: ZScores
    parameters: Parameters
    curves: ModelCurves  # in the scan's unit
    sample_misfit: Float[Array, " samples"]  # the logarithm of the input over each sample


def prior_centre(problem: Problem) -> Coordinates:
    centres = {name: jnp.log(prior.centre) for name, prior in problem.priors.items() if name not in DERIVED}
    centres |= {name: jnp.asarray(prior.centre) for name, prior in problem.signed.items()}
    return {name: centres.pop(name) for name in OF_THE_BLOOD}, centres


def coordinates(point: Point, problem: Problem) -> Coordinates:
    centre, unravel = ravel_pytree(prior_centre(problem))
    chex.assert_equal_shape([point, centre])
    return unravel(point)


def evaluate(at: Coordinates, problem: Problem, weights: Weights) -> Evaluation:
    (p, model), samples = _predict(at, problem), problem.samples
    chex.assert_equal_shape([model.regions, problem.values])
    sampled = product(samples.whole_blood, model.whole_blood) + product(samples.plasma, model.plasma)
    sample_misfit = jnp.log(jnp.maximum(sampled / samples.values, 1e-6))

    derived = (
        p["r_b"] + p["S_mb"],
        p["r_m"] + p["S_bm"],
        p["S_mb"] / p["r_m"],
        model.bolus_area,
        model.decline,
    )
    known = p | dict(zip(DERIVED, derived, strict=True))
    z: ZScores = {
        name: jnp.log(known[name] / centre) / spread for name, (centre, spread) in problem.priors.items()
    }
    z |= {name: (p[name] - centre) / spread for name, (centre, spread) in problem.signed.items()}
    z |= _of_the_blood(z["blood_level"], z["decline"], weights)
    z["curves"] = problem.noise.whiten((model.regions - problem.values) * problem.to_suv, weights.noise)
    z["samples"] = weights.samples * samples.precision * (sample_misfit + weights.sample_errors)
    return Evaluation(z, p, model, sample_misfit)


def log_density(point: Point, problem: Problem, weights: Weights) -> Float[Array, ""]:
    """The log posterior, up to a constant, for a sampler or optimiser of your own.

    `Posterior.point` is its mode under `Posterior.weights`.
    """
    z_scores = evaluate(coordinates(point, problem), problem, weights).z_scores
    return -sum(jnp.sum(z**2) for z in jax.tree.leaves(z_scores)) / jnp.array(2.0)


def predict_at(point: Point, problem: Problem) -> ModelCurves:
    """The input at `problem.design.time` and the regions' curves, in the scan's unit."""
    return _predict(coordinates(point, problem), problem)[1]


def prior_shift(problem: Problem, weights: Weights, shifts: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """What the z-scores gain as the logarithms of some priors' centres move by each row of `shifts`."""
    rows = len(next(iter(shifts.values())))
    moved = {
        name: np.zeros((rows, *np.shape(problem.priors[name].centre))) for name in ("blood_level", "decline")
    }
    z: dict = {name: -shift / problem.priors[name].spread for name, shift in (moved | shifts).items()}
    return z | _of_the_blood(z["blood_level"], z["decline"], weights)


def _of_the_blood(level: Values, decline: Values, weights: Weights) -> dict:
    """Makes the blood's z-scores independent of each other. NumPy in gives NumPy out."""
    level = weights.suv * level
    given_level = (decline[..., None, :] * BLOOD_WHITENING[1:, 1:]).sum(-1) + level[
        ..., None
    ] * BLOOD_WHITENING[1:, 0]
    return {"blood_level": level, "decline": weights.blood * given_level}


def _predict(at: Coordinates, problem: Problem) -> tuple[Parameters, ModelCurves]:
    p = {name: x if name in SIGNED else jnp.exp(x) for name, x in (at[0] | at[1]).items()}
    return p, predict(p | {"blood_level": p["blood_level"] / problem.to_suv}, problem.design)
