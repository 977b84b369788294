"""The posterior density of the default model, as a sum of squared z-scores."""

from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from jaxtyping import Float

from petif_jax.arrays import Scalar, Values
from petif_jax.compute import product
from petif_jax.mcif.model import SIGNED, ModelCurves, Parameters, predict
from petif_jax.mcif.noise import NoiseLevels
from petif_jax.mcif.priors import BLOOD_WHITENING, DERIVED
from petif_jax.mcif.problem import Problem

Point = Float[Array, " parameters"]  # as one vector; logarithms where they are positive
ZScores = dict[str, Values]  # of the "curves", the "samples" and each prior


class Weights(NamedTuple):
    """How far each piece of evidence is trusted. `solve` estimates them with the parameters."""

    noise: NoiseLevels
    samples: Scalar  # 1, or 0 to leave them out
    sample_errors: Float[Values, " samples"]  # logarithms of the factors that they are taken to be off by
    suv: Scalar  # 1, or near 0 where the blood's SUV is so far out that its prior would only mislead
    blood: Scalar  # on the prior of the blood's decline; below 1 for an animal that is unlike it


class FlatPrior(NamedTuple):
    """The normal prior on a `Point`."""

    centre: Point
    spread: Point
    signed: np.ndarray  # marks the entries that are no logarithms
    unravel: Callable[[Point], dict[str, Any]]  # gives a point's entries by name


class Evaluation(NamedTuple):
    z_scores: ZScores
    parameters: Parameters
    curves: ModelCurves  # in the scan's unit
    sample_misfit: Float[Array, " samples"]  # the logarithm of the input over each sample


def flat_prior(problem: Problem) -> FlatPrior:
    positive = {name: prior for name, prior in problem.priors.items() if name not in DERIVED}
    priors = positive | problem.signed
    centre, unravel = ravel_pytree({name: prior.centre for name, prior in priors.items()})
    spread, _ = ravel_pytree({name: jnp.broadcast_arrays(*prior)[1] for name, prior in priors.items()})
    signed = np.concatenate([[name in SIGNED] * np.size(priors[name].centre) for name in sorted(priors)])
    return FlatPrior(
        jnp.where(signed, centre, jnp.log(jnp.where(signed, 1, centre))), spread, signed, unravel
    )


@jax.jit
def evaluate(point: Point, problem: Problem, weights: Weights) -> Evaluation:
    prior, samples = flat_prior(problem), problem.samples
    p, model = _predict(point, prior, problem)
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
    z: ZScores = prior.unravel((point - prior.centre) / prior.spread)
    for name, value in zip(DERIVED, derived, strict=True):
        z[name] = jnp.log(value / problem.priors[name].centre) / problem.priors[name].spread
    z |= _of_the_blood(z["blood_level"], z["decline"], weights)
    z["curves"] = problem.noise.whiten((model.regions - problem.values) * problem.to_suv, weights.noise)
    z["samples"] = weights.samples * samples.precision * (sample_misfit + weights.sample_errors)
    return Evaluation(z, p, model, sample_misfit)


def log_density(point: Point, problem: Problem, weights: Weights) -> Float[Array, ""]:
    """The log posterior, up to a constant, for a sampler or optimiser of your own.

    `Posterior.point` is its mode under `Posterior.weights`.
    """
    z_scores = evaluate(point, problem, weights).z_scores
    return -sum(jnp.sum(z**2) for z in jax.tree.leaves(z_scores)) / jnp.array(2.0)


def predict_at(point: Point, problem: Problem) -> ModelCurves:
    """The input at `problem.design.time` and the regions' curves, in the scan's unit."""
    return _predict(point, flat_prior(problem), problem)[1]


def prior_shift(problem: Problem, weights: Weights, shifts: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """What the z-scores gain as the logarithms of some priors' centres move by each row of `shifts`."""
    rows = shifts["decline"].shape[:-1]
    moved = {"blood_level": np.zeros(rows)}
    z: dict = {name: -shift / problem.priors[name].spread for name, shift in (moved | shifts).items()}
    return z | _of_the_blood(z["blood_level"], z["decline"], weights)


def _of_the_blood(level: Values, decline: Values, weights: Weights) -> dict:
    """Makes the blood's z-scores independent of each other. NumPy in gives NumPy out."""
    level = weights.suv * level
    with jax.default_matmul_precision("highest"):
        given_level = decline @ BLOOD_WHITENING[1:, 1:].T + level[..., None] * BLOOD_WHITENING[1:, 0]
    return {"blood_level": level, "decline": weights.blood * given_level}


def _predict(point: Point, prior: FlatPrior, problem: Problem) -> tuple[Parameters, ModelCurves]:
    chex.assert_equal_shape([point, prior.centre])
    p = prior.unravel(jnp.where(prior.signed, point, jnp.exp(jnp.where(prior.signed, 0, point))))
    return p, predict(p | {"blood_level": p["blood_level"] / problem.to_suv}, problem.design)
