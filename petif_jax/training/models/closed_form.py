"""Two baselines that need no gradient steps: the mean blood curve, and ridge regression."""

import numpy as np

from petif_jax.arrays import Values
from petif_jax.errors import InputError
from petif_jax.nets.linear import LinearMap, MeanCurve
from petif_jax.training.config import Config
from petif_jax.training.model import Batch, Model, Weights, on_own_frames


def _mean_curve(batch: Batch) -> Values:
    count = (batch.weight > 0).sum(0)
    if not count.all():
        raise InputError(f"no training scan has blood in frame {count.argmin() + 1}")
    return batch.target.sum(0) / count


def _solve_ridge(batch: Batch) -> Weights:
    """Chooses the penalty by leaving out one scan at a time. Missing blood is taken as the mean."""
    from sklearn.linear_model import RidgeCV

    features = batch.inputs.values.reshape(len(batch.target), -1).astype(float)
    target = np.where(batch.weight > 0, batch.target, _mean_curve(batch))
    fit = RidgeCV(np.logspace(-5, 2, 22) * (features.var(0).sum() or 1)).fit(features, target)
    return {"kernel": fit.coef_.T, "bias": fit.intercept_}


POPULATION = Model(
    Config("population"),
    takes="any",
    frames="same or fewer",
    encode=lambda scan, *_: on_own_frames(np.zeros((len(scan.frames.start), 0)), scan.frames),
    build=lambda config, domain, rngs: MeanCurve(len(domain.frames.start)),
    solve=lambda batch: {"curve": _mean_curve(batch)},
)
RIDGE = Model(
    Config("ridge"),
    takes="curves",
    frames="same",
    encode=lambda curves, factor, *_: on_own_frames(curves.values.T * factor, curves.frames),
    build=lambda config, domain, rngs: LinearMap(len(domain.frames.start), len(domain.regions)),
    solve=_solve_ridge,
)
