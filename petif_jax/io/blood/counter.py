"""A gamma counter's sheet: clock times, raw counts, and activity as it was when it was counted."""

import re
from dataclasses import replace
from datetime import date

import numpy as np

from petif_jax.errors import InputError, naming
from petif_jax.findings.reading import BloodReading
from petif_jax.io.blood.counts import COUNTER_COLUMNS, as_concentrations, count_columns, count_duration
from petif_jax.io.metadata.clocks import DAY, is_long_lived
from petif_jax.io.metadata.decay import decay_between, mean_activity_delay
from petif_jax.io.text.decay_statements import StatedDecay
from petif_jax.io.text.numerals import is_missing
from petif_jax.io.text.table import Column, Row, Table
from petif_jax.io.text.time_columns import is_time, read_times, shared_unit, stated_unit
from petif_jax.io.units import PER_DOSE, SECONDS, activity_unit, is_activity, seconds_in

_UNIT = f"({'|'.join(SECONDS)})?"
_COUNTED = (
    "counted|(counted|measured|assayed)(at|time)|timeof(count|counting|measurement)|timecounted|"
    "(count|counting|measurement)(start(time)?|clock(time)?|datetime)|measurementtime"
)
_COUNT_TIME = f"count(ing)?time{_UNIT}"  # people mean the moment by it, or the duration
_DELAY = f"(count(ing)?delay|delay(to|before)count(ing)?){_UNIT}"
_DRAWN = (
    "(sampled|drawn|collected|taken)at|(sample|sampling|draw|collection)clock(time)?|(draw|collection)time"
)
_SCAN_START = "scanstart(ed)?(time|at|clock)?|startofscan"
_INJECTION = "injection(time|clock)?|injectedat|timeofinjection"
_CLOCK = re.compile(r"(?:(.*\d)[ T]+)?(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? *([AP]M)?", re.IGNORECASE)
_SLACK = 60.0  # seconds; clocks are often read to the minute


def is_sheet(table: Table) -> bool:
    return bool(count_columns(table)) or any(
        re.fullmatch(f"({_COUNTED}){_UNIT}|{_COUNT_TIME}|{_DELAY}", column.key) for column in table.columns
    )


def is_draw_time(column: Column) -> bool:
    return bool(re.fullmatch(f"({_DRAWN}){_UNIT}", column.key))


def from_sheet(
    table: Table, decay: StatedDecay, *, half_life: float | None, injection: float
) -> tuple[Table, StatedDecay, tuple[str, ...]]:
    """A plain table of elapsed times and concentrations, and what they are now decay-corrected to."""
    table = _without_workings(_with_title_values(table), decay)
    was_counted, are_counts = is_sheet(table), bool(count_columns(table))
    table = _with_elapsed_times(_with_plain_titles(table), injection, half_life)
    if not was_counted:
        return table, decay, ()
    duration, moments = count_duration(table), table
    table, notes = as_concentrations(table)
    table = table.without(*_matching(table, f"countedat|{_DELAY}"))
    if decay.corrected:
        if are_counts and not decay.reference:
            raise InputError(
                "says that its counts are decay-corrected, but not to what time; write 'decay-corrected to "
                "the injection' above the table, or give the raw counts"
            )
        return table, decay, notes
    if half_life is None:
        raise InputError("the isotope is unknown, so decay cannot be corrected; name it in `tracer`")
    counted = _counted(moments, table)
    if duration is not None:
        counted = counted + mean_activity_delay(duration, half_life)
    units = {
        i: c.unit or shared_unit(table) or ""
        for i, c in enumerate(table.columns)
        if c.name and not is_time(c)
    }
    curves = {index: activity_unit(unit) for index, unit in units.items() if is_activity(unit)}
    per_dose = set(curves.values()) & set(PER_DOSE)
    if per_dose and decay.corrected is None:
        raise InputError(
            f"has a time of counting beside values in {min(per_dose)}; write 'decay-corrected' or "
            "'not decay-corrected' above the table"
        )
    reference = injection if per_dose else 0.0
    for index in curves:
        values = table.numbers(index, allow_missing=True)
        if (undated := np.isnan(counted) & ~np.isnan(values)).any():
            raise InputError(f"line {table.rows[undated.argmax()].line} has no time of counting")
        factors = decay_between(reference, np.nan_to_num(counted, nan=reference), half_life)
        table = table.with_numbers(index, table.columns[index], values * factors)
    note = BloodReading.BLOOD_DECAY_CORRECTED(minutes=half_life / 60)
    return table, StatedDecay(True, "injection" if per_dose else "start"), (*notes, note)


def _without_workings(table: Table, decay: StatedDecay) -> Table:
    """Where a lab has worked out concentrations beside its counts, those are read and the counts are not."""
    counts = count_columns(table)
    if not counts or not any(is_activity(column.unit or "") for column in table.columns):
        return table
    table = table.without(*counts)
    if is_sheet(table) and decay.corrected is None:
        raise InputError(
            "has both counts and concentrations; write 'decay-corrected' or 'not decay-corrected' above the "
            "table, for the concentrations, or remove them"
        )
    return table


def _matching(table: Table, pattern: str) -> list[int]:
    return [index for index, column in enumerate(table.columns) if re.fullmatch(pattern, column.key)]


def _with_title_values(table: Table) -> Table:
    """Makes a column of each line above the header such as `Background: 35 cpm` or `Scan start,10:02`."""
    known = f"{_SCAN_START}|{_INJECTION}|({_COUNTED}){_UNIT}|{_COUNT_TIME}|{COUNTER_COLUMNS}"
    for remark in table.remarks:
        found = re.fullmatch(
            r"[#\s]*([^\d:=;]+?)[\s:=;]+(\d(?:[\d.,:/ T+eE-]*\d)?(?: ?[AP]M)?)[\s;]*([^\d\s].*)?", remark
        )
        title = found and re.fullmatch(r"(.*?)\s*(?:[\[(](.*)[\])])?", found[1])
        if not found or not title:
            continue
        column = Column(title[1], title[2] or found[3])
        is_of_scan = column.key in ("weight", "mass", "duration")  # as a title, the animal's or the scan's
        if re.fullmatch(known, column.key) and not is_of_scan and table.find(column.key) is None:
            rows = [Row(line, [*cells, found[2]]) for line, cells in table.rows]
            table = replace(table, columns=[*table.columns, column], rows=rows)
    return table


def _with_plain_titles(table: Table) -> Table:
    """One title each for the time of counting, the length of a count, and the time of sampling."""

    def renamed(index: int | None, name: str) -> Table:
        return (
            table
            if index is None
            else table.with_column(index, Column(name, stated_unit(table.columns[index])))
        )

    counted, either = table.find(f"({_COUNTED}){_UNIT}"), table.find(_COUNT_TIME)
    table = renamed(counted, "counted_at")
    is_duration = counted is not None or table.find(_DELAY) is not None
    table = renamed(either, "count_duration" if is_duration else "counted_at")
    if not any(is_time(column) for column in table.columns if "dur" not in column.key):
        table = renamed(table.find(f"({_DRAWN}){_UNIT}"), "time")
    return table


def _with_elapsed_times(table: Table, injection: float, half_life: float | None) -> Table:
    """Turns clock times into seconds from the start of the scan."""
    timed = [i for i, column in enumerate(table.columns) if is_time(column) or column.key == "countedat"]
    clocks = [index for index in timed if _is_clock(table, index)]
    if not clocks:
        return table
    elapsed = [
        i
        for i in timed
        if i not in clocks and is_time(table.columns[i]) and "dur" not in table.columns[i].key
    ]
    anchors = [table.find(pattern) for pattern in (_SCAN_START, _INJECTION, f"({_DRAWN}){_UNIT}")]
    start, injected, drawn = (i if i is not None and _is_clock(table, i) else None for i in anchors)
    if drawn is not None and len(elapsed) == 1:  # each sample's time stands on both clocks
        anchor, offset = drawn, _seconds(table, elapsed[0])
    elif start is not None:
        anchor, offset = start, np.zeros(1)
    elif injected is not None:
        anchor, offset = injected, np.array([injection])
    else:
        raise InputError(
            f"column {table.columns[clocks[0]].name!r} holds clock times; add a column scan_start or "
            "injection_time with that clock time, or give minutes from the start of the scan"
        )
    *readings, origin = _clock_seconds(table, [*clocks, anchor], half_life)
    if anchor != drawn:  # people write it once, in the first row
        origin = np.where(np.isnan(origin), origin[~np.isnan(origin)][0], origin)
    are_dated = np.nanmin([*readings, origin]) > DAY
    for index, reading in zip(clocks, readings, strict=True):
        since = reading - origin
        since = since if are_dated else (since + DAY / 24) % DAY - DAY / 24  # midnight may lie between
        table = table.with_numbers(index, Column(table.columns[index].name, "s"), since + offset)
    return table.without(anchor)


def _is_clock(table: Table, index: int) -> bool:
    return any(map(_CLOCK.fullmatch, table.texts(index)))


def _clock_seconds(table: Table, indices: list[int], half_life: float | None) -> np.ndarray:
    """Seconds since the year 1 where every cell has an ISO date, and else since midnight."""
    seconds, days = np.full((len(indices), len(table.rows)), np.nan), {}
    for place in np.ndindex(seconds.shape):
        line, cells = table.rows[place[1]]
        if is_missing(cell := cells[indices[place[0]]]):
            continue
        found = _CLOCK.fullmatch(cell)
        if not found or int(found[2]) > 23 or int(found[3]) > 59:
            raise InputError(f"line {line}: {cell[:40]!r} is not a time of day, such as 10:42:30")
        hour = int(found[2]) % 12 + 12 * (found[5].upper() == "PM") if found[5] else int(found[2])
        seconds[place] = 3600 * hour + 60 * int(found[3]) + float((found[4] or "0").replace(",", "."))
        days[place] = found[1] or ""
    try:
        ordinals = {place: date.fromisoformat(day).toordinal() for place, day in days.items()}
    except ValueError as error:
        if is_long_lived(half_life) or len(set(days.values()) - {""}) > 1:
            raise InputError("its clock times need dates; write each as in 2024-03-05 10:42") from error
        return seconds
    for place, ordinal in ordinals.items():
        seconds[place] += DAY * ordinal
    return seconds


def _seconds(table: Table, index: int) -> np.ndarray:
    column = table.columns[index]
    with naming(f"column {column.name!r}"):
        return seconds_in(stated_unit(column)) * table.numbers(index, allow_missing=True)


def _counted(sheet: Table, plain: Table) -> np.ndarray:
    """When each sample's count began, in seconds from the start of the scan."""
    at, delay, times = sheet.find("countedat"), sheet.find(_DELAY), read_times(plain)
    index = delay if at is None else at
    if index is None or times is None:
        raise InputError(
            "raw counts need the times of sampling and of counting; give the columns 'time [min]' and "
            "'counted_at [min]', from the start of the scan"
        )
    if not stated_unit(sheet.columns[index]) and any(stated_unit(c) for c in plain.columns if is_time(c)):
        raise InputError("the time of counting has no unit; name its column as in 'counted_at [min]'")
    counted = _seconds(sheet, index) + (times[0] if at is None else 0)
    if (early := counted < times[0] - _SLACK).any():
        raise InputError(
            f"line {sheet.rows[early.argmax()].line}: the sample is counted before it is drawn; counted_at "
            "is from the start of the scan, count_delay from sampling, and count_duration is a count's length"
        )
    return counted
