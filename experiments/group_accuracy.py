"""Whether the blood's priors make or hide a difference between groups, on simulated animals.

python -m experiments.group_accuracy --workdir=DIR [--species=mouse] [--animals=120] [--heart_only]

Each animal is simulated in three pools: as it is, clearing FDG slowly, and doing so with 1.5 times its Ki.
The pools are quantified once, and each study draws different animals from two of them. Other seeds were
used to set the size of the correction.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from absl import flags

from experiments.launching import run_experiment
from petif_jax import io
from petif_jax.cohort.cell_means import difference, fit_cell_means
from petif_jax.cohort.prior_pull import fit_pull, ki_excess, without_pull
from petif_jax.pipeline.cache import cache_compilations
from petif_jax.pipeline.compare import open_study
from petif_jax.pipeline.study import run_study
from petif_jax.quantify import Settings
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.curves import simulate_curves
from petif_jax.simulate.physiology import Course
from petif_jax.simulate.truth import true_ki

POOLS = {
    "control": (1.0, 1.0),
    "slow": (0.5, 1.0),
    "slow, Ki x 1.5": (0.5, 1.5),
}  # clearance, and Ki's factor
TYPICAL_KI = {"mouse": 0.08, "rat": 0.04}
OWN_SPREAD = 0.12  # the SD of log Ki between the simulated animals
GROUP = 8


def write_pools(folder: Path, species: str, count: int, seed: int, *, heart_only: bool = False) -> Path:
    """A study whose columns hold each scan's pool and truth."""
    rows, kept = [], slice(2 if heart_only else None)
    for index, animal in enumerate(draw_animals(np.random.default_rng(seed), species, count)):
        for number, (pool, (clearance, factor)) in enumerate(POOLS.items()):
            rng, name = np.random.default_rng([seed, index]), f"{animal.scan}-{number}"
            animal = animal._replace(
                myocardial_ki=factor * TYPICAL_KI[species] * rng.lognormal(0, OWN_SPREAD)
            )
            case = simulate_curves(rng, animal, course=Course(clearance=clearance))
            scan = replace(case.scan, regions=case.scan.regions[kept], values=case.scan.values[kept])
            io.write_curves(folder / f"{name}.tsv", scan)
            rows.append({
                **{"scan": name, "subject": animal.subject, "path": f"{name}.tsv", "pool": pool},
                "late": case.physiology.frame_means("blood", scan.frames)[-1],
                "true": true_ki(case.physiology, scan)["Ki_patlak"],
            })  # fmt: skip
    io.write_table(folder / "study.csv", pd.DataFrame(rows))
    return folder / "study.csv"


def read_pools(results: Path) -> pd.DataFrame:
    """A row for each animal's myocardium, and under each name a column for each pool."""
    study = open_study(results)
    rows = study.tissues.query("region == 'Myocardium'").astype({"late": float, "true": float})
    rows["excess"] = ki_excess(study, rows.assign(measure="Ki_patlak"))
    names = ["Ki_patlak", "Ki_corrected", "excess", "late", "true"]
    return rows.pivot(index="subject", columns="pool", values=names).dropna()


def score(
    pools: pd.DataFrame, pool: str, measure: str, spread: float | None, studies: int
) -> dict[str, float]:
    """In per cent. A `spread` replaces each animal's true slope by one with that SD, and keeps its error."""
    rng, pair, factor = np.random.default_rng(0), ["control", pool], POOLS[pool][1]
    logs, excess = np.log(pools[measure][pair].to_numpy()), pools["excess"][pair].to_numpy()
    if spread is not None:
        logs += np.log([1, factor] / pools["true"][pair].to_numpy())
    groups, weights = np.repeat([0, 1], GROUP), np.array([-1, 1])
    found = []
    for _ in range(studies):
        animals = rng.choice(len(pools), 2 * GROUP, replace=False)
        values = logs[animals, groups] + rng.normal(0, spread or 0, 2 * GROUP)
        index = groups, np.arange(2 * GROUP)
        fit, pull = fit_cell_means(values, *index), fit_pull(values, excess[animals, groups], *index)
        corrected = without_pull(fit, pull, np.outer(weights, weights))
        found.append([difference(fit, weights), difference(corrected, weights)])
    estimate, low, high = (np.array(found) - np.log(factor)).T
    bias, missed = 100 * np.expm1(estimate.mean(1)), 100 * ((low > 0) | (high < 0)).mean(1)
    return {"bias before": bias[0], "bias": bias[1], "missed before": missed[0], "missed": missed[1]}


def report(pools: pd.DataFrame, studies: int) -> None:
    late = np.exp(np.log(pools["late"]["slow"] / pools["late"]["control"]).mean())
    print(f"{len(pools)} simulated animals; the slow ones have {late:.2f} times the late blood")
    arms = [("Ki_patlak", None), ("Ki_corrected", None), ("Ki_patlak", 0.1), ("Ki_patlak", 0.5)]
    table = {
        (pool, measure, spread or "as simulated"): score(pools, pool, measure, spread, studies)
        for pool in POOLS
        for measure, spread in arms
    }
    print("Per cent; with equal Ki, a study that missed the true ratio gave p < 0.05.")
    print(pd.DataFrame(table).T.to_string(float_format="{:.1f}".format))


def main() -> None:
    given = flags.FLAGS
    results = Path(given.workdir, "results")
    if not (results / "kinetics.tsv").exists():
        cache_compilations()
        scans = Path(given.workdir, "scans")
        study = write_pools(scans, given.species, given.animals, given.seed, heart_only=given.heart_only)
        run_study(study, results, {}, Settings(species=given.species, kinetics=["patlak"]), report=False)
    report(read_pools(results), given.studies)


if __name__ == "__main__":
    flags.DEFINE_string("workdir", None, "For the pools. Results in it are used again.", required=True)
    flags.DEFINE_enum("species", "mouse", list(TYPICAL_KI), "Of the animals.")
    flags.DEFINE_integer("animals", 120, "In each pool.", lower_bound=2 * GROUP)
    flags.DEFINE_integer("studies", 1000, "Drawn for each line of the table.", lower_bound=1)
    flags.DEFINE_integer("seed", 2034, "Of the simulator.")
    flags.DEFINE_bool("heart_only", False, "Leave out the brain and the liver.")
    run_experiment("group_accuracy", main)
