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
from petif_jax.training import workdir as folders
from petif_jax.training.calibration import calibrate
from petif_jax.training.checkpoint import restore
from petif_jax.training.dataset import Dataset
from petif_jax.training.folds import Split, hold_out, make_folds, take_turns
from petif_jax.training.loop import Execution, Job, run_jobs
from petif_jax.training.model import Weights
from petif_jax.training.network import Network
from petif_jax.training.steps import is_frozen
from petif_jax.training.trained import KEPT_START, TrainedModel
from petif_jax.training.tuning import has_helped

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

    With a `workdir`, the model is stored there, a stopped run resumes, and a finished one is only restored.
    """
    config = dataset.network.config
    split = hold_out(dataset.items, validation=config.validation, seed=config.seed)
    task = _Task(config.model, 0, _turns(dataset, split), None if workdir is None else Path(workdir))
    fresh = list(_complete(dataset, [task], init, overwrite, execution))
    return fresh[0] if fresh or workdir is None else restore(workdir)


def is_trained(dataset: Dataset, workdir: str | os.PathLike[str], init: TrainedModel | None = None) -> bool:
    """Whether `train` would only restore the model in `workdir`."""
    return folders.is_done(Path(workdir), folders.recipe_of(dataset, init))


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
    _check_start(network, init)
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
    outcomes = run_jobs(
        dataset, [_job(network, task, run, init) for task in waiting for run in range(runs)], execution
    )
    for task in waiting:
        weights, histories = zip(*islice(outcomes, runs), strict=True)
        rows = np.append(task.turns[0].train, task.turns[0].validation)
        targets = Counter(dataset.items[row].origin for row in rows)
        start = _better_start(dataset, task, weights, init)
        trained = TrainedModel(network, start or weights, dict(sorted(targets.items())))
        kept = {KEPT_START: np.ones(1)} if start else {}
        trained = replace(trained, statistics=calibrate(trained, dataset, task.turns, init) | kept)
        if task.directory:
            folders.publish(task.directory, trained, dataset, task.turns, histories)
        yield trained


def _better_start(
    dataset: Dataset, task: _Task, tuned: Sequence[Weights], init: TrainedModel | None
) -> tuple[Weights, ...] | None:
    """The weights of `init`, if the runs' last epochs have not improved on them."""
    network = dataset.network
    # A model of real animals may have been trained on these very ones, and would then seem better than it is.
    if not (init and init.simulated_only and network.config.epochs and _keeps_last(network, task)):
        return None
    # A few animals can hide a gain, and for another tracer or species there is surely one.
    if (init.domain.tracer, init.domain.species) != (network.domain.tracer, network.domain.species):
        return None
    start = tuple(init.runs[run % len(init.runs)] for run in range(len(tuned)))
    return None if has_helped(dataset, task.turns, start, tuned) else start


def _keeps_last(network: Network, task: _Task) -> bool:
    """A few animals choose an epoch by chance, and their errors then look too small."""
    return len(task.turns) > 1 and not network.config.patience


def _job(network: Network, task: _Task, run: int, init: TrainedModel | None) -> Job:
    turn = 0 if network.model.solve else run % len(task.turns)
    # Progress that was made on one turn's animals must never go on with another's.
    name = f"run_{run}_turn_{turn}" if turn else f"run_{run}"
    return Job(
        f"{task.label}, run {run + 1} of {network.config.runs}" if network.config.runs > 1 else task.label,
        task.turns[turn],
        (network.config.seed, task.number, run),
        task.directory / folders.PROGRESS / name if task.directory else None,
        init.runs[run % len(init.runs)] if init else None,
        keep_last=_keeps_last(network, task),
    )


def _check_start(network: Network, init: TrainedModel | None) -> None:
    config = network.config
    if init and network.model.solve:
        raise InputError(f"{config.model} is solved in one step and has no use for `init`")
    taken, given = init.domain.regions if init else (), network.domain.regions
    if taken and given and len(taken) != len(given):
        raise InputError(
            f"the model of `init` takes {', '.join(taken)}, and not {len(given)} regions; leave out "
            f"`regions`, or train from scratch with `model={config.model}` and no `init`"
        )
    if init and (init.config.model != config.model or init.network.shapes != network.shapes):
        raise InputError(f"the {init.config.model} of `init` has other layers than this {config.model}")
    if not init and (config.freeze or not config.epochs):
        raise InputError("frozen parts, or no epochs, would leave random weights; give a model with `init`")
    parts = ", ".join(sorted({name.partition(".")[0] for name in network.shapes}))
    for part in config.freeze:
        if not any(is_frozen(name, (part,)) for name in network.shapes):
            raise InputError(f"{config.model} has no part {part!r} to freeze; it has {parts}")
    if all(is_frozen(name, config.freeze) for name in network.shapes):
        raise InputError("every part is frozen, so there is nothing to train")
