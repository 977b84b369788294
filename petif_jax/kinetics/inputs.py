"""Input functions in closed form, and the exact frame means that follow from Feng's."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from petif_jax.frames import Frames
from petif_jax.kinetics.exponentials import convolve_exponentials


class Injection(NamedTuple):
    """A steady injection, smoothed on its way to the heart and then cleared by a sum of exponentials."""

    onset: ArrayLike  # seconds
    duration: ArrayLike  # seconds
    dispersion: ArrayLike  # seconds
    amplitudes: Array  # (terms,), the curve that an instant injection would give at its onset
    rates: Array  # (terms,), 1/min


def injection_curve(injection: Injection, time: Array) -> Array:
    """The curve at `time` seconds."""
    elapsed, duration = (time[..., None] - injection.onset) / 60, injection.duration / 60
    during = jnp.clip(elapsed, 0, duration)
    after = jnp.maximum(elapsed - duration, 0)
    smoothing, rates = 60 / injection.dispersion, injection.rates
    # Two shifted step responses would cancel in float32; this carries the state at the injection's end.
    arrived = convolve_exponentials([smoothing, rates], during, integrals=1) * jnp.exp(-rates * after)
    on_the_way = convolve_exponentials([smoothing], during, integrals=1)
    arriving = on_the_way * convolve_exponentials([smoothing, rates], after)
    return jnp.sum(injection.amplitudes * (arrived + arriving), -1) * smoothing / duration


class Feng(NamedTuple):
    """(A1 u - A2 - A3) exp(L1 u) + A2 exp(L2 u) + A3 exp(L3 u), at u minutes past `tau` seconds; L <= 0."""

    A1: ArrayLike
    A2: ArrayLike
    A3: ArrayLike
    L1: ArrayLike
    L2: ArrayLike
    L3: ArrayLike
    tau: ArrayLike


def feng_curve(feng: Feng, time: Array, *through: ArrayLike, integrals: int = 0) -> Array:
    """The curve at `time` seconds, convolved with exp(-rate t) for each rate in `through` and integrated."""
    elapsed = (time - feng.tau) / 60

    def term(*exponents: ArrayLike) -> Array:
        rates = [-exponent for exponent in exponents]
        return convolve_exponentials([*rates, *through], elapsed, integrals=integrals)

    fastest = feng.A1 * term(feng.L1, feng.L1) - (feng.A2 + feng.A3) * term(feng.L1)
    return fastest + feng.A2 * term(feng.L2) + feng.A3 * term(feng.L3)


def feng_frame_means(feng: Feng, frames: Frames, *through: ArrayLike) -> Array:
    """Exact frame means of `feng_curve`."""
    start, end = jnp.split(feng_curve(feng, jnp.concatenate(frames), *through, integrals=1), 2, -1)
    return (end - start) * (60 / frames.duration)
