"""Runs an experiment from the command line, and turns its errors into one line."""

import sys
from collections.abc import Callable

from absl import app, logging

from petif_jax.cli.messages import with_flags
from petif_jax.errors import InputError


def run_experiment(name: str, experiment: Callable[[], None], *, resumes: bool = True) -> None:
    def main(argv: list[str]) -> None:
        if argv[1:]:
            raise app.UsageError(f"unexpected argument {argv[1]!r}")
        logging.set_verbosity(logging.WARNING)  # Orbax reports every step of a save
        try:
            experiment()
        except (InputError, OSError) as error:
            sys.exit(f"{name}: {with_flags(error)}")
        except KeyboardInterrupt:
            sys.exit(f"{name}: interrupted{'; the same command resumes' if resumes else ''}")

    app.run(main)
