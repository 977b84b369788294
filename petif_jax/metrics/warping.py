"""Dynamic time warping, by anti-diagonals: their cells do not depend on each other."""

import math
from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from petif_jax.compute import in_chunks

_CPU_CHUNK, _GPU_CHUNK = 2**14, 2**20  # cells in one diagonal of a chunk of pairs; sized to the cache
_CHUNKS_A_CALL = 16


def dtw(a: ArrayLike, b: ArrayLike) -> Array:
    """The least summed squared difference over all alignments of `a` (..., n) with `b` (..., m).

    Leading axes broadcast. No root is taken, as in the LSTM paper. It works under jit, vmap and grad.
    """
    a, b = jnp.asarray(a, float), jnp.asarray(b, float)
    if not (a.ndim and b.ndim and a.shape[-1] and b.shape[-1]):
        raise ValueError(f"dtw needs sequences of at least one point, not shapes {a.shape} and {b.shape}")
    batch = jnp.broadcast_shapes(a.shape[:-1], b.shape[:-1])
    if a.shape[-1] > b.shape[-1]:
        a, b = b, a
    on_cpu = jax.default_backend() == "cpu"
    chunk = max((_CPU_CHUNK if on_cpu else _GPU_CHUNK) // a.shape[-1] // 16 * 16, 16)
    traced = any(isinstance(x, jax.core.Tracer) for x in (a, b))
    if on_cpu and not traced and math.prod(batch) > 2 * _CHUNKS_A_CALL * chunk:
        return jnp.asarray(_on_every_core(np.asarray(a), np.asarray(b), batch, chunk))
    a, b = (jnp.broadcast_to(x, (*batch, x.shape[-1])).reshape(-1, x.shape[-1]) for x in (a, b))
    return _by_chunks(a, b, chunk).reshape(batch)


def _on_every_core(a: np.ndarray, b: np.ndarray, batch: tuple[int, ...], chunk: int) -> np.ndarray:
    """Picks a few chunks of pairs at a time: broadcasting all of them first takes as long as warping them."""
    a_rows, b_rows = (np.broadcast_to(np.arange(x[..., 0].size).reshape(x.shape[:-1]), batch) for x in (a, b))
    a, b = (x.reshape(-1, x.shape[-1]) for x in (a, b))

    def costs(of_a: np.ndarray, of_b: np.ndarray) -> Array:
        return _by_chunks(a.take(of_a, 0), b.take(of_b, 0), chunk)

    return in_chunks(costs, a_rows.ravel(), b_rows.ravel(), size=_CHUNKS_A_CALL * chunk).reshape(batch)


@partial(jax.jit, static_argnums=2)
def _by_chunks(a: Float[Array, "pairs n"], b: Float[Array, "pairs m"], chunk: int) -> Float[Array, " pairs"]:
    chex.assert_shape([a, b], (len(a), None))
    count = len(a)
    if count <= chunk:
        return _by_diagonals(a.T, b.T)
    chunks = [jnp.pad(x, ((0, -count % chunk), (0, 0))).reshape(-1, chunk, x.shape[1]).mT for x in (a, b)]
    return jax.lax.map(lambda pair: _by_diagonals(*pair), chunks).ravel()[:count]


def _by_diagonals(a: Float[Array, "n pairs"], b: Float[Array, "m pairs"]) -> Float[Array, " pairs"]:
    """Row i + 1 of diagonal k is the cell (i, k - i)."""
    n, m = len(a), len(b)
    backwards = jnp.pad(b[::-1], ((n, n), (0, 0)))

    def step(diagonals: tuple[Array, Array, Array], k: Array) -> tuple[tuple[Array, Array, Array], None]:
        spare, before, last = diagonals
        cost = (a - jax.lax.dynamic_slice_in_dim(backwards, n + m - 1 - k, n)) ** 2
        cells = cost + jnp.minimum(jnp.minimum(last[1:], last[:-1]), before[:-1])
        return (before, last, jax.lax.dynamic_update_slice_in_dim(spare, cells, 1, 0)), None

    far = jnp.full((n + 1, a.shape[1]), jnp.inf)
    start = far, far, far.at[1].set((a[0] - b[0]) ** 2)
    # Three steps at a time put each of the three buffers back in its place, so none is copied.
    return jax.lax.scan(step, start, jnp.arange(1, n + m - 1), unroll=3)[0][2][-1]
