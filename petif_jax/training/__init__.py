"""Trains, cross-validates, stores and restores the models that learn an input function."""
# ruff: noqa: F401

from importlib import import_module
from typing import TYPE_CHECKING

from petif_jax.training.inference.checkpoint import restore, restore_once
from petif_jax.training.inference.prediction import Prediction, TrainedModel
from petif_jax.training.models import MODELS, configure

if TYPE_CHECKING:
    from petif_jax.training.data.dataset import Dataset, prepare
    from petif_jax.training.data.examples import Example, simulated_examples, study_examples
    from petif_jax.training.optimise.loop import Execution
    from petif_jax.training.optimise.summary import read_history, summarize
    from petif_jax.training.optimise.trainer import cross_validate, train
    from petif_jax.training.optimise.tuning import configure_tuning

# Imported on first use, so that restoring a checkpoint loads no trainer and no simulator.
_LAZY = {
    "data.dataset": ("Dataset", "prepare"),
    "data.examples": ("Example", "simulated_examples", "study_examples"),
    "optimise.loop": ("Execution",),
    "optimise.summary": ("read_history", "summarize"),
    "optimise.trainer": ("cross_validate", "train"),
    "optimise.tuning": ("configure_tuning",),
}


def __getattr__(name: str) -> object:
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
