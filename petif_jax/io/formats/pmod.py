"""PMOD's `.voistat` statistics, old and new, and its `.acqtimes`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from petif_jax.errors import InputError
from petif_jax.frames import Frames, checked_frames
from petif_jax.io.metadata.header import Header, StoredCurves
from petif_jax.io.reading import read_text
from petif_jax.io.text.numerals import parse_number
from petif_jax.io.text.table import Column, Table
from petif_jax.io.text.time_columns import has_time, read_times
from petif_jax.io.units import activity_unit, is_activity, seconds_in
from petif_jax.scan import Acquisition

_REGION = "voiname(region)?"


def is_voistat(columns: Sequence[Column]) -> bool:
    return has_time(columns) and any(re.fullmatch(_REGION, column.key) for column in columns)


def parse_voistat(table: Table) -> StoredCurves:
    """A row per region and frame. The `Averaged` column is the curve."""
    if not table.rows[-1].cells[-1] and table.rows[0].cells[-1]:
        raise InputError(f"line {table.rows[-1].line} is incomplete; the file is truncated")
    names, averaged, times = table.find(_REGION), table.find("averaged?|mean"), read_times(table)
    if names is None or averaged is None or times is None:
        raise InputError(
            "needs the columns VoiName, Time and Averaged; export them from PMOD's VOI statistics"
        )
    unit = table.columns[averaged].unit or ""
    if not is_activity(unit):
        raise InputError(f"holds no activity curves: the unit of its Averaged column, [{unit}], is unknown")
    rows = defaultdict(list)
    for position, name in enumerate(table.texts(names)):
        rows[name].append(position)
    start, end = times
    first_name, first = next(iter(rows.items()))
    for name, own in rows.items():
        if len(set(start[own])) < len(own):
            raise InputError(
                f"{name!r} has several values at one time; export one scan, with distinct VOI names"
            )
        if not np.array_equal(start[own], start[first]):
            raise InputError(
                f"{name!r} ({len(own)} frames) and {first_name!r} ({len(first)}) have different times; "
                "is the file truncated, or a name spelled in two ways?"
            )
    header = Header(
        start=None if end is None else start[first],
        end=None if end is None else end[first],
        mid_times=start[first] if end is None else None,
        unit=activity_unit(unit),
        acquisition=Acquisition(weight=_weight(table)),
    )
    return StoredCurves(header, tuple(rows), table.numbers(averaged)[np.array(list(rows.values()))])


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
