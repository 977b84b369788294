"""Dynamic time warping, by anti-diagonals: their cells do not depend on each other."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from petif_jax.kinetics.batches import CORES, in_threads

_CPU_CHUNK, _GPU_CHUNK = 2**14, 2**20  # cells in one diagonal of a chunk of pairs; sized to the cache


def dtw(a: ArrayLike, b: ArrayLike) -> Array:
    """The least summed squared difference over all alignments of `a` (..., n) with `b` (..., m).

    Leading axes broadcast. No root is taken, as in the LSTM paper. It works under jit, vmap and grad.
    """
    a, b = jnp.asarray(a, float), jnp.asarray(b, float)
    if not (a.ndim and b.ndim and a.shape[-1] and b.shape[-1]):
        raise ValueError(f"dtw needs sequences of at least one point, not shapes {a.shape} and {b.shape}")
    batch = jnp.broadcast_shapes(a.shape[:-1], b.shape[:-1])
    a, b = (jnp.broadcast_to(x, (*batch, x.shape[-1])).reshape(-1, x.shape[-1]) for x in (a, b))
    if a.shape[1] > b.shape[1]:
        a, b = b, a
    on_cpu = jax.default_backend() == "cpu"
    chunk = max((_CPU_CHUNK if on_cpu else _GPU_CHUNK) // a.shape[1] // 16 * 16, 16)
    threads = min(CORES, len(a) // (8 * chunk))
    if on_cpu and threads > 1 and not any(isinstance(x, jax.core.Tracer) for x in (a, b)):
        shares = zip(*(np.array_split(np.asarray(x), threads) for x in (a, b)), strict=True)
        costs = in_threads(lambda share: np.asarray(_in_chunks(*share, chunk)), shares)
        return jnp.asarray(np.concatenate(list(costs)).reshape(batch))
    return _in_chunks(a, b, chunk).reshape(batch)


@partial(jax.jit, static_argnums=2)
def _in_chunks(a: Array, b: Array, chunk: int) -> Array:
    count = len(a)
    if count <= chunk:
        return _by_diagonals(a.T, b.T)
    chunks = [jnp.pad(x, ((0, -count % chunk), (0, 0))).reshape(-1, chunk, x.shape[1]).mT for x in (a, b)]
    return jax.lax.map(lambda pair: _by_diagonals(*pair), chunks).ravel()[:count]


def _by_diagonals(a: Array, b: Array) -> Array:
    """For `a` (n, pairs) and `b` (m, pairs). Row i + 1 of diagonal k is the cell (i, k - i)."""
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
