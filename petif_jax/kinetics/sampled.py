"""Tissue curves for any input that is given as samples joined by straight lines.

The convolution with exp(-rate t) is exact for such an input and smooth in the rate. It is therefore
tabulated once, as a Chebyshev series in the rate, and every tissue curve is then one short matrix product.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from petif_jax.arrays import Values
from petif_jax.compute import product
from petif_jax.frames import Frames
from petif_jax.kinetics.exponentials import convolve_exponentials
from petif_jax.kinetics.two_tissue import Rates, impulse_response
from petif_jax.programs import stored_jit

FASTEST_RATE = 40.0  # 1/min; a faster exchange is in equilibrium within any frame
TERMS = 28
_SLOW = 0.02  # 1/min; the series is in log(rate + _SLOW)
_LOW, _HIGH = np.log(0.98 * _SLOW), np.log(FASTEST_RATE + _SLOW)
_EDGE = 1 - 1e-6  # the arccosine has no derivative at 1
_NODES = np.polynomial.chebyshev.chebpts1(TERMS)
_NODE_RATES = np.exp(_LOW + (_NODES + 1) / 2 * (_HIGH - _LOW)) - _SLOW
_TO_SERIES = np.linalg.inv(np.polynomial.chebyshev.chebvander(_NODES, TERMS - 1)) * (_NODE_RATES + _SLOW)


class Input(NamedTuple):
    """An input function: zero before its first time [s], straight between times, level after the last."""

    time: Float[Values, " knots"]
    whole_blood: Float[Values, " knots"]
    plasma: Float[Values, " knots"]


class Responses(NamedTuple):
    """Frame means of all that an input can do. Each is linear in the input's values."""

    whole_blood: Float[Values, "... frames"]
    plasma: Float[Values, "... frames"]
    area: Float[Values, "... frames"]  # plasma integrated over minutes
    series: Float[Values, "... terms frames"]  # plasma convolved with exponentials; see `series_weights`


@stored_jit
def responses(blood: Input, frames: Frames, delay: ArrayLike = 0.0) -> Responses:
    """Tabulates an input's effect in each frame. The input reaches the tissue `delay` seconds later."""
    chex.assert_equal_shape(blood)
    chex.assert_equal_shape(frames)
    time = jnp.asarray(blood.time) + delay
    plasma, convolved = _frame_means(time, blood.plasma, frames, np.append(0.0, _NODE_RATES))
    whole_blood, _ = plasma_and_area(time, blood.whole_blood, frames)
    return Responses(whole_blood, plasma, convolved[0], product(_TO_SERIES, convolved[1:]))


def plasma_and_area(time: ArrayLike, values: ArrayLike, frames: Frames) -> tuple[Array, Array]:
    """Frame means of a straight-line curve and of its integral over minutes: all that Patlak needs."""
    means, convolved = _frame_means(time, values, frames, np.zeros(1))
    return means, convolved[0]


def _frame_means(
    time: ArrayLike, values: ArrayLike, frames: Frames, rates: np.ndarray
) -> tuple[Array, Array]:
    """Of the curve itself, and of the curve convolved with exp(-rate t) for each of `rates`."""
    edges = jnp.sort(jnp.concatenate([time, frames.start, frames.end]))
    middle, length = (edges[:-1] + edges[1:]) / 2, jnp.diff(edges)[:, None] / 60
    inside = (middle > frames.start[:, None]) & (middle < frames.end[:, None])
    at_edges, begun = jnp.interp(edges, time, values), middle >= jnp.min(time)
    first, last = begun * at_edges[:-1], begun * at_edges[1:]
    phi1, phi2, phi3 = (convolve_exponentials([rates * length], 1.0, integrals=n) for n in (1, 2, 3))

    def advance(level: Array, segment: tuple[Array, ...]) -> tuple[Array, Array]:
        first, last, (loss, kept, *shares) = segment
        area = level * kept + first * shares[2] + last * shares[3]
        return level + (first * shares[0] + last * shares[1] - loss * level), area

    # Inputs with the same times share all of this, and differ only in the loop.
    shares = [phi1 - phi2, phi2, length * (phi2 - phi3), length * phi3]
    factors = length * jnp.stack([rates * phi1, phi1, *shares])
    _, areas = jax.lax.scan(
        advance, jnp.zeros_like(phi1[0] * first[0]), (first, last, factors.swapaxes(0, 1))
    )
    weights = inside * (60 / frames.duration[:, None])
    return product(weights, length[:, 0] * (first + last) / 2), product(weights, areas).T


def series_weights(rate: ArrayLike) -> Array:
    """Weights, shape (..., TERMS), that turn `Responses.series` into plasma convolved with exp(-rate t)."""
    shifted = jnp.asarray(rate)[..., None] + _SLOW
    x = (jnp.log(shifted) - _LOW) * (2 / (_HIGH - _LOW)) - 1
    return jnp.cos(np.arange(TERMS) * jnp.arccos(jnp.clip(x, -_EDGE, _EDGE))) / shifted


def tissue_weights(rates: Rates) -> Array:
    """Weights, shape (..., TERMS), that turn `Responses.series` into a two-tissue curve."""
    amplitudes, decay = impulse_response(rates)
    terms = amplitudes[..., None] * series_weights(decay)
    return terms[..., 0, :] + terms[..., 1, :]


def region_curve(table: Responses, rates: Rates, blood_volume: ArrayLike = 0.0) -> Array:
    """Frame means of (1 - vB) tissue + vB whole blood, shape (..., frames)."""
    vb = jnp.asarray(blood_volume)[..., None]
    return (1 - vb) * product(tissue_weights(rates), table.series) + vb * table.whole_blood


def reading_weights(knots: np.ndarray, time: np.ndarray) -> np.ndarray:
    """(times, knots): reads a straight-line curve at `time`."""
    position = np.interp(time, knots, np.arange(knots.size), left=-1)
    return np.maximum(1 - np.abs(position[:, None] - np.arange(knots.size)), 0)


def through_frames(frames: Frames, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Times and values of a straight-line curve whose mean in each frame is `values`, shape (..., frames).

    Across a gap between frames the curve is interpolated.
    """
    time = np.stack([frames.start, frames.middle, frames.end], -1)
    position = np.interp(time, frames.middle, np.arange(len(time)))
    left = position.astype(int)
    right, share = np.minimum(left + 1, len(time) - 1), position - left
    curve = values[..., left] * (1 - share) + values[..., right] * share
    # Edges are held to twice their frame's mean, or an empty frame before the bolus would dip below zero.
    curve = np.clip(curve, np.minimum(2 * values, 0)[..., None], np.maximum(2 * values, 0)[..., None])
    curve[..., 1] = 2 * values - (curve[..., 0] + curve[..., 2]) / 2
    time[:, 2] -= 1e-3 * frames.duration  # keeps times distinct where the curve steps
    return time.ravel(), curve.reshape(*values.shape[:-1], -1)
