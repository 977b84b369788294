"""Dynamic time warping."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def dtw(a: ArrayLike, b: ArrayLike) -> Array:
    """The least summed squared difference over all alignments of `a` (..., n) with `b` (..., m).

    Leading axes broadcast. No root is taken, as in the LSTM paper.
    """
    a, b = jnp.asarray(a, float), jnp.asarray(b, float)
    if not (a.ndim and b.ndim and a.shape[-1] and b.shape[-1]):
        raise ValueError(f"dtw needs sequences of at least one point, not shapes {a.shape} and {b.shape}")
    batch = jnp.broadcast_shapes(a.shape[:-1], b.shape[:-1])
    a, b = (jnp.broadcast_to(x, (*batch, x.shape[-1])).reshape(-1, x.shape[-1]) for x in (a, b))
    return _by_diagonals(a, b).reshape(batch)


@jax.jit
def _by_diagonals(a: Array, b: Array) -> Array:
    a, b = a.T, b.T
    n, m = len(a), len(b)
    b = jnp.pad(b[::-1], ((n, n), (0, 0)))
    far = jnp.full_like(a[:1], jnp.inf)

    def step(state, k):
        before, last = state
        cost = (a - jax.lax.dynamic_slice_in_dim(b, n + m - 1 - k, n)) ** 2
        return (
            last,
            jnp.concatenate([far, cost + jnp.minimum(jnp.minimum(last[1:], last[:-1]), before[:-1])]),
        ), None

    empty = jnp.full((n + 1, a.shape[1]), jnp.inf)
    return jax.lax.scan(step, (empty.at[0].set(0), empty), jnp.arange(n + m - 1))[0][1][-1]
