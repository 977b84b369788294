"""Convolutions of decaying exponentials that stay exact where rates meet or vanish."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

_SERIES_TERMS = 10  # float32 accuracy up to (fastest - slowest) * time = 1


def convolve_exponentials(rates: Sequence[ArrayLike], time: ArrayLike, *, integrals: int = 0) -> Array:
    """exp(-r1 t) * exp(-r2 t) * ..., convolved, and then integrated from zero `integrals` times.

    Rates are not negative and broadcast against `time`, in any consistent unit. The result is zero before
    time zero.
    """
    time = jnp.asarray(time)
    elapsed = jnp.where(time > 0, time, 0.0)
    nodes = [0.0] * integrals + _sorted([jnp.asarray(rate) for rate in rates])

    @cache
    def between(first: int, last: int) -> Array:
        if first == last:
            return jnp.ones(()) if last < integrals else jnp.exp(-nodes[first] * elapsed)
        if last < integrals:
            return elapsed ** (last - first) / math.factorial(last - first)
        spread = nodes[last] - nodes[first]
        apart = spread * elapsed > 1
        difference = (between(first, last - 1) - between(first + 1, last)) * (1 / jnp.maximum(spread, 1e-6))
        offsets = [node - nodes[first] for node in nodes[max(first + 1, integrals) : last + 1]]
        series = _series(offsets, jnp.where(apart, 0.0, elapsed), order=last - first)
        return jnp.where(apart, difference, between(first, first) * series)

    return jnp.where(time >= 0, between(0, len(nodes) - 1), 0.0)


def _series(offsets: Sequence[ArrayLike], time: Array, order: int) -> Array:
    """The Taylor series about the slowest rate, whose terms are complete symmetric polynomials."""
    symmetric: list[Any] = [1.0, *[0.0] * (_SERIES_TERMS - 1)]
    for offset in offsets:
        for degree in range(1, _SERIES_TERMS):
            symmetric[degree] = symmetric[degree] + offset * symmetric[degree - 1]
    total = jnp.zeros(())
    for degree in reversed(range(_SERIES_TERMS)):
        total = symmetric[degree] * (1 / math.factorial(order + degree)) - time * total
    return total * time**order


def _sorted(values: list[Array]) -> list[Array]:
    for end in range(len(values) - 1, 0, -1):
        for i in range(end):
            left, right = values[i : i + 2]
            swap = left > right
            values[i : i + 2] = jnp.where(swap, right, left), jnp.where(swap, left, right)
    return values
