"""Named arrays in Orbax's format, which holds no code."""

import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path

import jax
import numpy as np

from petif_jax.errors import InputError

_DIGEST = "sha256"


def write_arrays(directory: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """The folder appears whole or not at all."""
    import orbax.checkpoint as ocp

    partial = directory.with_name(f"{directory.name}.partial").absolute()
    for leftover in directory.parent.glob(f"{partial.name}*"):
        shutil.rmtree(leftover)
    arrays = {name: np.asarray(array) for name, array in arrays.items()}
    try:
        with ocp.PyTreeCheckpointer() as checkpointer:
            checkpointer.save(partial, arrays | {_DIGEST: _digest(arrays)})
    except ValueError as error:  # how TensorStore reports a full disk
        raise OSError(f"{directory}: cannot be written: {_first_line(error)}") from error
    for marker in partial.glob("commit_success.txt"):
        marker.write_text("")  # it names the folder, and checkpoints are passed on
    partial.rename(directory)


def read_arrays(directory: Path) -> dict[str, np.ndarray]:
    import orbax.checkpoint as ocp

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
    import tensorstore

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
