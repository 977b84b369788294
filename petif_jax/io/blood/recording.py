"""One file of blood: a table, PMOD's `.bld`, `.crv` or `.kmData`, a DFT, or a PET-BIDS `_blood.tsv`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from petif_jax.errors import InputError, naming
from petif_jax.findings.reading import BloodReading
from petif_jax.io.formats import kmdata
from petif_jax.io.formats.dft import dft_table, is_dft
from petif_jax.io.metadata.sidecar import find_sidecars, read_fields
from petif_jax.io.reading import reading
from petif_jax.io.text.numerals import is_missing
from petif_jax.io.text.table import Table, read_table
from petif_jax.io.text.time_columns import has_time, is_time, read_times, shared_unit, stated_unit
from petif_jax.io.units import activity_unit, factor_between, is_activity

_SITE, _AMOUNT = "(arterial|venous|total)?", "(radioactivity|activity|conc|concentration|1)?"
_KINDS = (f"{_SITE}(wholeblood|blood|wb){_AMOUNT}", f"{_SITE}plasma{_AMOUNT}")
_RATIO = "plasma(fraction1?|(to)?(wholeblood|blood|wb)ratio)"
_PARENT = "(metabolite)?parentfraction1?"
_HEADER = "time (or frame_start and frame_end) and whole_blood [SUV] or plasma [SUV]"


class Recording(NamedTuple):
    """A file's rows, with NaN for what was not measured."""

    times: np.ndarray  # (start and end, rows)
    activity: np.ndarray  # (whole blood and plasma, rows)
    ratio: np.ndarray  # plasma over whole blood, as stated
    parent: np.ndarray  # the fraction of plasma's activity that is unchanged tracer
    unit: str
    notes: tuple[str, ...]
    sources: tuple[Path, ...]
    is_bids: bool
    has_time_unit: bool


def holds_blood(path: Path) -> bool:
    """Whether a file is a table of blood and not of regions."""
    if path.suffix.lower() in (".bld", ".kmdata"):  # a .kmData may hold both, and is then shown as a scan
        return not kmdata.is_kmdata(path)
    try:
        with reading(path):
            columns = _table(path).columns
    except InputError:
        return False
    curves = [
        c.key for c in columns if not is_time(c) and c.name and (is_activity(c.unit or "") or not c.unit)
    ]
    words = "blood(?!pool)|plasma|aif|arter|input|metabolite|parent|^(wb|value|activity)$"
    return bool(curves) and all(re.search(words, key) for key in curves)


def read_recording(path: Path) -> Recording:
    table, sidecars = _table(path), find_sidecars(path)
    fields = {name: field for name, field in read_fields(sidecars).items() if isinstance(field, dict)}
    units = {name: str(field["Units"]) for name, field in fields.items() if field.get("Units")}
    table = replace(table, columns=[c._replace(unit=c.unit or units.get(c.name)) for c in table.columns])
    found = read_times(table)
    if found is None:
        raise InputError(f"has no complete times; it needs {_HEADER}")
    start, end = found[0], found[0] if found[1] is None else found[1]
    faults = (np.diff(start, prepend=-np.inf) <= 0) | (end < start)
    if faults.any():
        raise InputError(f"line {table.rows[faults.argmax()].line}: the time is repeated or out of order")
    indices, notes = _find_curves(table, path)
    unit, activity = "", np.full((2, start.size), np.nan)
    for kind, index in indices.items():
        name, stated = table.columns[index]
        if not (stated := stated or shared_unit(table)):
            raise InputError(
                f"column {name!r} has no unit; name it as in '{name} [kBq/mL]', or add a sidecar"
            )
        with naming(f"column {name!r}"):
            own = activity_unit(stated)
        unit = unit or own
        activity[kind] = table.numbers(index, allow_missing=True) * factor_between(own, unit)
    if np.isnan(activity).all():
        raise InputError("holds no value of whole blood or plasma")
    ratio = _fraction(table, _RATIO, "plasma fraction", 10)
    return Recording(
        times=np.array([start, end]),
        activity=activity,
        ratio=np.where(ratio > 0, ratio, np.nan),
        parent=_fraction(table, _PARENT, "parent fraction", 1),
        unit=unit,
        notes=notes + _unused(table, set(indices.values())),
        sources=(path, *sidecars),
        is_bids=any(column.name.endswith("_radioactivity") for column in table.columns),
        has_time_unit=any(stated_unit(column) for column in table.columns if is_time(column)),
    )


def _table(path: Path) -> Table:
    if kmdata.is_kmdata(path):
        return kmdata.blood_table(path)
    if not is_dft(path):
        return read_table(path, has_time, _HEADER)
    table, header = dft_table(path)
    if header.acquisition.decay_corrected is False:
        raise InputError("says that it is not decay-corrected; correct the blood as the scan is corrected")
    return table


def _fraction(table: Table, pattern: str, what: str, most: float) -> np.ndarray:
    index = table.find(pattern)
    values = np.full(len(table.rows), np.nan) if index is None else table.numbers(index, allow_missing=True)
    if ((values < 0) | (values > 1.05 * most)).any():
        raise InputError(f"a {what} lies outside 0 to {most}")
    return values


def _unused(table: Table, curves: set[int]) -> tuple[str, ...]:
    """A note on each column that would count but is blank, and on each of activity with no known name."""
    wanted = curves | {table.find(_RATIO), table.find(_PARENT)}
    notes = []
    for index, column in enumerate(table.columns):
        if index in wanted and all(map(is_missing, table.texts(index))):
            notes.append(BloodReading.BLOOD_COLUMN_BLANK(name=column.name))
        elif index not in wanted and not is_time(column) and is_activity(column.unit or ""):
            notes.append(BloodReading.BLOOD_COLUMN_UNUSED(name=column.name))
    return tuple(notes)


def _find_curves(table: Table, path: Path) -> tuple[dict[int, int], tuple[str, ...]]:
    """The columns of whole blood (0) and plasma (1)."""
    indices = {
        kind: index for kind, pattern in enumerate(_KINDS) if (index := table.find(pattern)) is not None
    }
    if indices:
        return indices, ()
    others = [index for index, column in enumerate(table.columns) if column.name and not is_time(column)]
    others = [index for index in others if is_activity(table.columns[index].unit or "")] or others
    if len(others) != 1:
        raise InputError(f"cannot tell which column is blood; it needs {_HEADER}")
    column = table.columns[others[0]]
    clues = re.findall("plasma|parent|blood", column.key) or re.findall("plasma|parent", path.name.casefold())
    is_plasma = any(clue != "blood" for clue in clues)
    note = BloodReading.BLOOD_COLUMN_ASSUMED(name=column.name, kind="plasma" if is_plasma else "whole blood")
    return {int(is_plasma): others[0]}, (note,)
