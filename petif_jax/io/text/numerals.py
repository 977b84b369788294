"""Numbers as people type them, with decimal points or decimal commas."""

import math
import re
from collections.abc import Iterable

from petif_jax.errors import InputError

_PLAIN = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)  # 1,234 is near one or near a thousand
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?", re.ASCII)
_TYPESET = {0x2212: "-", 0xA0: " ", 0x202F: " ", 0x2019: "'"}
_MISSING = {"", ".", "-", "n/a", "na", "nan", "#n/a", "null"}


def is_missing(text: str) -> bool:
    return text.casefold() in _MISSING


def is_number(text: str) -> bool:
    text = text.translate(_TYPESET)
    return bool(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text))


def separator_meanings(texts: Iterable[str], *, semicolons: bool = False) -> dict[str, str]:
    """What the point and the comma in 1.234 and 1,234 stand for, as far as a table's other numbers show.

    Each maps to "." if it is the decimal mark, to "" if it groups thousands, and is absent if in doubt.
    """
    decimal: set[str] = set()
    grouping: set[str] = set()
    for text in texts:
        if _EITHER.fullmatch(text):
            continue
        if _PLAIN.fullmatch(text):
            decimal.update("." if "." in text else "," if "," in text else "")
        elif grouped := _GROUPED.fullmatch(text):
            grouping.add(grouped[1])
            decimal.update(grouped[2] or "")
    meanings = dict.fromkeys(grouping - decimal, "")
    if "," not in decimal and "." not in grouping:
        meanings["."] = "."
    if "." not in decimal and "," not in grouping and (semicolons or "," in decimal):
        meanings[","] = "."
    return meanings


def parse_number(text: str, meanings: dict[str, str] | None = None) -> float:
    """A finite number. `meanings` comes from `separator_meanings`; without it, 1,234 is refused."""
    meanings = {".": "."} if meanings is None else meanings
    is_usual = meanings.get(".") == "." and "," not in text and _PLAIN.fullmatch(text)
    number = float(text if is_usual else _digits(text, meanings))
    if math.fabs(number) > 1e30:  # float32 has to hold it; what it cannot tell from zero is zero
        raise InputError(f"{text[:40]!r} is out of range")
    return number if math.fabs(number) > 1e-30 else 0.0


def _digits(text: str, meanings: dict[str, str]) -> str:
    digits = text.strip().translate(_TYPESET)
    if either := _EITHER.fullmatch(digits):
        if either[1] not in meanings:
            whole, fraction = digits.replace(either[1], ""), digits.replace(",", ".")
            raise InputError(f"{text!r} could be {whole} or {fraction}; write {whole} or {digits}0")
        digits = digits.replace(either[1], meanings[either[1]])
    elif grouped := _GROUPED.fullmatch(digits):
        digits = digits.replace(grouped[1], "")
    elif not _PLAIN.fullmatch(digits):
        raise InputError(f"{text[:40]!r} is not a number" if digits else "the value is missing")
    return digits.replace(",", ".")
