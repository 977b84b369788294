"""Constants that differ between species."""

from typing import NamedTuple

from petif_jax.errors import InputError
from petif_jax.findings import Finding
from petif_jax.findings.input_function import Fit


class Species(NamedTuple):
    name: str
    weight_range: tuple[float, float]  # g; a weight outside it is in the wrong unit or of another species


SPECIES = {
    "mouse": Species("mouse", (3, 100)),
    "rat": Species("rat", (30, 1500)),
    "human": Species("human", (2000, 400_000)),
}
_HEAVY_MOUSE = 50.0  # g


def find_species(name: str) -> Species:
    if name not in SPECIES:
        raise InputError(f"unknown species {name!r}; choose one of {', '.join(SPECIES)}")
    return SPECIES[name]


def check_weight(name: str, weight: float | None) -> tuple[Finding, ...]:
    """Refuses a weight [g] that the species cannot have, and gives a warning for one that is unlikely."""
    low, high = find_species(name).weight_range
    if weight is not None and not low <= weight <= high:
        raise InputError(f"a {name} does not weigh {round(weight, 1):g} g; check `species` and `weight`")
    if name == "rat" and weight is not None and weight < _HEAVY_MOUSE:
        return (Fit.LIGHT_RAT(weight=weight),)
    return ()
