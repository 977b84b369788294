"""Our Levenberg-Marquardt beside optimistix's, on the published model with the same Jacobian and starts."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
import optimistix
from jax import Array

from experiments.benchmarks.case import Case, Size
from experiments.benchmarks.mcif import simulated_problems
from petif_jax.compute import product
from petif_jax.mcif.published.model import Target, fit_from, linearized


def cases(size: Size) -> Iterator[Case]:
    if size == "large":  # the scans are fitted one after another, so more of them show nothing new
        return
    problems = simulated_problems(8)
    yield Case(
        "Solver, 8 scans x 16 starts",
        "optimistix",
        lambda: np.array([fit_from(*problem).cost.min() for problem in problems]),
        lambda: np.array([_optimistix_costs(*problem).min() for problem in problems]),
        _agreement,
    )


def _agreement(ours: np.ndarray, theirs: np.ndarray) -> str:
    ratio = ours / theirs
    assert ratio.max() < 1.01, f"best costs over optimistix's: {ratio}"
    return f"best cost over optimistix's: {ratio.min():.3f} to {ratio.max():.3f}"


@jax.jit
def _optimistix_costs(starts: Array, target: Target, lower: Array, upper: Array) -> Array:
    """It takes no bounds, so a sigmoid keeps them."""

    @jax.custom_jvp
    def residuals(point: Array) -> Array:
        return linearized(point, target)[0]

    @residuals.defjvp
    def _(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
        values, slopes = linearized(primals[0], target)
        return values, product(tangents[0], slopes)

    def bounded(free: Array, _: None) -> Array:
        return residuals(lower + (upper - lower) * jax.nn.sigmoid(free))

    def fit(start: Array) -> Array:
        free = jax.scipy.special.logit((start - lower) / (upper - lower))
        method: optimistix.LevenbergMarquardt = optimistix.LevenbergMarquardt(rtol=1e-4, atol=1e-5)
        found: optimistix.Solution = optimistix.least_squares(
            bounded, method, free, max_steps=100, throw=False
        )
        return jnp.nan_to_num(jnp.sum(bounded(found.value, None) ** 2) / 2, nan=jnp.inf)

    return jax.vmap(fit)(starts)
