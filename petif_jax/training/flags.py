"""Settings as they are typed on a command line."""

from collections.abc import Mapping, Sequence

from petif_jax.errors import InputError
from petif_jax.training.config import Config
from petif_jax.training.models import MODELS, configure
from petif_jax.training.trained import TrainedModel


def config_from_flags(
    model: str | None, flags: Mapping[str, str | None], assignments: Sequence[str], init: TrainedModel | None
) -> Config:
    """The model's defaults, then the layout of `init`, then the flags and `NAME=VALUE` assignments."""
    changes: dict[str, object] = {}
    if init:
        if model not in (None, init.config.model):
            raise InputError(f"`init` holds {init.config.model}, and `model` is {model}")
        model = init.config.model
        changes = {**init.config.options, "regions": init.domain.regions, "runs": init.config.runs}
        changes |= MODELS[model].tuning
    if model is None:
        raise InputError(f"choose a `model`: {', '.join(MODELS)}")
    changes |= {name: value for name, value in flags.items() if value is not None}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"cannot read `set` {assignment!r}; write NAME=VALUE")
        changes[name.strip()] = value
    return configure(model, **changes)
