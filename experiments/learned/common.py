"""Data sets, and cross-validations that are run once and then read from the working folder."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from petif_jax import training
from petif_jax.training.config import Config
from petif_jax.training.data.dataset import Item
from petif_jax.training.inference import intervals
from petif_jax.training.optimise.trainer import fold_directory, folds_of

# The settings of the papers' networks are those of experiments/configs/.
SETTINGS: dict[str, dict[str, dict[str, Any]]] = {
    "rats": {
        "population": {},
        "ridge": {},
        "lstm": {},
        "curvenet": {"regions": "LV,Myocardium", "epochs": 100, "runs": 3},
    },
    "people": {
        model: {"regions": "Heart,Liver,Brain"} for model in ("population", "ridge", "lstm", "curvenet")
    },
    "images": {
        "population": {"folds": 3},
        "fcdlif": {"folds": 3, "runs": 1, "epochs": 80, "grid": (16, 8, 8), "learning_rate": 1e-3},
        "volumenet": {"folds": 3},
    },
}
SPECIES = {"rats": "rat", "people": "human", "images": "mouse"}
SEED = 3031  # no setting or limit was chosen on its animals
COARSE = (48, 24, 24)  # simulated images that are finer than any grid here, and quick to make
# With 60 or 70 scans, the published rate gives too few steps to beat `population`.
SMALL_STUDY_LSTM = {"epochs": 100, "batch_size": 16, "learning_rate": 1e-3, "patience": 0}
QUIET = training.Execution(quiet=True)


class Places(NamedTuple):
    workdir: Path
    data: Path | None  # holds human-fdg/ and mouse-m3/

    def examples(self, study: str) -> Iterable[training.Example]:
        if study == "people":
            assert self.data
            return training.study_examples(self.data / "human-fdg/study.csv", species="human")
        if study == "images":
            return training.simulated_examples("mouse", 70, images=True)
        return training.simulated_examples("rat", 52, longitudinal=True)


@cache
def dataset_of(places: Places, study: str, model: str) -> training.Dataset:
    config = training.configure(model, **SETTINGS[study][model])
    return training.prepare(places.examples(study), config, species=SPECIES[study])


def scores(places: Places, study: str, model: str) -> pd.DataFrame:
    """Each scan's errors in the fold that left it out."""
    folder = places.workdir / study / model
    if not (folder / "scans.tsv").exists():
        training.cross_validate(dataset_of(places, study, model), folder, execution=QUIET)
        training.summarize(dataset_of(places, study, model), folder)
    return pd.read_csv(folder / "scans.tsv", sep="\t", index_col="scan")


def trained_once(
    folder: Path, examples: Iterable[training.Example], config: Config, species: str, init: str | None = None
) -> Path:
    if not (folder / "model.json").exists():
        dataset, start = training.prepare(examples, config, species=species), init and training.restore(init)
        training.train(dataset, folder, init=start or None, execution=QUIET)
        jax.clear_caches()  # the compiled steps of some forty models exhaust a process's memory maps
    return folder


def left_out(places: Places, study: str, model: str) -> Iterator[tuple[Path, list[Item]]]:
    """Each fold's checkpoint with its test scans."""
    scores(places, study, model)
    dataset = dataset_of(places, study, model)
    for fold, split in enumerate(folds_of(dataset)):
        yield fold_directory(places.workdir / study / model, fold), [dataset.items[row] for row in split.test]


def encode_for(model: training.TrainedModel, examples: Iterable[training.Example]) -> Sequence[Item]:
    """As the model sees them. The tracer that they declare plays no part in `judge`."""
    return training.prepare(examples, model.config, species=model.domain.species, like=model.domain).items


def judge(model: training.TrainedModel, items: Iterable[Item]) -> pd.DataFrame:
    """For each scan: its MSE, whether it is refused, and the share of its frames inside the interval."""
    rows = []
    for item in items:
        runs = model.curves(item.encoded)
        draws = intervals.draw(runs, item.frames, model.statistics)
        assert draws is not None
        low, high = np.percentile(draws, [2.5, 97.5], 0)
        begun = np.cumsum(item.blood > 0.01 * np.nanmax(item.blood)) > 0  # nothing is to be covered before
        rows.append({
            "MSE": np.nanmean((runs.mean(0) - item.blood) ** 2),
            "refused": model.doubt(item.tacs, runs.mean(0)) is not None,
            "covered": np.mean(((low <= item.blood) & (item.blood <= high))[begun]),
        })  # fmt: skip
    return pd.DataFrame(rows)
