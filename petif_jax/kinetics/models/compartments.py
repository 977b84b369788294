"""The weighted least-squares fit, and its intervals, that all compartment models share."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float
from scipy.special import stdtrit

from petif_jax.arrays import Scalar, Values
from petif_jax.compute import in_chunks
from petif_jax.findings import Finding
from petif_jax.findings.regions import Region
from petif_jax.kinetics.draws import draw_rows, responses_by_row
from petif_jax.kinetics.models.shape import Fit, Parameters, Tissues
from petif_jax.kinetics.padding import pad, pad_times
from petif_jax.kinetics.sampled import Input, Responses, responses
from petif_jax.kinetics.solver import Solution, least_squares, linearize
from petif_jax.programs import stored_jit

_UPPER = {"K1": 10.0, "k2": 20.0, "k3": 5.0, "k4": 0.5, "vB": 0.99}  # far above a mouse liver's or kidney's
_STARTS = {  # like a brain, a liver and a heart
    "K1": (0.15, 0.8, 0.8),
    "k2": (0.4, 1.2, 0.8),
    "k3": (0.05, 0.02, 0.3),
    "k4": (0.01, 0.005, 0.002),
    "vB": (0.05, 0.2, 0.3),
}
_MISFIT = 0.15  # the root mean square residual, over the curve's peak
_TAIL_MISFIT = 0.1  # over the last frames, whose level VT follows
_DRAWS = 128  # of the input; they give its share of an interval to 6%
_CHUNK = 4


class Compartments(NamedTuple):
    title: str
    names: tuple[str, ...]  # of the fitted parameters
    predict: Callable[[Parameters, Responses], Array]
    derive: Callable[[Parameters], dict[str, Scalar]]  # what follows from them, such as Ki or VT

    def curve(self, x: Float[Values, " parameters"], table: Responses) -> Float[Array, " frames"]:
        return self.predict(dict(zip(self.names, x, strict=True)), table)

    def reported(self, x: Float[Values, " parameters"]) -> dict[str, Scalar]:
        fitted = dict(zip(self.names, x, strict=True))
        return fitted | self.derive(fitted)


class _Optimum(NamedTuple):
    solution: Solution
    curve: Float[Values, " frames"]
    jacobian: Float[Values, "frames parameters"]
    values: dict[str, Scalar]
    gradients: dict[str, Float[Values, " parameters"]]


def fit_compartments(model: Compartments, tissues: Tissues) -> list[Fit]:
    """Fits each region from three starts, and keeps the best of the delays for it. Weights follow counts."""
    values, frames, count = tissues.values, pad_times(tissues.frames), tissues.late.size
    size = np.abs(values).max(-1, keepdims=True)
    weights = np.sqrt(tissues.frames.duration / (np.abs(values) + 0.2 * size + 1e-30) / (size + 1e-30))
    time, whole_blood, plasma = tissues.inputs
    tables = None
    if not (whole_blood == whole_blood[0]).all():
        rows = draw_rows(len(whole_blood), _DRAWS)
        tables = responses_by_row(Input(time, whole_blood[rows], plasma[rows]), tissues.frames)

    def at(delay: float) -> _Optimum:
        if tables and not delay:
            table = jax.tree.map(lambda part: part[0], tables)
        else:
            table = responses(pad_times(Input(time, whole_blood[0], plasma[0])), frames, np.float32(delay))
        return in_chunks(partial(_solve, model, table), pad(values), pad(weights), size=_CHUNK)

    tried = jax.tree.map(lambda *parts: np.concatenate(parts, 1), *map(at, tissues.delays))
    best = jax.tree.map(lambda part: part[np.arange(len(values)), tried.solution.cost.argmin(1)], tried)
    shifts = np.zeros((len(values), 1, count))
    if tables:
        curves = in_chunks(partial(_curves_by_draw, model, tables), best.solution.parameters, size=_CHUNK)
        shifts = (curves[:, 1:] - curves[:, :1])[..., :count]

    fits = []
    for row, observed in enumerate(values):
        optimum = jax.tree.map(lambda part, row=row: np.asarray(part[row], float), best)
        optimum = optimum._replace(curve=optimum.curve[:count], jacobian=optimum.jacobian[:count])
        found = {name: float(value) for name, value in optimum.values.items() if np.isfinite(value)}
        if len(whole_blood) > 1:
            found |= _intervals(model, optimum, tissues, observed, weights[row], shifts[row])
        fits.append(Fit(found, _findings(model, optimum, tissues, observed, found), optimum.curve))
    return fits


@partial(stored_jit, static_argnames="model")
def _solve(
    model: Compartments,
    table: Responses,
    values: Float[Values, "regions frames"],
    weights: Float[Values, "regions frames"],
) -> _Optimum:
    """Every region from every start."""
    chex.assert_shape([values, weights], (None, *table.plasma.shape))
    starts = jnp.array([_STARTS[name] for name in model.names]).T
    upper = jnp.array([_UPPER[name] for name in model.names])

    def one(start: Array, values: Values, weights: Values) -> _Optimum:
        linearized = linearize(lambda x, _: (model.curve(x, table) - values) * weights)
        solution = least_squares(linearized, start, lower=0.0, upper=upper, max_steps=200)
        x = solution.parameters
        curve, jacobian = linearize(model.curve)(x, table)
        return _Optimum(solution, curve, jacobian.T, model.reported(x), jax.jacfwd(model.reported)(x))

    return jax.vmap(jax.vmap(one, (0, None, None)), (None, 0, 0))(starts, values, weights)


@partial(stored_jit, static_argnames="model")
def _curves_by_draw(
    model: Compartments, tables: Responses, parameters: Float[Values, "regions parameters"]
) -> Float[Array, "regions draws frames"]:
    chex.assert_shape(parameters, (None, len(model.names)))
    return jax.vmap(jax.vmap(model.curve, (None, 0)), (0, None))(parameters, tables)


def _intervals(
    model: Compartments,
    optimum: _Optimum,
    tissues: Tissues,
    observed: np.ndarray,
    weights: np.ndarray,
    shifts: np.ndarray,
) -> dict[str, float]:
    """95% intervals by the delta method, from the residuals and from the `shifts` of the input's draws."""
    jacobian, ranges = np.asarray(optimum.jacobian), [_UPPER[name] for name in model.names]
    if len(tissues.delays) > 1:  # the delay was fitted too
        jacobian = np.column_stack([jacobian, np.gradient(optimum.curve, tissues.frames.middle)])
        ranges.append(np.ptp(tissues.delays))
    jacobian, residuals = jacobian * weights[:, None], np.asarray(observed - optimum.curve) * weights
    freedom = len(residuals) - len(ranges)
    if freedom < 1 or not np.isfinite(jacobian).all():
        return {}
    variance = residuals @ residuals / freedom + 1e-12
    # Its bounds are all that is known of a parameter that the curve does not determine.
    inverse = np.linalg.inv(jacobian.T @ jacobian + np.diag(variance / np.square(ranges)))
    influence = inverse @ jacobian.T
    # The weights are rough, so the sandwich estimate (HC2) holds where it is the larger.
    errors = residuals / np.sqrt(1 - np.minimum(np.sum(jacobian * influence.T, 1), 0.9))
    # Residuals that come in runs hold less information than their number.
    runs = np.clip(residuals[1:] @ residuals[:-1] / (variance * freedom), 0, 0.9)

    found = {}
    for name, gradient in optimum.gradients.items():
        value, gradient = float(optimum.values[name]), np.pad(gradient, (0, len(ranges) - len(gradient)))
        if not np.isfinite([value, *gradient]).all():
            continue
        effect = gradient @ influence
        noise = max(variance * gradient @ inverse @ gradient, np.sum((effect * errors) ** 2))
        half = np.hypot(
            stdtrit(freedom, 0.975) * np.sqrt(noise * (1 + runs) / (1 - runs)),
            1.96 * np.sqrt(np.mean((shifts * weights @ effect) ** 2)),
        )
        found[f"{name}_low"] = max(value - half, 0.0)
        # A positive parameter's error is skewed upward, and VT has no bound once k2 or k4 may be zero.
        if half < value or name != "VT":
            found[f"{name}_high"] = min(
                value + half + half**2 / max(value, half, 1e-30), _UPPER.get(name, np.inf)
            )
    return found


def _findings(
    model: Compartments, optimum: _Optimum, tissues: Tissues, observed: np.ndarray, found: dict[str, float]
) -> tuple[Finding, ...]:
    residuals, findings = np.asarray(observed - optimum.curve), []
    poor = np.average(residuals**2, weights=tissues.frames.duration) > (_MISFIT * np.abs(observed).max()) ** 2
    if tissues.reversible:
        poor |= abs(residuals[-3:].sum()) > _TAIL_MISFIT * abs(observed[-3:].sum())
    if poor or not optimum.solution.converged:
        findings.append(Region.POOR_FIT(model=model.title))
    gives_vt = tissues.reversible and "VT" in optimum.values
    if gives_vt and ("VT" not in found or ("VT_low" in found and "VT_high" not in found)):
        findings.append(Region.VT_NOT_DETERMINED())
    bounded = [name for name in model.names if optimum.values[name] >= np.float32(_UPPER[name])]
    if bounded and gives_vt and set(bounded) <= {"k3", "k4"}:
        findings.append(Region.ONE_TISSUE_SUFFICES())
    elif bounded:
        findings.append(Region.AT_BOUND(parameters=", ".join(bounded)))
    return tuple(findings)
