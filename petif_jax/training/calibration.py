"""What every model stores beside its weights, for the check on its predictions and for their intervals."""

import numpy as np

from petif_jax.metrics import ki_error
from petif_jax.training import explanation, intervals, likeness
from petif_jax.training.dataset import Dataset
from petif_jax.training.folds import Split
from petif_jax.training.trained import KI_ERRORS, TrainedModel

_MOST_SCANS = 600
_LEAST_PREDICTED = 12  # training scans make up the number where few are held out


def calibrate(trained: TrainedModel, dataset: Dataset, split: Split) -> dict[str, np.ndarray]:
    """From the training and validation scans alone. Intervals rest on the validation scans."""
    held_out = split.validation[:_MOST_SCANS]
    rows = np.append(held_out, np.random.default_rng(0).permutation(split.train))[:_MOST_SCANS]
    items = [dataset.items[row] for row in rows]
    predicted = [
        (item, trained.curves(item.encoded)) for item in items[: max(len(held_out), _LEAST_PREDICTED)]
    ]
    errors = [
        intervals.HeldOut(item.subject, item.frames, runs, item.blood)
        for item, runs in predicted[: len(held_out)]
    ]
    ratio = trained.domain.plasma_ratio
    # A curve with a low MSE can still have a wrong tail.
    ki_errors = [ki_error(scan.runs.mean(0), scan.blood, scan.frames, plasma_ratio=ratio) for scan in errors]
    return (
        {KI_ERRORS: np.array(ki_errors)}
        | likeness.remember([item.witnesses for item in items])
        | explanation.remember(
            [explanation.misfits(item.witnesses, runs.mean(0)) for item, runs in predicted], len(held_out)
        )
        | intervals.calibrate(errors)
    )
