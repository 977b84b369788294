"""How arithmetic meets the hardware: small problems on every core, and products in full precision."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

Item = TypeVar("Item")
Result = TypeVar("Result")
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, a call on each core: XLA does not spread a small problem over cores by itself."""
    pool = ThreadPoolExecutor(CORES)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)


def in_chunks(function: Callable[..., Any], *batched: Any, size: int) -> Any:
    """Calls `function` on `size` rows of its arguments at a time, and joins the results on the host.

    The last chunk is filled up, so that any number of rows needs one compilation.
    """
    count = len(jax.tree.leaves(batched)[0])

    def run(first: int) -> Any:
        rows = np.minimum(np.arange(first, first + size), count - 1)
        return jax.device_get(function(*jax.tree.map(lambda array: array[rows], batched)))

    results = [run(0)] if count <= size else list(in_threads(run, range(0, count, size)))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)


def product(left: ArrayLike, right: ArrayLike) -> Array:
    """A matrix product in full float32: a GPU's default keeps three digits."""
    return jnp.matmul(left, right, precision="highest")
