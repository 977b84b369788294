"""Region curves with a column a region: CSV, TSV, xlsx and PMOD's `.tac`."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from petif_jax.errors import InputError, check_limit, naming
from petif_jax.findings.reading import ScanReading
from petif_jax.frames import MAX_FRAMES, ROUNDING
from petif_jax.io.metadata.header import Header, StoredCurves
from petif_jax.io.text.numerals import is_missing, is_number
from petif_jax.io.text.table import Column, Table
from petif_jax.io.text.time_columns import (
    Times,
    has_time,
    is_time,
    may_be_region,
    read_times,
    says_middle,
    shared_unit,
    time_columns,
)
from petif_jax.io.units import UNKNOWN_UNIT, activity_unit, factor_between, is_activity, plain

HEADER = "frame_start, frame_end and a column a region, such as LV [SUV]"
_NOT_A_REGION = r"|(frame|row)?(no|nr|number|index|id)?|weights?|unnamed\d*"
_SIZE_UNITS = ("ccm", "cc", "ml", "mm3", "cm3", "voxels")


def is_header(columns: Sequence[Column]) -> bool:
    return has_time(columns) or sum(is_activity(column.unit or "") for column in columns) > 1


def parse_curve_table(table: Table, *, default_unit: str | None) -> StoredCurves:
    """`default_unit`, from a sidecar or a flag, serves where no column states a unit."""
    check_limit(len(table.rows), MAX_FRAMES, "frames")
    times = read_times(table)
    shared = shared_unit(table)
    candidates, notes = region_columns(table)
    if not candidates:
        raise InputError(f"holds no region's curve; it needs {HEADER}")
    stated = {column.unit for column in candidates.values()}
    if not shared and stated <= {None, UNKNOWN_UNIT}:
        if not default_unit and None in stated:
            name = next(iter(candidates.values())).name
            raise InputError(
                f"no unit of activity is stated; name the columns as in '{name} [SUV]', or give `units`"
            )
        return _stored(table, times, dict.fromkeys(candidates, 1.0), Header(notes=notes))
    units = {}
    for index, column in candidates.items():
        if not (unit := column.unit or shared):
            raise InputError(
                f"column {column.name!r} has no unit; name it as in '{column.name} [SUV]' or remove it"
            )
        with naming(f"column {column.name!r}"):
            units[index] = activity_unit(unit)
    unit = next(iter(units.values()))
    factors = {index: factor_between(own, unit) for index, own in units.items()}
    return _stored(table, times, factors, Header(unit=unit, notes=notes))


def region_columns(table: Table) -> tuple[dict[int, Column], tuple[str, ...]]:
    """The columns that are not times, row numbers or sizes, and a note on those of them with no number."""
    regions, notes = {}, []
    timing, times = time_columns(table).values(), read_times(table)
    for index, column in enumerate(table.columns):
        is_bookkeeping = (
            plain(column.unit) in _SIZE_UNITS if column.unit else re.fullmatch(_NOT_A_REGION, column.key)
        )
        if index in timing and may_be_region(column) and not column.unit:
            notes.append(ScanReading.COLUMN_IS_TIME(name=column.name))
        if index in timing or is_bookkeeping or _is_spare_time(table, index, times):
            continue
        cells = table.texts(index)
        # Under a unit, text is a fault, which reading the column will name.
        if any(map(is_number, cells)) or (column.unit and not all(map(is_missing, cells))):
            regions[index] = column
        else:
            notes.append(ScanReading.COLUMN_WITHOUT_NUMBERS(name=column.name))
    return regions, tuple(notes)


def _is_spare_time(table: Table, index: int, times: Times | None) -> bool:
    """Whether a column repeats the times: its title leaves no doubt, or its numbers fit the frames."""
    column = table.columns[index]
    if not is_time(column) or not may_be_region(column):
        return is_time(column)
    if column.unit or times is None or times[1] is None or not all(map(is_number, table.texts(index))):
        return False
    start, end, values = times[0], times[1], table.numbers(index)
    return any(
        np.allclose(values * seconds, expected, rtol=0.01, atol=ROUNDING)
        for seconds in (1, 60)
        for expected in (start, (start + end) / 2, end, end - start)
    )


def timed(header: Header, table: Table, times: Times | None) -> Header:
    """`header` with the frames' edges, or with their mid-frame times where the table has only one time."""
    start, end = times or (None, None)
    if start is None or end is not None:
        return replace(header, start=start, end=end)
    title = table.columns[time_columns(table)["middle"]]
    return replace(header, mid_times=start, may_be_edges=not says_middle(title))


def _stored(table: Table, times: Times | None, factors: dict[int, float], header: Header) -> StoredCurves:
    values = np.array([table.numbers(index) * factor for index, factor in factors.items()])
    return StoredCurves(
        timed(header, table, times), tuple(table.columns[index].name for index in factors), values
    )
