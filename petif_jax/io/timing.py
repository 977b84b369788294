"""The columns of a table that give its times."""

import re
from collections.abc import Sequence

import numpy as np

from petif_jax.errors import InputError
from petif_jax.io.table import Column, Table
from petif_jax.io.units import SECONDS, is_activity, plain, seconds_in

_UNIT = f"({'|'.join(SECONDS)})?"  # as in `time_s`
_KEYS = {
    "start": f"(frame|time|frametimes?|t)?(start|begin)(time)?{_UNIT}",
    "end": f"(frame|time|frametimes?|t)?(end|stop)(time)?{_UNIT}",
    "duration": f"(frame)?(duration|length|dur){_UNIT}",
    "middle": f"(t|(sample|sampling|frame)?time|(frame|time|t)?mid(dle|point|frame)?(time)?){_UNIT}",
}


def is_time(column: Column) -> bool:
    return any(re.fullmatch(pattern, column.key) for pattern in _KEYS.values())


def has_time(columns: Sequence[Column]) -> bool:
    return any(map(is_time, columns))


def stated_unit(column: Column) -> str | None:
    """A time column's unit. PMOD's `end[kBq/cc]` gives the activity's unit, and so none for the time."""
    if column.unit and not is_activity(column.unit):
        return column.unit
    suffix = re.search(r"[ _/.(]([a-z]+)\)?$", column.name.casefold())
    return suffix[1] if suffix and plain(suffix[1]) in SECONDS else None


def shared_unit(table: Table) -> str | None:
    """The unit of activity that PMOD writes on the `end` column, for all the curves."""
    return next((c.unit for c in table.columns if is_time(c) and is_activity(c.unit or "")), None)


def read_times(table: Table) -> tuple[np.ndarray, np.ndarray | None] | None:
    """Each row's start and end in seconds; or its one time and `None`; or `None` if it has no times."""
    start, end, duration = (table.find(_KEYS[role]) for role in ("start", "end", "duration"))
    other = duration if end is None else end
    if start is not None and other is not None:
        units = [stated_unit(table.columns[index]) for index in (start, other)]
        first = table.numbers(start) * seconds_in(units[0] or units[1])
        second = table.numbers(other) * seconds_in(units[1] or units[0])
        return first, first + second if end is None else second
    middle = table.find(_KEYS["middle"])
    if middle is None:
        return None
    if other is not None:
        raise InputError(
            f"{table.columns[middle].name!r} could be each frame's start or middle; name it frame_start"
        )
    return table.numbers(middle) * seconds_in(stated_unit(table.columns[middle])), None
