"""Units of activity and time, in the spellings that files use."""

import re
from functools import lru_cache

from petif_jax.errors import InputError

UNKNOWN_UNIT = "unknown"
PER_DOSE = ("SUV", "%ID/g")  # already divided by the dose, and so corrected to the injection
BECQUERELS = {"Bq": 1.0, "kBq": 1e3, "MBq": 1e6, "GBq": 1e9, "nCi": 37.0, "uCi": 37e3, "mCi": 37e6}
SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
    **dict.fromkeys(("ms", "msec", "milliseconds"), 1e-3),
}

_CONCENTRATIONS = {f"{name}/mL": size for name, size in BECQUERELS.items()}
# Tissue and blood are taken as 1 g/mL, as they are in SUV itself.
_SPELLINGS = {
    **{
        f"{name.lower()}{volume}": f"{name}/mL"
        for name in BECQUERELS
        for volume in ("/ml", "/cc", "/ccm", "/cm3", "/g", "ml", "ml-1")
    },
    **dict.fromkeys(("suv", "suvbw", "suv-bw", "g/ml", "g/cc", "gml", "g/ml{suvbw}", "{suvbw}g/ml"), "SUV"),
    **dict.fromkeys((f"%{dose}/{size}" for dose in ("id", "ia") for size in ("g", "ml", "cc")), "%ID/g"),
}


@lru_cache(256)
def plain(unit: str) -> str:
    """A unit in lower case and ASCII, without spaces."""
    return re.sub(r"[\s^*]", "", unit).casefold().translate({0x3BC: "u", 0xB3: "3"})


def is_unit(text: str) -> bool:
    return plain(text) in SECONDS or is_activity(text)


def is_activity(text: str) -> bool:
    return plain(text) in _SPELLINGS


def activity_unit(text: str) -> str:
    """The one spelling of an activity's unit: `kBq/cc` gives `kBq/mL`, and `g/mL` gives `SUV`."""
    if not is_activity(text):
        raise InputError(
            f"unknown unit of activity {text!r}; use SUV, %ID/g, Bq/mL, kBq/mL, nCi/mL or the like"
        )
    return _SPELLINGS[plain(text)]


def seconds_in(unit: str | None) -> float:
    """The seconds in one `unit`. A time with no unit is in seconds."""
    if plain(unit or "s") not in SECONDS:
        raise InputError(f"unknown unit of time {unit!r}; use s, min or h")
    return SECONDS[plain(unit or "s")]


def suv_factor(unit: str, dose: float | None, weight: float | None) -> float | None:
    """What turns `unit` into SUV, given the dose in MBq and the weight in g, or `None` if they do not."""
    if unit == "SUV":
        return 1.0
    if unit == "%ID/g" and weight:
        return weight / 100
    if unit in _CONCENTRATIONS and dose and weight:
        return _CONCENTRATIONS[unit] * weight / (dose * 1e6)
    return None


def conversion(unit: str, target: str) -> float | None:
    """What turns `unit` into `target` with no dose or weight, or `None` if nothing does."""
    if unit in _CONCENTRATIONS and target in _CONCENTRATIONS:
        return _CONCENTRATIONS[unit] / _CONCENTRATIONS[target]
    return 1.0 if unit == target else None


def factor_between(unit: str, target: str) -> float:
    """`conversion` for curves that belong together, and so must share a unit."""
    factor = conversion(unit, target)
    if factor is None:
        raise InputError(f"some curves are in {target} and some in {unit}; use one unit")
    return factor


def split_unit(title: str) -> tuple[str, str | None]:
    """A column's name and unit. Round brackets, or no brackets, count only around a known unit."""
    square = re.fullmatch(r"(.*)\[([^\[\]]*)\]", title, re.DOTALL)
    if square:
        return square[1].strip(), square[2].strip() or None
    for pattern in (r"(.*)\(([^()]*)\)", r"(.+)[ _/]([^ _/]+/[^ _/]+)", r"(.+)[ _/]([^ _/]{3,})"):
        found = re.fullmatch(pattern, title)
        if found and is_unit(found[2]):
            return found[1].strip(), found[2].strip()
    return title, None
