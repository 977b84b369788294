"""Trains, cross-validates, stores and restores the models that learn an input function."""

from petif_jax.training.checkpoint import restore, restore_once
from petif_jax.training.dataset import Dataset, prepare
from petif_jax.training.examples import Example, simulated_examples, study_examples
from petif_jax.training.flags import config_from_flags
from petif_jax.training.loop import Execution
from petif_jax.training.models import MODELS, configure
from petif_jax.training.runs import cross_validate, is_trained, train
from petif_jax.training.summary import read_history, summarize
from petif_jax.training.trained import Prediction, TrainedModel

__all__ = [
    "MODELS",
    "Dataset",
    "Example",
    "Execution",
    "Prediction",
    "TrainedModel",
    "config_from_flags",
    "configure",
    "cross_validate",
    "is_trained",
    "prepare",
    "read_history",
    "restore",
    "restore_once",
    "simulated_examples",
    "study_examples",
    "summarize",
    "train",
]
