"""Fits of the published model, beside SciPy on the same closed form, bounds and starts."""

from collections.abc import Iterator

import jax
import numpy as np
from scipy.optimize import least_squares

from experiments.benchmarks.case import Case, Size
from petif_jax.compute import in_chunks
from petif_jax.mcif.published.fit import PaperProblem, paper_problem
from petif_jax.mcif.published.model import LINEAR, SIGNS, Target, fit_from
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.curves import simulate_curves

_PEER_SCANS = 8
_fit_scans = jax.jit(jax.vmap(fit_from))


def simulated_problems(count: int) -> list[PaperProblem]:
    """Mice and rats by turns."""
    rng = np.random.default_rng(4100)
    pairs = zip(*(draw_animals(rng, species, count // 2) for species in ("mouse", "rat")), strict=True)
    return [
        paper_problem(simulate_curves(rng, animal).scan, {"lv": 0, "myocardium": 1}, animal.species, {})[0]
        for pair in pairs
        for animal in pair
    ]


def cases(size: Size) -> Iterator[Case]:
    on_cpu = jax.default_backend() == "cpu"
    count = _PEER_SCANS if size == "small" else 64 if on_cpu else 512
    problems = simulated_problems(count)
    by_species = [jax.tree.map(lambda *parts: np.stack(parts), *problems[first::2]) for first in (0, 1)]

    def ours() -> np.ndarray:
        """A CPU is fastest with one scan's starts in its cache, and a GPU with all scans at once."""
        fits = [in_chunks(_fit_scans, *group, size=1 if on_cpu else count // 2) for group in by_species]
        return np.stack([fit.parameters for fit in fits], 1).reshape(count, -1, len(SIGNS))

    def cost(points: np.ndarray, problem: PaperProblem) -> list[float]:
        return [np.sum(numpy_residuals(point, unpadded(problem.target)) ** 2) for point in points]

    def agreement(*results: np.ndarray | list[np.ndarray]) -> str:
        costs = np.array([list(map(cost, result, problems[:_PEER_SCANS])) for result in results])
        best, each = costs[0].min(1) / costs[1].min(1), np.median(costs[0] / costs[1])
        assert best.max() < 1.001, f"best costs over SciPy's: {best}"
        return f"cost over SciPy's: best start at most {best.max():.4f}, median start {each:.4f}"

    yield Case(
        f"MCIF, {count} scans x {len(problems[0].starts)} starts",
        "SciPy least_squares",
        ours,
        lambda: [scipy_fits(problem) for problem in problems[:_PEER_SCANS]],
        agreement,
        peer_share=_PEER_SCANS / count,
    )


def scipy_fits(problem: PaperProblem) -> np.ndarray:
    """With our own stopping rule; SciPy's default of 1e-8 would only make it slower."""
    bounds, args = (problem.lower.astype(float), problem.upper.astype(float)), [unpadded(problem.target)]
    fits = (
        least_squares(numpy_residuals, x, bounds=bounds, args=args, ftol=1e-5)
        for x in problem.starts.astype(float)
    )
    return np.array([fit.x for fit in fits])


def unpadded(target: Target) -> Target:
    """For frames with no gaps between them."""
    return Target(np.unique(target.edges), *(array[..., target.used] for array in target[1:]))


def numpy_residuals(point: np.ndarray, target: Target) -> np.ndarray:
    """The textbook partial fractions in float64, which is the fastest way to write the model for SciPy."""
    point = point.astype(float)
    p = np.where(LINEAR, point, SIGNS * np.exp(np.minimum(point, 20)))
    a1, a2, a3, l1, l2, l3, tau, k1, k2, k3, k4, r_b, s_mb, r_m, s_bm = p.tolist()
    total = k2 + k3 + k4
    gap = (total**2 - 4 * k2 * k4) ** 0.5
    decay = np.array([max((total - gap) / 2, 1e-9), (total + gap) / 2])
    amplitudes = k1 / gap * np.array([k3 + k4 - decay[0], decay[1] - k3 - k4])
    rates, heights = np.array([-l1, -l2, -l3]), np.array([-a2 - a3, a2, a3])

    u = np.maximum(target.edges - tau, 0) / 60
    every = np.concatenate([rates, decay])[:, None]
    areas = -np.expm1(-every * u) / every
    ramp = (areas[0] - u * np.exp(l1 * u)) / -l1
    inverse = 1 / (decay[:, None] - rates)
    weights = heights * inverse
    weights[:, 0] -= a1 * inverse[:, 0] ** 2
    wall = np.concatenate([amplitudes @ weights, -amplitudes * weights.sum(1)]) @ areas
    wall += a1 * (amplitudes @ inverse[:, 0]) * ramp
    both = np.array([[r_b, s_mb], [s_bm, r_m]]) @ np.array([heights @ areas[:3] + a1 * ramp, wall])
    model = (both[:, 1:] - both[:, :-1]) * (60 / (target.edges[1:] - target.edges[:-1]))
    peaks = model[:, target.early].max(1) - target.values[:, target.early].max(1)
    return np.concatenate([(model - target.values).ravel(), peaks])
