"""Input functions in closed form, and the exact frame means that follow from Feng's."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from petif_jax.arrays import Scalar, Values
from petif_jax.compute import product
from petif_jax.kinetics.exponentials import convolve_exponentials


class Injection(NamedTuple):
    """A steady injection, smoothed on its way to the heart and then cleared by a sum of exponentials."""

    onset: Scalar  # seconds
    duration: Scalar  # seconds
    dispersion: Scalar  # seconds
    amplitudes: Float[Values, " terms"]  # the curve that an instant injection would give at its onset
    rates: Float[Values, " terms"]  # 1/min


def injection_curve(injection: Injection, time: Float[Array, " times"]) -> Array:
    """The curve at `time` seconds."""
    elapsed, duration = (time - injection.onset) / 60, injection.duration / 60
    during = jnp.clip(elapsed, 0, duration)
    after = jnp.maximum(elapsed - duration, 0)
    smoothing, rates = 60 / injection.dispersion, injection.rates[:, None]
    # Two shifted step responses would cancel in float32; this carries the state at the injection's end.
    rising, falling = convolve_exponentials([smoothing, rates], jnp.stack([during, after])[:, None])
    arrived = (convolve_exponentials([rates], during, integrals=1) - rising) * jnp.exp(-rates * after)
    arriving = -jnp.expm1(-smoothing * during) * falling
    return product(injection.amplitudes, arrived + arriving) / duration


class Feng(NamedTuple):
    """(A1 u - A2 - A3) exp(L1 u) + A2 exp(L2 u) + A3 exp(L3 u), at u minutes past `tau` seconds; L <= 0."""

    A1: Scalar
    A2: Scalar
    A3: Scalar
    L1: Scalar
    L2: Scalar
    L3: Scalar
    tau: Scalar

    @property
    def rates(self) -> Array:
        return -jnp.stack([self.L1, self.L2, self.L3])

    @property
    def amplitudes(self) -> Array:
        """The factors of `feng_terms`."""
        return jnp.stack([-self.A2 - self.A3, self.A2, self.A3, self.A1])


def feng_terms(rates: Array, elapsed: Values, *through: Array, integrals: int = 0) -> Array:
    """Feng's three exponentials and u exp(L1 u) at `elapsed` minutes, shape (..., 4, times).

    Each is convolved with exp(-rate t) for the rates in `through`, of shape (...), and then integrated.
    """
    tissue = [rate[..., None, None] for rate in through]
    plain = convolve_exponentials([rates[:, None], *tissue], elapsed, integrals=integrals)
    ramp = convolve_exponentials([rates[:1, None], rates[:1, None], *tissue], elapsed, integrals=integrals)
    return jnp.concatenate([plain, ramp], -2)


def feng_curve(feng: Feng, time: Array) -> Array:
    """The curve at `time` seconds."""
    return product(feng.amplitudes, feng_terms(feng.rates, (time - feng.tau) / 60))


def feng_term_means(rates: Array, tau: ArrayLike, edges: Values, *through: Array) -> Array:
    """Exact means of `feng_terms` between consecutive `edges` [s]; zero between equal ones."""
    areas = feng_terms(rates, (edges - tau) / 60, *through, integrals=1)
    return jnp.diff(areas) * (60 / jnp.maximum(jnp.diff(edges), 1e-3))
