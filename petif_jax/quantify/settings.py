"""Everything that a user can choose about one scan's analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from petif_jax.errors import InputError
from petif_jax.kinetics.patlak import T_STAR
from petif_jax.species import find_species

METHOD_TITLES = {
    "mcif": "a model fitted to the scan (MCIF)",
    "mcif-paper": "the published 15-parameter model",
    "idif": "the LV curve, uncorrected",
    "measured": "measured blood",
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    species: str
    method: str = "mcif"
    checkpoint: Path | None = None  # a trained model, in place of `method`
    insist: bool = False  # use it on a scan that it would refuse
    t_star: float = T_STAR  # seconds
    plasma_ratio: str = "species"  # or "none"
    glucose: float | None = None  # mmol/L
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
        for name, allowed in (("method", tuple(METHOD_TITLES)), ("plasma_ratio", ("species", "none"))):
            if getattr(self, name) not in allowed:
                raise InputError(
                    f"unknown {name} {getattr(self, name)!r}; choose one of {', '.join(allowed)}"
                )
        if self.checkpoint and self.method != "mcif":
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
        if not self.t_star >= 120:
            raise InputError(f"t* is a time in seconds, and {self.t_star:g} s is within the bolus; try 600")
        if self.glucose is not None and not 0.5 <= self.glucose <= 50:
            raise InputError(f"glucose of {self.glucose:g} mmol/L is not possible; is it in mg/dL?")
