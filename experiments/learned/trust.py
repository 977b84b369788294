"""How often intervals hold the truth, and which scans the check refuses."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from experiments.learned import methods
from experiments.learned.common import COARSE, SEED, Places, encode_for, judge, trained_once
from experiments.learned.pretraining import varied_examples
from petif_jax import training
from petif_jax.scan import Curves
from petif_jax.simulate.physiology import TRACERS

Kinds = Iterable[tuple[str, list[training.Example]]]
_LABS = 6  # each with its own training animals


def coverage(places: Places) -> pd.DataFrame:
    """Of `curvenet`, in labs that have mice and rats by turns. Each is tested on 100 new animals."""
    rows: dict[tuple[str, int], dict[str, float]] = {}
    for lab in range(_LABS):
        species = ("mouse", "rat")[lab % 2]
        animals = list(methods.cases(species, 100, SEED + 100 + lab))
        models = {f"{count} animals": _small_study(places, species, count, lab) for count in (70, 20)}
        models["10 animals, fine-tuned"] = _small_study(places, species, 10, lab, f"curvenet-{species}")
        rows |= {(name, lab): methods.score(animals, {"checkpoint": own}) for name, own in models.items()}
    table = pd.DataFrame(rows).T.filter(regex="covered|refused")
    return table.groupby(level=0).agg(["mean", "min", "max"]).T


def check(places: Places) -> pd.DataFrame:
    """The share of new scans that each model of curves refuses, with no tracer declared."""
    tables = []
    for species in ("mouse", "rat"):
        shipped = f"curvenet-{species}"
        models = {
            shipped: Path(shipped),
            f"70, {species}": _small_study(places, species, 70, 0),
            f"10, {species}": _small_study(places, species, 10, 0),
            f"10 fine-tuned, {species}": _small_study(places, species, 10, 0, shipped),
        }
        kinds = list(_kinds_of_curves(species))
        tables.append(_refusals(models, kinds))
        heart = training.simulated_examples(species, 70, seed=SEED + 10)
        folder, config = places.workdir / f"heart_{species}", training.configure("curvenet")
        models = {f"70, heart alone, {species}": trained_once(folder, map(_heart, heart), config, species)}
        tables.append(_refusals(models, [(kind, list(map(_heart, own))) for kind, own in kinds]))
    return pd.concat(tables)


def check_images(places: Places) -> pd.DataFrame:
    tables = []
    for species in ("mouse", "rat"):
        arms = methods.arms(places, species, images=True)
        models = {f"{name}, {species}": own["checkpoint"] for name, own in arms.items() if "base" not in name}
        tables.append(_refusals(models, _kinds_of_images(species)))
    return pd.concat(tables)


def _small_study(places: Places, species: str, count: int, lab: int, init: str | None = None) -> Path:
    config = training.configure_tuning(training.restore(init)) if init else training.configure("curvenet")
    examples = training.simulated_examples(species, count, seed=SEED + 10 + lab)
    folder = places.workdir / "labs" / f"{species}_{lab}_{count}_{init or 'scratch'}"
    return trained_once(folder, examples, config, species, init)


def _refusals(folders: dict[str, Path], kinds: Kinds) -> pd.DataFrame:
    models = {label: training.restore(folder) for label, folder in folders.items()}
    rows: dict[str, dict[str, float]] = {label: {} for label in models}
    for kind, examples in kinds:
        for label, model in models.items():
            judged = judge(model, encode_for(model, examples))
            rows[label][kind] = judged["refused"].mean()
            if kind in ("FDG", "other frames", "other scanners"):
                rows[label] |= {f"{kind}, {name}": judged[name].mean() for name in ("covered", "MSE")}
    return pd.DataFrame(rows).T


def _kinds_of_curves(species: str) -> Iterator[tuple[str, list[training.Example]]]:
    # An animal's frames err together, so coverage needs many animals.
    usual = list(training.simulated_examples(species, 300, seed=SEED))
    yield "FDG", usual
    for tracer in TRACERS[1:]:
        yield tracer, list(training.simulated_examples(species, 100, seed=SEED, tracer=tracer))
    yield "other frames", list(varied_examples(species, 100, seed=SEED))
    yield "SUV x 2", [_changed(example, factor=2) for example in usual[:100]]


def _kinds_of_images(species: str) -> Iterator[tuple[str, list[training.Example]]]:
    for tracer in TRACERS:
        scans = training.simulated_examples(species, 100, seed=SEED, images=True, tracer=tracer, shape=COARSE)
        yield tracer, list(scans)
    yield "other scanners", list(varied_examples(species, 100, seed=SEED, images=True))


def _heart(example: training.Example) -> training.Example:
    return _changed(example, regions=2)


def _changed(example: training.Example, *, factor: float = 1, regions: int = 4) -> training.Example:
    scan = example.scan
    assert isinstance(scan, Curves)
    return example._replace(
        scan=replace(scan, regions=scan.regions[:regions], values=factor * scan.values[:regions])
    )
