"""How much a file may hold, and what becomes of a file that cannot be read."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from petif_jax.errors import InputError, naming
from petif_jax.frames import MAX_FRAMES

MAX_ROWS = 200_000
MAX_REGIONS = 2000
MAX_TEXT_BYTES = 50_000_000
MAX_SLICES = 500_000  # in a DICOM series
MAX_VOXELS = 200_000_000  # in one frame
MAX_VALUES = 4_000_000_000  # voxels times frames: 16 GB as float32


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what}; the limit is {limit:,}")


def check_shape(shape: Sequence[int]) -> None:
    """Refuses an (x, y, z, frames) shape that is empty or too large, before anything is allocated."""
    if min(shape) < 1:
        raise InputError(f"the header gives the image a size of {' x '.join(map(str, shape))}")
    sizes = [int(size) for size in shape]
    check_limit(sizes[3], MAX_FRAMES, "frames")
    check_limit(math.prod(sizes[:3]), MAX_VOXELS, "voxels in a frame")
    check_limit(math.prod(sizes), MAX_VALUES, "voxels over all frames")


def read_text(path: Path) -> str:
    """A text file's content. Bytes that are not UTF-8, as in a patient's name, become U+FFFD."""
    check_limit(path.stat().st_size, MAX_TEXT_BYTES, "bytes of text")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError("not UTF-8 text; save a table as CSV UTF-8 or as .xlsx")
    if not text.strip():
        raise InputError("the file is empty")
    return text


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Makes every failure to read `path` an `InputError` that names it."""
    with naming(path):
        try:
            yield
        except OSError as error:
            other = f": {error.filename}" if error.filename not in (None, str(path)) else ""
            raise InputError(f"{error.strerror or error}{other}") from error
        except MemoryError as error:
            raise InputError("too large for this machine's memory") from error


@contextmanager
def damaged_as(kind: str) -> Iterator[None]:
    """Wraps a library's parser, which may raise anything when a file is damaged."""
    try:
        yield
    except (InputError, MemoryError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(f"truncated, damaged or not {kind} ({cause})") from error
