"""Spells the options that the library's messages name as the flags of a command."""

import re
import sys

_OPTION = re.compile(r"`([a-z_]+(?:=[^`]*)?)`")


def with_flags(message: object) -> str:
    return _OPTION.sub(r"--\1", str(message))


def complain(message: object) -> None:
    print(f"petif: {with_flags(message)}", file=sys.stderr)
