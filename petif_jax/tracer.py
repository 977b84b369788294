"""What the analysis knows about a tracer."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

F18_HALF_LIFE = 6586.2  # seconds


class PlasmaRatio(NamedTuple):
    """Plasma over whole blood: a constant plus exponentials, from the injection on."""

    constant: float = 1.0
    amplitudes: tuple[float, float] = (0.0, 0.0)
    rates: tuple[float, float] = (0.0, 0.0)  # 1/min


@dataclass(frozen=True, eq=False)
class Tracer:
    name: str
    traces_glucose: bool = False  # then its Ki gives MRGlu, and the fitted inputs have priors for it
    plasma_ratios: Mapping[str, PlasmaRatio] = field(default_factory=dict)  # by species
    lumped_constants: Mapping[tuple[str, str], float] = field(default_factory=dict)  # by species and organ

    def plasma_ratio(self, species: str) -> PlasmaRatio:
        """The published ratio, or 1 where there is none."""
        return self.plasma_ratios.get(species, PlasmaRatio())

    def lumped_constant(self, species: str, organ: str | None) -> float:
        """The conventional value, or 1 (the tracer taken for glucose) where there is none."""
        return self.lumped_constants.get((species, organ or ""), 1.0)


FDG = Tracer(
    "FDG",
    traces_glucose=True,
    plasma_ratios={  # PMOD's manual, after Wu 2007 and Weber 2002
        "mouse": PlasmaRatio(1.165, (0.386, 0.0), (0.191, 0.0)),
        "rat": PlasmaRatio(0.8, (0.51, 0.3), (math.log(2) / 4.79, math.log(2) / 337)),
    },
    lumped_constants={
        ("mouse", "myocardium"): 0.67,
        ("mouse", "brain"): 0.6,
        ("rat", "myocardium"): 0.67,
        ("rat", "brain"): 0.71,
    },
)


def find_tracer(name: str | None) -> Tracer:
    """The tracer of that name. One that nobody states is taken as FDG."""
    return FDG if name in (None, FDG.name) else Tracer(str(name))
