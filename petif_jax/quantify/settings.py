"""Everything that a user can choose about one scan's analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path

import numpy as np

from petif_jax.errors import InputError
from petif_jax.kinetics.models import MODELS
from petif_jax.kinetics.patlak import T_STAR
from petif_jax.quantify.inputs import METHODS
from petif_jax.species import find_species


@dataclass(frozen=True, kw_only=True)
class Settings:
    species: str
    method: str = "mcif"
    checkpoint: Path | None = None  # a trained model, in place of the fit or, with "blend", beside it
    insist: bool = False  # use it on a scan that it would refuse
    t_star: float = T_STAR  # seconds
    plasma_ratio: str = "species"  # or "none"
    glucose: float | None = None  # mmol/L
    lumped_constant: float | Mapping[str, float] | None = None  # for all regions, or by organ or region
    kinetics: Sequence[str] = ()  # names in `MODELS`; by default those that suit the tracer
    suv_window: tuple[float, float] | None = None  # seconds; by default the last ten minutes
    organs: Mapping[str, str] = field(default_factory=dict)  # region names that are no known synonym
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # for mcif-paper
    maps: bool = True  # for an image
    fwhm: float | None = None  # mm
    wall_thickness: float | None = None  # mm, at end-diastole; for a table of curves
    segmentation: str = "auto"  # or "thresholds"
    wall_threshold: float | None = None
    pool_threshold: float | None = None

    def __post_init__(self) -> None:
        find_species(self.species)
        for name, allowed in (("method", tuple(METHODS)), ("plasma_ratio", ("species", "none"))):
            if getattr(self, name) not in allowed:
                raise InputError(
                    f"unknown {name} {getattr(self, name)!r}; choose one of {', '.join(allowed)}"
                )
        if self.method == "blend" and not self.checkpoint:
            raise InputError(
                "`method=blend` takes the mean of the fit and a trained model; give `checkpoint`"
            )
        if self.checkpoint and self.method not in ("mcif", "blend"):
            raise InputError(f"`checkpoint` and `method={self.method}` each choose the input; give one")
        if self.bounds and self.method != "mcif-paper":
            raise InputError("`bounds` is for `method=mcif-paper`; the default method needs none")
        for name, unit in (
            ("t_star", "seconds"),
            ("glucose", "mmol/L"),
            ("fwhm", "mm"),
            ("wall_thickness", "mm"),
        ):
            if isinstance(getattr(self, name), str):
                raise InputError(f"{name} is a number, in {unit}")
        if not self.t_star >= (0 if self.method == "population" else 120):  # it may start after the bolus
            raise InputError(f"t* is a time in seconds, and {self.t_star:g} s is within the bolus; try 600")
        if self.glucose is not None and not 0.5 <= self.glucose <= 50:
            raise InputError(f"glucose of {self.glucose:g} mmol/L is not possible; is it in mg/dL?")
        self._check_kinetics()
        self._check_uptake()

    def _check_kinetics(self) -> None:
        names = self.kinetics.split(",") if isinstance(self.kinetics, str) else self.kinetics or ()
        names = [name.strip().casefold().replace("_", "-") for name in names]
        if unknown := [name for name in names if name not in MODELS]:
            raise InputError(f"unknown kinetics {unknown[0]!r}; choose among {', '.join(MODELS)}")
        object.__setattr__(self, "kinetics", tuple(name for name in MODELS if name in names))

    def _check_uptake(self) -> None:
        given, window = self.lumped_constant, self.suv_window
        for value in given.values() if isinstance(given, Mapping) else [] if given is None else [given]:
            if not (isinstance(value, Real) and 0.1 <= float(value) <= 5):
                raise InputError(f"a lumped constant is a number from 0.1 to 5, not {value!r}")
        if window is not None and not (
            np.shape(window) == (2,) and np.isreal(window).all() and window[0] < window[1]
        ):
            raise InputError("`suv_window` is a start and a later end, in seconds")
