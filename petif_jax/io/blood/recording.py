"""One file of blood: a table, PMOD's `.bld`, `.crv` or `.kmData`, a DFT, or a PET-BIDS `_blood.tsv`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from petif_jax.errors import InputError, naming
from petif_jax.findings.reading import BloodReading
from petif_jax.io.blood.counter import from_sheet, is_draw_time, is_sheet
from petif_jax.io.formats import kmdata
from petif_jax.io.formats.dft import dft_table, is_dft
from petif_jax.io.metadata.sidecar import Fields, find_sidecars, read_fields
from petif_jax.io.reading import reading
from petif_jax.io.text.decay_statements import split_decay, stated_decay
from petif_jax.io.text.numerals import is_missing, is_number
from petif_jax.io.text.table import Table, read_table
from petif_jax.io.text.time_columns import has_time, is_time, read_times, shared_unit, stated_unit
from petif_jax.io.units import activity_unit, factor_between, is_activity

_SITE, _AMOUNT = "(arterial|venous|total)?", "(radioactivity|activity|conc|concentration|1)?"
_WHOLE_BLOOD, _PLASMA = f"{_SITE}(wholeblood|blood|wb){_AMOUNT}", f"{_SITE}plasma{_AMOUNT}"
_INTACT = "(parent|intact|unchanged|met(ab(olite)?)?corr(ected)?)"
_PARENT_PLASMA = f"{_SITE}({_INTACT}(in)?plasma|plasma{_INTACT}){_AMOUNT}"
_RATIO = "plasma(fraction1?|(to)?(wholeblood|blood|wb)ratio)"
_PARENT = "(metabolite|plasma)?(parent|intact|unchanged)(fraction1?|percent)?"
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
    corrected_to: str | None  # "start" of the file's clock, "injection", or like the scan
    is_bids: bool
    has_time_unit: bool


def holds_blood(path: Path) -> bool:
    """Whether a file is a table of blood and not of regions."""
    if path.suffix.lower() in (".bld", ".kmdata"):  # a .kmData may hold both, and is then shown as a scan
        return not kmdata.is_kmdata(path)
    try:
        with reading(path):
            table = split_decay(_table(path))[0]
    except InputError:
        return False
    if is_sheet(table):
        return True
    columns = table.columns
    curves = [
        column.key
        for index, column in enumerate(columns)
        if not is_time(column) and column.name and any(map(is_number, table.texts(index)))
        if is_activity(column.unit or "") or not column.unit
    ]
    words = "blood(?!pool)|plasma|serum|aif|arter|input|metabolite|parent|^(wb|value|activity)$"
    return bool(curves) and all(re.search(words, key) for key in curves)


def read_recording(path: Path, *, half_life: float | None, injection: float) -> Recording:
    """`half_life` and `injection` serve a file with clock times, or with times of counting."""
    sidecars = find_sidecars(path)
    table, decay = split_decay(_described(_table(path), read_fields(sidecars)))
    if decay.doubt:
        raise InputError(f"{decay.doubt}; write only 'decay-corrected' or 'not decay-corrected'")
    table, decay, sheet_notes = from_sheet(table, decay, half_life=half_life, injection=injection)
    if decay.corrected is False:
        raise InputError(
            "says that it is not decay-corrected; add a column 'counted_at [min]' with the time of counting, "
            "which for an online sampler repeats the time column"
        )
    found = read_times(table)
    if found is None:
        raise InputError(f"has no complete times; it needs {_HEADER}")
    start, end = found[0], found[0] if found[1] is None else found[1]
    faults = (np.diff(start, prepend=-np.inf) <= 0) | (end < start)
    if faults.any():
        raise InputError(f"line {table.rows[faults.argmax()].line}: the time is repeated or out of order")
    parent_plasma, parent_fraction = _parent_columns(table)
    indices, notes = _find_curves(table, path, parent_plasma)
    _check_nothing_passed_over(table, indices, parent_plasma, parent_fraction)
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
    ratio = _fraction(table, table.find(_RATIO), "plasma fraction", 10)
    return Recording(
        times=np.array([start, end]),
        activity=activity,
        # Parent plasma needs neither: it is what the two together would give.
        ratio=np.where((ratio > 0) & (parent_plasma is None), ratio, np.nan),
        parent=_fraction(table, parent_fraction if parent_plasma is None else None, "parent fraction", 1),
        unit=unit,
        notes=sheet_notes + notes + _unused(table, {*indices.values(), table.find(_RATIO), parent_fraction}),
        sources=(path, *sidecars),
        corrected_to=decay.reference,
        is_bids=any(column.name.endswith("_radioactivity") for column in table.columns),
        has_time_unit=any(stated_unit(column) for column in table.columns if is_time(column)),
    )


def _table(path: Path) -> Table:
    if kmdata.is_kmdata(path):
        return kmdata.blood_table(path)
    if is_dft(path):
        return dft_table(path)[0]
    return read_table(path, lambda columns: has_time(columns) or any(map(is_draw_time, columns)), _HEADER)


def _described(table: Table, fields: Fields) -> Table:
    """The table with its sidecar's units, and with what that says about decay as remarks."""
    own = {c.name: field for c in table.columns if isinstance(field := fields.get(c.name), dict)}
    units = {name: str(field["Units"]) for name, field in own.items() if field.get("Units")}
    # `a.tsv` beside `a.nii` finds the image's sidecar, which says nothing of the blood.
    of_blood = {} if fields.keys() & {"FrameTimesStart", "FrameDuration"} else fields
    remarks = [f"{key}: {value}" for key, value in of_blood.items() if "decay" in key.casefold()]
    descriptions = [str(field.get("Description")) for field in own.values()]
    remarks += [text for text in descriptions if stated_decay([text]).corrected is False]
    columns = [column._replace(unit=column.unit or units.get(column.name)) for column in table.columns]
    return replace(table, columns=columns, remarks=(*table.remarks, *remarks))


def _parent_columns(table: Table) -> tuple[int | None, int | None]:
    """Those of parent plasma and of the parent fraction. A bare `parent` is told by its unit."""
    curves = [index for index, column in enumerate(table.columns) if is_activity(column.unit or "")]
    others = [index for index in range(len(table.columns)) if index not in curves]
    fraction = table.without(*curves).find(_PARENT)
    plasma = table.without(*others).find(_INTACT + _AMOUNT)
    if plasma is None:
        plasma = (table if fraction is None else table.without(fraction)).find(_PARENT_PLASMA)
    return plasma, fraction


def _check_nothing_passed_over(
    table: Table, curves: dict[int, int], parent_plasma: int | None, parent_fraction: int | None
) -> None:
    """Refuses a column that may be a better input function than the curves that were found."""
    has_parent = parent_plasma is not None or parent_fraction is not None
    for index, column in enumerate(table.columns):
        is_known = index in (*curves.values(), parent_fraction) or re.fullmatch(_RATIO, column.key)
        if is_known or re.search("(sd|std|se|sem|error)$", column.key):
            continue
        words = [] if has_parent else [f"{_INTACT}|metabolite"]
        if is_activity(column.unit or shared_unit(table) or ""):
            words += ["decay", *["corr"] * (not has_parent)]
            words += ["plasma|serum|aif|input|arter|^c[ap]$"] * (1 not in curves)
        if words and re.search("|".join(words), column.key) and any(map(is_number, table.texts(index))):
            raise InputError(
                f"cannot tell what the column {column.name!r} holds; name it whole_blood, plasma, "
                "parent_plasma or parent_fraction, or remove it"
            )


def _fraction(table: Table, index: int | None, what: str, most: float) -> np.ndarray:
    if index is None:
        return np.full(len(table.rows), np.nan)
    is_percent = re.search("%|percent", "".join(filter(None, table.columns[index])), re.IGNORECASE)
    values = table.numbers(index, allow_missing=True) / (100 if is_percent else 1)
    if ((values < 0) | (values > 1.05 * most)).any():
        raise InputError(f"a {what} lies outside 0 to {most}")
    return values


def _unused(table: Table, wanted: set[int | None]) -> tuple[str, ...]:
    """A note on each column that would count but is blank, and on each of activity with no known name."""
    notes = []
    for index, column in enumerate(table.columns):
        if index in wanted and all(map(is_missing, table.texts(index))):
            notes.append(BloodReading.BLOOD_COLUMN_BLANK(name=column.name))
        elif index not in wanted and not is_time(column) and is_activity(column.unit or ""):
            notes.append(BloodReading.BLOOD_COLUMN_UNUSED(name=column.name))
    return tuple(notes)


def _find_curves(
    table: Table, path: Path, parent_plasma: int | None
) -> tuple[dict[int, int], tuple[str, ...]]:
    """The columns of whole blood (0) and plasma (1)."""
    plasma = (
        table.first_of(_PLASMA, _PLASMA.replace("plasma", "serum"))
        if parent_plasma is None
        else parent_plasma
    )
    indices = {
        kind: index for kind, index in enumerate([table.find(_WHOLE_BLOOD), plasma]) if index is not None
    }
    if parent_plasma is not None:
        return indices, (BloodReading.PARENT_PLASMA_USED(name=table.columns[parent_plasma].name),)
    if indices:
        return indices, ()
    others = [index for index, column in enumerate(table.columns) if column.name and not is_time(column)]
    others = [index for index in others if is_activity(table.columns[index].unit or "")] or others
    if len(others) != 1:
        raise InputError(f"cannot tell which column is blood; it needs {_HEADER}")
    column = table.columns[others[0]]
    cells = {cell.casefold() for row in table.rows for cell in row.cells}
    kinds = {
        "plasma" if "plasma" in cell else "blood"
        for cell in cells
        if re.fullmatch("plasma|(whole.?)?blood|wb", cell)
    }
    if len(kinds) > 1:
        raise InputError("some rows are whole blood and some plasma; give each of the two its own column")
    clues = (
        re.findall("plasma|parent|blood", column.key)
        or [*kinds]
        or re.findall("plasma|parent", path.name.casefold())
    )
    is_plasma = any(clue != "blood" for clue in clues)
    note = BloodReading.BLOOD_COLUMN_ASSUMED(name=column.name, kind="plasma" if is_plasma else "whole blood")
    return {int(is_plasma): others[0]}, (note,)
