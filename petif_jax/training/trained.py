"""A trained model, and its predictions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from petif_jax.errors import InputError, naming
from petif_jax.scan import Scan
from petif_jax.training.config import Config
from petif_jax.training.domain import Domain, mismatch
from petif_jax.training.model import Encoded, Weights, stack_inputs
from petif_jax.training.network import Network

KI_ERRORS = "validation_ki_errors"


class Prediction(NamedTuple):
    """Whole blood in the scan's own unit, on its own frames."""

    whole_blood: np.ndarray  # (frames,)
    draws: np.ndarray | None  # (runs, frames), where there are several runs
    notes: tuple[str, ...]  # sentences for the report


@dataclass(frozen=True, eq=False)
class TrainedModel:
    network: Network
    runs: tuple[Weights, ...] = field(repr=False)
    targets: Mapping[str, int] = field(default_factory=dict)  # training scans by the origin of their blood
    statistics: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)  # see `Model.describe`

    @property
    def config(self) -> Config:
        return self.network.config

    @property
    def domain(self) -> Domain:
        return self.network.domain

    @property
    def description(self) -> str:
        sources = " and ".join(f"{count} scans with {target} blood" for target, count in self.targets.items())
        return f"{self.config.model} for {self.domain.tracer} in the {self.domain.species}, from {sources}"

    @property
    def accuracy(self) -> str:
        errors = np.abs(self.statistics.get(KI_ERRORS, np.zeros(0)))
        if (errors := errors[np.isfinite(errors)]).size < 3:
            return "Too few validation scans have late blood to tell its error in Ki."
        return f"In {errors.size} validation scans its median error in Patlak Ki was {np.median(errors):.0%}."

    def predict(self, scan: Scan, *, species: str, insist: bool = False) -> Prediction:
        """The mean over runs. Refuses what the model cannot take; `insist` waives species and tracer."""
        notes = [f"The input function is predicted by {self.description}. {self.accuracy}"]
        with naming(scan.source):
            if reason := mismatch(self.domain, scan, species):
                if not insist:
                    raise InputError(f"{reason}; --insist uses it all the same")
                notes.append(f"Do not trust this input function: {reason}.")
            curves = self.curves(self.network.encode(scan))
            if not np.isfinite(curves).all():
                raise InputError("the model gives no finite curve for this scan")
        if len(curves) > 1:
            areas = curves @ scan.frames.duration
            notes.append(
                f"The curve is the mean of {len(curves)} runs, whose areas have an SD of "
                f"{areas.std(ddof=1) / abs(areas.mean()):.0%}. That leaves out the error which they share."
            )
        return Prediction(curves.mean(0), curves if len(curves) > 1 else None, tuple(notes))

    def curves(self, scan: Encoded) -> np.ndarray:
        """Each run's blood on the scan's own frames and in its unit: (runs, frames)."""
        return self.outputs(scan)[:, scan.position % 1 == 0] * scan.scale

    def outputs(self, scan: Encoded) -> np.ndarray:
        """Each run's raw output at every point, added midpoints too: (runs, points)."""
        count = len(scan.values)
        inputs = jax.device_put(stack_inputs([scan], self.network.padded_points(count)))
        outputs = [self.network.evaluate(weights, inputs) for weights in self._on_device]
        return np.array(outputs, float)[:, 0, :count]

    def module(self, run: int = 0) -> Any:
        """One run's Flax module. FC-DLIF's spatial features are `module().spatial(encoded.values[None])`."""
        return self.network.bind(self._on_device[run])

    @cached_property
    def _on_device(self) -> tuple[Weights, ...]:
        return jax.device_put(self.runs)
