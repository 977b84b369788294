"""The one least-squares solver: Levenberg-Marquardt within bounds, safe under jit and vmap."""

from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from petif_jax.compute import product

Residuals = Callable[[Array, Any], Array]
Linearized = Callable[[Array, Any], tuple]  # residuals (m,), their Jacobian (n, m), and any by-products
_LARGEST_UNROLLED = 8
_LEAST_ON_PRIOR = 0.3  # Gauss-Newton overshoots where the prior is all that holds a parameter


class Solution(NamedTuple):
    parameters: Array
    cost: Array  # half the sum of squared residuals
    converged: Array
    steps: Array
    by_products: tuple = ()  # those at `parameters`


class _Point(NamedTuple):
    parameters: Array
    cost: Array
    gradient: Array
    curvature: Array  # Gauss-Newton
    by_products: tuple


class _State(NamedTuple):
    best: _Point
    trial: Array
    promised: Array  # the fall in cost that the linear model expects at `trial`
    damping: Array
    scale: Array
    converged: Array
    steps: Array


def linearize(residuals: Residuals) -> Linearized:
    """Forward-mode slopes, for models that have no cheaper way to them."""

    def linearized(parameters: Array, args: Any) -> tuple[Array, Array]:
        values, slope = jax.linearize(lambda x: residuals(x, args), parameters)
        return values, jax.vmap(slope)(jnp.eye(parameters.size, dtype=parameters.dtype))

    return linearized


def least_squares(
    linearized: Linearized,
    start: Array,
    args: Any = None,
    *,
    lower: ArrayLike = -jnp.inf,
    upper: ArrayLike = jnp.inf,
    tolerance: ArrayLike = 1e-5,
    damping: ArrayLike = 0.05,
    prior_spread: Array | None = None,
    max_steps: int = 100,
    by_products: tuple = (),
) -> Solution:
    """Minimises from `start` until a step can lower the cost by no more than `tolerance` of itself.

    `damping` is a share of each parameter's curvature or, given `prior_spread`, of its prior's precision.
    That halves the steps of a posterior, whose narrow valleys it leaves undamped.
    `by_products` are arrays of the shapes that `linearized` gives after its first two.
    """
    least = 1e-7 if prior_spread is None else _LEAST_ON_PRIOR

    def step(state: _State) -> _State:
        values, slopes, *others = linearized(state.trial, args)
        chex.assert_shape(slopes, (*start.shape, *values.shape))
        # One product gives the cost, the gradient and the curvature.
        stacked = jnp.concatenate([slopes, values[None]])
        gram = product(stacked, stacked.T)
        tried = _Point(state.trial, gram[-1, -1] / 2, gram[-1, :-1], gram[:-1, :-1], tuple(others))
        gained = state.best.cost - tried.cost
        better = (gained > 0) & jnp.isfinite(jnp.trace(gram))
        best = jax.tree.map(lambda new, old: jnp.where(better, new, old), tried, state.best)

        agreement = jnp.clip(gained / state.promised, 0, 1)
        easing = jnp.maximum(0.2, 1 - (2 * agreement - 1) ** 3)
        damping = jnp.clip(state.damping * jnp.where(better, easing, 4), least, 1e10)
        scale = jnp.maximum(0.5 * state.scale, jnp.diag(best.curvature))
        metric = scale + 1e-9 * scale.max() + 1e-30 if prior_spread is None else prior_spread**-2
        trial, promised = _propose(best, damping * metric, lower, upper)
        small = tolerance * best.cost
        converged = (jnp.abs(promised) <= small) & (gained <= small)
        return _State(best, trial, jnp.maximum(promised, 1e-30), damping, scale, converged, state.steps + 1)

    start = jnp.clip(start, lower, upper)
    zero, one = jnp.zeros_like(start), jnp.ones((), start.dtype)
    unknown = _Point(start, one * jnp.inf, zero, jnp.diag(zero), by_products)
    state = _State(unknown, start, one, one * damping, zero, jnp.array(False), jnp.array(0))
    state = jax.lax.while_loop(lambda s: ~s.converged & (s.steps < max_steps), step, state)
    return Solution(
        state.best.parameters, state.best.cost, state.converged, state.steps, state.best.by_products
    )


def _propose(point: _Point, damping: Array, lower: ArrayLike, upper: ArrayLike) -> tuple[Array, Array]:
    x, gradient = point.parameters, point.gradient

    def solve(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        trial, free, rounds = state
        held = jnp.where(free, 0, trial - x)
        system = jnp.where(free[:, None] & free, point.curvature, 0) + jnp.diag(damping)
        pull = jnp.where(free, gradient + jnp.sum(point.curvature * held, -1), 0)
        trial = jnp.clip(
            jnp.where(free, x - solve_positive(system, pull[:, None])[:, 0], trial), lower, upper
        )
        inside = free & (trial > lower) & (trial < upper)
        return trial, inside, jnp.where((inside == free).all(), 0, rounds - 1)

    # A parameter that meets its bound stays there, and the others are solved for again: merely cutting
    # the step short would throw it out of a narrow valley.
    free = ~(((x <= lower) & (gradient > 0)) | ((x >= upper) & (gradient < 0)))
    trial = jax.lax.while_loop(lambda state: state[2] > 0, solve, (x, free, jnp.array(2)))[0]
    move = trial - x
    return trial, -jnp.sum(move * (gradient + jnp.sum(point.curvature * move, -1) / 2))


def solve_positive(matrix: Array, columns: Array) -> Array:
    """Solves a positive definite system by elimination.

    Not by LAPACK: its batched calls wait on XLA's thread pool, and two at once can deadlock on two cores.
    """

    def eliminate(i: Array, rows: Array) -> Array:
        pivot = rows[i] / rows[i, i]
        return jnp.where(jnp.arange(size)[:, None] == i, pivot, rows - rows[:, i][:, None] * pivot)

    size, rows = len(matrix), jnp.concatenate([matrix, columns], 1)
    return jax.lax.fori_loop(0, size, eliminate, rows, unroll=size <= _LARGEST_UNROLLED)[:, size:]


def whitening(slopes: Array) -> Array:
    """The lower triangular W that makes the rows of W `slopes` orthonormal, so that W'W is the covariance.

    By modified Gram-Schmidt, since the curvature itself would lose half of float32's digits.
    """
    size, count = slopes.shape
    index, is_slope = jnp.arange(size)[:, None], jnp.arange(count + size) < count

    def project(i: Array, rows: Array) -> Array:
        overlaps = product(rows, rows[i] * is_slope)[:, None]
        later = rows - (index > i) * overlaps / overlaps[i] * rows[i]
        return jnp.where(index == i, rows * jax.lax.rsqrt(overlaps[i]), later)

    return jax.lax.fori_loop(0, size, project, jnp.hstack([slopes, jnp.eye(size)]))[:, count:]
