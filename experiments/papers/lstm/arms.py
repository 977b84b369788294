"""The LSTM with and without interpolation, and each way of scoring them."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from experiments.papers.command import Request
from experiments.papers.lstm.targets import Rat
from experiments.papers.validation import Validation, population_like, validate
from petif_jax import metrics, training
from petif_jax.frames import Frames
from petif_jax.training.model import at_positions

PLAIN, INTERPOLATED, POPULATION = "plain", "interpolated", "population"
REAL, WITH_MIDPOINTS = "real frames", "with midpoints"
_LATE = 600  # seconds; where the paper's midpoints begin


def train_arms(rats: Sequence[Rat], request: Request) -> dict[str, Validation]:
    """All three share their splits, and the networks their first weights and order of batches."""
    config = training.configure("lstm", **request.settings["network"])
    configs = {
        POPULATION: population_like(config),
        PLAIN: config.changed(interpolate=False),
        INTERPOLATED: config,
    }
    datasets = {
        name: training.prepare((rat.example for rat in rats), config, species=request.species)
        for name, config in configs.items()
    }
    return {
        name: validate(dataset, request.folder(name), overwrite=request.overwrite)
        for name, dataset in datasets.items()
    }


def score(arms: Mapping[str, Validation], rats: Sequence[Rat]) -> pd.DataFrame:
    """A row for each scan, arm, reference and set of points. Curves are over their scan's LV peak.

    An arm that predicts only the real frames is scored with midpoints by interpolating its output, which
    shows how much of a gain is due to the scoring alone.
    """
    finer = arms[INTERPOLATED].dataset
    ratio, rows = finer.network.domain.plasma_ratio, []
    for arm, validation in arms.items():
        for (fold, model, item), rat, fine in zip(validation.tested(), rats, finer.items, strict=True):
            output = model.outputs(item.encoded).mean(0) * item.encoded.scale / rat.peak
            real, position = output[item.encoded.position % 1 == 0], fine.encoded.position
            mcif, blood = item.blood / rat.peak, rat.blood / rat.peak
            everywhere = output if arm == INTERPOLATED else at_positions(real, position)
            ways = {
                ("MCIF", WITH_MIDPOINTS): (everywhere, at_positions(mcif, position), fine.encoded.frames),
                ("MCIF", REAL): (real, mcif, item.frames),
            }
            if not np.isnan(blood).all():
                ways["blood", REAL] = real, blood, item.frames
            for (reference, points), way in ways.items():
                about = {"scan": item.name, "fold": fold, "arm": arm, "against": reference, "points": points}
                ki_error = metrics.ki_error(*way, plasma_ratio=ratio) if reference == "blood" else np.nan
                rows.append(about | dict(_errors(*way), absolute_ki_error=abs(ki_error)))
    return pd.DataFrame(rows)


def _errors(predicted: np.ndarray, reference: np.ndarray, frames: Frames) -> Iterator[tuple[str, float]]:
    late = frames.middle >= _LATE
    yield "mse", metrics.mse(predicted, reference)
    yield "dtw", float(metrics.dtw(*metrics.agreement.known_pairs(predicted, reference)))
    yield "mse_early", metrics.mse(predicted[~late], reference[~late])
    yield "mse_late", metrics.mse(predicted[late], reference[late])


def chosen(scores: pd.DataFrame, arm: str, against: str = "MCIF", points: str = REAL) -> pd.DataFrame:
    return scores[(scores["arm"] == arm) & (scores["against"] == against) & (scores["points"] == points)]


def fold_means(scores: pd.DataFrame, arm: str, against: str = "MCIF", points: str = REAL) -> pd.DataFrame:
    """Tests pair folds and not scans: a fold's scans share a network, and so its luck in training."""
    return chosen(scores, arm, against, points).groupby("fold").mean(numeric_only=True)
