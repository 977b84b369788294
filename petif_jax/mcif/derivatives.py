"""Derivatives that are far cheaper than pushing every parameter through every step of the model."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from petif_jax.arrays import Values
from petif_jax.compute import product


def with_local_jacobian(function: Callable[[Array, Any], Array]) -> Callable[[Array, Any], Array]:
    """For a costly function of a short vector and of a constant: its Jacobian is taken once, and reused."""
    wrapped = jax.custom_jvp(function)

    @wrapped.defjvp
    def _(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
        vector, constant = primals
        values, slope = jax.linearize(lambda x: function(x, constant), vector)
        return values, product(tangents[0], jax.vmap(slope)(jnp.eye(vector.size, dtype=vector.dtype)))

    return wrapped


@jax.custom_jvp
def convolved(
    weights: Float[Array, "tissues terms"],
    plasma: Float[Array, " knots"],
    series: Float[Values, "knots terms frames"],
) -> Float[Array, "tissues frames"]:
    """The tissues' curves, which are linear in either of the first two arguments. `series` is constant."""
    return product(weights, jnp.tensordot(plasma, series, 1, precision="highest"))


@convolved.defjvp
def _(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    weights, plasma, series = primals
    by_term = jnp.tensordot(plasma, series, 1, precision="highest")
    by_knot = product(jnp.broadcast_to(weights, (len(series), *weights.shape)), series)
    change = product(tangents[0], by_term) + jnp.tensordot(tangents[1], by_knot, 1, precision="highest")
    return product(weights, by_term), change
