"""The published 15-parameter dual-output model and its two costs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from petif_jax.kinetics.inputs import Feng, feng_term_means
from petif_jax.kinetics.sampled import product
from petif_jax.kinetics.solver import Solution, least_squares
from petif_jax.kinetics.two_tissue import Rates, impulse_response
from petif_jax.kinetics.types import Values
from petif_jax.mcif.priors import MIXING

NAMES = (*Feng._fields, *Rates._fields, *MIXING)
# The solver works on logarithms, which straighten the valleys where one parameter trades against another.
LINEAR = np.isin(NAMES, ("tau", "k4"))
SIGNS = np.where(np.isin(NAMES, ("L1", "L2", "L3")), -1.0, 1.0)


class Target(NamedTuple):
    """The LV and the myocardium between consecutive edges."""

    edges: Values  # (intervals + 1,), seconds
    values: Values  # (2, intervals)
    used: Values  # (intervals,): False for a gap between frames and for padding
    early: Values  # (intervals,): where the peaks are looked for


def from_point(point: Array) -> Array:
    """The parameters, in the order of `NAMES`, that a solver's point stands for."""
    return jnp.where(LINEAR, point, SIGNS * jnp.exp(jnp.where(LINEAR, 0, point)))


def dual_output(parameters: Array, edges: Array) -> Array:
    """Means of the LV and the myocardium between `edges`, shape (2, intervals)."""
    weights, timing = _factors(parameters)
    return product(weights, _shapes(timing, edges))


def _factors(parameters: Array) -> tuple[Array, tuple[Array, Array, Array]]:
    """Each region's weights on the 12 `_shapes`, and the rates and delay that set those."""
    feng, (r_b, s_mb, r_m, s_bm) = Feng(*parameters[:7]), parameters[11:]
    amplitudes, decay = impulse_response(Rates(*parameters[7:11]))
    shares = jnp.stack([jnp.append(r_b, s_mb * amplitudes), jnp.append(s_bm, r_m * amplitudes)])
    return (shares[..., None] * feng.amplitudes).reshape(2, -1), (feng.rates, decay, parameters[6])


def _shapes(timing: tuple[Array, Array, Array], edges: Array) -> Array:
    """Feng's four terms as they are, then through each of the tissue's two exponentials."""
    rates, decay, tau = timing
    return jnp.vstack([feng_term_means(rates, tau, edges), *feng_term_means(rates, tau, edges, decay)])


def linearized(point: Array, target: Target) -> tuple[Array, Array]:
    """The residuals of the shape cost and then of the peak cost, and their slopes.

    A shape depends on one rate of the input, one of the tissue, and the delay. So three derivatives of the
    shapes serve all 15 parameters, which is some 50 times as fast as differentiating `dual_output`.
    """

    def factors(x: Array) -> tuple[tuple[Array, Array], tuple]:
        weights, (rates, decay, tau) = _factors(from_point(x))
        of_shape = [rates[np.tile([0, 1, 2, 0], 3)], decay[np.repeat([0, 0, 1], 4)], jnp.full(12, tau)]
        return (weights, jnp.stack(of_shape)), (rates, decay, tau)

    (weights, _), slope, timing = jax.linearize(factors, point, has_aux=True)
    weight_slopes, timing_slopes = jax.vmap(slope)(jnp.eye(point.size))
    shapes = [_shapes(timing, target.edges)]
    for i, part in enumerate(timing):
        moved = lambda x, i=i: _shapes((*timing[:i], x, *timing[i + 1 :]), target.edges)  # noqa: E731
        shapes.append(jax.jvp(moved, (part,), (jnp.ones_like(part),))[1])
    chained = (weights[:, None] * timing_slopes[:, None]).reshape(point.size, 2, -1)
    rows = jnp.vstack([jnp.pad(weights, ((0, 0), (0, 36)))[None], jnp.dstack([weight_slopes, chained])])
    curves = product(rows, jnp.vstack(shapes)) * target.used  # the model, then its slopes

    at_peak = jnp.arange(target.used.size) == jnp.where(target.early, curves[0], -jnp.inf).argmax(-1)[:, None]
    flat = jnp.hstack([curves.reshape(len(rows), -1), (curves * at_peak).sum(-1)])
    observed = jnp.append(target.values, jnp.where(target.early, target.values, 0).max(-1))
    return flat[0] - observed, flat[1:]


@jax.jit
def fit_from(starts: Array, target: Target, lower: Array, upper: Array) -> Solution:
    """A fit from each row of `starts`."""
    return jax.vmap(lambda start: least_squares(linearized, start, target, lower=lower, upper=upper))(starts)
