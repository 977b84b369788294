"""Reads an image's voxels straight into float32, so that no second copy is ever held."""

from pathlib import Path
from typing import BinaryIO, Literal, cast

import numpy as np
from isal import igzip

from petif_jax.errors import InputError

_CHUNK = 1 << 18  # values; small enough to stay in the processor's cache
_BEST_COMPRESSION = 1032  # of deflate


def open_binary(path: Path, mode: Literal["rb", "wb"] = "rb") -> BinaryIO:
    """Opens a file through gzip if its name says so. ISA-L is several times as fast as zlib."""
    if not _is_compressed(path):
        return path.open(mode)
    return cast(BinaryIO, igzip.IGzipFile(path, mode, compresslevel=1, mtime=0))


def check_size(path: Path, needed: int) -> None:
    """Refuses a file that is too small for what its header describes."""
    size = path.stat().st_size
    if size * (_BEST_COMPRESSION if _is_compressed(path) else 1) < needed:
        raise InputError(f"truncated: its header describes {needed:,} bytes and it has {size:,}")


def read_into(
    target: np.ndarray, file: BinaryIO, stored: np.dtype, slope: float, intercept: float = 0.0
) -> None:
    """Fills the Fortran-ordered `target` from the file's position on."""
    flat = target.reshape(-1, order="F")
    for first in range(0, flat.size, _CHUNK):
        part = flat[first : first + _CHUNK]
        raw = file.read(part.size * stored.itemsize)
        if len(raw) < part.size * stored.itemsize:
            raise InputError("truncated: it ends before its last voxel")
        with np.errstate(over="ignore", invalid="ignore"):  # such voxels become inf or NaN
            part[:] = np.frombuffer(raw, stored)
            if slope != 1:
                part *= slope
            if intercept:
                part += intercept


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
