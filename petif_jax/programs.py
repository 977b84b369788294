"""Traced programs that are kept between runs, since JAX's cache saves compiling them but not tracing them.

They are kept only where JAX has a compilation cache, in a folder of it.
"""

import hashlib
import inspect
import pickle
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import jax
import jax.numpy as jnp
import numpy as np
from jax import export

# Our programs are hundreds of small kernels. XLA's older emitters compile them in a third of the time.
_CPU_OPTIONS: Any = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}


class _Program(NamedTuple):
    """Gives its results in one buffer for each type, since every array costs a transfer."""

    run: Callable[..., dict[str, Any]]
    tree: Any
    places: list[tuple[str, slice, tuple[int, ...]]]  # each result's buffer, its part of it, and its shape

    def __call__(self, leaves: list) -> Any:
        buffers = jax.device_get(self.run(*leaves))
        return self.tree.unflatten(buffers[name][part].reshape(shape) for name, part, shape in self.places)


def stored_jit(function: Callable, static_argnames: str | Sequence[str] = ()) -> Callable:
    """Like `jax.jit` for a function of this package, but its results are NumPy's unless it is traced."""
    jitted, signature = jax.jit(function, static_argnames=static_argnames), inspect.signature(function)
    static_names = [static_argnames] if isinstance(static_argnames, str) else static_argnames
    programs: dict[tuple, _Program] = {}
    lock = threading.Lock()

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        static = {name: given.pop(name) for name in static_names if name in given}
        leaves, tree = jax.tree.flatten(tuple(given.values()))
        if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            return jitted(*args, **kwargs)
        if jax.config.values["jax_disable_jit"]:
            return jax.device_get(jitted(*args, **kwargs))

        def flat(*leaves: Any) -> Any:
            bound = signature.bind_partial()
            bound.arguments.update(zip(given, jax.tree.unflatten(tree, leaves), strict=True), **static)
            return function(*bound.args, **bound.kwargs)

        leaves, platform = list(map(_as_array, leaves)), _platform()
        shapes = tuple((leaf.shape, leaf.dtype.kind, leaf.dtype.itemsize) for leaf in leaves)
        key = tuple(static.items()), tuple(given), tree, shapes, platform, jax.config.values["jax_enable_x64"]
        with lock:
            if key not in programs:
                name = function.__module__, function.__qualname__, _line(function), pickle.dumps(static)
                programs[key] = _program(flat, leaves, platform, repr((name, key[1:])))
        return programs[key](leaves)

    return call


def _as_array(leaf: Any) -> Any:
    """All floats get JAX's default type, so that one program serves and a loop keeps its types."""
    array = leaf if hasattr(leaf, "dtype") else np.asarray(leaf)
    wanted = jax.dtypes.canonicalize_dtype(float if array.dtype.kind == "f" else array.dtype)
    return array if array.dtype == wanted else array.astype(wanted)


def _platform() -> str:
    chosen = jax.config.values["jax_default_device"] or jax.default_backend()
    return getattr(chosen, "platform", chosen)


def _line(function: Callable) -> int:
    """Tells a module's lambdas apart."""
    return inspect.unwrap(function).__code__.co_firstlineno


def _program(flat: Callable, leaves: list, platform: str, name: str) -> _Program:
    folder = jax.config.values["jax_compilation_cache_dir"]
    if folder and jax.config.values["jax_enable_compilation_cache"]:
        file = Path(folder, "programs", _version(), hashlib.sha256(name.encode()).hexdigest()[:32])
        traced, *layout = _stored(file, flat, leaves)
    else:
        traced, *layout = _traced(flat, leaves)
    options = _CPU_OPTIONS if platform == "cpu" else None
    return _Program(jax.jit(traced.call).lower(*leaves).compile(options), *layout)


def _stored(file: Path, flat: Callable, leaves: list) -> tuple:
    with suppress(Exception):  # whatever is wrong with the file, it is made anew
        code, *layout = pickle.loads(file.read_bytes())
        return export.deserialize(code), *layout
    traced, *layout = _traced(flat, leaves)
    code = traced.serialize()
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_suffix(f".{uuid4().hex}")
        draft.write_bytes(pickle.dumps((code, *layout)))
        draft.replace(file)
    return export.deserialize(code), *layout  # as later runs will see it, so that they find it compiled


def _traced(flat: Callable, leaves: list) -> tuple:
    layout: list[Any] = []

    def packed(*leaves: Any) -> dict[str, Any]:
        results, tree = jax.tree.flatten(flat(*leaves))
        parts: dict[str, list] = {}
        layout[:] = tree, []
        for result in map(jnp.asarray, results):
            own = parts.setdefault(result.dtype.name, [])
            first = sum(part.size for part in own)
            layout[1].append((result.dtype.name, slice(first, first + result.size), result.shape))
            own.append(result.ravel())
        return {name: jnp.concatenate(own) for name, own in parts.items()}

    return export.export(jax.jit(packed))(*leaves), *layout


@cache
def _version() -> str:
    """All that a program depends on beside its arguments."""
    digest = hashlib.sha256(f"{jax.__version__} {np.__version__}".encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]
