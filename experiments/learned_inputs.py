"""The figures of docs/learned.md, and FC-DLIF's grids in docs/papers.md.

python -m experiments.learned_inputs --workdir=DIR [--data=../shared/data] [--parts=rats,check]

Models are kept in DIR, so a second run trains nothing. The papers' networks take most of the first one.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from absl import app, flags

from experiments.launching import run_experiment
from experiments.learned import methods, real, trust
from experiments.learned.common import Places
from petif_jax.pipeline.cache import cache_compilations

SIMULATED: dict[str, Callable[[Places], pd.DataFrame]] = {
    "mice": partial(methods.on_curves, species="mouse"),
    "rats": partial(methods.on_curves, species="rat"),
    "images": methods.shipped_on_images,
    "grids": methods.grids,
    "labs": trust.labs,
    "other_tracer": trust.other_tracer,
    "check": trust.check,
}
REAL: dict[str, Callable[[Places], pd.DataFrame]] = {"m3": real.mouse, "people": real.people}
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
