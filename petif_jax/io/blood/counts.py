"""Activity concentration from a tube's counts: (rate - background) / efficiency / volume."""

import re

import numpy as np

from petif_jax.errors import InputError
from petif_jax.findings.reading import BloodReading
from petif_jax.io.text.table import Column, Table
from petif_jax.io.text.time_columns import stated_unit
from petif_jax.io.units import BECQUERELS, SECONDS, is_activity, plain, seconds_in

_RATES = {"cps": 1.0, "counts/s": 1.0, "cpm": 1 / 60, "counts/min": 1 / 60}
_DECAYS = {name.lower(): size for name, size in BECQUERELS.items()} | {"dpm": 1 / 60}
_AMOUNTS = {"ml": 1.0, "cc": 1.0, "ul": 1e-3, "g": 1.0, "mg": 1e-3}  # 1 g counts as 1 mL, as everywhere
_LARGEST_TUBE = 15.0  # mL or g; a larger weight is the animal's
_UNNAMED = ""  # a column of counts that does not say whether they are of whole blood or plasma
_KIND = "(?:wholeblood|blood|wb|plasma)"
_COUNTS = f"(?:raw|gross|net|sample|f18|18f)?({_KIND})?(?:raw|gross|net)?(counts|cpm|cps|dpm)({_KIND})?"
_DURATION = f"(count(ing)?(duration|length)|livetime|duration)({'|'.join(SECONDS)})?"
_BACKGROUND = "(background|bkg|bg|blank)(rate)?(counts|cpm|cps)?"
_EFFICIENCY = (
    "((count(er|ing))?eff(iciency)?|(counter|cross)?cal(ibration)?(factor)?)([kmun]?(bq|ci)|[cd]p[sm])*"
)
_SUFFIX = f"({'|'.join(_AMOUNTS)})?"
_AMOUNT = f"(net)?(mass|weight|volume|vol){_SUFFIX}"
_EMPTY = f"(tare|empty|tubeempty)(tube)?(mass|weight)?{_SUFFIX}"
_FULL = f"(full|filled|gross|tubefull)(tube)?(mass|weight)?{_SUFFIX}"
COUNTER_COLUMNS = f"{_DURATION}|{_BACKGROUND}|{_EFFICIENCY}|(sample|{_KIND})?({_AMOUNT}|{_EMPTY}|{_FULL})"


def count_columns(table: Table) -> dict[int, Column]:
    """The columns of counts or of a tube's activity, each with the name of its curve and its unit."""
    found = {}
    for index, column in enumerate(table.columns):
        named, unit = re.fullmatch(_COUNTS, column.key), _unit_of(column)
        measure = re.sub(f"/{_SUFFIX}$", "", unit)
        if re.fullmatch(f"{COUNTER_COLUMNS}|.*(dose|inject|standard).*", column.key) or is_activity(unit):
            continue
        if named:
            found[index] = Column(named[1] or named[3] or _UNNAMED, unit or named[2])
        elif measure in ("counts", *_RATES, *_DECAYS):
            found[index] = Column(column.name.partition("(")[0].strip(), unit)
    # A counter reports both the counts and their rate, and the rate needs no duration.
    rated = {column.name for column in found.values() if column.unit != "counts"}
    return {i: column for i, column in found.items() if column.unit != "counts" or column.name not in rated}


def count_duration(table: Table) -> np.ndarray | None:
    """In seconds. Beside a frame's start, a bare `duration` is the frame's."""
    index = _duration_column(table)
    if index is None:
        return None
    if not (unit := stated_unit(table.columns[index])):
        raise InputError("the length of a count has no unit; name its column as in 'count_duration [s]'")
    return _positive(table, index) * seconds_in(unit)


def as_concentrations(table: Table) -> tuple[Table, tuple[str, ...]]:
    """Counts as kBq/mL at the time of counting, in a table without the columns that gave them."""
    plain_table, curves, notes = table, count_columns(table), []
    if curves and table.find("dilution(factor)?") is not None:
        raise InputError("has a dilution column; give the volume of undiluted blood in each tube instead")
    for index, (name, unit) in curves.items():
        per_amount = re.fullmatch(f"(.*)/({'|'.join(_AMOUNTS)})", unit or "")
        measure = per_amount[1] if per_amount else unit or ""
        values = table.numbers(index, allow_missing=True)
        background = table.find(_BACKGROUND)
        if background is not None and (per_amount or measure in _DECAYS):
            raise InputError(f"a background is taken only from a tube's counts, and these are in {unit}")
        if measure in _DECAYS:
            becquerels = values * _DECAYS[measure]
        else:
            rate = values * _per_second(table, measure)
            if background is None:
                notes.append(BloodReading.BACKGROUND_NOT_STATED())
            elif "net" not in table.columns[index].key:
                own = table.columns[background]
                suffix = re.search("counts|cpm|cps", own.key)
                own_measure = _unit_of(own) or (suffix[0] if suffix else measure)
                rate = rate - _filled(table, background) * _per_second(table, own_measure)
            becquerels = rate / _efficiency(table)
        volume = _AMOUNTS[per_amount[2]] if per_amount else _volume(table, name)
        title = table.columns[index].name if name == _UNNAMED else name
        plain_table = plain_table.with_numbers(index, Column(title, "kBq/mL"), becquerels / volume / 1000)
    used = [
        index
        for index, column in enumerate(plain_table.columns)
        if index not in curves
        and re.fullmatch(f"{COUNTER_COLUMNS}|{_COUNTS}", column.key)
        and (not re.fullmatch(_DURATION, column.key) or index == _duration_column(table))
    ]
    return plain_table.without(*used), tuple(dict.fromkeys(notes))


def _unit_of(column: Column) -> str:
    bracketed = re.search(r"\((.*)\)$", column.name)
    return plain(column.unit or (bracketed[1] if bracketed else ""))


def _duration_column(table: Table) -> int | None:
    has_start = any(re.match("(frame)?start", column.key) for column in table.columns)
    return table.first_of(f"(?!duration){_DURATION}", *[_DURATION] * (not has_start))


def _filled(table: Table, index: int) -> np.ndarray:
    """A column's values. One that is written only once holds for every row."""
    values = table.numbers(index, allow_missing=True)
    known = values[~np.isnan(values)]
    if known.size == 1 and not np.isnan(values[0]):
        return np.full(values.size, known[0])
    return table.numbers(index)


def _positive(table: Table, index: int) -> np.ndarray:
    values = _filled(table, index)
    if (values <= 0).any():
        line = table.rows[(values <= 0).argmax()].line
        raise InputError(f"line {line}, column {table.columns[index].name!r}: the value must be above zero")
    return values


def _per_second(table: Table, measure: str) -> np.ndarray | float:
    if measure in _RATES:
        return _RATES[measure]
    if measure != "counts":
        raise InputError(f"unknown unit of counting {measure!r}; use counts, cpm or cps")
    if (duration := count_duration(table)) is None:
        raise InputError("raw counts need the length of each count; add a column 'count_duration [s]'")
    return 1 / duration


def _efficiency(table: Table) -> np.ndarray:
    """Counts a second for each becquerel."""
    index = table.find(_EFFICIENCY)
    if index is None:
        raise InputError(
            "raw counts need the counter's calibration; add a column 'efficiency [%]' "
            "or 'calibration [Bq/cps]'"
        )
    column, values = table.columns[index], _positive(table, index)
    unit = _unit_of(column) or "%" * column.name.endswith("%")
    above, _, below = unit.partition("/")
    if above in _RATES and below in _DECAYS:
        efficiency = values * _RATES[above] / _DECAYS[below]
    elif above in _DECAYS and below in _RATES:
        efficiency = _RATES[below] / (values * _DECAYS[above])
    elif "eff" in column.key and unit in ("", "%"):
        efficiency = values / 100 if unit else values
    else:
        raise InputError(f"column {column.name!r} needs a unit such as [Bq/cps], [kBq/cpm] or [cps/Bq]")
    if (efficiency > 2).any():  # two photons a decay is the most that a counter can see
        raise InputError(
            f"column {column.name!r} gives {efficiency.max():.3g} counts a decay; check its unit"
        )
    return efficiency


def _volume(table: Table, curve: str) -> np.ndarray:
    """In mL, from the curve's own column or else from the one for all curves."""
    own = "plasma" if "plasma" in curve.casefold() else "(wholeblood|blood|wb)"
    named = [(f"{own}({pattern})", f"(sample)?({pattern})") for pattern in (_AMOUNT, _EMPTY, _FULL)]
    amount, empty, full = (table.first_of(*patterns) for patterns in named)
    if empty is not None and full is not None:
        volume = _amounts(table, full) - _amounts(table, empty)
        if (volume <= 0).any():
            raise InputError(f"line {table.rows[(volume <= 0).argmax()].line}: the full tube is no heavier")
        return volume
    if amount is None or empty is not None:
        raise InputError(
            "raw counts need each sample's size; give 'volume [uL]' or 'mass [mg]' alone, or "
            "'empty [g]' with 'full [g]'"
        )
    return _amounts(table, amount)


def _amounts(table: Table, index: int) -> np.ndarray:
    column = table.columns[index]
    unit = _unit_of(column) or plain(re.split("[ _]", column.name)[-1])
    if unit not in _AMOUNTS:
        raise InputError(f"column {column.name!r} needs a unit: [uL], [mL], [mg] or [g]")
    values = _positive(table, index) * _AMOUNTS[unit]
    if (values > _LARGEST_TUBE).any():
        raise InputError(f"column {column.name!r} gives a sample of {values.max():g} mL; is it the sample's?")
    return values
