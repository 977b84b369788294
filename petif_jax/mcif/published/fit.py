"""Fits the published model from many starts, within bounds by species."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import numpy as np

from petif_jax.errors import InputError, naming
from petif_jax.kinetics.padding import pad
from petif_jax.mcif.bolus import Bolus, find_bolus
from petif_jax.mcif.published.model import LINEAR, NAMES, SIGNS, Target, dual_output, fit_from, from_point
from petif_jax.organs import find_organs, required_row
from petif_jax.programs import stored_jit
from petif_jax.scan import Curves

Bounds = Mapping[str, tuple[float, float]]
STARTS = 16
_AMPLITUDES = np.isin(NAMES, ("A1", "A2", "A3"))
_SHARED = {
    **{"A1": (0.5, 200), "A2": (0.01, 2), "A3": (0.005, 1)},  # times the LV's early peak
    **{"L1": (-30, -1), "L2": (-1, -0.05), "L3": (-0.05, -0.001)},
    **{"K1": (0.05, 3), "k2": (0.05, 5), "k3": (0.001, 2), "k4": (0, 0.02)},
}
_BY_SPECIES = {
    "mouse": {"r_b": (0.4, 0.95), "S_mb": (0.03, 0.5), "r_m": (0.3, 0.9), "S_bm": (0.1, 0.65)},
    "rat": {"r_b": (0.45, 1.0), "S_mb": (0.02, 0.45), "r_m": (0.4, 1.0), "S_bm": (0.05, 0.5)},
}
_dual_output = stored_jit(dual_output)


class PaperProblem(NamedTuple):
    """The arguments of `fit_from`, with activity over the LV's early peak."""

    starts: np.ndarray
    target: Target
    lower: np.ndarray
    upper: np.ndarray


class PaperFit(NamedTuple):
    parameters: dict[str, float]  # amplitudes in the scan's unit, tau in seconds, rates per minute
    fitted: dict[str, np.ndarray]  # the two regions' model curves
    converged: bool
    at_bounds: tuple[str, ...]


def fit_paper(
    curves: Curves, species: str, *, bounds: Bounds | None = None, organs: Mapping[str, str] | None = None
) -> PaperFit:
    """The best of `STARTS` fits. `bounds` replaces defaults, in the units of `PaperFit.parameters`."""
    with naming(curves.source):
        found = find_organs(curves.regions, organs)
        problem, peak = paper_problem(curves, found, species, bounds or {})
    solutions = jax.device_get(fit_from(*problem))
    best = np.argmin(solutions.cost)
    point = solutions.parameters[best]
    parameters = np.asarray(from_point(point))
    fitted = peak * np.asarray(_dual_output(parameters, problem.target.edges))[:, problem.target.used]
    held = (
        ((point <= problem.lower) | (point >= problem.upper)) & (problem.lower < problem.upper) & (point != 0)
    )
    return PaperFit(
        dict(zip(NAMES, (parameters * np.where(_AMPLITUDES, peak, 1)).tolist(), strict=True)),
        {
            curves.regions[found[organ]]: curve
            for organ, curve in zip(("lv", "myocardium"), fitted, strict=True)
        },
        bool(solutions.converged[best]),
        tuple(np.array(NAMES)[held].tolist()),
    )


def paper_problem(
    curves: Curves, organs: dict[str, int], species: str, bounds: Bounds, starts: int = STARTS
) -> tuple[PaperProblem, float]:
    """The problem, and the peak by which its curves were divided."""
    heart = {organ: required_row(organ, organs, curves.regions) for organ in ("lv", "myocardium")}
    bolus, frames, values = find_bolus(curves, heart), curves.frames, curves.values[list(heart.values())]
    early = frames.start < bolus.peak + 30
    peak = values[0, early].max()
    lower, upper = _limits(species, bounds, bolus, peak)
    points = lower + (upper - lower) * np.random.default_rng(0).uniform(0.2, 0.8, (starts, len(NAMES)))
    edges = pad(np.unique(frames), repeat=True)
    is_frame = np.searchsorted(edges, frames.start)[:, None] == np.arange(edges.size - 1)
    target = Target(edges, values / peak @ is_frame, is_frame.any(0), early @ is_frame)
    return PaperProblem(points.astype(np.float32), target, lower, upper), peak


def _limits(species: str, bounds: Bounds, bolus: Bolus, peak: float) -> tuple[np.ndarray, np.ndarray]:
    if species not in _BY_SPECIES:
        raise InputError(f"mcif-paper is for mice and rats, not {species!r}")
    limits = {**_SHARED, **_BY_SPECIES[species], "tau": (bolus.onset - 10 - bolus.resolution, bolus.peak)}
    for name, (low, high) in bounds.items():
        if name not in NAMES:
            raise InputError(f"cannot bound {name!r}; the parameters are {', '.join(NAMES)}")
        index = NAMES.index(name)
        signed = SIGNS[index] * np.array([low, high])
        if not (np.isfinite(signed).all() and low <= high) or (name != "tau" and signed.min() < 0):
            sign = "not positive" if SIGNS[index] < 0 else "not negative"
            raise InputError(
                f"the bounds of {name} must be finite, in order and {sign}, not {low:g}:{high:g}"
            )
        limits[name] = (low / peak, high / peak) if _AMPLITUDES[index] else (low, high)
    if limits["tau"][1] > bolus.peak + 120:
        raise InputError(f"the bounds of tau reach far past the bolus at {bolus.peak:g} s")
    table = np.array([limits[name] for name in NAMES]).T
    lower, upper = np.sort(np.where(LINEAR, table, np.log(np.maximum(np.abs(table), 1e-6))), 0)
    return lower.astype(np.float32), upper.astype(np.float32)
