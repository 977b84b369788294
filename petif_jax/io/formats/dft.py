"""Turku PET Centre's DFT: four title rows, then a row a frame."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from petif_jax.errors import InputError, check_limit
from petif_jax.findings.reading import ScanReading
from petif_jax.io.limits import MAX_REGIONS
from petif_jax.io.metadata.header import Header, StoredCurves
from petif_jax.io.metadata.tracers import half_life_of
from petif_jax.io.reading import read_lines
from petif_jax.io.text.decay_statements import stated_decay
from petif_jax.io.text.numerals import is_missing
from petif_jax.io.text.table import Column, Row, Table
from petif_jax.io.units import seconds_in
from petif_jax.scan import Acquisition


def is_dft(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return path.suffix.lower() == ".dft" or bool(re.match(r"DFT1?[ \t]", file.read(5)))


def read_dft(path: Path) -> StoredCurves:
    table, header = dft_table(path)
    header = header.with_decay(stated_decay(table.remarks))
    first = 2 if table.columns[0].name == "start" else 1
    edges = [table.numbers(index) * seconds_in(table.columns[0].unit) for index in range(first)]
    mid_times = np.mean(edges, axis=0)
    header = (
        replace(header, start=edges[0], end=edges[1]) if first == 2 else replace(header, mid_times=mid_times)
    )
    curves = {
        column.name: table.numbers(index, allow_missing=True)
        for index, column in enumerate(table.columns[first:], first)
    }
    notes = tuple(
        ScanReading.VALUE_INTERPOLATED(name=name, frames=", ".join(map(str, missing + 1)))
        for name, curve in curves.items()
        if (missing := np.flatnonzero(np.isnan(curve))).size
    )
    values = [_filled(name, mid_times, curve) for name, curve in curves.items()]
    return StoredCurves(replace(header, notes=notes), tuple(curves), np.array(values))


def dft_table(path: Path) -> tuple[Table, Header]:
    """The times and curves, without the weights, and what the titles and remarks say."""
    text = read_lines(path)
    lines = [(n, line) for n, line in enumerate(text, 1) if line.strip()[:1] not in ("", "#")]
    title = len(lines) > 4 and re.match(r"\s*Time(s?)\s*\((\w+)\)", lines[3][1], re.IGNORECASE)
    if not title or not lines[0][1].upper().startswith("DFT"):
        raise InputError(
            "not a DFT file: it needs four title rows, from 'DFT' to 'Times (min)', and then data"
        )
    delimiter = "\t" if "\t" in lines[0][1].strip() else None
    names, sides, planes, _, *rows = [Row(n, [c.strip() for c in line.split(delimiter)]) for n, line in lines]
    check_limit(len(names.cells) - 1, MAX_REGIONS, "regions")
    regions = _regions(names.cells[1:], sides.cells[1:], planes.cells[1:])
    unit = None if is_missing(planes.cells[0]) else planes.cells[0]
    times = [Column(name, title[2]) for name in (("start", "end") if title[1] else ("time",))]
    columns = times + [Column(name, unit) for name in regions]
    for line, cells in rows:
        if len(cells) < len(columns) or any(cells[len(columns) :]):
            raise InputError(f"line {line} has {len(cells)} values; the titles announce {len(columns)}")
    kept = [index for index, column in enumerate(columns) if column.key != "weight"]
    if len(kept) == len(times) or len(set(regions)) < len(regions):
        raise InputError("its regions need distinct names")
    rows = [Row(line, [cells[index] for index in kept]) for line, cells in rows]
    remarks = tuple(line for line in text if line.lstrip().startswith("#"))
    return Table([columns[index] for index in kept], rows, remarks=remarks), replace(
        _remarks(text), unit=unit
    )


def _remarks(lines: list[str]) -> Header:
    found = (re.match(r"# *(\w+) *:= *(.*\S)", line) for line in lines)
    remarks = {remark[1].casefold(): remark[2] for remark in found if remark}
    return Header(
        acquisition=Acquisition(
            tracer=remarks.get("radiopharmaceutical"),
        ),
        half_life=half_life_of(remarks.get("isotope")),
    )


def _regions(names: list[str], sides: list[str], planes: list[str]) -> list[str]:
    """A region's name, with its hemisphere or plane only where the name alone is not unique."""
    for details in (sides, planes):
        padded = zip(names, details + [""] * len(names), strict=False)
        names = [f"{a} {b}" if a and names.count(a) > 1 and not is_missing(b) else a for a, b in padded]
    return [name for name in names if name]


def _filled(name: str, mid_times: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """The format marks a missing value with a dot. A lone one between two others is interpolated."""
    missing = np.isnan(curve)
    if missing[0] or missing[-1] or (missing[1:] & missing[:-1]).any():
        raise InputError(
            f"{name!r} has no value in frame {missing.argmax() + 1}, and none on both sides of it"
        )
    return np.where(missing, np.interp(mid_times, mid_times[~missing], curve[~missing]), curve)
