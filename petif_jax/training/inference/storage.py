"""Named arrays in Orbax's format, which holds no code."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import jax
import numpy as np
import orbax.checkpoint as ocp
import tensorstore

from petif_jax.arrays import Values
from petif_jax.errors import InputError

_DIGEST = "sha256"


def write_arrays(directory: Path, arrays: Mapping[str, Values]) -> None:
    """The folder appears whole or not at all."""
    checkpointer = ocp.PyTreeCheckpointer()
    with checkpointer, orbax_path(directory.parent) as parent, saving(directory, arrays) as arguments:
        checkpointer.save(parent / directory.name, args=arguments)
    for marker in directory.glob("commit_success.txt"):
        marker.write_text("")  # it names the folder, and checkpoints are passed on


@contextmanager
def saving(directory: Path, arrays: Mapping[str, Values]) -> Iterator[ocp.args.PyTreeSave]:
    """What Orbax must be given for `read_arrays` to accept the result."""
    on_host = {name: np.asarray(array) for name, array in arrays.items()}
    try:
        yield ocp.args.PyTreeSave(on_host | {_DIGEST: _digest(on_host)})
    except ValueError as error:  # how TensorStore reports a full disk
        raise OSError(f"{directory}: cannot be written: {_first_line(error)}") from error


@contextmanager
def orbax_path(directory: Path) -> Iterator[Path]:
    """A name for a folder to write in. Orbax takes `[18F]` in a path for a pattern, and loses the arrays."""
    directory.mkdir(parents=True, exist_ok=True)
    if "[" not in str(directory.absolute()):
        yield directory.absolute()
        return
    with TemporaryDirectory() as temporary:
        Path(temporary, "link").symlink_to(directory.absolute(), target_is_directory=True)
        yield Path(temporary, "link")


def read_arrays(directory: Path) -> dict[str, np.ndarray]:
    try:
        _read_each_part(directory)
        with ocp.PyTreeCheckpointer() as checkpointer:
            arrays = jax.device_get(checkpointer.restore(directory.absolute()))
        if not np.array_equal(arrays.pop(_DIGEST), _digest(arrays)):
            raise ValueError("its checksum differs")
    except Exception as error:  # Orbax raises many kinds, and `Exception` itself
        raise InputError(f"{directory}: is damaged: {_first_line(error)}") from error
    return arrays


def _read_each_part(directory: Path) -> None:
    """Meets a cut file before Orbax does, whose other reads would go on to print tracebacks."""
    base = {"driver": "file", "path": f"{directory.absolute()}/"}
    store = tensorstore.KvStore.open({"driver": "ocdbt", "base": base}).result()
    for key in store.list().result():
        store.read(key).result()


def _digest(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(name.encode() + arrays[name].tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:160]
