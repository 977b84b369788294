"""What a benchmark module provides: `cases(size)`, which yields a `Case` for each path."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

Size = Literal["small", "large"]


class Case(NamedTuple):
    """One of our paths beside a peer. Both calls return only when their result is ready."""

    path: str  # what is timed, with its size
    peer: str
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    agreement: Callable[[Any, Any], str]  # takes both results; raises AssertionError if they disagree
    peer_share: float = 1.0  # the part of the work that a slow peer does; its time is scaled up by this
    calls: int = 4  # at least, of which the fastest counts: the first two may compile and claim memory
