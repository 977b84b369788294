"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that cannot give a trustworthy result. The message is one line and names the cause."""


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what}; the limit is {limit:,}")


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Puts a file's name in front of any `InputError` that does not start with it."""
    try:
        yield
    except InputError as error:
        if str(source) and not str(error).startswith(f"{source}: "):
            error.args = (f"{source}: {error}",)
        raise
