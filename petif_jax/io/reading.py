"""Turns whatever goes wrong in reading a file into an `InputError`."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from petif_jax.errors import InputError, check_limit, naming
from petif_jax.io.limits import MAX_ROWS, MAX_TEXT_BYTES

PathLike = str | os.PathLike[str]
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path) -> str:
    """A text file's content, from UTF-8, UTF-16 or Windows-1252, with Unix line ends."""
    from charset_normalizer import from_bytes

    check_limit(path.stat().st_size, MAX_TEXT_BYTES, "bytes of text")
    # The default threshold would reject a table's digits and marks as garbled, and valid UTF-8 is UTF-8.
    matches = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in str(match):
        raise InputError("not text in UTF-8, UTF-16 or Windows-1252; save a table as CSV UTF-8 or as .xlsx")
    text = str(match).replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise InputError("the file is empty")
    return text


def read_lines(path: Path) -> list[str]:
    text = read_text(path)
    check_limit(text.count("\n"), MAX_ROWS, "rows")
    return text.split("\n")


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
