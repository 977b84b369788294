"""A trained model, and its predictions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from petif_jax.errors import InputError, naming
from petif_jax.findings import Finding
from petif_jax.findings.learned import Learned
from petif_jax.scan import Scan
from petif_jax.training.checks import kinetic_fit, outliers
from petif_jax.training.checks.tacs import Tacs, tacs_of
from petif_jax.training.config import Config
from petif_jax.training.domain import Domain, mismatch
from petif_jax.training.inference import intervals
from petif_jax.training.inference.stated_error import describe_error
from petif_jax.training.model import Encoded, Weights, stack_inputs
from petif_jax.training.models.network import Network

KEPT_START = "kept_start"  # a statistic of models that have the weights they started from


class Prediction(NamedTuple):
    """Whole blood in the scan's own unit, on its own frames."""

    whole_blood: np.ndarray  # (frames,)
    runs: np.ndarray  # (runs, frames), whose mean that is
    draws: np.ndarray | None  # (draws, frames), plausible curves; None where no interval can be given
    notes: tuple[Finding, ...]  # sentences for the report
    warnings: tuple[Finding, ...]  # first, why the scan would have been refused without `insist`


@dataclass(frozen=True, eq=False)
class TrainedModel:
    network: Network
    runs: tuple[Weights, ...] = field(repr=False)
    targets: Mapping[str, int] = field(default_factory=dict)  # training scans by the origin of their blood
    statistics: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)  # for interval and check
    folder: Path | None = None  # that it was restored from
    # `migration` sets these for older checkpoints.
    loading_notes: tuple[Finding, ...] = ()
    find_tacs: Callable[[Scan, Domain, Encoded], Tacs] = field(
        default=lambda scan, domain, _: tacs_of(scan, domain), repr=False
    )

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
    def notes(self) -> tuple[Finding, ...]:
        """Its error in Ki, and how to read that."""
        notes = [describe_error(self.statistics)]
        if any("MCIF" in target for target in self.targets):
            notes.append(Learned.LEARNED_FROM_FITS())
        if KEPT_START in self.statistics:
            notes.append(Learned.KEPT_START_WEIGHTS())
        return *notes, *self.loading_notes

    @property
    def simulated_only(self) -> bool:
        return bool(self.targets) and all("simulated" in target for target in self.targets)

    def predict(self, scan: Scan, *, species: str, insist: bool = False) -> Prediction:
        """The mean over runs. Refuses what the model cannot take and, unless `insist`, a doubtful scan."""
        with naming(scan.source):
            doubt = mismatch(self.domain, scan, species)
            if not doubt or insist:
                encoded = self.network.encode(scan)
                runs = self.curves(encoded)
                if not np.isfinite(runs).all():
                    raise InputError("the model gives no finite curve for this scan")
                doubt = doubt or self.doubt(self.find_tacs(scan, self.domain, encoded), runs.mean(0))
            if doubt and not insist:
                raise InputError(f"{doubt}; `insist` uses the model all the same")
        # The held-out animals say nothing of the error on a scan of another kind.
        draws = None if doubt else intervals.draw(runs, scan.frames, self.statistics)
        notes = [Learned.PREDICTED_INPUT(description=self.description), *self.notes]
        if draws is not None:
            notes.append(Learned.HELD_OUT_INTERVAL(animals=self.statistics["animals"][0]))
        warnings = [Finding(f"Do not trust this input function: {doubt}.", doubt.code)] if doubt else []
        if self.simulated_only:
            warnings.append(Learned.SIMULATED_TRAINING_ONLY())
        return Prediction(runs.mean(0), runs, draws, tuple(notes), tuple(warnings))

    def doubt(self, tacs: Tacs, blood: np.ndarray) -> Finding | None:
        """Why `blood` is not to be trusted as this model's prediction for the scan, if it is not."""
        model, stored = self.network.model, self.statistics
        return (
            (outliers.check_timing(tacs, stored) if model.reads_seconds else None)
            or outliers.check_curves(tacs, stored, level=self.domain.unit == "SUV" or not model.any_unit)
            or kinetic_fit.check_blood(tacs, blood, stored)
        )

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
