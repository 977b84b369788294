"""What every input method takes and gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from petif_jax.calibration import Calibration
from petif_jax.findings import Finding
from petif_jax.kinetics.ki_intervals import WallDrift
from petif_jax.kinetics.sampled import Input
from petif_jax.mcif.priors import PriorChanges
from petif_jax.scan import Blood, Curves, Scan
from petif_jax.tracer import PlasmaRatio

if TYPE_CHECKING:
    from petif_jax.quantify.settings import Settings


class Evidence(NamedTuple):
    scan: Scan
    curves: Curves  # the scan itself, or the regions found in it
    organs: dict[str, int]  # rows of `curves`
    settings: "Settings"
    plasma_ratio: PlasmaRatio
    blood: Blood | None
    samples: Blood | None
    cleared: Curves  # `curves` less what an image shows the heart's surroundings to add
    priors: PriorChanges  # what an image implies, as `fit_mcif` takes it
    own_priors: PriorChanges = MappingProxyType({})  # the user's, which override those
    calibration: Calibration | None = None
    warnings: tuple[Finding, ...] = ()  # about the animal and its image, whatever the input

    @property
    def surroundings(self) -> np.ndarray:
        return self.curves.values - self.cleared.values

    @property
    def organ_names(self) -> dict[str, str]:
        return {organ: self.curves.regions[row] for organ, row in self.organs.items()}


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimate:
    """An input function, in the scan's unit."""

    input: Input
    draws: np.ndarray | None = None  # (draws, times): whole blood; None where no interval can be given
    # The myocardium's r_m and S_bm: the estimate first, then a draw for each of the input's.
    recovery: np.ndarray | None = None  # (1 + draws, 2)
    drift: WallDrift | None = None  # likewise
    cleared: bool = False  # whether those describe `Evidence.cleared`
    decay: np.ndarray = field(default_factory=lambda: np.ones((1, 1)))  # as in `Tissues`
    mishaps: Mapping[str, float] = field(default_factory=dict)  # log Bayes factors, by their findings' keys
    delays: np.ndarray = field(default_factory=lambda: np.zeros(1))  # seconds, to try in tissue fits
    fitted: Mapping[str, np.ndarray] = field(default_factory=dict)  # the method's own model of regions
    parameters: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
