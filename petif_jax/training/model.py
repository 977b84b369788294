"""What a model must provide to be trained, stored and used. Each file in `models/` fills in one `Model`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import chex
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax import Array
from jaxtyping import Float

from petif_jax.arrays import Values
from petif_jax.errors import InputError
from petif_jax.frames import Frames
from petif_jax.nets.inputs import Inputs
from petif_jax.scan import Curves
from petif_jax.training.config import Config
from petif_jax.training.domain import Domain

Weights = dict[str, Values]  # arrays by dotted name, as in "spatial.blocks.0.first"


class Encoded(NamedTuple):
    """One scan as its network sees it. Its points are the scan's frames, and any added between them."""

    values: np.ndarray  # (points, ...)
    frames: Frames  # of the points
    position: np.ndarray  # each point's index among the scan's frames; a half for a midpoint
    scale: float = 1.0  # the network's output times this is blood


class Batch(NamedTuple):
    inputs: Inputs
    target: Float[Values, "scans points"]
    weight: Float[Values, "scans points"]  # zero in the padding and where blood is missing

    def with_values(self, values: Values) -> "Batch":
        chex.assert_equal_shape([values, self.inputs.values])
        return self._replace(inputs=self.inputs._replace(values=values))


def on_own_frames(values: np.ndarray, frames: Frames, scale: float = 1.0) -> Encoded:
    return Encoded(values, frames, np.arange(len(values), dtype=float), scale)


def require_activity(curves: Curves) -> None:
    """The first region sets a network's clock and scale."""
    if curves.values[0].max() <= 0:
        raise InputError(f"the {curves.regions[0]} curve holds no activity")


def at_positions(values: np.ndarray, position: np.ndarray) -> np.ndarray:
    """`values` (frames, ...) at whole and half indices."""
    return (values[np.floor(position).astype(int)] + values[np.ceil(position).astype(int)]) / 2


def stack_inputs(scans: Sequence[Encoded], points: int) -> Inputs:
    values = np.zeros((len(scans), points, *scans[0].values.shape[1:]), np.float32)
    start, duration = np.zeros((2, len(scans), points), np.float32)
    for row, scan in enumerate(scans):
        own = np.s_[row, : len(scan.values)]
        values[own], start[own], duration[own] = scan.values, scan.frames.start, scan.frames.duration
    return Inputs(values, start, duration, duration > 0)


def weighted_mse(predicted: Array, batch: Batch) -> Array:
    """The loss of each scan: the mean of weight times squared error over its points that have blood."""
    points = jnp.maximum((batch.weight > 0).sum(-1), 1)
    return jnp.sum(batch.weight * optax.squared_error(predicted, batch.target), -1) / points


class Model(NamedTuple):
    defaults: Config
    takes: Literal["curves", "image", "any"]  # a model of images has the option `grid`
    frames: Literal["same", "same or fewer", "any"]  # what it can take, given its training frames
    # The scan has the domain's regions. Its activity times the factor is in the domain's unit.
    encode: Callable[[Any, float, Config, Domain], Encoded]
    build: Callable[[Config, Domain, nnx.Rngs], nnx.Module]
    any_unit: bool = False  # whether `encode` divides the unit out
    reads_seconds: bool = False  # whether it is told when each frame starts and how long it lasts
    takes_turns: bool = False  # whether each run holds out other animals, so that all set the interval
    tuning: Mapping[str, Any] = {}  # the defaults that change when training goes on from a trained model
    frame_weights: Callable[[Frames], np.ndarray] = lambda frames: np.ones(len(frames.start))
    loss: Callable[[Array, Batch], Array] = weighted_mse
    augment: Callable[[Array, Batch, Config], Batch] | None = None  # one scan, on the device
    optimizer: Callable[[Config], optax.GradientTransformation] = lambda config: optax.scale_by_adam()
    schedule: optax.Schedule = optax.constant_schedule(
        1.0
    )  # scales the learning rate, over epochs from 0 to 1
    solve: Callable[[Batch], Weights] | None = None  # a closed form in place of gradient steps
