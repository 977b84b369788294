"""Which organ a region's name means."""

import re
from collections.abc import Mapping, Sequence

from petif_jax.errors import InputError

# Patterns for a whole name, in lower case with everything but letters removed.
_SYNONYMS = {
    "lv": r"lv(cavity|blood|pool|bloodpool|bp|lumen|idif)?|leftventricle(cavity|bloodpool)?"
    r"|blood(pool)?(lv)?|idif(lv)?",
    "myocardium": r"(lv)?(myo|myoc|myocard|myocardium|myocardial|wall)|heart(wall|muscle)",
    "rv": r"rv(cavity|blood|pool|bloodpool)?|rightventricle",
    "brain": r"(whole)?brain|(cerebral)?cortex|cerebrum",
    "liver": r"liver",
    "muscle": r"(skeletal)?muscles?",
    "lung": r"(left|right|l|r)?lungs?(left|right|l|r)?",
    "kidney": r"(left|right|l|r)?kidneys?(left|right|l|r)?",
    "bladder": r"(urinary)?bladder",
}
ORGANS = tuple(_SYNONYMS)
_ONE_ONLY = ("lv", "myocardium")


def organ_of(region: str) -> str | None:
    """One of `ORGANS`, or `None` for a name that is not a known synonym."""
    letters = re.sub(r"[\W\d_]", "", region.casefold())
    return next((organ for organ, names in _SYNONYMS.items() if re.fullmatch(names, letters)), None)


def find_organs(regions: Sequence[str], chosen: Mapping[str, str] | None = None) -> dict[str, int]:
    """Each organ's index among `regions`. `chosen` maps organs to region names and outranks synonyms."""
    folded = [region.casefold() for region in regions]
    found = {}
    for organ, region in (chosen or {}).items():
        if organ not in ORGANS:
            raise InputError(f"unknown organ {organ!r}; choose among {', '.join(ORGANS)}")
        if region.casefold() not in folded:
            raise InputError(f"no region is named {region!r}; the regions are {', '.join(regions)}")
        found[organ] = folded.index(region.casefold())
    if len(set(found.values())) < len(found):
        raise InputError("one region is named as two organs")
    taken = set(found.values())
    for organ in ORGANS:
        matches = [i for i, region in enumerate(regions) if organ_of(region) == organ and i not in taken]
        if organ in found or not matches:
            continue
        if len(matches) > 1 and organ in _ONE_ONLY:
            names = " and ".join(regions[i] for i in matches)
            raise InputError(f"{names} could each be the {organ} curve; choose with `{organ}=NAME`")
        found[organ] = matches[0]
    return found


def required_row(organ: str, found: Mapping[str, int], regions: Sequence[str]) -> int:
    """The index of an organ that a method cannot do without."""
    if organ not in found:
        label = "LV" if organ == "lv" else organ
        raise InputError(f"no {label} curve among {', '.join(regions[:8])}; name it with `{organ}=NAME`")
    return found[organ]
