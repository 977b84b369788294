"""Scores a finished cross-validation from its folds' files, so that it does not matter how they were run."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from petif_jax import metrics
from petif_jax.io import write_table
from petif_jax.training.data.dataset import Dataset
from petif_jax.training.inference.prediction import TrainedModel
from petif_jax.training.optimise.trainer import fold_directory, folds_of
from petif_jax.training.optimise.workdir import is_done, recipe_of


class Summary(NamedTuple):
    """Activity is in `unit`, the model's; a scan that cannot be converted to it has only relative errors."""

    unit: str
    overall: pd.DataFrame  # a row a metric: its value, and its SD over folds and median over scans
    scans: pd.DataFrame  # a row a scan: its fold and `metrics.curve_errors`
    curves: pd.DataFrame  # a row a scan and frame, as in predictions.tsv
    history: pd.DataFrame  # a row a fold, run and epoch


def summarize(
    dataset: Dataset, workdir: str | os.PathLike[str], *, init: TrainedModel | None = None
) -> Summary | None:
    """Writes `summary.tsv` and `scans.tsv`. Gives `None` while any fold is unfinished."""
    splits, recipe, domain = folds_of(dataset), recipe_of(dataset, init), dataset.network.domain
    directories = [fold_directory(workdir, fold) for fold in range(len(splits))]
    if not all(is_done(directory, recipe) for directory in directories):
        return None
    scans, curves = [], []
    for fold, (split, directory) in enumerate(zip(splits, directories, strict=True)):
        table, first = _read(directory / "predictions.tsv"), 0
        for item in (dataset.items[row] for row in split.test):
            own = table.iloc[first : (first := first + len(item.blood))].assign(scan=item.name, fold=fold)
            pair = own[["predicted", "reference"]].to_numpy(float).T
            predicted, reference = pair * np.nan_to_num(item.factor, nan=1)
            errors = metrics.curve_errors(predicted, reference, item.frames, plasma_ratio=domain.plasma_ratio)
            kept = {
                name: value for name, value in errors.items() if item.factor > 0 or name.endswith("_error")
            }
            scans.append({"scan": item.name, "fold": fold} | dict.fromkeys(errors, np.nan) | kept)
            curves.append(own.assign(predicted=pair[0] * item.factor, reference=pair[1] * item.factor))
    history = pd.concat([read_history(path).assign(fold=fold) for fold, path in enumerate(directories)])
    by_scan, by_frame = pd.DataFrame(scans), pd.concat(curves, ignore_index=True)
    summary = Summary(domain.unit, _overall(by_scan, by_frame), by_scan, by_frame, history)
    write_table(Path(workdir) / "scans.tsv", summary.scans)
    write_table(Path(workdir) / "summary.tsv", summary.overall)
    return summary


def read_history(directory: Path) -> pd.DataFrame:
    """A finished model's losses: a row for each run and epoch."""
    return _read(directory / "history.tsv")


def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", dtype={"scan": str}, na_values="n/a", keep_default_na=False)


def _overall(scans: pd.DataFrame, curves: pd.DataFrame) -> pd.DataFrame:
    errors = scans.drop(columns="scan")
    errors = errors.join(errors.filter(like="_error").abs().add_prefix("absolute_"))
    by_fold = errors.groupby("fold").mean()
    table = pd.DataFrame(
        {"value": by_fold.mean(), "sd": by_fold.std(), "median": errors[by_fold.columns].median()}
    )
    pair = curves["predicted"], curves["reference"]
    line, means = (
        metrics.orthogonal_regression(*pair),
        curves.dropna().groupby("scan")[["predicted", "reference"]].mean(),
    )
    pooled = {
        "pearson_r": metrics.pearson_r(*pair),
        "r_squared": metrics.r_squared(*pair),
        "slope": line.slope,
        "intercept": line.intercept,
        "bias_p": metrics.paired_t_test(means["predicted"], means["reference"]).p,
    }
    return pd.concat([table, pd.DataFrame({"value": pooled})]).rename_axis("metric").reset_index()
