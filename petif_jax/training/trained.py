"""A trained model, and its predictions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from petif_jax.errors import InputError, naming
from petif_jax.scan import Scan
from petif_jax.training import explanation, intervals, likeness
from petif_jax.training.config import Config
from petif_jax.training.domain import Domain, mismatch
from petif_jax.training.model import Encoded, Weights, stack_inputs
from petif_jax.training.network import Network
from petif_jax.training.voxel_groups import TRUNK_BLOOD, trunk_groups
from petif_jax.training.witnesses import Witnesses, from_curves, witnesses_of

KI_ERRORS = "validation_ki_errors"
KEPT_START = "kept_start"  # a statistic of models that have the weights they started from
_LEAST_SCANS = 3  # for a median error in Ki


class Prediction(NamedTuple):
    """Whole blood in the scan's own unit, on its own frames."""

    whole_blood: np.ndarray  # (frames,)
    runs: np.ndarray  # (runs, frames), whose mean that is
    draws: np.ndarray | None  # (draws, frames), plausible curves; None where no interval can be given
    notes: tuple[str, ...]  # sentences for the report
    warnings: tuple[str, ...]  # first, why the scan would have been refused without `insist`


@dataclass(frozen=True, eq=False)
class TrainedModel:
    network: Network
    runs: tuple[Weights, ...] = field(repr=False)
    targets: Mapping[str, int] = field(default_factory=dict)  # training scans by the origin of their blood
    statistics: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)  # see `calibration`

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
        if errors.size < _LEAST_SCANS:
            return f"Its error in Ki is not known, which takes {_LEAST_SCANS} validation scans."
        if (errors := errors[np.isfinite(errors)]).size < _LEAST_SCANS:
            return "Too few validation scans have late blood to tell its error in Ki."
        against = ", against fitted inputs that err themselves" if self._learned_from_fits else ""
        median = f"{np.median(errors):.0%}{against}"
        return f"In {errors.size} validation scans its median error in Patlak Ki was {median}."

    @property
    def simulated_only(self) -> bool:
        return bool(self.targets) and all("simulated" in target for target in self.targets)

    @property
    def remark(self) -> str | None:
        if KEPT_START not in self.statistics:
            return None
        return (
            "Fine-tuning did no better on held-out animals than the model it started from, whose weights "
            "were kept. The new scans set the interval and the check."
        )

    @property
    def _learned_from_fits(self) -> bool:
        return any("MCIF" in target for target in self.targets)

    def predict(self, scan: Scan, *, species: str, insist: bool = False) -> Prediction:
        """The mean over runs. Refuses what the model cannot take and, unless `insist`, a doubtful scan."""
        with naming(scan.source):
            doubt = mismatch(self.domain, scan, species)
            if not doubt or insist:
                encoded = self.network.encode(scan)
                runs = self.curves(encoded)
                if not np.isfinite(runs).all():
                    raise InputError("the model gives no finite curve for this scan")
                doubt = doubt or self.doubt(self._witnesses(scan, encoded), runs.mean(0))
            if doubt and not insist:
                raise InputError(f"{doubt}; `insist` uses the model all the same")
        # The held-out animals say nothing of the error on a scan of another kind.
        draws = None if doubt else intervals.draw(runs, scan.frames, self.statistics)
        warnings = [f"Do not trust this input function: {doubt}."] if doubt else []
        if self.simulated_only:
            warnings.append(
                "The model has seen simulated animals only. On a real one its error may well exceed its "
                "interval; fine-tune it on real scans with petif train `init`, or use the default method."
            )
        return Prediction(runs.mean(0), runs, draws, self._notes(draws is not None), tuple(warnings))

    def doubt(self, scan: Witnesses, blood: np.ndarray) -> str | None:
        """Why `blood` is not to be trusted as this model's prediction for the scan, if it is not."""
        model, stored = self.network.model, self.statistics
        return (
            (likeness.unlike_in_time(scan, stored) if model.reads_seconds and "timing" in stored else None)
            or likeness.unlike(scan, stored, level=self.domain.unit == "SUV" or not model.any_unit)
            or explanation.unexplained(scan, blood, stored)
        )

    def _witnesses(self, scan: Scan, encoded: Encoded) -> Witnesses:
        if self.domain.grid and likeness.knows(TRUNK_BLOOD, self.statistics):
            groups = trunk_groups(encoded.values, scan.frames, self.domain.grid)
            return from_curves(groups, scan.frames, scaled=True)
        return witnesses_of(scan, self.domain)

    def _notes(self, with_interval: bool) -> tuple[str, ...]:
        notes = [f"The input function is predicted by {self.description}. {self.accuracy}"]
        if self.remark:
            notes.append(self.remark)
        if with_interval:
            count = self.statistics["animals"][0]
            notes.append(f"Its interval follows from the model's errors on {count} held-out animals.")
        if with_interval and self._learned_from_fits:
            notes.append("The interval leaves out the error of the fitted curves that it learned from.")
        if "timing" not in self.statistics:
            notes.append("The checkpoint does not describe its training scans, so this one was not compared.")
        return tuple(notes)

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
