"""Where a run stands, and its record on disk. A record is whole or absent, whenever the run is killed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import orbax.checkpoint as ocp

from petif_jax.training.config import Config
from petif_jax.training.inference.migration import earlier_progress
from petif_jax.training.inference.storage import orbax_path, read_arrays, saving
from petif_jax.training.model import Weights
from petif_jax.training.optimise.gradients import State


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
    leaves = {str(index): leaf for index, leaf in enumerate(jax.tree.leaves(progress))}
    with saving(directory, leaves) as arguments, _records(directory) as records:
        records.save(len(progress.history), args=arguments)  # does nothing if that epoch is stored


def load_progress(directory: Path, fresh: Progress) -> Progress:
    """The latest record, or `fresh` if there is none."""
    with _records(directory) as records:
        epoch = records.latest_step()
    record = directory / f"{epoch}/default" if epoch else earlier_progress(directory)
    if record is None:
        return fresh
    leaves = read_arrays(record)
    return jax.tree.unflatten(jax.tree.structure(fresh), [leaves[str(index)] for index in range(len(leaves))])


@contextmanager
def _records(directory: Path) -> Iterator[ocp.CheckpointManager]:
    options = ocp.CheckpointManagerOptions(
        max_to_keep=1, cleanup_tmp_directories=True, enable_async_checkpointing=False
    )
    with orbax_path(directory) as path, ocp.CheckpointManager(path, options=options) as records:
        yield records
