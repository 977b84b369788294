"""The table of models."""

from typing import Any

from petif_jax.errors import InputError
from petif_jax.training.config import Config
from petif_jax.training.model import Model
from petif_jax.training.models import curvenet, dlif_baseline, fcdlif, lstm, population, ridge, volumenet

_FILES = (lstm, fcdlif, dlif_baseline, population, ridge, curvenet, volumenet)
MODELS = {file.MODEL.defaults.model: file.MODEL for file in _FILES}


def find_model(name: str) -> Model:
    if name not in MODELS:
        raise InputError(f"unknown model {name!r}; choose one of {', '.join(MODELS)}")
    return MODELS[name]


def configure(model: str, **changes: Any) -> Config:
    """A model's default settings with some changed, as in `configure("lstm", epochs=50, units=64)`."""
    return find_model(model).defaults.changed(**changes)
