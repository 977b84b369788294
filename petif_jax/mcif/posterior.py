"""The most probable parameters and their uncertainty, as a pure function of data and priors."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike
from jaxtyping import Bool, Float

from petif_jax.compute import product
from petif_jax.kinetics.solver import least_squares, linearize, whitening
from petif_jax.mcif.density import Evaluation, Point, Weights, evaluate, flat_prior, log_density
from petif_jax.mcif.noise import TYPICAL_COUNTS, NoiseLevels, likeliest_levels
from petif_jax.mcif.priors import FLAT, Priors
from petif_jax.mcif.problem import Problem
from petif_jax.mcif.samples import LOG_FACTORS, ROWS, fault_probabilities, likeliest_errors
from petif_jax.programs import stored_jit

_REACH = 10.0  # positive parameters stay within a factor of exp(_REACH) of their prior's centre
# Each round fits, and then estimates the weights again. The first two leave the samples out, to judge them.
# Whether it uses the samples, the solver's tolerance, and its first damping, which is low near the mode:
_ROUNDS = ((0.0, 3e-2, 200.0), (0.0, 1e-3, 1.0), (1.0, 1e-3, 1.0), (1.0, 2e-5, 1.0))
_WIDEST_STEP = 2.0  # the spread that damps a parameter whose prior is flat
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


class _Fitted(NamedTuple):
    """A round's result with each `Evaluation` as one vector, which is far quicker to compile."""

    point: Point
    mode: Float[Array, " values"]
    point_spread: Float[Array, "parameters parameters"]
    spread: Float[Array, "parameters values"]
    converged: Bool[Array, ""]


@jax.jit
def solve(problem: Problem) -> Posterior:
    """Fits what `prepare` gave. It works under `jit`, `vmap` and `grad`.

    `whole_blood`, `point` and `mode` are differentiable in the curves, the samples and the priors. The
    weights and the spread are held as they are.
    """
    problem = _as_floats(problem)
    fixed = jax.lax.stop_gradient(problem)

    def one_round(index: Array, state: tuple) -> tuple:
        last, _, weights, faults = state
        uses_samples, tolerance, damping = jnp.array(_ROUNDS)[index]
        weights = weights._replace(samples=uses_samples)
        fitted = _fit(fixed, weights, last.point, tolerance, damping)
        posterior = _posterior(fixed, fitted, weights, faults)
        found = fault_probabilities(
            fixed.samples, posterior.mode.sample_misfit, posterior.spread.sample_misfit
        )
        faults = jnp.where(uses_samples, faults, found)
        return fitted, weights, _reweighted(fixed, posterior._replace(sample_faults=faults)), faults

    ones, centre = jnp.ones(len(fixed.values)), flat_prior(fixed).centre
    weights = Weights(NoiseLevels(TYPICAL_COUNTS * ones, ones), ones[0], jnp.zeros(ROWS), ones[0], ones[0])
    faults = jnp.zeros((len(fixed.samples.faults), LOG_FACTORS.size))
    start = _unfitted(fixed, weights, centre), weights, weights, faults
    fitted, weights, _, faults = jax.lax.fori_loop(0, len(_ROUNDS), one_round, start)
    return _differentiable(problem, _posterior(fixed, fitted, weights, faults))


@jax.jit
def solve_again(problem: Problem, earlier: Posterior) -> Posterior:
    """Like `solve` for a problem that has changed a little, from an earlier mode and with its weights."""
    problem, earlier = _as_floats((problem, earlier))
    fixed, earlier = jax.lax.stop_gradient((problem, earlier))
    fitted = _fit(fixed, earlier.weights, earlier.point, *_ROUNDS[-1][1:])
    return _differentiable(problem, _posterior(fixed, fitted, earlier.weights, earlier.sample_faults))


solve_on_host = stored_jit(solve)  # gives NumPy's arrays, and is not traced again in a later run


def sample(key: Array, posterior: Posterior, count: int) -> Float[Array, "count parameters"]:
    """Points from the normal approximation, for `predict_at` or as the starts of chains."""
    return posterior.point + product(
        jax.random.normal(key, (count, posterior.point.size)), posterior.point_spread
    )


def _fit(
    problem: Problem, weights: Weights, start: Point, tolerance: ArrayLike, damping: ArrayLike
) -> _Fitted:
    """The mode nearest to `start` and the normal approximation around it, with the weights held."""
    prior, blank = flat_prior(problem), _unfitted(problem, weights, start)
    count = sum(z.size for z in _shapes(problem, weights, start).z_scores.values())  # they come first

    def linearized(point: Point, _: None) -> tuple[Array, ...]:
        values, jacobian = linearize(lambda x, _: ravel_pytree(evaluate(x, problem, weights))[0])(point, _)
        return values[:count], jacobian[:, :count], values, jacobian

    reach = np.where(prior.signed, np.inf, _REACH)
    solution = least_squares(
        linearized,
        start,
        lower=prior.centre - reach,
        upper=prior.centre + reach,
        tolerance=tolerance,
        damping=damping,
        prior_spread=jnp.minimum(prior.spread, _WIDEST_STEP),
        max_steps=150,
        by_products=(blank.mode, blank.spread),
    )
    values, jacobian = solution.by_products
    inverse = whitening(jacobian[:, :count])
    return _Fitted(solution.parameters, values, inverse, product(inverse, jacobian), solution.converged)


def _as_floats(tree: Any) -> Any:
    """A loop must keep its types, and JAX may have been set to float64."""
    return jax.tree.map(lambda part: jnp.asarray(part, float), tree)


def _shapes(problem: Problem, weights: Weights, point: Point) -> Evaluation:
    return jax.eval_shape(evaluate, point, problem, weights)


def _unfitted(problem: Problem, weights: Weights, point: Point) -> _Fitted:
    values = jnp.zeros(sum(leaf.size for leaf in jax.tree.leaves(_shapes(problem, weights, point))))
    return _Fitted(point, values, jnp.diag(0 * point), jnp.outer(0 * point, values), jnp.array(False))


def _posterior(problem: Problem, fitted: _Fitted, weights: Weights, faults: Array) -> Posterior:
    _, by_name = ravel_pytree(jax.tree.map(jnp.zeros_like, _shapes(problem, weights, fitted.point)))
    mode, spread = by_name(fitted.mode), jax.vmap(by_name)(fitted.spread)
    whole_blood = product(mode.curves.whole_blood, problem.design.unit.whole_blood)
    return Posterior(
        whole_blood, fitted.point, mode, fitted.point_spread, spread, weights, faults, fitted.converged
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
        return jax.grad(log_density)(point, moved, weights), evaluate(point, moved, weights)

    _, (push, direct) = jax.jvp(partial(gradient, point), varied(problem), varied(change))
    # Central differences along the posterior's own axes, since an exact Hessian compiles for minutes.
    steps = _HESSIAN_STEP * jnp.stack([spread, -spread])
    ahead, behind = jax.vmap(jax.vmap(lambda step: gradient(point + step, *varied(problem))[0]))(steps)
    curvature = product(behind - ahead, spread.T) / (2 * _HESSIAN_STEP)
    normals = product(jnp.linalg.inv((curvature + curvature.T) / 2), product(spread, push))
    mode = jax.tree.map(lambda own, along: own + jnp.tensordot(normals, along, 1), direct, posterior.spread)
    whole_blood = product(mode.curves.whole_blood, problem.design.unit.whole_blood)
    return posterior, held._replace(whole_blood=whole_blood, point=product(normals, spread), mode=mode)
