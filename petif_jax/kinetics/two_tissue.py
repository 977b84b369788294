"""The two-tissue compartment model's impulse response."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from petif_jax.arrays import Scalar


class Rates(NamedTuple):
    """K1 in mL/min/mL and the others per minute. With k4 = 0 the tracer is trapped for good."""

    K1: Scalar
    k2: Scalar
    k3: Scalar
    k4: Scalar = 0.0

    @property
    def Ki(self) -> Scalar:
        """The net influx rate, K1 k3 / (k2 + k3); all of K1 where nothing leaves."""
        stays = self.k2 + self.k3 == 0
        return self.K1 * (self.k3 + stays) / (self.k2 + self.k3 + stays)


def impulse_response(rates: Rates) -> tuple[Array, Array]:
    """Amplitudes and rates [1/min] of the two exponentials, each of shape (..., 2), the slower first."""
    K1, k2, k3, k4 = jnp.broadcast_arrays(*rates)
    total = k2 + k3 + k4
    discriminant = (k2 - k4) ** 2 + k3 * (k3 + 2 * (k2 + k4))
    # The response is smooth where its two rates meet, but each rate alone is not. Holding them
    # slightly apart changes the value by about 1e-6 and keeps the gradient right.
    lift = jax.lax.stop_gradient(jnp.maximum((2e-3 * total + 1e-4) ** 2 - discriminant, 0))
    gap = jnp.sqrt(discriminant + lift)
    fast = (total + gap) / 2
    slow = (k2 * k4 - lift / 4) / fast
    share = (k3 + k4 - slow) / gap
    return K1[..., None] * jnp.stack([share, 1 - share], -1), jnp.stack([slow, fast], -1)
