"""Parses the command line and turns errors into one-line messages.

Each command is a module with `add_arguments(parser)` and `run(arguments)`, which returns the exit status.
It imports the library inside `run`, so that `--help` does not wait for JAX.
"""

import argparse
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

from petif_jax import __version__
from petif_jax.cli.messages import complain
from petif_jax.errors import InputError

COMMANDS = ("quantify", "calibrate", "compare", "split", "inspect", "simulate", "train")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="petif", description="Blood input function and Ki from a dynamic PET scan, with no blood drawn."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"petif_jax.cli.{name}")
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a region's name may lie outside its encoding
    try:
        return arguments.run(arguments)
    except (InputError, OSError) as error:
        complain(error)
        return 1
    except KeyboardInterrupt:
        complain("interrupted; finished results are kept")
        return 130


def run_program() -> int:
    """`main` for a process of its own, which spends a tenth less time in the garbage collector."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()  # or Python's last collection would walk through every library
    return status
