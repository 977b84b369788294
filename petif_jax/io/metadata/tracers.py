"""Names of tracers and isotopes, and half-lives."""

import re

from petif_jax.tracer import F18_HALF_LIFE

HALF_LIVES = {  # seconds
    "F-18": F18_HALF_LIFE,
    "C-11": 1221.8,
    "N-13": 597.9,
    "O-15": 122.24,
    "Cu-64": 45_723.0,
    "Ga-68": 4062.6,
    "Rb-82": 75.45,
    "Zr-89": 282_280.0,
    "I-124": 360_806.0,
}
_ELEMENTS = {
    "F": "fluor(?:ine|ide)?",
    "C": "carbon",
    "N": "nitrogen",
    "O": "oxygen",
    "Cu": "copper",
    "Ga": "gallium",
    "Rb": "rubidium",
    "Zr": "zirconium",
    "I": "iodine",
}
_FDG = re.compile(
    r"(f|fluorine)*(fdg|(deoxyf?)?fl(u|uo|uoro|ouro)?(de[s]?oxy)?d?glucose)(f|fluorine|injection)*"
)
# What people type beside a tracer's name, and what makes a name with FDG in it another tracer.
_DETAILS = re.compile(r"[\d.,]*\s*([kmg]?bq|[mnu\u00b5]ci)\b|\b(pet|bolus|i\.?[vp])\b", re.IGNORECASE)
_NOT_FDG = re.compile(
    r"\+|\b(no[nt]?|me|methyl|label+ed|analog\w*|phosphate|cells|[rw]bcs?|\w+cytes)\b|\b[346]-?FDG",
    re.IGNORECASE,
)
_FLUORINATED = {"fdg", "fdopa", "flt", "fet", "fmiso", "naf", "ftha", "fallypride"}
_SAYS_NOTHING = {"", "na", "none", "unknown", "other", "f", "fluorine"}


def tracer_name(text: str) -> str | None:
    """`FDG` for every spelling of it, `None` for text that names no tracer, and other names as they are."""
    bare = _DETAILS.sub(" ", text.replace("(18", "18"))
    parts = [*re.split(r"--|\((?=\D)", bare), *re.split(r"[\s,;:_/()]+", bare)]
    is_other = _NOT_FDG.search(bare) or any(_letters(part) in _FLUORINATED - {"fdg"} for part in parts)
    if not is_other and any(_FDG.fullmatch(_letters(part)) for part in parts):
        return "FDG"
    return None if _letters(text) in _SAYS_NOTHING else " ".join(text.split())


def half_life_of(text: str | None) -> float | None:
    """The half-life that an isotope's or a tracer's name implies: `F18`, `[11C]MC1`, `^68^Gallium`, `FDG`."""
    text = (text or "").translate(
        str.maketrans("\u2070\xb9\xb2\xb3\u2074\u2075\u2076\u2078\u2079", "012345689")
    )
    for isotope, half_life in HALF_LIVES.items():
        symbol, mass = isotope.split("-")
        element = f"(?:{_ELEMENTS[symbol]}|{symbol})"
        before, after = rf"(?<!\d){mass}[-^ ]?{element}(?![a-z])", rf"(?<![a-z]){element}[-^ ]?{mass}(?!\d)"
        if re.search(f"{before}|{after}", text, re.IGNORECASE):
            return half_life
    return F18_HALF_LIFE if _letters(text) in _FLUORINATED else None


def _letters(text: str) -> str:
    return re.sub(r"[^a-z]", "", text.casefold())
