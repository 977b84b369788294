"""Where a run stands, and its record on disk. A record is whole or absent, whenever the run is killed."""

import shutil
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from petif_jax.training.config import Config
from petif_jax.training.model import Weights
from petif_jax.training.steps import State
from petif_jax.training.storage import read_arrays, write_arrays


class Progress(NamedTuple):
    state: State
    best: Weights  # those of the epoch with the lowest validation loss
    history: np.ndarray  # (epochs, 2): training and validation loss


def is_finished(history: np.ndarray, config: Config) -> bool:
    """Whether the epochs are used up, or Keras's early stopping would end the run."""
    bar, waited = np.inf, 0
    for loss in history[:, 1] if config.patience else ():
        waited += 1
        if loss < bar:
            bar, waited = loss - config.min_change * (loss if config.relative_change else 1), 0
    return len(history) >= config.epochs or 0 < config.patience <= waited


def save_progress(directory: Path, progress: Progress) -> None:
    record = directory / f"epoch_{len(progress.history)}"
    if record.exists():
        return
    write_arrays(record, {str(index): leaf for index, leaf in enumerate(jax.tree.leaves(progress))})
    for older in set(directory.iterdir()) - {record}:
        shutil.rmtree(older)


def load_progress(directory: Path, like: Progress) -> Progress | None:
    """The latest record, with the structure of `like`."""
    epochs = [int(path.name[6:]) for path in directory.glob("epoch_*") if path.name[6:].isdigit()]
    if not epochs:
        return None
    leaves = read_arrays(directory / f"epoch_{max(epochs)}")
    return jax.tree.unflatten(jax.tree.structure(like), [leaves[str(index)] for index in range(len(leaves))])
