"""Blood curves and samples: tables, PMOD's `.bld` and `.crv`, and PET-BIDS `_blood.tsv`."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from petif_jax.errors import InputError, naming
from petif_jax.io.alignment import aligned
from petif_jax.io.limits import reading
from petif_jax.io.sidecar import Fields, find_sidecars, read_fields
from petif_jax.io.table import Table, read_table
from petif_jax.io.timing import has_time, is_time, read_times, stated_unit
from petif_jax.io.units import activity_unit, conversion, is_activity
from petif_jax.scan import Blood, Scan

_SITE, _AMOUNT = "(arterial|venous|total)?", "(radioactivity|activity|conc|concentration)?"
_KINDS = {
    "whole_blood": f"{_SITE}(wholeblood|blood|wb){_AMOUNT}",
    "plasma": f"{_SITE}plasma{_AMOUNT}",
}
_HEADER = "time (or frame_start and frame_end) and whole_blood [SUV] or plasma [SUV]"


def read_blood(path: str | os.PathLike[str], scan: Scan | None = None) -> Blood:
    """Blood in the scan's unit and on its clock; with no scan, as the file has it."""
    path = Path(path)
    with reading(path):
        sidecars = find_sidecars(path)
        table = _with_sidecar_units(read_table(path, has_time, _HEADER), read_fields(sidecars))
        blood = replace(_parse(table), sources=(path, *sidecars))
        if scan is None:
            return blood
        is_bids = any(column.key.endswith("radioactivity") for column in table.columns)
        has_time_unit = any(stated_unit(column) for column in table.columns if is_time(column))
        return aligned(blood, scan, is_bids=is_bids, has_time_unit=has_time_unit)


def holds_blood(path: Path) -> bool:
    """Whether a file is a table of blood and not of regions."""
    if path.suffix.lower() in (".bld", ".crv"):
        return True
    try:
        with reading(path):
            columns = read_table(path, has_time, _HEADER).columns
    except InputError:
        return False
    curves = [c.key for c in columns if not is_time(c) and (is_activity(c.unit or "") or "activity" in c.key)]
    return bool(curves) and all(re.search("blood(?!pool)|plasma|aif|arter|input|^wb$", key) for key in curves)


def _with_sidecar_units(table: Table, fields: Fields) -> Table:
    described = {name: str(field["Units"]) for name, field in fields.items() if _has_units(field)}
    columns = [column._replace(unit=column.unit or described.get(column.name)) for column in table.columns]
    return replace(table, columns=columns)


def _has_units(field: object) -> bool:
    return isinstance(field, dict) and "Units" in field


def _parse(table: Table) -> Blood:
    times = read_times(table)
    if times is None:
        raise InputError(f"has no complete times; it needs {_HEADER}")
    start, end = times[0], times[0] if times[1] is None else times[1]
    indices, notes = _find_curves(table)
    unit, curves = "", {}
    for kind, index in indices.items():
        name, stated = table.columns[index]
        if stated is None:
            raise InputError(
                f"column {name!r} has no unit; name it as in '{name} [kBq/mL]', or add a sidecar"
            )
        with naming(f"column {name!r}"):
            own = activity_unit(stated)
        factor = conversion(own, unit := unit or own)
        if factor is None:
            raise InputError(f"whole blood is in {unit} and plasma in {own}; use one unit")
        values = table.numbers(index, allow_missing=True) * factor
        if not np.isnan(values).all():
            curves[kind] = values
    if not curves:
        raise InputError("holds no value of whole blood or plasma")
    faults = (np.diff(start, prepend=-np.inf) <= 0) | (end < start)
    if faults.any():
        raise InputError(f"line {table.rows[faults.argmax()].line}: the time is repeated or out of order")
    if len(curves) == 2:
        curves, completion_notes = _completed(start, **curves)
        notes += completion_notes
    kept = ~np.isnan(list(curves.values())).any(axis=0)
    if not kept.all():
        notes.append(f"{np.count_nonzero(~kept)} rows of the blood file have no value and are left out.")
    curves = {kind: values[kept] for kind, values in curves.items()}
    return Blood(
        start=start[kept],
        end=end[kept],
        unit=unit,
        whole_blood=curves.get("whole_blood"),
        plasma=curves.get("plasma"),
        notes=tuple(notes),
    )


def _find_curves(table: Table) -> tuple[dict[str, int], list[str]]:
    indices = {kind: index for kind, pattern in _KINDS.items() if (index := table.find(pattern)) is not None}
    if indices:
        return indices, []
    others = [i for i, column in enumerate(table.columns) if column.unit and not is_time(column)]
    others = [i for i in others if is_activity(table.columns[i].unit or "")] or others
    if len(others) != 1:
        raise InputError(f"cannot tell which column is blood; it needs {_HEADER}")
    column = table.columns[others[0]]
    kind = "plasma" if re.search("plasma|parent", column.key) else "whole_blood"
    return {kind: others[0]}, [
        f"The blood file's column {column.name!r} is taken as {kind.replace('_', ' ')}."
    ]


def _completed(
    time: np.ndarray, whole_blood: np.ndarray, plasma: np.ndarray
) -> tuple[dict[str, np.ndarray], list[str]]:
    """Where a row has only one of the two, the other follows from their ratio in the rows around it."""
    if (np.isnan(whole_blood) == np.isnan(plasma)).all():
        return {"whole_blood": whole_blood, "plasma": plasma}, []
    both = (whole_blood > 0) & (plasma > 0)
    if not both.any():
        raise InputError("whole blood and plasma share no time; keep one of the two columns")
    ratio = np.interp(time, time[both], plasma[both] / whole_blood[both])
    curves = {
        "whole_blood": np.where(np.isnan(whole_blood), plasma / ratio, whole_blood),
        "plasma": np.where(np.isnan(plasma), whole_blood * ratio, plasma),
    }
    return curves, [
        "Where only one of whole blood and plasma was measured, their interpolated ratio gives the other."
    ]
