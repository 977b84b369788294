"""The error that each input method causes in the myocardium's Ki, and what mishaps do, on simulated animals.

python -m experiments.accuracy [--tables=methods,thickness,mishaps] [--animals=200] [--seed=2027]

About 10 minutes on two cores. Seeds below 100 were used to set the priors and the thresholds.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from absl import app, flags

from petif_jax.cohort.checks import shared_mishaps
from petif_jax.compute import in_threads
from petif_jax.errors import InputError
from petif_jax.findings import Finding
from petif_jax.pipeline.cache import cache_compilations
from petif_jax.quantify import quantify
from petif_jax.simulate.animals import Animal, draw_animals
from petif_jax.simulate.curves import simulate_curves
from petif_jax.simulate.mishaps import MISHAPS, Case, Mishap
from petif_jax.simulate.truth import true_ki, true_slope

SPECIES = ("mouse", "rat")
STUDY = 12  # scans
_TISSUES = ("Myocardium", "Brain", "Liver")
Arm = Callable[[Case], Case]  # from a scan with its late sample to what `quantify` gets


def _without_sample(case: Case, **arguments: Any) -> Case:
    return case._replace(arguments={"species": case.truth.animal.species, **arguments})


def _with_thickness(case: Case) -> Case:
    return _without_sample(case, **{name: case.truth.mixing[name] for name in ("wall_thickness", "fwhm")})


def _heart_only(case: Case) -> Case:
    scan = replace(case.scan, regions=case.scan.regions[:2], values=case.scan.values[:2])
    return _without_sample(case)._replace(scan=scan)


ARMS: dict[str, Arm] = {
    "mcif": _without_sample,
    "mcif, one late sample": lambda case: case,
    "mcif, thickness and resolution": _with_thickness,
    "mcif, SUV unknown": lambda case: _without_sample(case)._replace(scan=replace(case.scan, to_suv=None)),
    "mcif, heart only": _heart_only,
    "mcif-paper": partial(_without_sample, method="mcif-paper"),
    "idif (raw LV)": partial(_without_sample, method="idif"),
}


def animals_of(species: str, count: int, seed: int) -> Iterable[tuple[np.random.Generator, Animal]]:
    """Each with a random stream of its own. A quarter of the mice meet a scanner of lower resolution."""
    for index, animal in enumerate(draw_animals(np.random.default_rng(seed), species, count)):
        coarser = species == "mouse" and index % 4 == 3
        scanner = ("microPET", "Albira")[index // 4 % 2] if coarser else animal.scanner
        yield np.random.default_rng([seed, index]), animal._replace(scanner=scanner)


def simulate(species: str, count: int, seed: int, mishap: Mishap = MISHAPS["none, one sample"]) -> list[Case]:
    return [mishap(rng, animal) for rng, animal in animals_of(species, count, seed)]


def outcomes(cases: Iterable[Case]) -> pd.DataFrame:
    """A row for each scan. One that is refused has no Ki and is not `ok`."""
    return pd.DataFrame(in_threads(_outcome, cases))


def _outcome(case: Case) -> dict[str, Any]:
    physiology, scan = case.truth.physiology, case.truth.scan
    row: dict[str, Any] = {f"{name} ok": False for name in _TISSUES} | {"mishaps": {}, "codes": ("refused",)}
    try:
        result = quantify(case.scan, **case.arguments)
    except InputError:
        return row
    table = result.kinetics.set_index("region")
    wanted = {name: (name, "Ki_patlak") for name in _TISSUES if name in table.index}
    truths = {
        name: true_slope(physiology, scan.values[scan.regions.index(name)], scan.frames) for name in wanted
    }
    wanted["Ki_corrected"], truths["Ki_corrected"] = (
        ("Myocardium", "Ki_corrected"),
        true_ki(physiology, scan)["Ki_corrected"],
    )
    for name, (region, column) in wanted.items():
        ki, low, high = (table.loc[region, column + end] for end in ("", "_low", "_high"))
        row |= {
            f"{name} error": ki / truths[name] - 1,
            f"{name} covered": float(low <= truths[name] <= high) if np.isfinite(low) else np.nan,
            f"{name} width": (high - low) / abs(ki),
            f"{name} ok": table.loc[region, "status"] == "ok",
        }
    codes = tuple(warning.code.key for warning in result.warnings if isinstance(warning, Finding))
    return row | {"mishaps": result.estimate.mishaps, "codes": codes}


def score(arm: Arm, cases: list[Case]) -> dict[str, float]:
    """In per cent. A refused scan counts as an infinite error."""
    rows = outcomes(map(arm, cases))
    summary: dict[str, float] = {}
    for title, name in (("Ki_patlak", "Myocardium"), ("Ki_corrected", "Ki_corrected")):
        error = rows[f"{name} error"].abs().fillna(np.inf)
        summary |= {
            f"{title} bias": rows[f"{name} error"].median(),
            f"{title} error": error.median(),
            f"{title} 90th percentile": error.quantile(0.9, interpolation="higher"),
            f"{title} covered": rows[f"{name} covered"].mean(),
            f"{title} width": rows[f"{name} width"].dropna().median(),
        }
    summary |= {f"{name} ok": rows[f"{name} ok"].mean() for name in _TISSUES}
    summary["refused"] = rows["Myocardium error"].isna().mean()
    return {name: 100 * value for name, value in summary.items()}


def thicker_wall(species: str, count: int, seed: int) -> dict[str, float]:
    """The median change [%] in Ki_corrected when the same animals have a wall that is 30% thicker."""

    def scaled(rng: np.random.Generator, animal: Animal, scale: float) -> Case:
        made = simulate_curves(rng, animal, wall_scale=scale)
        return Case(made, made.scan, {})

    walls = [simulate(species, count, seed, partial(scaled, scale=scale)) for scale in (1.0, 1.3)]
    changes = {}
    for name in ("mcif", "mcif, thickness and resolution"):
        usual, thick = (1 + outcomes(map(ARMS[name], cases))["Ki_corrected error"] for cases in walls)
        changes[name] = 100 * (thick / usual - 1).median()
    return changes


def mishap_score(name: str, count: int, seed: int) -> dict[str, Any]:
    """For `count` animals, half of them rats. Studies are drawn from the scans of one species."""
    by_species = [outcomes(simulate(species, count // 2, seed, MISHAPS[name])) for species in SPECIES]
    rows, rng = pd.concat(by_species), np.random.default_rng(seed)
    studies = [
        own["mishaps"].sample(STUDY, replace=len(own) < STUDY, random_state=rng) for own in by_species * 100
    ]
    summary = {"Ki error": rows["Myocardium error"].median() if "Myocardium error" in rows else np.nan}
    for region in (*_TISSUES, "Ki_corrected"):
        missed = rows.get(f"{region} covered", np.nan) == 0
        summary[f"{region} ok, missed"] = (
            (rows.get(f"{region} ok", False) & missed).mean() if np.ndim(missed) else 0.0
        )
    summary["ok"] = rows["Myocardium ok"].mean()
    summary["study flagged"] = np.mean([bool(shared_mishaps(list(study))) for study in studies])
    commonest = rows["codes"].explode().value_counts().head(2)
    named = ", ".join(f"{code} {times / len(rows):.0%}" for code, times in commonest.items())
    return {name: 100 * value for name, value in summary.items()} | {"named": named}


def main(_: list[str]) -> None:
    cache_compilations()
    count, seed = flags.FLAGS.animals, flags.FLAGS.seed

    def show(title: str, table: pd.DataFrame) -> None:
        print(f"\n{title} (simulated; per cent)\n{table.to_string(float_format='{:.1f}'.format)}", flush=True)

    for species in SPECIES if "methods" in flags.FLAGS.tables else ():
        cases = simulate(species, count, seed)
        arms = {name: arm for name, arm in ARMS.items() if not flags.FLAGS.arms or name in flags.FLAGS.arms}
        show(
            f"{species}, {count} animals",
            pd.DataFrame({name: score(arm, cases) for name, arm in arms.items()}),
        )
    if "thickness" in flags.FLAGS.tables:
        show(
            "A 30% thicker wall",
            pd.DataFrame({kind: thicker_wall(kind, count // 5, seed) for kind in SPECIES}),
        )
    if "mishaps" in flags.FLAGS.tables:
        names = [name for name in MISHAPS if not flags.FLAGS.arms or name in flags.FLAGS.arms]
        scans = 2 * (count // 5)
        show(
            f"Mishaps, {scans} animals each", pd.DataFrame({n: mishap_score(n, scans, seed) for n in names}).T
        )


if __name__ == "__main__":
    flags.DEFINE_list("tables", ["methods", "thickness", "mishaps"], "Which to print.")
    flags.DEFINE_multi_string("arms", [], "Only these methods or mishaps.")
    flags.DEFINE_integer("animals", 200, "Of each species; the other tables take a fifth.", lower_bound=5)
    flags.DEFINE_integer("seed", 2027, "Of the simulator.")
    app.run(main)
