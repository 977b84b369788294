"""How well Ki comes out of reconstructed images, given only the species: python -m experiments.image_accuracy

The defaults take about a quarter of an hour of one core. docs/images.md has the results.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from absl import app, flags
from tqdm import tqdm

from petif_jax.errors import InputError
from petif_jax.imaging.heart.segments import cardiac_axes, map_wall
from petif_jax.pipeline.cache import cache_compilations
from petif_jax.quantify import Result, quantify
from petif_jax.simulate.animals import RAT_AGES, draw_animals
from petif_jax.simulate.images import SimulatedImage, simulate_image
from petif_jax.simulate.scanner import RECONSTRUCTIONS
from petif_jax.simulate.truth import true_slope

_SCANS = flags.DEFINE_integer("scans", 60, "Healthy mice and rats in turn; a third are fasted.")
_GAUSSIAN = flags.DEFINE_integer("gaussian", 20, "Whole animals as the simulator gives them by default.")
_INFARCTS = flags.DEFINE_integer("infarcts", 20, "Fed animals with infarcts of 10% to 50%.")
_SEED = flags.DEFINE_integer("seed", 9950, "The method was developed on seeds below 100, and 9600 to 9900.")
_TABLE = flags.DEFINE_string("table", None, "Where to write a row for each scan.")
_CHEST = np.array([24, 25, 25])  # mm in view, in a 25 g mouse; the brain is left out to save time
_SMALLEST_VOXEL = {"mouse": 0.4, "rat": 0.7}  # mm
_FORMS = ("deformed", "enclosed", "deformed", "bent", "enclosed")  # the calibration sees no bent heart
_TAIL = 0.2  # nor a blur with a tail, which a quarter of the scans have
_HEALTHY = 0.1  # a segment with less scar than this


def simulate(seed: int, index: int, infarct: float | None = None) -> tuple[SimulatedImage, dict[str, object]]:
    """A scan of a chest, and what kind of scan it is."""
    rng = np.random.default_rng([seed, index])
    species, diet = ("mouse", "rat")[index % 2], index // 6 % (2 if infarct else 3)
    animal = draw_animals(rng, species, 3 * int(rng.integers(len(RAT_AGES))) + diet + 1)[-1]
    across = rng.uniform(_SMALLEST_VOXEL[species], 0.8)
    voxel = np.array([rng.choice([across, 0.8]), across, across])
    kind: dict[str, Any] = {
        "reconstruction": RECONSTRUCTIONS[index % 3],
        "form": _FORMS[index % 5],
        "tail": _TAIL * (index % 5 == 0 or index % 20 == 1),
    }
    simulated = simulate_image(
        rng,
        animal,
        shape=np.ceil(_CHEST * (animal.weight / 25) ** (1 / 3) / voxel).astype(int),
        voxel_size=voxel.tolist(),
        any_orientation=True,
        disease="infarct" if infarct else None,
        infarct=infarct,
        **kind,
    )
    return simulated, kind | {"species": species, "fasted": animal.fasted}


def simulate_default(seed: int, index: int) -> tuple[SimulatedImage, dict[str, object]]:
    """A whole animal with a regular heart, under a Gaussian blur."""
    rng, species = np.random.default_rng([seed, index, 1]), ("mouse", "rat")[index % 2]
    animal = draw_animals(rng, species, index // 2 + 1)[-1]
    kind = {"reconstruction": "gaussian", "form": "ellipsoid", "tail": 0.0}
    return simulate_image(rng, animal), kind | {"species": species, "fasted": animal.fasted}


def score(simulated: SimulatedImage) -> dict[str, float]:
    scan, truth = simulated.scan, simulated.truth
    try:
        result = quantify(scan, species=simulated.animal.species, maps=False)
    except InputError as error:
        tqdm.write(f"{simulated.animal.scan}: {error}")
        return {"found": 0}
    assert result.regions
    curves, row = result.evidence.curves, result.kinetics.set_index("region").loc["Myocardium"]
    inside = [
        simulated.mask(t)[result.regions.labels == n].mean() for n, t in enumerate(("lv", "myocardium"), 1)
    ]
    scores = {"found": float(min(inside) > 0.5), "ok": float(row["status"] == "ok")}
    imaged = true_slope(simulated.physiology, curves.values[curves.regions.index("Myocardium")], scan.frames)
    for name, true in (("Ki_patlak", imaged), ("Ki_corrected", truth["Ki_corrected"])):
        scores[f"{name} error"] = row[name] / true - 1
        scores[f"{name} covered"] = float(row[f"{name}_low"] <= true <= row[f"{name}_high"])
    return scores | _regional_scores(simulated, result)


def _regional_scores(simulated: SimulatedImage, result: Result) -> dict[str, float]:
    assert result.regional
    wall, truth, found = simulated.wall, simulated.truth, result.regional.segments
    true = map_wall(wall.positions, wall.volume, wall.uptake, cardiac_axes(wall.axes, simulated.scan.affine))
    ki = true.by_segment(wall.uptake) * truth["Ki_corrected"] / wall.mean(wall.uptake)
    errors = np.abs(found["Ki_corrected"] / ki - 1)[true.by_segment(wall.scar) < _HEALTHY]
    defect = result.regional.heart["defect_percent"][0]
    return {
        "defect": defect,
        "defect error": defect - truth["defect_percent"],
        "healthy segments' error": errors.median(),
        "healthy segments within 15%": np.mean(errors < 0.15),
        "segments covered": np.mean((found["Ki_corrected_low"] <= ki) & (ki <= found["Ki_corrected_high"])),
    }


def summary(group: pd.DataFrame) -> dict[str, str]:
    cells = {"found": f"{group['found'].sum():.0f} of {len(group)}", "ok": f"{group['ok'].mean():.0%}"}
    for name in ("Ki_patlak", "Ki_corrected"):
        error, covered = group[f"{name} error"], group[f"{name} covered"].mean()
        cells[f"{name}: median"], cells[f"{name}: worst"] = map(
            "{:.1%}".format, error.abs().quantile([0.5, 1])
        )
        cells[f"{name}: bias"], cells[f"{name}: covered"] = f"{error.median():+.1%}", f"{covered:.0%}"
    return cells


def report(table: pd.DataFrame) -> None:
    gaussian, sick = table[table["reconstruction"] == "gaussian"], table[table["infarct"] > 0]
    healthy = table.drop([*gaussian.index, *sick.index])
    groups = {
        "healthy": healthy,
        "gaussian": gaussian,
        "infarcts": sick,
        "fasted": healthy[healthy["fasted"]],
    }
    groups |= {key: part for by in ("reconstruction", "species", "form") for key, part in healthy.groupby(by)}
    groups["blur with a tail"] = healthy[healthy["tail"] > 0]
    print("Simulated data. Median and worst absolute error, median error (bias), and coverage.")
    print(pd.DataFrame({name: summary(group) for name, group in groups.items() if len(group)}).T.to_string())
    print(f"Defects above 5% in {healthy['defect'].count()} healthy hearts: {np.sum(healthy['defect'] > 5)}")
    missed = sick["defect error"].abs()
    print(f"{missed.count()} infarcts: size off by {missed.median():.1f} points, {missed.max():.1f} at worst")
    print(f"Infarcts that are ok and not covered: {np.sum(sick['ok'] > sick['Ki_corrected covered'])}")
    segments = {name: groups[name].filter(like="segments").mean() for name in ("healthy", "infarcts")}
    print(pd.DataFrame(segments).round(3).to_string())


def main(_: Sequence[str]) -> None:
    cache_compilations()
    infarcts = [*[0.0] * _SCANS.value, *np.linspace(0.1, 0.5, _INFARCTS.value)]
    scans = [(size, partial(simulate, _SEED.value, index, size)) for index, size in enumerate(infarcts)]
    scans += [(0.0, partial(simulate_default, _SEED.value, index)) for index in range(_GAUSSIAN.value)]
    rows = []
    for infarct, make in tqdm(scans, disable=None):
        simulated, kind = make()
        rows.append({"infarct": infarct, **kind, **score(simulated)})
        if _TABLE.value:
            pd.DataFrame(rows).to_csv(_TABLE.value, sep="\t", index=False)
    report(pd.DataFrame(rows))


if __name__ == "__main__":
    app.run(main)
