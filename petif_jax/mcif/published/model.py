"""The published 15-parameter dual-output model and its two costs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from jaxtyping import Bool, Float

from petif_jax.arrays import Values
from petif_jax.compute import product
from petif_jax.kinetics.inputs import Feng, feng_term_means
from petif_jax.kinetics.solver import Solution, least_squares
from petif_jax.kinetics.two_tissue import Rates, impulse_response
from petif_jax.mcif.priors import MIXING
from petif_jax.programs import stored_jit

NAMES = (*Feng._fields, *Rates._fields, *MIXING)
# The solver works on logarithms, which straighten the valleys where one parameter trades against another.
LINEAR = np.isin(NAMES, ("tau", "k4"))
SIGNS = np.where(np.isin(NAMES, ("L1", "L2", "L3")), -1.0, 1.0)
# Which of the 12 shapes each rate of the input, each of the tissue, and the delay moves.
_OWN = np.eye(3)[:, np.tile([0, 1, 2, 0], 3)], np.eye(3)[1:, np.repeat([0, 1, 2], 4)], np.ones((1, 12))


class Target(NamedTuple):
    """The LV and the myocardium between consecutive edges."""

    edges: Float[Values, " intervals+1"]  # seconds
    values: Float[Values, "2 intervals"]
    used: Bool[Values, " intervals"]  # False for a gap between frames and for padding
    early: Bool[Values, " intervals"]  # where the peaks are looked for


def from_point(point: Array) -> Array:
    """The parameters, in the order of `NAMES`, that a solver's point stands for."""
    return jnp.where(LINEAR, point, SIGNS * jnp.exp(jnp.where(LINEAR, 0, point)))


def dual_output(parameters: Array, edges: Array) -> Array:
    """Means of the LV and the myocardium between `edges`, shape (2, intervals)."""
    shares, amplitudes, *timing = _factors(parameters)
    return product(shares, product(amplitudes, _shapes(timing, edges)))


def _factors(parameters: Array) -> list[Array]:
    """What the curves are made of: weights on the two axes of `_shapes`, and the rates and delay in those."""
    feng, (r_b, s_mb, r_m, s_bm) = Feng(*parameters[:7]), parameters[11:]
    amplitudes, decay = impulse_response(Rates(*parameters[7:11]))
    shares = jnp.stack([jnp.append(r_b, s_mb * amplitudes), jnp.append(s_bm, r_m * amplitudes)])
    return [shares, feng.amplitudes, feng.rates, decay, parameters[6]]


def _shapes(timing: list[Array], edges: Values) -> Array:
    """Feng's four terms as they are, then through the tissue's two exponentials: (3, 4, intervals)."""
    rates, decay, tau = timing
    return jnp.vstack([feng_term_means(rates, tau, edges)[None], feng_term_means(rates, tau, edges, decay)])


def linearized(point: Array, target: Target) -> tuple[Array, Array]:
    """The residuals of the shape cost and then of the peak cost, and their slopes.

    A shape depends on one rate of the input, one of the tissue, and the delay. So three derivatives of the
    shapes serve all 15 parameters, which is some 50 times as fast as differentiating `dual_output`.
    """
    (shares, amplitudes, *timing), slope = jax.linearize(lambda x: _factors(from_point(x)), point)
    shapes = _shapes(timing, target.edges)

    def moved(i: int) -> Array:
        with_part = lambda part: _shapes([*timing[:i], part, *timing[i + 1 :]], target.edges)  # noqa: E731
        return jax.jvp(with_part, (timing[i],), (jnp.ones_like(timing[i]),))[1]

    weights = (shares[..., None] * amplitudes).reshape(2, 12)
    by_shares = np.eye(2)[:, None, :, None] * product(amplitudes, shapes)[:, None]
    by_amplitudes = product(shares, shapes.reshape(3, -1)).reshape(2, 4, -1).swapaxes(0, 1)
    by_timing = [product(own[:, None] * weights, moved(i).reshape(12, -1)) for i, own in enumerate(_OWN)]
    by_factors = jnp.vstack([by_shares.reshape(6, 2, -1), by_amplitudes, *by_timing])
    chain = jax.vmap(lambda step: ravel_pytree(slope(step))[0])(jnp.eye(point.size))
    curves = product(weights, shapes.reshape(12, -1))

    peaks = jnp.where(target.early, curves, -jnp.inf).argmax(-1)[:, None]

    def with_peaks(pair: Array) -> Array:
        at_peaks = jnp.take_along_axis(pair, peaks, -1, mode="promise_in_bounds")
        return jnp.append(pair * target.used, at_peaks)

    observed = jnp.append(target.values, jnp.where(target.early, target.values, 0).max(-1))
    return with_peaks(curves) - observed, product(chain, jax.vmap(with_peaks)(by_factors))


@stored_jit
def fit_from(starts: Array, target: Target, lower: Array, upper: Array) -> Solution:
    """A fit from each row of `starts`."""
    return jax.vmap(lambda start: least_squares(linearized, start, target, lower=lower, upper=upper))(starts)
