"""The settings of a model and of its training."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from petif_jax.errors import InputError

_SWITCHES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_LEAST = {"epochs": 0, "batch_size": 1, "patience": 0, "min_change": 0, "folds": 2, "runs": 1, "seed": 0}


@dataclass(frozen=True)
class Config:
    """A field added in a later release needs a default that leaves stored checkpoints as they were."""

    model: str
    epochs: int = 1000
    batch_size: int = 32
    learning_rate: float = 1e-4
    patience: int = 0  # epochs without improvement that end a run; 0 never ends it early
    min_change: float = 0.0  # the least fall in validation loss that counts as an improvement
    relative_change: bool = True  # whether `min_change` is a share of the loss
    validation: float = 0.2  # the share of the training animals that is held out
    folds: int = 5
    runs: int = 1
    seed: int = 0
    mixed_precision: bool = False  # bfloat16 inputs while training on a GPU
    regions: tuple[str, ...] = ()  # none means all those of the first scan
    freeze: tuple[str, ...] = ()  # parts of the network that keep their starting weights
    options: Mapping[str, Any] = field(default_factory=dict)  # the model's own

    def __post_init__(self) -> None:
        for name, limit in _LEAST.items():
            if not getattr(self, name) >= limit:
                raise InputError(f"{name} is {getattr(self, name)}; it must be at least {limit}")
        if not 0 < self.validation < 1 or not 0 < self.learning_rate < math.inf:
            raise InputError("validation must lie between 0 and 1, and learning_rate above 0")

    def changed(self, /, **changes: Any) -> "Config":
        """A copy with other settings or model options. Text is read as the type of the value it replaces."""
        settings, options = asdict(self), dict(self.options)
        del settings["model"], settings["options"]
        for name, value in changes.items():
            home = options if name in options else settings
            if name not in home:
                known = ", ".join([*options, *settings])
                raise InputError(f"{self.model} has no setting {name!r}; it has {known}")
            try:
                home[name] = _like(home[name], value)
            except (KeyError, TypeError, ValueError):
                raise InputError(
                    f"cannot read {value!r} as {name}, whose default is {home[name]!r}"
                ) from None
        return Config(self.model, options=options, **settings)


def _like(default: Any, value: Any) -> Any:
    if isinstance(default, tuple):
        parts = (
            [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value
        )
        return tuple(_like(default[0], part) if default else part for part in parts)
    if isinstance(default, bool) and isinstance(value, str):
        return _SWITCHES[value.lower()]
    return type(default)(value)
