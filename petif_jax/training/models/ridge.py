"""Ridge regression from all frames of all regions to each frame of blood."""

import numpy as np

from petif_jax.nets.linear import LinearMap
from petif_jax.scan import Curves
from petif_jax.training.config import Config
from petif_jax.training.domain import Domain
from petif_jax.training.model import Batch, Encoded, Model, Weights, on_own_frames
from petif_jax.training.models.population import mean_curve


def _encode(curves: Curves, factor: float, config: Config, domain: Domain) -> Encoded:
    return on_own_frames(curves.values.T * factor, curves.frames)


def _solve(batch: Batch) -> Weights:
    """Chooses the penalty by leaving out one scan at a time. Missing blood is taken as the mean."""
    from sklearn.linear_model import RidgeCV

    features = batch.inputs.values.reshape(len(batch.target), -1).astype(float)
    target = np.where(batch.weight > 0, batch.target, mean_curve(batch))
    fit = RidgeCV(np.logspace(-5, 2, 22) * (features.var(0).sum() or 1)).fit(features, target)
    return {"kernel": fit.coef_.T, "bias": fit.intercept_}


MODEL = Model(
    Config("ridge"),
    takes="curves",
    frames="same",
    encode=_encode,
    build=lambda config, domain, rngs: LinearMap(len(domain.frames.start), len(domain.regions)),
    solve=_solve,
)
