"""The most probable parameters and their uncertainty, as a pure function of data and priors."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike
from jaxtyping import Bool, Float

from petif_jax.compute import product
from petif_jax.kinetics.solver import least_squares
from petif_jax.mcif.density import (
    Evaluation,
    Point,
    Weights,
    coordinates,
    evaluate,
    log_density,
    prior_centre,
)
from petif_jax.mcif.model import SIGNED
from petif_jax.mcif.noise import TYPICAL_COUNTS, NoiseLevels, likeliest_levels
from petif_jax.mcif.priors import FLAT, Priors
from petif_jax.mcif.problem import Problem
from petif_jax.mcif.samples import LOG_FACTORS, ROWS, fault_probabilities, likeliest_errors

_REACH = 10.0  # positive parameters stay within a factor of exp(_REACH) of their prior's centre
# Each round fits, and then estimates the weights again. The first two leave the samples out, to judge them.
_USES_SAMPLES = (0.0, 0.0, 1.0, 1.0)
_TOLERANCES = (3e-3, 1e-4, 1e-4, 1e-5)
_IMPLAUSIBLE_SUV = 3.0  # SDs
_HESSIAN_STEP = 0.02  # posterior SDs
_BLOOD_TAILS = 8.0  # Student's degrees of freedom for the blood's decline


class Posterior(NamedTuple):
    """The mode, and the normal approximation around it. Activity is in the scan's unit."""

    whole_blood: Float[Array, " frames"]  # the input's mean in each frame; zero in padding
    point: Point
    mode: Evaluation
    # How `point` and `mode` move with independent unit normals, which lie on a leading axis:
    point_spread: Float[Array, "parameters parameters"]
    spread: Evaluation
    weights: Weights
    sample_faults: Float[Array, "faults factors"]  # see `samples.fault_probabilities`
    converged: Bool[Array, ""]


@jax.jit
def solve(problem: Problem) -> Posterior:
    """Fits what `prepare` gave. It works under `jit`, `vmap` and `grad`.

    `whole_blood`, `point` and `mode` are differentiable in the curves, the samples and the priors. The
    weights and the spread are held as they are.
    """
    fixed = jax.lax.stop_gradient(problem)

    def one_round(state: tuple, settings: tuple[Array, Array]) -> tuple[tuple, Posterior]:
        (start, weights, faults), (uses_samples, tolerance) = state, settings
        posterior = _approximate(fixed, weights._replace(samples=uses_samples), start, tolerance)
        found = fault_probabilities(
            fixed.samples, posterior.mode.sample_misfit, posterior.spread.sample_misfit
        )
        posterior = posterior._replace(sample_faults=jnp.where(uses_samples, faults, found))
        return (posterior.point, _reweighted(fixed, posterior), posterior.sample_faults), posterior

    ones = jnp.ones(len(fixed.values))
    weights = Weights(NoiseLevels(TYPICAL_COUNTS * ones, ones), ones[0], jnp.zeros(ROWS), ones[0], ones[0])
    start = (
        ravel_pytree(prior_centre(fixed))[0],
        weights,
        jnp.zeros((len(fixed.samples.faults), LOG_FACTORS.size)),
    )
    _, rounds = jax.lax.scan(one_round, start, (jnp.array(_USES_SAMPLES), jnp.array(_TOLERANCES)))
    return _differentiable(problem, jax.tree.map(lambda part: part[-1], rounds))


@jax.jit
def solve_again(problem: Problem, earlier: Posterior) -> Posterior:
    """Like `solve` for a problem that has changed a little, from an earlier mode and with its weights."""
    fixed, earlier = jax.lax.stop_gradient((problem, earlier))
    posterior = _approximate(fixed, earlier.weights, earlier.point, _TOLERANCES[-1])
    return _differentiable(problem, posterior._replace(sample_faults=earlier.sample_faults))


def sample(key: Array, posterior: Posterior, count: int) -> Float[Array, "count parameters"]:
    """Points from the normal approximation, for `predict_at` or as the starts of chains."""
    return posterior.point + product(
        jax.random.normal(key, (count, posterior.point.size)), posterior.point_spread
    )


def _approximate(problem: Problem, weights: Weights, start: Point, tolerance: ArrayLike) -> Posterior:
    """The mode nearest to `start` and the normal approximation around it, with the weights held."""
    centre, unravel = ravel_pytree(prior_centre(problem))
    shapes = jax.eval_shape(evaluate, prior_centre(problem), problem, weights)
    blank, as_evaluation = ravel_pytree(jax.tree.map(jnp.zeros_like, shapes))
    count = sum(z.size for z in shapes.z_scores.values())  # they come first in an `Evaluation`

    def linearized(point: Point, _: None) -> tuple[Array, ...]:
        def flat(blood: Array, rest: Array) -> Array:
            at = as_blood(blood), as_rest(rest)
            return ravel_pytree(evaluate(at, problem, weights))[0]

        (blood, as_blood), (rest, as_rest) = map(ravel_pytree, unravel(point))
        # The blood's few parameters are taken apart from the rest, which then skip the costly convolution.
        values, slope = jax.linearize(partial(flat, blood), rest)
        jacobian = jnp.vstack([jax.jacfwd(flat)(blood, rest).T, jax.vmap(slope)(jnp.eye(rest.size))])
        return values[:count], jacobian[:, :count], values, jacobian

    reach = ravel_pytree([
        {name: jnp.full_like(x, jnp.inf if name in SIGNED else _REACH) for name, x in part.items()}
        for part in prior_centre(problem)
    ])[0]  # fmt: skip
    solution = least_squares(
        linearized,
        start,
        lower=centre - reach,
        upper=centre + reach,
        tolerance=tolerance,
        max_steps=150,
        by_products=(blank, jnp.zeros((start.size, blank.size))),
    )
    values, jacobian = solution.by_products
    root = jnp.linalg.qr(jacobian[:, :count].T, mode="r")
    inverse = jax.scipy.linalg.solve_triangular(root, jnp.eye(start.size), trans="T")
    mode, spread = as_evaluation(values), jax.vmap(as_evaluation)(product(inverse, jacobian))
    whole_blood = product(mode.curves.whole_blood, problem.design.unit.whole_blood)
    return Posterior(
        whole_blood, solution.parameters, mode, inverse, spread, weights, blank[:0], solution.converged
    )


def _reweighted(problem: Problem, posterior: Posterior) -> Weights:
    """One step of expectation maximisation. A z-score's expected square includes its posterior variance."""
    weights, z_scores = posterior.weights, posterior.mode.z_scores
    squares = jax.tree.map(
        lambda z, spread: z**2 + jnp.sum(spread**2, 0), z_scores, posterior.spread.z_scores
    )
    distance = squares["decline"].sum() / weights.blood**2
    return weights._replace(
        noise=likeliest_levels(problem.noise, squares["curves"] * problem.noise.variance(weights.noise)),
        sample_errors=likeliest_errors(problem.samples, posterior.sample_faults),
        suv=jnp.where(jnp.abs(z_scores["blood_level"]) > _IMPLAUSIBLE_SUV, 1 / FLAT, weights.suv),
        blood=jnp.sqrt((_BLOOD_TAILS + squares["decline"].size) / (_BLOOD_TAILS + distance)),
    )


@jax.custom_jvp
def _differentiable(problem: Problem, posterior: Posterior) -> Posterior:
    return posterior


@_differentiable.defjvp
def _implicit_derivative(primals: tuple[Problem, Posterior], tangents: tuple) -> tuple[Posterior, Posterior]:
    """The density's gradient stays zero at the mode, so the solver's steps need not be differentiated."""
    (problem, posterior), (change, held) = primals, tangents
    point, weights, spread = posterior.point, posterior.weights, posterior.point_spread

    def varied(one: Problem) -> tuple:
        return one.values, one.priors, one.signed, one.samples.values

    def gradient(point: Point, values: Array, priors: Priors, signed: Priors, sampled: Array) -> tuple:
        samples = problem.samples._replace(values=sampled)
        moved = problem._replace(values=values, priors=priors, signed=signed, samples=samples)
        return jax.grad(log_density)(point, moved, weights), evaluate(
            coordinates(point, moved), moved, weights
        )

    _, (push, direct) = jax.jvp(partial(gradient, point), varied(problem), varied(change))
    # Central differences along the posterior's own axes, since an exact Hessian compiles for minutes.
    steps = _HESSIAN_STEP * jnp.stack([spread, -spread])
    ahead, behind = jax.vmap(jax.vmap(lambda step: gradient(point + step, *varied(problem))[0]))(steps)
    curvature = product(behind - ahead, spread.T) / (2 * _HESSIAN_STEP)
    normals = product(jnp.linalg.inv((curvature + curvature.T) / 2), product(spread, push))
    mode = jax.tree.map(lambda own, along: own + jnp.tensordot(normals, along, 1), direct, posterior.spread)
    whole_blood = product(mode.curves.whole_blood, problem.design.unit.whole_blood)
    return posterior, held._replace(whole_blood=whole_blood, point=product(normals, spread), mode=mode)
