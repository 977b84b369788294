"""Keeps two runs from writing into one folder, and lets the shards of one study share it."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from petif_jax import io
from petif_jax.errors import InputError

_LOCK, _TURN = ".petif-lock", ".petif-turn"


class Shard(NamedTuple):
    """The scans whose row in the study, counted from 0, leaves `remainder` when divided by `total`."""

    remainder: int
    total: int

    @property
    def suffix(self) -> str:
        return f"-{self.remainder}-of-{self.total}" if self.total > 1 else ""


WHOLE = Shard(0, 1)


def parse_shard(text: str) -> Shard:
    """From K/N. Shard N is shard 0, so that an array of jobs may count from 0 or from 1."""
    found = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", text)
    if not found or int(found[1]) > int(found[2]) or not int(found[2]):
        raise InputError(f"cannot read the shard {text!r}; write `shard=K/N`, with K from 1 to N")
    return Shard(int(found[1]) % int(found[2]), int(found[2]))


@contextmanager
def claim(out: Path, shard: Shard = WHOLE) -> Iterator[None]:
    """Holds `out` for the block, or refuses it at once. The system frees the lock of a run that is killed."""
    io.check_target(out, overwrite=True)
    is_new, own = not out.exists(), out / f"{_LOCK}{shard.suffix}"
    try:
        with ExitStack() as held:
            with turn(out):
                for path in {*out.glob(f"{_LOCK}*")} - {*out.glob(f"{_LOCK}-*-of-{shard.total}")}:
                    with _locked(path, wait=False):
                        pass
                held.enter_context(_locked(own, wait=False))
            yield
    finally:
        if is_new:
            with suppress(OSError):  # it stays unless it is empty
                out.rmdir()


@contextmanager
def turn(out: Path) -> Iterator[None]:
    """For a short step that only one of the runs in `out` may take at a time."""
    with _locked(out / _TURN, wait=True):
        yield


@contextmanager
def _locked(path: Path, *, wait: bool) -> Iterator[None]:
    try:
        holding = FileLock(path).acquire(blocking=wait)
    except Timeout:
        raise InputError(
            f"{path.parent}: another run is writing here; wait for it to end, or choose another folder"
        ) from None
    with holding:
        try:
            yield
        finally:
            with suppress(OSError):  # while it is held, so that no other run can have locked it
                path.unlink()
