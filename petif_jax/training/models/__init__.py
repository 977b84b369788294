"""The table of models."""

from typing import Any

from petif_jax.errors import InputError
from petif_jax.training.config import Config
from petif_jax.training.model import Model
from petif_jax.training.models import closed_form, curvenet, fcdlif, lstm, volumenet

_ALL = (
    lstm.MODEL,
    fcdlif.MODEL,
    fcdlif.BASELINE,
    closed_form.POPULATION,
    closed_form.RIDGE,
    curvenet.MODEL,
    volumenet.MODEL,
)
MODELS = {model.defaults.model: model for model in _ALL}


def find_model(name: str) -> Model:
    if name not in MODELS:
        raise InputError(f"unknown model {name!r}; choose one of {', '.join(MODELS)}")
    return MODELS[name]


def configure(model: str, /, **changes: Any) -> Config:
    """A model's default settings with some changed, as in `configure("lstm", epochs=50, units=64)`."""
    return find_model(model).defaults.changed(**changes)
