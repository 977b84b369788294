"""Fine-tuning: its settings, whether a model can go on from another, and whether that has helped."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from petif_jax.errors import InputError
from petif_jax.training.config import Config
from petif_jax.training.data.dataset import Dataset
from petif_jax.training.data.folds import Split
from petif_jax.training.inference.prediction import KEPT_START, TrainedModel
from petif_jax.training.model import Weights
from petif_jax.training.models import configure
from petif_jax.training.models.network import Network
from petif_jax.training.optimise.gradients import is_frozen

# Where the start suits the animals already, ten of them teach it only their own quirks. Chance then lowers
# the held-out loss by less than this share.
_LEAST_GAIN = 0.03


def configure_tuning(init: TrainedModel, /, **changes: Any) -> Config:
    """`configure` for going on from `init`: its layout and number of runs, and gentler defaults."""
    kept = {**init.config.options, "regions": init.domain.regions, "runs": init.config.runs}
    return configure(init.config.model, **{**kept, **init.network.model.tuning, **changes})


def check_start(network: Network, init: TrainedModel | None) -> None:
    config = network.config
    if init and network.model.solve:
        raise InputError(f"{config.model} is solved in one step and has no use for `init`")
    taken, given = init.domain.regions if init else (), network.domain.regions
    if taken and given and len(taken) != len(given):
        raise InputError(
            f"the model of `init` takes {', '.join(taken)}, and not {len(given)} regions; leave out "
            f"`regions`, or train from scratch with `model={config.model}` and no `init`"
        )
    if init and (init.config.model != config.model or init.network.shapes != network.shapes):
        raise InputError(f"the {init.config.model} of `init` has other layers than this {config.model}")
    if not init and (config.freeze or not config.epochs):
        raise InputError("frozen parts, or no epochs, would leave random weights; give a model with `init`")
    parts = ", ".join(sorted({name.partition(".")[0] for name in network.shapes}))
    for part in config.freeze:
        if not any(is_frozen(name, (part,)) for name in network.shapes):
            raise InputError(f"{config.model} has no part {part!r} to freeze; it has {parts}")
    if all(is_frozen(name, config.freeze) for name in network.shapes):
        raise InputError("every part is frozen, so there is nothing to train")


def choose_weights(
    tuned: TrainedModel, dataset: Dataset, turns: Sequence[Split], init: TrainedModel | None
) -> tuple[TrainedModel, TrainedModel]:
    """`tuned`, with the weights of `init` if it has not improved on them, and a model to judge that by.

    In the second, each turn has the weights that the other turns' animals chose.
    """
    network, domain = tuned.network, tuned.domain
    # A model of real animals may have been trained on these very ones, and would then seem better than it is.
    if (
        not (init and init.simulated_only and network.config.epochs)
        or network.chooses_epoch
        or len(turns) < 2
    ):
        return tuned, tuned
    # A few animals can hide a gain, and for another tracer or species there is surely one.
    if (init.domain.tracer, init.domain.species) != (domain.tracer, domain.species):
        return tuned, tuned
    runs = np.arange(len(tuned.runs))
    start, turn = tuple(init.runs[run % len(init.runs)] for run in runs), runs % len(turns)
    before, after = (_held_out_losses(dataset, turns, own) for own in (start, tuned.runs))
    gains = (1 - _LEAST_GAIN) * before - after
    judged = tuple((tuned.runs if gains[turn != turn[run]].sum() > 0 else start)[run] for run in runs)
    chosen = tuned if gains.sum() > 0 else replace(tuned, runs=start, statistics={KEPT_START: np.ones(1)})
    return chosen, replace(tuned, runs=judged)


def _held_out_losses(dataset: Dataset, turns: Sequence[Split], runs: Sequence[Weights]) -> np.ndarray:
    """Each run's sum over its own validation scans."""
    network, losses = dataset.network, np.zeros(len(runs))
    for run, weights in enumerate(runs):
        for row in turns[run % len(turns)].validation:
            batch = dataset.batch([row])
            losses[run] += network.model.loss(network.evaluate(weights, batch.inputs), batch)[0]
    return losses
