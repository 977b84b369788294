"""Which part of FC-DLIF's curve spoils its Ki, and whether the paper's loss is the cause."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jax import Array

from experiments.papers.command import Request
from experiments.papers.fcdlif.mice import FCDLIF, POPULATION, Mice
from experiments.papers.fcdlif.scoring import Forecasts, scan_errors
from experiments.papers.fcdlif.voxels import ki_agreement
from experiments.papers.page import Claim, Section
from experiments.papers.validation import Forecast, Validation, compare, forecast
from petif_jax import training
from petif_jax.kinetics.patlak import T_STAR
from petif_jax.training.model import Batch, Model, weighted_mse
from petif_jax.training.models.network import Network
from petif_jax.training.optimise.trainer import fold_directory

_LATE_LOSS = "trained on, with relative errors from t*"
_SCALE, _FLOOR = 3.0, 0.1  # SUV; a late error of 10% then weighs as one of 0.3 SUV does


def _late_loss(predicted: Array, batch: Batch) -> Array:
    late = batch.inputs.start + batch.inputs.duration / 2 >= T_STAR
    weight = batch.weight * (1 + late * (_SCALE / (jnp.abs(batch.target) + _FLOOR)) ** 2)
    return weighted_mse(predicted, batch._replace(weight=weight))


class _WithLateLoss(Network):
    @property
    def model(self) -> Model:
        return super().model._replace(loss=_late_loss)


def ablation_section(trained: Validation, forecasts: Forecasts, mice: Mice, request: Request) -> Section:
    arms = {
        POPULATION: forecasts[POPULATION],
        FCDLIF: forecasts[FCDLIF],
        "with the reference before t*": [_mended(one, late=False) for one in forecasts[FCDLIF]],
        "with the reference from t*": [_mended(one, late=True) for one in forecasts[FCDLIF]],
        _LATE_LOSS: _trained_on(trained, request),
    }
    _, table, errors = ki_agreement(arms, mice.voxels, trained.dataset.network.domain)
    mse = {name: scan_errors(own)["mse"].mean() for name, own in arms.items()}
    claims = []
    for name, subject in ((FCDLIF, "Its Ki"), (_LATE_LOSS, "With a loss that sees the tail, its Ki")):
        closer = compare(errors[name], errors[POPULATION])
        claims.append(Claim(f"{subject} is closer than the population's", f"error {closer}", closer.lower))
    text = (
        "Parts of the predicted curve are replaced by the reference, to show where the error in Ki arises. "
        f"Each fold's network is then trained for {request.settings['ablation']['epochs']} more epochs on "
        "the same scans, with a term added to the paper's loss: each late frame's error over its blood."
    )
    table = table[["median_ki_error", "scans_with_no_ki"]].assign(mse=mse).reset_index()
    return Section("What Ki rests on", text, claims, {"ablation": table})


def _mended(one: Forecast, *, late: bool) -> Forecast:
    return one._replace(runs=np.where((one.frames.middle >= T_STAR) == late, one.reference, one.runs))


def _trained_on(trained: Validation, request: Request) -> list[Forecast]:
    network, folder, models = trained.dataset.network, request.folder("fcdlif", "late loss"), []
    config = network.config.changed(**request.settings["ablation"])
    dataset = replace(trained.dataset, network=_WithLateLoss(config, network.domain))
    for fold, start in enumerate(trained.models):
        training.cross_validate(dataset, folder, only=[fold], init=start, overwrite=request.overwrite)
        models.append(replace(training.restore(fold_directory(folder, fold)), network=network))
    return [forecast(models[fold], item, fold) for fold, _, item in trained.tested()]
