"""Cross-validated models, their predictions, and paired comparisons of their errors."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from petif_jax import metrics, training
from petif_jax.frames import Frames
from petif_jax.metrics.curves import best_median_worst
from petif_jax.training.config import Config
from petif_jax.training.data.dataset import Item
from petif_jax.training.data.folds import Split
from petif_jax.training.models.network import Network
from petif_jax.training.optimise.trainer import fold_directory, folds_of

ALPHA = 0.05


class Forecast(NamedTuple):
    """One scan's blood, as predicted by a model that has not seen it."""

    scan: str
    frames: Frames
    reference: np.ndarray  # (frames,); NaN where it is not known
    runs: np.ndarray  # (runs, frames)
    fold: int = 0

    @property
    def predicted(self) -> np.ndarray:
        return self.runs.mean(0)


class Validation(NamedTuple):
    dataset: training.Dataset
    models: list[training.TrainedModel]
    splits: list[Split]
    history: pd.DataFrame  # a row a fold, run and epoch

    def tested(self) -> Iterator[tuple[int, training.TrainedModel, Item]]:
        """Each scan in the data set's order, with the fold and the model that held it out."""
        fold_of = {row: fold for fold, split in enumerate(self.splits) for row in split.test}
        for row, item in enumerate(self.dataset.items):
            yield fold_of[row], self.models[fold_of[row]], item


class Comparison(NamedTuple):
    """The mean errors of two methods on the same cases."""

    first: float
    second: float
    p: float

    @property
    def lower(self) -> bool:
        return bool(self.first < self.second and self.p < ALPHA)

    def __str__(self) -> str:
        change = metrics.agreement.ratio(self.first, self.second) - 1
        return f"{self.first:.3g} against {self.second:.3g} ({change:+.0%}, p = {self.p:.2g})"


def compare(first: ArrayLike, second: ArrayLike) -> Comparison:
    means = (metrics.agreement.mean(errors) for errors in metrics.agreement.known_pairs(first, second))
    return Comparison(next(means), next(means), metrics.paired_t_test(first, second).p)


def validate(dataset: training.Dataset, directory: Path, *, overwrite: bool) -> Validation:
    training.cross_validate(dataset, directory, overwrite=overwrite)
    splits = folds_of(dataset)
    folders = [fold_directory(directory, fold) for fold in range(len(splits))]
    # With one `Network`, the folds share a compilation.
    models = [replace(training.restore(folder), network=dataset.network) for folder in folders]
    history = pd.concat([training.read_history(path).assign(fold=fold) for fold, path in enumerate(folders)])
    return Validation(dataset, models, splits, history)


def forecast(model: training.TrainedModel, item: Item, fold: int = 0) -> Forecast:
    """In the model's unit."""
    runs = model.curves(item.encoded) * item.factor
    return Forecast(item.name, item.frames, item.blood * item.factor, runs, fold)


def for_model(dataset: training.Dataset, config: Config) -> training.Dataset:
    """The same encoded scans, for another model that takes them as they are."""
    return replace(dataset, network=Network(config, dataset.network.domain))


def population_like(config: Config) -> Config:
    """The mean curve, on the same splits as `config`."""
    return training.configure(
        "population", folds=config.folds, validation=config.validation, seed=config.seed
    )


def weight_count(network: Network) -> int:
    return sum(int(np.prod(shape)) for shape in network.shapes.values())


def typical(forecasts: Iterable[Forecast]) -> dict[str, Forecast]:
    every = list(forecasts)
    rows = best_median_worst([metrics.mse(one.predicted, one.reference) for one in every])
    return {rank: every[row] for rank, row in rows.items()}
