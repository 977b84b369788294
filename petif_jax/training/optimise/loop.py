"""The one training loop. All randomness follows from a run's seed and epoch, so a resumed run is exact."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from petif_jax.errors import InputError
from petif_jax.training.data.dataset import Dataset
from petif_jax.training.data.folds import Split
from petif_jax.training.model import Weights
from petif_jax.training.optimise.devices import choose_layout
from petif_jax.training.optimise.epochs import EpochRunner, batch_table, table_shape
from petif_jax.training.optimise.gradients import fresh_state
from petif_jax.training.optimise.progress import Progress, is_finished, load_progress, save_progress


class Run(NamedTuple):
    """One network, trained on one split."""

    label: str
    split: Split
    seed: tuple[int, ...]
    directory: Path | None = None  # where its progress is kept
    start: Weights | None = None  # random if not given
    keep_last: bool = False  # the last epoch's weights, and not those with the lowest validation loss


Outcome = tuple[Weights, np.ndarray]  # and the history of losses, as in `Progress`


class Execution(NamedTuple):
    """How runs are carried out. None of this changes a result beyond rounding."""

    devices: Sequence[jax.Device] | None = None  # all of this host's by default
    stream: bool | None = None  # by default, only data too large for a device
    save_every: float = 60.0  # seconds
    quiet: bool = False


def train_runs(dataset: Dataset, runs: Sequence[Run], execution: Execution) -> Iterator[Outcome]:
    """Trains the runs, as many at once as there are devices, and yields their outcomes in order."""
    model = dataset.network.model
    if model.solve:
        for run in runs:
            solved = model.solve(dataset.batch(run.split.train))
            yield {name: np.asarray(value, np.float32) for name, value in solved.items()}, np.zeros((0, 2))
    elif runs:
        layout = choose_layout(len(runs), small=model.takes != "image", devices=execution.devices)
        runner = EpochRunner(dataset, layout, stream=execution.stream)
        size = dataset.network.config.batch_size
        shapes = [table_shape((run.split[part] for run in runs), size) for part in (0, 1)]
        for first in range(0, len(runs), layout.width):
            yield from _run_wave(runner, runs[first : first + layout.width], shapes, execution)


def _run_wave(
    runner: EpochRunner, runs: Sequence[Run], shapes: Sequence[tuple[int, int]], execution: Execution
) -> list[Outcome]:
    layout, config = runner.layout, runner.dataset.network.config
    states, bests, begun = zip(*(_begin(runner.dataset, run) for run in runs), strict=True)
    state, best, histories = layout.stack(states), layout.stack(bests), list(begun)
    held_out = layout.stack([batch_table(run.split.validation, shapes[1], config.batch_size) for run in runs])

    def save() -> None:
        for run, *parts in zip(runs, layout.unstack(state), layout.unstack(best), histories, strict=False):
            if run.directory and len(parts[2]):
                save_progress(run.directory, Progress(*parts))

    label = runs[0].label + (f" and {len(runs) - 1} more" if len(runs) > 1 else "")
    saved, done = time.monotonic(), min(map(len, histories))
    hidden = execution.quiet or None  # None hides it unless it goes to a terminal
    with tqdm(
        desc=label, initial=done, total=config.epochs, unit="epoch", disable=hidden, mininterval=1
    ) as bar:
        while any(active := [not is_finished(history, config) for history in histories]):
            plans = [
                _plan(runner, run, len(history), shapes[0], going)
                for run, history, going in zip(runs, histories, active, strict=True)
            ]
            state, trained = runner.descend(state, *layout.stack(plans))
            validated, better = runner.measure(state.weights, held_out), [False] * len(runs)
            for i in np.flatnonzero(active).tolist():
                losses = trained[i] / len(runs[i].split.train), validated[i] / len(runs[i].split.validation)
                if not np.isfinite(losses).all():
                    raise InputError(f"{runs[i].label} diverged; check the units or lower learning_rate")
                better[i] = runs[i].keep_last or losses[1] < histories[i][:, 1].min(initial=np.inf)
                histories[i] = np.vstack([histories[i], losses])
            if any(better):
                best = runner.keep_if(best, state.weights, layout.stack(better))
            bar.set_postfix(validation=np.mean([history[-1, 1] for history in histories]), refresh=False)
            bar.update()
            if time.monotonic() - saved >= execution.save_every:
                save()
                saved = time.monotonic()
    if any(run.directory for run in runs):
        save()
    return list(zip(layout.unstack(best), histories, strict=False))


def _begin(dataset: Dataset, run: Run) -> Progress:
    network = dataset.network
    key = jax.random.key(np.random.default_rng(run.seed).integers(2**31))
    weights = run.start or network.initial_weights(key)
    fresh = Progress(fresh_state(network, weights), weights, np.zeros((0, 2)))
    return load_progress(run.directory, fresh) if run.directory else fresh


def _plan(
    runner: EpochRunner, run: Run, epoch: int, shape: tuple[int, int], active: bool
) -> tuple[np.ndarray, np.ndarray, np.float32]:
    """An epoch's batches, the random seed of each, and its learning rate."""
    rng, size = np.random.default_rng([*run.seed, epoch + 1]), runner.dataset.network.config.batch_size
    rows = batch_table(rng.permutation(run.split.train) if active else [], shape, size)
    return rows, rng.integers(2**32, size=(len(rows), 2), dtype=np.uint32), runner.rates[epoch]
