"""AMIDE's ROI statistics: for each ROI and data set, a few remarks and then a row a frame."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

from petif_jax.errors import InputError
from petif_jax.io.reading import read_lines
from petif_jax.io.text.table import Column, Row, Table, parse_table
from petif_jax.io.text.time_columns import has_time


def is_amide(head: bytes) -> bool:
    return b"# amide" in head[:20].lower()


def amide_table(path: Path) -> Table:
    """The dynamic data set's rows as one long table. A CT, with its one frame, is passed over."""
    lines = read_lines(path)
    marks = [index for index, line in enumerate(lines) if re.match(r"#\s*(ROI|Data Set):", line)]
    region, tables = "", []
    for mark, end in pairwise([*marks, len(lines)]):
        if named := re.match(r"#\s*ROI:\s*([^\t]*)", lines[mark]):
            region = named[1].strip()
        else:
            tables.append((region, parse_table(lines[mark:end], mark + 1, has_time, "Duration and Midpt")))
    tables = [(region, table) for region, table in tables if len(table.rows) > 1] or tables
    if not tables:
        raise InputError("holds no ROI; save AMIDE's ROI statistics, not its raw values")
    if max(Counter(region for region, _ in tables).values()) > 1:
        raise InputError("an ROI has statistics for several data sets; save those of one dynamic scan")
    columns = tables[0][1].columns
    for _, table in tables:
        if table.columns != columns:
            raise InputError(f"line {table.rows[0].line}: this ROI has other columns than the first")
        if (gate := table.find("gate")) is not None and len(set(table.texts(gate))) > 1:
            raise InputError("a gated scan, and not a dynamic one")
    rows = [Row(line, [region, *cells]) for region, table in tables for line, cells in table.rows]
    return Table([Column("ROI", None), *columns], rows)
