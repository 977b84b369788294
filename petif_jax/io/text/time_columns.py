"""The columns of a table that give its times."""

import re
from collections.abc import Sequence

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
    "middle": f"(t|(sample|sampling|frame)?time|(frame|time|t)?mid(dle|point|pt|frame)?(time)?){_UNIT}",
}
_LONGEST_LEAD = 60.0  # seconds; a first frame that waits for the injection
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
    """The unit of activity that PMOD writes once, on its second column, for all the curves."""
    index = time_columns(table).get("end", 1 if table.is_pmod else None)
    unit = None if index is None else table.columns[index].unit
    return unit if is_activity(unit or "") else None


def time_columns(table: Table) -> dict[str, int]:
    """The columns that give the times: two of `start`, `end`, `duration` and `middle`, or one, or none."""
    found = {
        role: index for role in ("start", "end", "duration") if (index := _find(table, role)) is not None
    }
    if len(found) > 1:
        return dict(list(found.items())[:2])
    middle = _find(table, "middle")
    if middle is None:
        return found if "end" in found else {}
    if found.keys() <= {"start"}:
        return {"middle": middle}
    if not says_middle(table.columns[middle]):
        raise InputError(
            f"{table.columns[middle].name!r} could be each frame's start or middle; "
            "name it frame_start or mid_time, whichever it is"
        )
    return {"middle": middle} | found


def says_middle(column: Column) -> bool:
    return "mid" in column.key


def read_times(table: Table) -> Times | None:
    """Each row's start and end in seconds; or its one time and `None`; or `None` if it has no times."""
    found = time_columns(table)
    units = [stated_unit(table.columns[index]) for index in found.values()]
    times = {
        role: table.numbers(index) * seconds_in(unit or other)
        for (role, index), unit, other in zip(found.items(), units, reversed(units), strict=True)
    }
    match times:
        case {"start": start, "end": end}:
            return start, end
        case {"start": start, "duration": duration}:
            return start, start + duration
        case {"end": end, "duration": duration}:
            return end - duration, end
        case {"middle": middle, "duration": duration}:
            return middle - duration / 2, middle + duration / 2
        case {"middle": middle, "end": end}:
            return 2 * middle - end, end
        case {"middle": middle}:
            return middle, None
        case {"end": end} if end.size > 1 and end[0] <= max(_LONGEST_LEAD, end[1] - end[0]):
            return np.append(0, end[:-1]), end  # a later first end may belong to a scan that began late
    return None


def lie_in(times: np.ndarray, start: np.ndarray, end: np.ndarray) -> bool:
    """Whether there is one time a frame, and each is within its frame but for rounding."""
    return times.size == start.size and bool(((start - ROUNDING <= times) & (times <= end + ROUNDING)).all())


def _holds_activity(column: Column) -> bool:
    return column.unit == UNKNOWN_UNIT or is_activity(column.unit or "")


def _find(table: Table, role: str) -> int | None:
    curves = [index for index, column in enumerate(table.columns) if _holds_activity(column)]
    index = table.without(*curves).find(_KEYS[role])
    return table.find(_KEYS[role]) if index is None and role == "end" else index
