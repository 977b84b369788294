"""All that only the files of earlier releases need. It is applied once, when they are loaded."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from petif_jax.findings.learned import Learned
from petif_jax.kinetics.arrival import find_onset
from petif_jax.scan import Scan
from petif_jax.training.checks.outliers import PROFILE
from petif_jax.training.checks.phases import phase_weights
from petif_jax.training.checks.tacs import Tacs
from petif_jax.training.checks.voxel_groups import group_means
from petif_jax.training.domain import Domain
from petif_jax.training.inference import stated_error
from petif_jax.training.inference.prediction import KEPT_START, TrainedModel
from petif_jax.training.model import Encoded

_TRUNK_BLOOD = "blood-rich voxels"
LATER_SETTINGS = {"voxel": 0.0}  # what a recipe that lacks them was trained with


def migrate(trained: TrainedModel) -> TrainedModel:
    """Checkpoints of 0.1.0 may hold no statistics, or those of other groups of voxels."""
    stored = trained.statistics
    unknown = {"timing": np.full((1, 2), np.nan)}  # no scan lies beyond NaN
    notes = () if "timing" in stored else (Learned.NO_TRAINING_STATISTICS(),)
    trained = replace(trained, statistics={**unknown, **_ki_errors(trained), **stored}, loading_notes=notes)
    return replace(trained, find_tacs=_trunk_tacs) if PROFILE + _TRUNK_BLOOD in stored else trained


def _ki_errors(trained: TrainedModel) -> dict[str, np.ndarray]:
    """Releases to 0.2.0 stored a standard tissue's errors, even of animals that had chosen the weights."""
    stored, model, config = trained.statistics, trained.network.model, trained.config
    took_turns = model.takes_turns and config.runs > 1 and not config.patience
    if "validation_ki_errors" not in stored or KEPT_START in stored or not (model.solve or took_turns):
        return {}
    errors = stored["validation_ki_errors"]
    return {
        stated_error.ERRORS: errors,
        stated_error.ANIMALS: np.minimum(stored.get("animals", [1]), np.isfinite(errors).sum()),
        stated_error.OF_MYOCARDIUM: np.zeros(1, bool),
    }


def earlier_progress(directory: Path) -> Path | None:
    """The latest whole record of a run that 0.2.0 left unfinished."""
    epochs = [int(path.name[6:]) for path in directory.glob("epoch_*") if path.name[6:].isdigit()]
    return directory / f"epoch_{max(epochs)}" if epochs else None


def _trunk_tacs(scan: Scan, domain: Domain, encoded: Encoded) -> Tacs:
    """Image models were checked by groups of voxels in the network's own crop."""
    assert domain.grid
    images, frames, grid = encoded.values, scan.frames, domain.grid
    voxels = images.reshape(len(images), -1)
    weights, _ = phase_weights(frames, find_onset(frames, voxels.mean(1))[0])
    first, second, _, late = np.maximum(weights[:4].astype(np.float32) @ voxels, 1e-6)
    every = np.arange(len(first))

    def ranked(score: np.ndarray, low: float, high: float = 1.0, among: np.ndarray = every) -> np.ndarray:
        order = among[np.argsort(score[among], kind="stable")]
        return order[int(low * len(order)) : int(np.ceil(high * len(order)))]

    places = np.indices(grid.shape).reshape(3, -1).T * grid.voxel_size
    from_heart = np.linalg.norm(places - np.median(places[ranked(first - second, 0.995)], 0), axis=1)
    filling_late = ranked(first / second, 0, 0.5, ranked(second, 0.9))
    groups = {
        _TRUNK_BLOOD: ranked(first, 0.995),
        "voxels of the heart": ranked(late, 0.8, among=ranked(from_heart, 0, 0.016)),
        "liver-like voxels": ranked(late / second, 0, 0.4, filling_late),
        "lung-like voxels": ranked(first / second, 0.9, among=ranked(second, 0.5)),
        "rest of the body": ranked(second, 0.5, 0.85),
    }
    return Tacs(group_means(images, groups), frames, scaled=True)
