"""The default fit beside SciPy on the same posterior."""

from collections.abc import Iterator

import jax
import numpy as np
from jax.flatten_util import ravel_pytree
from scipy.optimize import least_squares

from experiments.benchmarks.case import Case, Size
from petif_jax import mcif
from petif_jax.compute import in_threads
from petif_jax.mcif.density import Weights, evaluate, flat_prior
from petif_jax.mcif.posterior import solve_on_host
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.curves import simulate_curves

_PEER_SCANS = 8


def simulated_problems(count: int) -> list[mcif.Problem]:
    rng = np.random.default_rng(4200)
    return [
        mcif.prepare(simulate_curves(rng, one).scan, "mouse") for one in draw_animals(rng, "mouse", count)
    ]


def cases(size: Size) -> Iterator[Case]:
    problems = simulated_problems(_PEER_SCANS if size == "small" else 128)
    shared: list[mcif.Posterior] = []

    def ours() -> list[mcif.Posterior]:
        with jax.default_device("cpu"):
            shared[:] = in_threads(solve_on_host, problems)
        return shared

    def theirs() -> list[float]:
        """It is given the noise levels that ours has to find."""
        return [
            _scipy_cost(*pair)
            for pair in zip(problems[:_PEER_SCANS], (p.weights for p in shared), strict=False)
        ]

    def agreement(posteriors: list[mcif.Posterior], costs: list[float]) -> str:
        own = [sum(np.sum(z**2) for z in one.mode.z_scores.values()) / 2 for one in posteriors[:_PEER_SCANS]]
        excess = np.max(np.subtract(own, costs))
        assert excess < 0.05, f"log density below SciPy's by {excess}"
        return f"log density at most {excess:.3f} below SciPy's"

    path = f"default fit, {len(problems)} scans"
    yield Case(path, "SciPy least_squares", ours, theirs, agreement, peer_share=_PEER_SCANS / len(problems))


@jax.jit
def _residuals(point: jax.Array, problem: mcif.Problem, weights: Weights) -> jax.Array:
    return ravel_pytree(evaluate(point, problem, weights).z_scores)[0]


def _scipy_cost(problem: mcif.Problem, weights: Weights) -> float:
    """With our compiled residuals, in the float64 that its finite differences need, and our stopping rule."""
    with jax.enable_x64(True), jax.default_device("cpu"):
        given = jax.device_put(jax.tree.map(lambda part: np.asarray(part, float), (problem, weights)))
        prior = flat_prior(given[0])
        return least_squares(
            lambda point: np.asarray(_residuals(point, *given)), prior.centre, x_scale=prior.spread, ftol=1e-5
        ).cost
