"""Training and cross-validation from a data set to finished models."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from petif_jax.errors import InputError
from petif_jax.training.data.dataset import Dataset
from petif_jax.training.data.folds import Split, hold_out, make_folds, take_turns
from petif_jax.training.inference.checkpoint import restore
from petif_jax.training.inference.prediction import TrainedModel
from petif_jax.training.models.network import Network
from petif_jax.training.optimise import workdir as folders
from petif_jax.training.optimise.loop import Execution, Run, train_runs
from petif_jax.training.optimise.statistics import statistics_of
from petif_jax.training.optimise.tuning import check_start, choose_weights

_USUAL = Execution()


class _Task(NamedTuple):
    """One model: all runs that share their test scans."""

    label: str
    number: int
    turns: Sequence[Split]  # which the runs take in order
    directory: Path | None


def train(
    dataset: Dataset,
    workdir: str | os.PathLike[str] | None = None,
    *,
    init: TrainedModel | None = None,
    overwrite: bool = False,
    execution: Execution = _USUAL,
) -> TrainedModel:
    """Trains on all animals but those held out for validation.

    With a `workdir`, the model is stored there and a stopped run resumes. A finished one is only restored,
    which its `folder` then shows.
    """
    config = dataset.network.config
    split = hold_out(dataset.items, validation=config.validation, seed=config.seed)
    task = _Task(config.model, 0, _turns(dataset, split), None if workdir is None else Path(workdir))
    fresh = list(_complete(dataset, [task], init, overwrite, execution))
    return fresh[0] if fresh or workdir is None else restore(workdir)


def cross_validate(
    dataset: Dataset,
    workdir: str | os.PathLike[str],
    *,
    only: Sequence[int] | None = None,
    init: TrainedModel | None = None,
    overwrite: bool = False,
    execution: Execution = _USUAL,
) -> None:
    """Trains every fold, or `only` some, into `workdir/fold_K`. Finished folds are left as they are."""
    folders.check_summary_free(Path(workdir), overwrite=overwrite)
    splits = folds_of(dataset)
    chosen = range(len(splits)) if only is None else only
    if outside := [fold for fold in chosen if not 0 <= fold < len(splits)]:
        raise InputError(f"there is no fold {outside[0]}; the folds are 0 to {len(splits) - 1}")
    tasks = [
        _Task(f"fold {fold}", fold + 1, _turns(dataset, splits[fold]), fold_directory(workdir, fold))
        for fold in chosen
    ]
    for _ in _complete(dataset, tasks, init, overwrite, execution):
        pass


def folds_of(dataset: Dataset) -> list[Split]:
    config = dataset.network.config
    return make_folds(dataset.items, folds=config.folds, validation=config.validation, seed=config.seed)


def fold_directory(workdir: str | os.PathLike[str], fold: int) -> Path:
    return Path(workdir) / f"fold_{fold}"


def _turns(dataset: Dataset, split: Split) -> list[Split]:
    """A closed form has one run, but costs so little that it is solved again for each other turn."""
    model, config = dataset.network.model, dataset.network.config
    most = len(dataset.items) if model.solve else config.runs if model.takes_turns else 1
    return take_turns(dataset.items, split, most=most, seed=config.seed)


def _complete(
    dataset: Dataset, tasks: Sequence[_Task], init: TrainedModel | None, overwrite: bool, execution: Execution
) -> Iterator[TrainedModel]:
    """Yields the models of the tasks that were not yet done."""
    network, recipe = dataset.network, folders.recipe_of(dataset, init)
    check_start(network, init)
    for task in tasks:
        if task.directory:
            folders.check_free(task.directory, recipe, overwrite=overwrite)
    waiting = []
    for task in tasks:
        if task.directory and folders.is_done(task.directory, recipe) and not overwrite:
            folders.drop_progress(task.directory)
            continue
        waiting.append(task)
        if task.directory:
            folders.begin(task.directory, recipe)
    runs = network.config.runs
    outcomes = train_runs(
        dataset, [_run(network, task, run, init) for task in waiting for run in range(runs)], execution
    )
    for task in waiting:
        weights, histories = zip(*islice(outcomes, runs), strict=True)
        rows = np.append(task.turns[0].train, task.turns[0].validation)
        targets = Counter(dataset.items[row].origin for row in rows)
        trained = TrainedModel(network, weights, dict(sorted(targets.items())))
        trained, judged = choose_weights(trained, dataset, task.turns, init)
        statistics = statistics_of(judged, dataset, task.turns, init)
        trained = replace(trained, statistics={**trained.statistics, **statistics})
        if task.directory:
            folders.publish(task.directory, trained, dataset, task.turns, histories)
        yield trained


def _run(network: Network, task: _Task, run: int, init: TrainedModel | None) -> Run:
    turn = 0 if network.model.solve else run % len(task.turns)
    # Progress that was made on one turn's animals must never go on with another's.
    name = f"run_{run}_turn_{turn}" if turn else f"run_{run}"
    return Run(
        f"{task.label}, run {run + 1} of {network.config.runs}" if network.config.runs > 1 else task.label,
        task.turns[turn],
        (network.config.seed, task.number, run),
        task.directory / folders.PROGRESS / name if task.directory else None,
        init.runs[run % len(init.runs)] if init else None,
        keep_last=not network.chooses_epoch,
    )
