"""What the analysis knows about a tracer."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

F18_HALF_LIFE = 6586.2  # seconds
_USUAL_LOSS = 0.01  # 1/min
# Names in lower case, without their isotope or punctuation.
_ISOTOPE = "(18f|f18|11c|c11|68ga|ga68|15o|o15)?"
_TRAPPED = "fdg|flt|f?dopa|naf|(sodium)?fluoride|ftha|fmiso|psma(11|617|1007)?|deprenyl"
_REVERSIBLE = (
    "pbr(28|06|111)|dpa71[34]|r?pk11195|er176|ge180|feppa|raclopride|fallypride|flumazenil|fmz|ucb[hj]"
    "|synvest[12]|pib|florbeta(pir|ben)|dasb|way100635|sch23390|abp688|fpeb|carfentanil|verapamil|water|h2o"
)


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
    losses: Mapping[tuple[str, str], float] = field(default_factory=dict)  # likewise; see `usual_loss`
    reversible: bool | None = None  # False if tissue traps it; None where only the curves can tell

    def plasma_ratio(self, species: str) -> PlasmaRatio:
        """The published ratio, or 1 where there is none."""
        return self.plasma_ratios.get(species, PlasmaRatio())

    def lumped_constant(self, species: str, organ: str | None) -> float:
        """The conventional value, or 1 (the tracer taken for glucose) where there is none."""
        return self.lumped_constants.get((species, organ or ""), 1.0)

    def usual_loss(self, species: str, organ: str | None) -> float:
        """The fastest rate [1/min] at which trapped tracer leaves that organ in health."""
        return self.losses.get((species, organ or ""), _USUAL_LOSS)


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
    reversible=False,
    # k2 k4 / (k2 + k3) is 0.022 in the mouse's cortex, with an SD of 0.009 (Yu 2009). The other values
    # are our estimates: the liver dephosphorylates FDG too, and larger animals are slower.
    losses={
        ("mouse", "brain"): 0.035,
        ("mouse", "liver"): 0.035,
        ("rat", "brain"): 0.025,
        ("rat", "liver"): 0.025,
        ("human", "brain"): 0.015,
        ("human", "liver"): 0.025,
    },
)


def find_tracer(name: str | None) -> Tracer:
    """The tracer of that name. One that nobody states is taken as FDG."""
    if name is None or name == FDG.name:
        return FDG
    plain = re.sub(r"[^a-z0-9]", "", name.casefold())
    for reversible, names in ((False, _TRAPPED), (True, _REVERSIBLE)):
        if re.fullmatch(f"{_ISOTOPE}({names}){_ISOTOPE}", plain):
            return Tracer(name, reversible=reversible)
    return Tracer(name)
