"""PMOD's `.voistat` statistics, old and new, and its `.acqtimes`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from petif_jax.errors import InputError
from petif_jax.frames import Frames, checked_frames
from petif_jax.io.formats.long_table import parse_long_table
from petif_jax.io.metadata.header import StoredCurves
from petif_jax.io.reading import read_text
from petif_jax.io.text.numerals import parse_number
from petif_jax.io.text.table import Column, Table
from petif_jax.io.text.time_columns import has_time
from petif_jax.io.units import seconds_in
from petif_jax.scan import Acquisition

_REGION = "voiname(region)?"


def is_voistat(columns: Sequence[Column]) -> bool:
    return has_time(columns) and any(re.fullmatch(_REGION, column.key) for column in columns)


def parse_voistat(table: Table) -> StoredCurves:
    """A row per region and frame. The `Averaged` column is the curve."""
    if not table.rows[-1].cells[-1] and table.rows[0].cells[-1]:
        raise InputError(f"line {table.rows[-1].line} is incomplete; the file is truncated")
    stored = parse_long_table(table, default_unit=None)
    header = replace(stored.header, may_be_edges=False, acquisition=Acquisition(weight=_weight(table)))
    return stored._replace(header=header)


def read_acqtimes(path: Path) -> Frames:
    """A count, then a start and an end a line. The opening comment may name the unit."""
    text = read_text(path)
    unit = re.search(r"#.*?in +(seconds|minutes|hours)", text[:1000], re.IGNORECASE)
    rows = [cells for line in text.splitlines() if (cells := line.partition("#")[0].split())]
    count = rows.pop(0)[0] if rows and len(rows[0]) == 1 else str(len(rows))
    if not rows or any(len(cells) != 2 for cells in rows):
        raise InputError("not a PMOD .acqtimes file: each line needs a start and an end")
    if parse_number(count) != len(rows):
        raise InputError(f"announces {count} frames and lists {len(rows)}")
    edges = np.array([[parse_number(cell) for cell in cells] for cells in rows])
    return checked_frames(*edges.T * seconds_in(unit[1] if unit else None))


def _weight(table: Table) -> float | None:
    """PMOD copies DICOM's weight, in kg, into `PatientInfo`; zero means unknown."""
    info = table.find("patientinfo")
    found = info is not None and re.search(r"weight = (\d{1,4}\.\d+)(?![\dE])", table.rows[0].cells[info])
    return 1000 * float(found[1]) or None if found else None
