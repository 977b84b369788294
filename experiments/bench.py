"""Times each path beside its fastest peer, and checks that their answers agree.

python -m experiments.bench [--paths=mcif,maps] [--sizes=small,large]
"""

import pkgutil

from absl import app, flags

from experiments import benchmarks
from experiments.timing import print_table

_NOT_PATHS = ("case", "shell", "torch_peers")
_ALL = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name not in _NOT_PATHS]
_PATHS = flags.DEFINE_list("paths", _ALL, "Modules of experiments.benchmarks.")
_SIZES = flags.DEFINE_list("sizes", ["small", "large"], "small, large or both.")
_SECONDS = flags.DEFINE_float("seconds", 1.5, "How long to repeat each call; the fastest counts.")


def main(_: list[str]) -> int:
    if unknown := {*_PATHS.value, *_SIZES.value} - {*_ALL, "small", "large"}:
        raise app.UsageError(f"unknown: {', '.join(unknown)}; the paths are {', '.join(_ALL)}")
    return print_table(_PATHS.value, _SIZES.value, seconds=_SECONDS.value)


if __name__ == "__main__":
    app.run(main)
