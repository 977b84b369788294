"""Whether an animal of a shared bed gets the Ki that it has alone: python -m experiments.split_accuracy

A pool of mice is laid in many beds. Each bed goes through its file, `split_bed` and its study table, with the
doses and weights filled in. Alone, an animal lies in the same place with the same counts, and has its true
injection time and t* 10 minutes after that. So a difference comes from the neighbours and the split.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from absl import app, flags
from tqdm import tqdm

from petif_jax import io
from petif_jax.errors import InputError
from petif_jax.kinetics.patlak import T_STAR
from petif_jax.pipeline.cache import cache_compilations
from petif_jax.pipeline.split import STUDY, split_bed
from petif_jax.quantify import quantify
from petif_jax.scan import Scan
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.beds import LAYOUTS, Occupant, simulate_bed, simulate_occupant

_BEDS = flags.DEFINE_integer("beds", 20, "Each holds two to four mice.")
_MICE = flags.DEFINE_integer("mice", 12, "The pool that they are drawn from.")
_SEED = flags.DEFINE_integer("seed", 1600, "The method was developed on seeds below 100.")
_TABLE = flags.DEFINE_string("table", None, "Where to write a row for each animal of each bed.")
_COUNTS = (2, 3, 2, 4, 2)  # mice in a bed, in turn
_GAPS = (8.0, 0.0, 3.0, 0.0)  # mm between the bodies, in turn
_SCATTER = 0.15  # in every other run of four beds
_DELAYS = (20.0, 210.0)  # seconds; the frames last 5 s up to 150 s, and then 20 s
_MEASURES = {
    "myocardium Ki_patlak": ("Myocardium", "Ki_patlak"),
    "myocardium Ki_corrected": ("Myocardium", "Ki_corrected"),
    "brain Ki_patlak": ("Brain", "Ki_patlak"),
}


@cache
def mouse(seed: int, index: int) -> Occupant:
    rng = np.random.default_rng([seed, index])
    animal = draw_animals(rng, "mouse", index + 1)[-1]._replace(dose=rng.uniform(4, 18))
    delay = rng.uniform(*_DELAYS)
    return simulate_occupant(rng, animal, delay, shape=(112, 44, 44), voxel_size=(0.8, 0.8, 0.8), tilt=3)


def measures(scan: Scan, **settings: Any) -> dict[str, float]:
    try:
        kinetics = quantify(scan, species="mouse", maps=False, **settings).kinetics.set_index("region")
    except InputError as error:
        tqdm.write(str(error))
        return dict.fromkeys(_MEASURES, np.nan)
    return {name: kinetics[column].get(region, np.nan) for name, (region, column) in _MEASURES.items()}


def alone(scan: Scan, injected: float) -> dict[str, float]:
    scan = replace(scan, acquisition=replace(scan.acquisition, injection_time=injected))
    return measures(scan, t_star=injected + T_STAR)


def score_bed(seed: int, number: int, pool: int, folder: Path) -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng([seed, pool, number])
    chosen = rng.permutation(pool)[: _COUNTS[number % len(_COUNTS)]].tolist()
    layout, gap = list(LAYOUTS)[number % len(LAYOUTS)], _GAPS[number % len(_GAPS)]
    turned, scatter = np.flatnonzero(rng.random(len(chosen)) < 0.4).tolist(), _SCATTER * (number % 8 < 4)
    mice = [mouse(seed, index) for index in chosen]
    lay_out = partial(simulate_bed, mice, layout, gap=gap, turned=turned, scatter=scatter)
    bed = lay_out()
    io.write_image(folder / "bed.nii", bed.scan)
    found = split_bed(folder / "bed.nii", folder / "split", "mouse").bed
    entries, owners = io.read_study(folder / "split" / STUDY), found.owner[*bed.hearts.T].tolist()
    for place, (index, owner) in enumerate(zip(chosen, owners, strict=True)):
        row = {"bed": number, "mouse": index, "layout": layout, "gap": gap, "scatter": scatter}
        row["found"] = owner > 0 and owners.count(owner) == 1 and len(entries) == len(chosen)
        if row["found"]:
            entry, true = entries[owner - 1], mice[place].scan.acquisition
            filled = {**entry.options, "dose": str(true.dose), "weight": str(true.weight)}
            own, others = measures(io.read_scan_with(entry.path, filled)), np.delete(range(len(mice)), place)
            reference = alone(lay_out(absent=others.tolist()).scan, mice[place].injection_time)
            row["body kept"] = np.mean(found.owner[bed.owner == place + 1] == owner)
            row["injection error"] = (found.bodies[owner - 1].arrival or 0) - mice[place].injection_time
            row |= {name: own[name] / reference[name] - 1 for name in _MEASURES}
        yield row


def main(_: Sequence[str]) -> None:
    cache_compilations()
    rows: list[dict[str, Any]] = []
    for number in tqdm(range(_BEDS.value), disable=None):
        with TemporaryDirectory() as folder:
            rows += score_bed(_SEED.value, number, _MICE.value, Path(folder))
        if _TABLE.value:
            pd.DataFrame(rows).to_csv(_TABLE.value, sep="\t", index=False)
    table = pd.DataFrame(rows)

    print(f"Simulated data, seed {_SEED.value}: {table['found'].sum()} of {len(table)} animals found")
    print(f"Share of the body in its own image: {table['body kept'].min():.1%} at least")
    seconds = table["injection error"].abs()
    print(f"Injection time: absolute error {seconds.median():.0f} s median, {seconds.max():.0f} s worst")
    for name in _MEASURES:
        error = table[name].dropna().abs()
        print(
            f"{name}: {np.sum(error <= 0.05)} of {len(error)} within 5% of the animal alone; "
            f"difference {error.median():.1%} median, {error.max():.1%} worst"
        )


if __name__ == "__main__":
    app.run(main)
