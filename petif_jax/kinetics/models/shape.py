"""What every tissue model takes and gives."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np
from jax import Array
from jaxtyping import Float

from petif_jax.arrays import Scalar
from petif_jax.findings import Finding
from petif_jax.frames import Frames
from petif_jax.kinetics.ki_intervals import FrameMeans
from petif_jax.kinetics.sampled import Input, Responses

Parameters = Mapping[str, Scalar]
FLOW, RATE, VOLUME = "mL/min/mL", "1/min", "mL/mL"


class Tissues(NamedTuple):
    """A scan's tissue curves with their input."""

    values: Float[np.ndarray, "regions frames"]
    frames: Frames
    late: np.ndarray  # marks the frames at or past t*
    inputs: Input  # row 0 is the estimate; with no further rows, no interval can be given
    means: FrameMeans  # of `inputs`
    delays: np.ndarray  # seconds, to try in compartment fits
    usual_loss: Float[np.ndarray, " regions"]  # 1/min; how fast a trapped tracer may leave each healthy organ
    reversible: bool  # whether VT, and not Ki, is the result
    # Factors on the curves, a row for each of `inputs`: some draws take the decay correction to be wrong.
    decay: np.ndarray = np.ones((1, 1))


class Plot(NamedTuple):
    """A graphical analysis: a point for each frame, and the line through the late ones."""

    x: np.ndarray
    y: np.ndarray
    slope: float
    intercept: float
    labels: tuple[str, str]


class Fit(NamedTuple):
    """One model's result for one region."""

    values: dict[str, float]  # by parameter, with NAME_low and NAME_high where there is an interval
    findings: tuple[Finding, ...] = ()
    curve: np.ndarray | None = None  # a compartment model's, in each frame
    plot: Plot | None = None


class TissueModel(Protocol):
    TITLE: str
    UNITS: dict[str, str]  # of the parameters that become columns

    def predict(self, parameters: Parameters, table: Responses) -> Float[Array, " frames"]: ...

    def fit(self, tissues: Tissues) -> list[Fit]: ...
