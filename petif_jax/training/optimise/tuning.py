"""Fine-tuning: its settings, whether a model can go on from another, and whether that has helped."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from petif_jax.errors import InputError
from petif_jax.training.config import Config
from petif_jax.training.data.dataset import Dataset
from petif_jax.training.data.folds import Split
from petif_jax.training.inference.prediction import TrainedModel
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


def better_start(
    dataset: Dataset, turns: Sequence[Split], tuned: Sequence[Weights], init: TrainedModel
) -> tuple[Weights, ...] | None:
    """The weights of `init`, if the `tuned` runs' last epochs have not improved on them."""
    domain = dataset.network.domain
    # A model of real animals may have been trained on these very ones, and would then seem better than it is.
    if not (init.simulated_only and dataset.network.config.epochs):
        return None
    # A few animals can hide a gain, and for another tracer or species there is surely one.
    if (init.domain.tracer, init.domain.species) != (domain.tracer, domain.species):
        return None
    start = tuple(init.runs[run % len(init.runs)] for run in range(len(tuned)))
    before, after = (_held_out_loss(dataset, turns, runs) for runs in (start, tuned))
    return None if after < (1 - _LEAST_GAIN) * before else start


def _held_out_loss(dataset: Dataset, turns: Sequence[Split], runs: Sequence[Weights]) -> float:
    """The mean over each run's own validation scans."""
    network, losses = dataset.network, []
    for run, weights in enumerate(runs):
        for row in turns[run % len(turns)].validation:
            batch = dataset.batch([row])
            losses.append(network.model.loss(network.evaluate(weights, batch.inputs), batch))
    return float(np.mean(losses))
