"""The figures of docs/learned.md and docs/training.md.

python -m experiments.learned_inputs --workdir=DIR [--data=../shared/data] [--parts=rats,check]

Models are kept in DIR, so a second run trains nothing. The papers' networks take most of the first one.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from absl import app, flags

from experiments.launching import run_experiment
from experiments.learned import methods, networks, trust
from experiments.learned.common import Places
from petif_jax.pipeline.cache import cache_compilations

SIMULATED: dict[str, Callable[[Places], pd.DataFrame]] = {
    "rats": partial(networks.compare, study="rats"),
    "images": partial(networks.compare, study="images"),
    "tuning": networks.fine_tuning,
    "tuning_by_lab": networks.tuning_by_lab,
    "check": trust.check,
    "check_images": trust.check_images,
    "coverage": trust.coverage,
    "methods_mouse": partial(methods.simulated, species="mouse"),
    "methods_rat": partial(methods.simulated, species="rat"),
    "methods_mouse_images": partial(methods.simulated, species="mouse", images=True),
    "methods_rat_images": partial(methods.simulated, species="rat", images=True),
}
REAL: dict[str, Callable[[Places], pd.DataFrame]] = {
    "people": partial(networks.compare, study="people"),
    "methods_m3": methods.real_mouse,
    "methods_people": methods.people,
}
_WORKDIR = flags.DEFINE_string("workdir", None, "Where the models are kept.", required=True)
_DATA = flags.DEFINE_string(
    "data", None, "The folder with human-fdg/ and mouse-m3/, for the parts on real data."
)
_PARTS = flags.DEFINE_list(
    "parts", None, f"Among {', '.join(SIMULATED | REAL)}; by default all that can run."
)


def _measure() -> None:
    cache_compilations()
    places = Places(Path(_WORKDIR.value), Path(_DATA.value) if _DATA.value else None)
    parts = SIMULATED | (REAL if places.data else {})
    if unknown := set(_PARTS.value or ()) - set(parts):
        raise app.UsageError(f"cannot run {', '.join(unknown)}; {', '.join(REAL)} need --data")
    for name in _PARTS.value or parts:
        table = parts[name](places).to_string(float_format="{:.3g}".format, na_rep="")
        print(f"\n{name}, from {'real' if name in REAL else 'simulated'} data\n{table}", flush=True)


if __name__ == "__main__":
    run_experiment("learned_inputs", _measure)
