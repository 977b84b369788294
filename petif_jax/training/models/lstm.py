"""The LSTM paper's model: LV and myocardium over the LV peak, with midpoints added from 10 min on."""

import numpy as np
from flax import nnx

from petif_jax.errors import InputError
from petif_jax.frames import Frames
from petif_jax.nets.lstm import LSTM
from petif_jax.scan import Curves
from petif_jax.training.config import Config
from petif_jax.training.domain import Domain
from petif_jax.training.model import Encoded, Model, at_positions, require_activity

_SPARSE_FROM = 600  # seconds
_BOLUS_WINDOW = 180  # seconds from the tracer's arrival


def _encode(curves: Curves, factor: float, config: Config, domain: Domain) -> Encoded:
    position = np.arange(curves.values.shape[1], dtype=float)
    if config.options["interpolate"]:
        late = domain.frames.middle[: len(position) - 1] >= _SPARSE_FROM
        position = np.sort(np.append(position, position[:-1][late] + 0.5))
    peak = _bolus_peak(curves)
    frames = Frames(*(at_positions(edges, position) for edges in curves.frames))
    return Encoded(at_positions(curves.values.T, position) / peak, frames, position, peak * factor)


def _bolus_peak(curves: Curves) -> float:
    """The first region's early peak. Its highest value may be late spill-in from a hot wall."""
    # Stored weights depend on this very rule.
    pool, start = curves.values[0], curves.frames.start
    require_activity(curves)
    return float(pool[start < start[np.argmax(pool > pool.max() / 5)] + _BOLUS_WINDOW].max())


def _build(config: Config, domain: Domain, rngs: nnx.Rngs) -> LSTM:
    if config.options["units"] < 1:
        raise InputError("units must be at least 1")
    return LSTM(len(domain.regions), config.options["units"], rngs=rngs)


MODEL = Model(
    Config(
        "lstm",
        patience=5,
        min_change=0.001,
        regions=("LV", "Myocardium"),
        options={"units": 1000, "interpolate": True},
    ),
    takes="curves",
    frames="same or fewer",  # no output depends on a later frame
    encode=_encode,
    build=_build,
    any_unit=True,
)
