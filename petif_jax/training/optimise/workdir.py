"""The folder of one model: whether a run there may go on, and what it leaves behind."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from petif_jax.errors import InputError
from petif_jax.io import check_target, new_directory, whole_file, write_table
from petif_jax.training.data.dataset import Dataset
from petif_jax.training.data.folds import Split
from petif_jax.training.inference import checkpoint
from petif_jax.training.inference.migration import LATER_SETTINGS
from petif_jax.training.inference.prediction import TrainedModel

PROGRESS = "progress"
_RECIPE = "recipe.json"
_SUMMARY_FILES = ("summary.tsv", "scans.tsv", "summary.png", "loss.png")


def recipe_of(dataset: Dataset, init: TrainedModel | None) -> dict[str, Any]:
    """What decides a run's result. Data and starting weights stand as a few sums."""
    start = [array for run in (init.runs if init else ()) for _, array in sorted(run.items())]
    sums = dataset.sums + [np.abs(array).sum(dtype=float) for array in start]
    scans = [[item.name, item.subject, item.target, item.groups] for item in dataset.items]
    described = checkpoint.describe(dataset.network)
    settings = described.pop("config")
    return json.loads(
        json.dumps({**settings.pop("options"), **settings, **described, "scans": scans, "data": sums})
    )


def is_done(directory: Path, recipe: dict[str, Any]) -> bool:
    """Whether the folder holds the finished result of this very recipe."""
    return not (directory / PROGRESS / _RECIPE).exists() and _difference(directory, recipe) is None


def check_free(directory: Path, recipe: dict[str, Any], *, overwrite: bool) -> None:
    """Refuses a folder that holds anything but this recipe's own run, unless told to overwrite."""
    unfinished = directory / PROGRESS
    ours = (unfinished / _RECIPE).exists()
    if not ours and any(not file.name.startswith((".", "run_")) for file in unfinished.glob("*")):
        raise InputError(f"{unfinished}: was not written by petif; choose another folder")
    for place in (unfinished, directory):
        if (place / _RECIPE).exists():
            if (difference := _difference(place, recipe)) and not overwrite:
                raise InputError(
                    f"{directory}: holds a run that differs in {difference}; choose another folder or pass "
                    "`overwrite`"
                )
            return
    only_progress = directory.is_dir() and [file.name for file in directory.iterdir()] == [PROGRESS]
    check_target(directory, overwrite=overwrite or only_progress)


def check_summary_free(workdir: Path, *, overwrite: bool) -> None:
    """Refuses a folder in which a summary would replace files that belong to no cross-validation."""
    if any((workdir / name).exists() for name in _SUMMARY_FILES) and not any(workdir.glob("fold_*")):
        check_target(workdir, overwrite=overwrite)


def begin(directory: Path, recipe: dict[str, Any]) -> None:
    """Keeps this recipe's progress and drops any other. An earlier model stays until the new one is whole."""
    if _difference(directory / PROGRESS, recipe):
        drop_progress(directory)
        with whole_file(directory / PROGRESS / _RECIPE) as partial:
            partial.write_text(json.dumps(recipe), encoding="utf-8")


def publish(
    directory: Path,
    trained: TrainedModel,
    dataset: Dataset,
    turns: Sequence[Split],
    histories: Sequence[np.ndarray],
) -> None:
    with new_directory(directory, overwrite=True, kind="model") as folder:
        checkpoint.save(folder, trained)
        write_table(folder / "predictions.tsv", _predictions(trained, dataset, turns))
        write_table(folder / "split.tsv", _roles(dataset, turns[0]))
        write_table(folder / "history.tsv", _losses(histories))
        shutil.copyfile(directory / PROGRESS / _RECIPE, folder / _RECIPE)
    drop_progress(directory)


def drop_progress(directory: Path) -> None:
    (directory / PROGRESS / _RECIPE).unlink(missing_ok=True)  # first, so that nothing half deleted is read
    if (directory / PROGRESS).exists():
        shutil.rmtree(directory / PROGRESS)


def _difference(directory: Path, recipe: dict[str, Any]) -> str | None:
    """The first entry in which the folder's recipe differs."""
    try:
        stored = LATER_SETTINGS | dict(json.loads((directory / _RECIPE).read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return "its unreadable recipe"
    for name, value in recipe.items():
        other: Any = stored.get(name)
        comparable = name == "data" and np.shape(other) == np.shape(value)
        if not (np.allclose(other, value, rtol=1e-4, atol=0) if comparable else other == value):
            return name
    return None


def _predictions(trained: TrainedModel, dataset: Dataset, turns: Sequence[Split]) -> pd.DataFrame:
    """Of the test scans or, where there are none, of the first validation scans by the runs that had them."""
    tables, split = [], turns[0]
    rows, step = (split.test, 1) if len(split.test) else (split.validation, len(turns))
    for item in (dataset.items[row] for row in rows):
        columns = {"scan": item.name, "frame_start": item.frames.start, "frame_end": item.frames.end}
        predicted = trained.curves(item.encoded)[::step].mean(0)
        tables.append(pd.DataFrame(columns | {"predicted": predicted, "reference": item.blood}))
    return pd.concat(tables)


def _roles(dataset: Dataset, split: Split) -> pd.DataFrame:
    role = {row: name for name, rows in split._asdict().items() for row in rows}
    rows = [
        (item.name, item.subject, role.get(row), item.target, item.unit)
        for row, item in enumerate(dataset.items)
    ]
    return pd.DataFrame(rows, columns=["scan", "subject", "role", "target", "unit"])


def _losses(histories: Sequence[np.ndarray]) -> pd.DataFrame:
    rows = [
        (run, epoch, *losses)
        for run, history in enumerate(histories)
        for epoch, losses in enumerate(history, 1)
    ]
    return pd.DataFrame(rows, columns=["run", "epoch", "train", "validation"])
