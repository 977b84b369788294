"""What every model stores beside its weights, for the check on its predictions and for their intervals."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from petif_jax.errors import InputError
from petif_jax.metrics import ki_error
from petif_jax.tracer import find_tracer
from petif_jax.training.checks import kinetic_fit, outliers
from petif_jax.training.data.dataset import Dataset
from petif_jax.training.data.folds import Split
from petif_jax.training.inference import intervals, stated_error
from petif_jax.training.inference.prediction import TrainedModel

_MOST_SCANS = 600
_LEAST_PREDICTED = 12  # training scans make up the number where few are held out


def statistics_of(
    trained: TrainedModel, dataset: Dataset, turns: Sequence[Split], init: TrainedModel | None = None
) -> dict[str, np.ndarray]:
    """From the training and validation scans alone. Intervals rest on each turn's validation scans."""
    held_out = dict(_held_out(trained, dataset, turns))
    others = [row for row in np.random.default_rng(0).permutation(turns[0].train) if row not in held_out]
    items = [dataset.items[row] for row in [*held_out, *others][:_MOST_SCANS]]
    curves = [scan.unseen.mean(0) for scan in held_out.values()]
    curves += [trained.curves(item.encoded).mean(0) for item in items[len(curves) : _LEAST_PREDICTED]]
    misfits = [kinetic_fit.misfits(item.tacs, curve) for item, curve in zip(items, curves, strict=False)]
    earlier = init.statistics if init and init.domain.tracer == trained.domain.tracer else None
    return (
        ({} if trained.network.chooses_epoch else _ki_errors(dataset, held_out))
        | outliers.training_statistics([item.tacs for item in items], earlier)
        | kinetic_fit.misfit_limits(misfits, len(held_out))
        | intervals.error_statistics(list(held_out.values()))
    )


def _ki_errors(dataset: Dataset, held_out: Mapping[int, intervals.HeldOut]) -> dict[str, np.ndarray]:
    """Of each scan's own myocardium where it takes up the tracer, since a low Ki errs by more."""
    domain, tacs = dataset.network.domain, [dataset.items[row].tacs for row in held_out]
    own = find_tracer(domain.tracer).traces_glucose and all("myocardium" in one.curves for one in tacs)
    tissues = [one.curves["myocardium"] if own else None for one in tacs]
    error_of = partial(ki_error, plasma_ratio=domain.plasma_ratio)
    errors = np.array([
        error_of(scan.unseen.mean(0), scan.blood, scan.frames, tissue=tissue)
        for scan, tissue in zip(held_out.values(), tissues, strict=True)
    ])  # fmt: skip
    subjects = np.array([scan.subject for scan in held_out.values()])
    return {
        stated_error.ERRORS: errors,
        stated_error.ANIMALS: np.array([len(set(subjects[np.isfinite(errors)]))]),
        stated_error.OF_MYOCARDIUM: np.array([own]),
    }


def _held_out(
    trained: TrainedModel, dataset: Dataset, turns: Sequence[Split]
) -> Iterator[tuple[int, intervals.HeldOut]]:
    """Each validation scan's row, and what is predicted for it."""
    solve = trained.network.model.solve
    for turn, split in enumerate(turns):
        try:
            model = replace(trained, runs=(solve(dataset.batch(split.train)),)) if solve and turn else trained
        except InputError:  # only this turn's validation scans have blood in some frame
            continue
        for row in split.validation[: _MOST_SCANS // len(turns)]:
            item = dataset.items[row]
            runs = model.curves(item.encoded)
            unseen = runs if solve else runs[turn :: len(turns)]
            yield row, intervals.HeldOut(item.subject, item.frames, runs, item.blood, unseen)
