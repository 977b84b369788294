"""Region curves with a row for each region and frame, as PMOD, AMIDE and R write them."""

from collections import defaultdict

import numpy as np

from petif_jax.errors import InputError
from petif_jax.io.formats.curve_table import timed
from petif_jax.io.metadata.header import Header, StoredCurves
from petif_jax.io.text.table import Table
from petif_jax.io.text.time_columns import is_time, read_times
from petif_jax.io.units import activity_unit, is_activity

_REGION = "(roi|voi|region|organ|tissue|structure|segment|label)(name)?(region)?"
_MEAN = "averaged?|(suv)?mean(suv|activity|value)?"
_VALUE = "value|(radio)?activity|conc(entration)?|suv(bw)?|tac"


def is_long(table: Table) -> bool:
    return _names(table) is not None and _values(table) is not None


def parse_long_table(table: Table, *, default_unit: str | None) -> StoredCurves:
    names, column, times = _names(table), _values(table), read_times(table)
    if names is None or column is None or times is None:
        raise InputError("needs a column each for the region's name, the frames' times and the mean activity")
    name, unit = table.columns[column]
    unit = unit or ("SUV" if "suv" in table.columns[column].key else None)
    if unit and not is_activity(unit):
        raise InputError(f"holds no activity curves: the unit of its {name} column, [{unit}], is unknown")
    if not unit and not default_unit:
        raise InputError("no unit of activity is stated; give `units`")
    rows = defaultdict(list)
    for position, region in enumerate(table.texts(names)):
        rows[region].append(position)
    start, end = times
    first_name, first = next(iter(rows.items()))
    for region, own in rows.items():
        if len(set(start[own])) < len(own):
            raise InputError(
                f"{region!r} has several values at one time; export one scan, with distinct VOI names"
            )
        if not np.array_equal(start[own], start[first]):
            raise InputError(
                f"{region!r} ({len(own)} frames) and {first_name!r} ({len(first)}) have different times; "
                "is the file truncated, or a name spelled in two ways?"
            )
    header = Header(unit=unit and activity_unit(unit))
    header = timed(header, table, (start[first], None if end is None else end[first]))
    return StoredCurves(header, tuple(rows), table.numbers(column)[np.array(list(rows.values()))])


def _names(table: Table) -> int | None:
    curves = [index for index, column in enumerate(table.columns) if is_activity(column.unit or "")]
    rest = table.without(*curves)
    return rest.first_of("voiname(region)?", "(roi|region)name", _REGION)


def _values(table: Table) -> int | None:
    curves = [i for i, c in enumerate(table.columns) if is_activity(c.unit or "") and not is_time(c)]
    named = table.first_of("averaged", _MEAN, _VALUE)
    if named is not None or len(curves) != 1:
        return named
    names = _names(table)  # a lone curve of another name is the values only if several regions share it
    return curves[0] if names is not None and 1 < len(set(table.texts(names))) < len(table.rows) else None
