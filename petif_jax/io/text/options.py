"""Turns the text of a flag, or of a study table's cell, into a value."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from petif_jax.errors import InputError, naming
from petif_jax.io.text.numerals import parse_number
from petif_jax.io.units import BECQUERELS, SECONDS, plain
from petif_jax.scan import Acquisition

_GLUCOSE_MOLAR_MASS = 180.156  # g/mol
_YES = ("true", "yes", "y", "1", "on", "applied", "corrected")
_NO = ("false", "no", "n", "0", "off", "none", "uncorrected", "not corrected")


def parse_seconds(text: str) -> float:
    """Seconds, from `600`, `600 s` or `10min`."""
    return _quantity(text, "time", SECONDS, signed=True)


def parse_dose(text: str) -> float:
    """MBq, from `12.5`, `12500 kBq` or `0.3mCi`."""
    return _quantity(text, "dose", {name: size / 1e6 for name, size in BECQUERELS.items()})


def parse_weight(text: str) -> float:
    """Grams, from `25` or `0.025 kg`."""
    return _quantity(text, "weight", {"g": 1.0, "gram": 1.0, "grams": 1.0, "kg": 1e3})


def parse_length(text: str) -> float:
    """Millimetres, from `1.5` or `0.15 cm`."""
    return _quantity(text, "length", {"mm": 1.0, "cm": 10.0, "um": 1e-3})


def parse_glucose(text: str) -> float:
    """mmol/L, from `7.5` or `135 mg/dL`."""
    units = {"mmol/L": 1.0, "mM": 1.0, "mg/dL": 10 / _GLUCOSE_MOLAR_MASS, "g/L": 1000 / _GLUCOSE_MOLAR_MASS}
    return _quantity(text, "glucose", units)


def parse_switch(text: str) -> bool:
    word = text.strip().casefold()
    if word not in (*_YES, *_NO):
        raise InputError(f"{text!r} is neither true nor false")
    return word in _YES


def per_kilogram(dose: str) -> str | None:
    """`400 MBq` for `400 MBq/kg`, and `None` for a dose that is not by weight."""
    found = re.fullmatch(r"(.*)/\s*kg\s*", dose, re.IGNORECASE)
    return found[1] if found else None


def parse_acquisition(options: Mapping[str, str]) -> Acquisition:
    """What the options `tracer`, `injection_time`, `decay_corrected`, `dose` and `weight` say."""
    parsers: dict[str, Callable[[str], Any]] = {
        "tracer": str.strip,
        "injection_time": parse_seconds,
        "decay_corrected": parse_switch,
        "dose": parse_dose,
        "weight": parse_weight,
    }
    by_weight = per_kilogram(options.get("dose", ""))
    if by_weight and "weight" not in options:
        raise InputError("the dose is given per kg, so give `weight` too")
    values = {}
    for name, parse in parsers.items():
        if name in options:
            with naming(name):
                values[name] = parse(by_weight if name == "dose" and by_weight else options[name])
    if by_weight:
        values["dose"] *= values["weight"] / 1000
    return Acquisition(**values)


def _quantity(text: str, what: str, units: Mapping[str, float], *, signed: bool = False) -> float:
    """A number with an optional unit, in the unit whose size is 1."""
    found = re.fullmatch(r"([-+\u2212]?[\d.,]+(?:[eE][-+]?\d+)?)\s*(\D*)", text.strip())
    sizes = {"": 1.0} | {plain(name): size for name, size in units.items()}
    if not found or plain(found[2]) not in sizes:
        known = ", ".join(name for name in units if len(name) < 4 or "/" in name)
        raise InputError(
            f"cannot read the {what} {text!r}; write a number, with a unit if you like ({known})"
        )
    value = parse_number(found[1]) * sizes[plain(found[2])]
    if value <= 0 and not signed:
        raise InputError(f"the {what} must be above zero, not {text!r}")
    return value
