"""The columns of a table that give its times."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from petif_jax.errors import InputError
from petif_jax.frames import ROUNDING
from petif_jax.io.text.table import Column, Table
from petif_jax.io.units import SECONDS, UNKNOWN_UNIT, is_activity, plain, seconds_in

_UNIT = f"({'|'.join(SECONDS)})?"  # as in `time_s`
_KEYS = {
    "start": f"(frame|time|frametimes?|t)?(start|begin)(time)?{_UNIT}",
    "end": f"(frame|time|frametimes?|t)?(end|stop)(time)?{_UNIT}",
    "duration": f"(frame)?(duration|length|dur){_UNIT}",
    "middle": f"(t|(sample|sampling|frame)?time|(frame|time|t)?mid(dle|point|frame)?(time)?){_UNIT}",
}
Times = tuple[np.ndarray, np.ndarray | None]  # starts and ends, or single times and `None`


def is_time(column: Column) -> bool:
    """By its title. Under a unit of activity `Mid` or `T` is a region, and only `end` can be a time."""
    patterns = [_KEYS["end"]] if _holds_activity(column) else _KEYS.values()
    return any(re.fullmatch(pattern, column.key) for pattern in patterns)


def may_be_region(column: Column) -> bool:
    """Whether a title that fits a time would fit a region too, as a bare `Mid`, `T` or `TH` does."""
    is_plain = re.search("time|frame|start|begin|end|stop|duration|point", column.key) or stated_unit(column)
    return _holds_activity(column) or not is_plain


def has_time(columns: Sequence[Column]) -> bool:
    return any(map(is_time, columns))


def stated_unit(column: Column) -> str | None:
    """A time column's unit. PMOD's `end[kBq/cc]` gives the activity's unit, and so none for the time."""
    if column.unit and not is_activity(column.unit):
        return column.unit
    suffix = re.search(r"(?:[ _/.(]|(?<=[a-z])(?=[A-Z]))([A-Z]?[a-z]+|[A-Z]+)\)?$", column.name)
    return suffix[1] if suffix and plain(suffix[1]) in SECONDS else None


def shared_unit(table: Table) -> str | None:
    """The unit of activity that PMOD writes on the `end` column, for all the curves."""
    end = time_columns(table).get("end")
    unit = None if end is None else table.columns[end].unit
    return unit if is_activity(unit or "") else None


def time_columns(table: Table) -> dict[str, int]:
    """The columns that give the times: `start` with `end` or `duration`, or `middle`, or none."""
    start, end, duration = (_find(table, role) for role in ("start", "end", "duration"))
    if start is not None and end is not None:
        return {"start": start, "end": end}
    if start is not None and duration is not None:
        return {"start": start, "duration": duration}
    middle = _find(table, "middle")
    if middle is None:
        return {}
    if end is not None or duration is not None:
        raise InputError(
            f"{table.columns[middle].name!r} could be each frame's start or middle; name it frame_start"
        )
    return {"middle": middle}


def read_times(table: Table) -> Times | None:
    """Each row's start and end in seconds; or its one time and `None`; or `None` if it has no times."""
    found = time_columns(table)
    units = [stated_unit(table.columns[index]) for index in found.values()]
    times = [
        table.numbers(index) * seconds_in(unit or other)
        for index, unit, other in zip(found.values(), units, reversed(units), strict=True)
    ]
    if "start" not in found:
        return (times[0], None) if times else None
    return times[0], times[1] if "end" in found else times[0] + times[1]


def lie_in(times: np.ndarray, start: np.ndarray, end: np.ndarray) -> bool:
    """Whether there is one time a frame, and each is within its frame but for rounding."""
    return times.size == start.size and bool(((start - ROUNDING <= times) & (times <= end + ROUNDING)).all())


def _holds_activity(column: Column) -> bool:
    return column.unit == UNKNOWN_UNIT or is_activity(column.unit or "")


def _find(table: Table, role: str) -> int | None:
    columns = [Column("", None) if _holds_activity(column) else column for column in table.columns]
    index = replace(table, columns=columns).find(_KEYS[role])
    return table.find(_KEYS[role]) if index is None and role == "end" else index
