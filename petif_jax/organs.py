"""Which organ a region's name means."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from petif_jax.errors import InputError

# Patterns for a whole name, in lower case with everything but letters removed.
_SIDE = "(left|right|l|r)?"
_SYNONYMS = {
    "lv": r"lv(cavity|blood|pool|bloodpool|bp|lumen|idif)?|leftventricle(cavity|bloodpool)?"
    r"|blood(pool)?(lv)?|idif(lv)?",
    "myocardium": r"(lv)?(myo|myoc|myocard|myocardium|myocardial|wall)|heart(wall|muscle)",
    "rv": r"rv(cavity|blood|pool|bloodpool)?|rightventricle",
    "vena_cava": r"(inferior|caudal|abdominal)?venacava(inferior|caudalis|idif)?|(idif)?i?vc(idif)?|cava",
    "brain": r"(whole)?brain|(cerebral)?cortex|cerebrum",
    "liver": r"liver",
    "muscle": r"(skeletal)?muscles?",
    "lung": rf"{_SIDE}lungs?{_SIDE}",
    "kidney": rf"{_SIDE}kidneys?{_SIDE}",
    "bladder": r"(urinary)?bladder",
}
_WALL = "(lv|myo|myocardium|myocardial|wall|heart|segment|seg|aha)*"
_PLACE = (
    "(left|right|l|r|whole|dorsal|ventral|anterior|posterior|antero|medial|lateral|superior|inferior|brain)*"
)
_LOBES = (
    "(pre|orbito)?frontal|parietal|temporal|occipital|cingulate|motor|(somato)?sensory|visual|auditory|insular"
    "|entorhinal|piriform|retrosplenial|cerebral|cerebellar"
)
_PARTS = {
    "myocardium": rf"{_WALL}(basal|base|mid|apical)?(anterior|inferior|posterior|apex|apical|basal|freewall"
    rf"|(antero|infero|postero)?(septal|lateral)|(interventricular)?septum|lad|lcx|rca|remote|infarct){_WALL}"
    r"|(basal|base|mid)(lv)?(myo|myocardium|wall)|(lv)?(myo|myocardium|wall)(base|mid)|aha(segment)?",
    "brain": rf"{_PLACE}(({_LOBES})(cortex|ctx|lobe)?|(neo|iso)?cortex({_LOBES})?|ctx|striatum"
    r"|caudate(putamen)?|putamen|(nucleus)?accumbens|(hypo)?thalamus|hippocampus|amygdala"
    r"|cerebellum|brainstem|midbrain|pons|substantianigra|globuspallidus|corpuscallosum"
    r"|medullaoblongata|(basal)?forebrain(septum)?|basalganglia|olfactory(bulbs?)?|collicul(us|i)|insula"
    rf"|(gr[ae]y|white)matter|centralgr[ae]y|(lateral|medial)septum|hemisphere|brain){_PLACE}",
    "liver": r"liver(left|right|l|r|median|caudate)?lobe|liver(left|right|l|r)",
    "muscle": rf"{_SIDE}((thigh|leg|hindlimb|forelimb|back|neck)muscles?|muscles?"
    rf"|gastrocnemius|quadriceps|soleus|triceps|biceps)(muscle)?{_SIDE}",
    "kidney": rf"{_SIDE}(renal|kidney)(cortex|medulla|pelvis){_SIDE}",
}
ORGANS = tuple(_SYNONYMS)
BLOOD_POOLS, URINARY = ("lv", "rv", "vena_cava"), ("kidney", "bladder")
_ONE_ONLY = ("lv", "myocardium")
_ATLAS = 8  # parts of the brain; among so many, a lone "Septum" is the brain's


@lru_cache(1024)
def organ_of(region: str) -> str | None:
    """The one of `ORGANS` that a name stands for as a whole, or `None`."""
    return _match(_SYNONYMS, region)


def organs_by_row(regions: Sequence[str], chosen: Mapping[str, str] | None = None) -> list[str | None]:
    """The organ that each region is, or is a part of. `chosen` overrides what the names say."""
    organs = [organ_of(region) or _match(_PARTS, region) for region in regions]
    walls = [row for row, organ in enumerate(organs) if organ == "myocardium" and not organ_of(regions[row])]
    if organs.count("brain") >= _ATLAS and all(_letters(regions[row]) == "septum" for row in walls):
        organs = ["brain" if row in walls else organ for row, organ in enumerate(organs)]
    named = _chosen_rows(regions, chosen or {})
    return [named.get(row, organ) for row, organ in enumerate(organs)]


def find_organs(regions: Sequence[str], chosen: Mapping[str, str] | None = None) -> dict[str, int]:
    """The one row that stands for each organ: the first that is `chosen`, else the whole, else a part."""
    found = {organ: row for row, organ in reversed(_chosen_rows(regions, chosen or {}).items())}
    organs = organs_by_row(regions, chosen)
    for organ in ORGANS:
        rows = [row for row, its in enumerate(organs) if its == organ]
        if organ in found or not rows:
            continue
        whole = [row for row in rows if organ_of(regions[row])]
        if len(whole) > 1 and organ in _ONE_ONLY:
            names = " and ".join(regions[row] for row in whole)
            raise InputError(f"{names} could each be the {organ} curve; choose with `{organ}=NAME`")
        found[organ] = min(whole or rows, key=lambda row: _is_atypical(regions[row]))
    return {organ: found[organ] for organ in ORGANS if organ in found}


def required_row(organ: str, found: Mapping[str, int], regions: Sequence[str]) -> int:
    """The index of an organ that a method cannot do without."""
    if organ not in found:
        label, other = (
            ("LV", ", a vessel with `vena_cava=NAME`, or use `method=population`")
            if organ == "lv"
            else (organ, "")
        )
        raise InputError(
            f"no {label} curve among {', '.join(regions[:8])}; name it with `{organ}=NAME`{other}"
        )
    return found[organ]


def region_key(region: str) -> str:
    """What the spellings of one region share: `myo` and `Myocardium`, or `VOI_1` and `voi 1`."""
    organ, key = organ_of(region), re.sub(r"[\s_]|(?<=\w)[-.](?=\w)", "", region.casefold())
    is_part = re.search(r"\d|cortex", key) or (organ in ("lung", "kidney") and key.rstrip("s") != organ)
    return organ if organ and not is_part else key


def _letters(region: str) -> str:
    return re.sub(r"[\W\d_]", "", region.casefold())


def _match(patterns: Mapping[str, str], region: str) -> str | None:
    letters = _letters(region)
    return next((organ for organ, names in patterns.items() if re.fullmatch(names, letters)), None)


def _is_atypical(region: str) -> bool:
    """The right ventricle spills into the septum, the liver into the inferior wall, and an apex is thin."""
    return bool(re.search("cortex|sept|infer|poster|ap[ei]|infarct|white", _letters(region)))


def _chosen_rows(regions: Sequence[str], chosen: Mapping[str, str]) -> dict[int, str]:
    """The organ of each row that the user named. One organ may have several names, with commas between."""
    folded = [region.casefold() for region in regions]
    rows: dict[int, str] = {}
    for organ, text in chosen.items():
        if organ not in ORGANS:
            raise InputError(f"unknown organ {organ!r}; choose among {', '.join(ORGANS)}")
        for region in [text] if text.casefold() in folded else map(str.strip, text.split(",")):
            if region.casefold() not in folded:
                raise InputError(f"no region is named {region!r}; the regions are {', '.join(regions)}")
            if rows.setdefault(folded.index(region.casefold()), organ) != organ:
                raise InputError("one region is named as two organs")
    return rows
