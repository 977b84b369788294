"""Advances a wave of runs by an epoch, with the data on the devices or streamed to them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from petif_jax.compute import CORES, in_threads
from petif_jax.training.data.dataset import Dataset
from petif_jax.training.model import Batch, Weights
from petif_jax.training.optimise.devices import Layout, data_budget
from petif_jax.training.optimise.gradients import State, advance, descend, gradient, keep_if, measure


class EpochRunner:
    """Holds the compiled steps. Arguments are as in `gradients`, stacked by `Layout.stack`."""

    def __init__(self, dataset: Dataset, layout: Layout, *, stream: bool | None = None) -> None:
        self.dataset, self.layout = dataset, layout
        config, schedule = dataset.network.config, jax.jit(jax.vmap(dataset.network.model.schedule))
        scales = np.asarray(schedule(np.linspace(0, 1, config.epochs + 1)))
        self.rates = (config.learning_rate * scales).astype(np.float32)  # one for each epoch
        if stream is None:
            size = 4 * len(dataset.items) * dataset.points * dataset.items[0].encoded.values[0].size
            stream = size > data_budget(layout.devices[0])
        self._resident = None if stream else layout.replicate(dataset.batch(range(len(dataset.items))))
        self._descend = layout.spread(partial(descend, dataset.network), donate=True)
        self._measure = layout.spread(partial(measure, dataset.network))
        self._gradient = layout.spread(partial(gradient, dataset.network))
        self._advance = partial(layout.spread(partial(advance, dataset.network), donate=True), None)
        # XLA spreads an image's many small products over cores badly; a thread for each scan does it well.
        on_cores = layout.width == 1 and layout.devices[0].platform == "cpu" and CORES > 1
        self._by_scan = on_cores and dataset.network.model.takes == "image"
        self.keep_if = partial(layout.spread(keep_if, donate=True), None)

    def descend(
        self, state: State, rows: np.ndarray, seeds: np.ndarray, rates: np.ndarray
    ) -> tuple[State, np.ndarray]:
        total, descend = np.zeros(rates.shape), self._descend_by_scan if self._by_scan else self._descend
        for data, lines, steps in self._feed(rows):
            state, loss = descend(data, state, lines, seeds[:, :, steps], rates)
            total += np.asarray(loss)
        return state, total.ravel()

    def measure(self, weights: Weights, rows: np.ndarray) -> np.ndarray:
        def loss(data: Batch, lines: np.ndarray) -> np.ndarray:
            return np.asarray(self._measure(data, weights, lines), float)

        total = np.zeros(rows.shape[:2])
        for data, lines, _ in self._feed(rows):
            parts = lines[lines >= 0].reshape(-1, 1, 1, 1, 1) if self._by_scan else [lines]
            total += sum(in_threads(partial(loss, data), parts))
        return total.ravel()

    def _descend_by_scan(
        self, data: Batch, state: State, rows: np.ndarray, seeds: np.ndarray, rates: np.ndarray
    ) -> tuple[State, float]:
        def gradient(step: int, place: Any) -> Any:
            scan, seed = rows[:, :, step, [place]], seeds[:, :, step]
            return jax.device_get(self._gradient(data, state.weights, scan, seed, np.full_like(scan, place)))

        total = 0.0
        for step in np.flatnonzero(rows[0, 0, :, 0] >= 0).tolist():
            parts = list(in_threads(partial(gradient, step), np.flatnonzero(rows[0, 0, step] >= 0)))
            loss, gradients = jax.tree.map(lambda *scans: sum(scans), *parts)
            state, total = (
                self._advance(state, gradients, np.full_like(rates, len(parts)), rates),
                total + loss,
            )
        return state, total

    def _feed(self, rows: np.ndarray) -> Iterator[tuple[Batch, np.ndarray, slice]]:
        """All steps at once on resident data; else one step at a time, on its own scans alone."""
        if self._resident is not None:
            yield self._resident, rows, slice(None)
            return
        for step in range(rows.shape[2]):
            line = rows[:, :, step : step + 1]
            batch = self.dataset.batch(np.maximum(line, 0).ravel())
            data = jax.tree.map(lambda array: array.reshape(len(rows), -1, *array.shape[1:]), batch)
            places = np.arange(line[0].size).reshape(line[0].shape)
            yield data, np.where(line >= 0, places, -1).astype(np.int32), slice(step, step + 1)


def in_batches(rows: Sequence[int] | np.ndarray, batch_size: int) -> list[np.ndarray]:
    """As few batches as `batch_size` allows, evenly filled: a last one of a few scans would waste a step."""
    return np.array_split(rows, -(-len(rows) // batch_size)) if len(rows) else []


def table_shape(parts: Iterable[np.ndarray], batch_size: int) -> tuple[int, int]:
    """The steps and places that hold the batches of any of `parts`."""
    batches = [in_batches(rows, batch_size) for rows in parts]
    width = max(len(batch[0]) for batch in batches)
    if width > 8:  # whole vector registers: a step on 32 scans is faster than one on 30
        width = min(-(-width // 8) * 8, batch_size)
    return max(map(len, batches)), width


def batch_table(rows: Sequence[int] | np.ndarray, shape: tuple[int, int], batch_size: int) -> np.ndarray:
    """A line for each batch of `rows`, filled up to `shape` with -1."""
    lines = np.full(shape, -1, np.int32)
    for line, batch in zip(lines, in_batches(rows, batch_size), strict=False):
        line[: len(batch)] = batch
    return lines
