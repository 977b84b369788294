"""PMOD's composite `.kmData`: sections that each begin with a `#` tag, with a table under each `# DATA`."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from petif_jax.errors import InputError
from petif_jax.io.formats.curve_table import region_columns
from petif_jax.io.reading import read_lines
from petif_jax.io.text.table import Column, Row, Table, parse_table
from petif_jax.io.text.time_columns import has_time, is_time, read_times, shared_unit
from petif_jax.io.units import is_activity

_ACTIVITY = r"wholeblood|plasma\d*"  # PMOD's keywords
_FRACTION = r"(plasma|parent)fraction\d*"


def is_kmdata(path: Path) -> bool:
    return path.suffix.lower() == ".kmdata"


def tissue_tables(path: Path) -> list[Table]:
    tables = []
    for table in _sections(path):
        blood = _blood_columns(table)
        rest = table.without(*blood)
        if not blood or region_columns(rest)[0]:
            tables.append(rest)
    if not tables:
        raise InputError("holds no '# DATA' section with a region's curve")
    return tables


def blood_table(path: Path) -> Table:
    """The sections of blood as one table, which is blank where a section has no sample."""
    columns: list[Column] = []
    lines: dict[tuple[float, float], int] = {}
    cells: dict[tuple[float, float], dict[int, str]] = defaultdict(dict)
    for table in _sections(path):
        if not (blood := _blood_columns(table)):
            continue
        if (found := read_times(table)) is None:
            raise InputError(f"line {table.rows[0].line}: the blood has no sample-time")
        times = list(zip(found[0], found[0] if found[1] is None else found[1], strict=True))
        if len(set(times)) < len(times):
            raise InputError(f"line {table.rows[0].line} and below: a time is repeated")
        lines |= {time: row.line for time, row in zip(times, table.rows, strict=True)}
        for index, column in enumerate(table.columns):
            if index in blood:
                for time, value in zip(times, table.numbers(index, allow_missing=True), strict=True):
                    cells[time][len(columns)] = f"{value:.16e}"
                columns.append(column._replace(unit=column.unit or shared_unit(table)))
    if not columns:
        raise InputError("holds no '# DATA' section with whole-blood or plasma")
    rows = [
        Row(lines[time], [*(f"{edge:.16e}" for edge in time), *(own.get(i, "") for i in range(len(columns)))])
        for time, own in sorted(cells.items())
    ]
    return Table([Column("start", "s"), Column("end", "s"), *columns], rows, remarks=table.remarks)


def _sections(path: Path) -> list[Table]:
    lines = read_lines(path)
    tags = [index for index, line in enumerate(lines) if line.startswith("#")]
    remarks = tuple(lines[tag] for tag in tags)
    return [
        replace(
            parse_table(lines[tag + 1 : end], tag + 2, has_time, f"times under line {tag + 1}"),
            remarks=remarks,
            is_pmod=True,
        )
        for tag, end in pairwise([*tags, len(lines)])
        if lines[tag][1:].strip().upper() == "DATA"
    ]


def _blood_columns(table: Table) -> set[int]:
    """Those named by a keyword. Beside a `sample-time`, all but a further curve of activity."""
    keys = [column.key for column in table.columns]
    named = {index for index, key in enumerate(keys) if re.fullmatch(f"{_ACTIVITY}|{_FRACTION}", key)}
    if "sampletime" not in keys:
        return named
    has_curve = any(re.fullmatch(_ACTIVITY, key) for key in keys)
    return named | {
        index
        for index, column in enumerate(table.columns)
        if not is_time(column) and not (has_curve and is_activity(column.unit or ""))
    }
