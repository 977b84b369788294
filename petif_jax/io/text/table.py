"""Finds the header and rows of a table as people save it: CSV, TSV or a workbook."""

import csv
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from petif_jax.errors import InputError, check_limit
from petif_jax.io.limits import MAX_REGIONS, MAX_ROWS, MAX_TEXT_BYTES
from petif_jax.io.reading import damaged_as, read_lines
from petif_jax.io.text.numerals import is_missing, is_number, parse_number, separator_meanings
from petif_jax.io.units import is_unit, plain, split_unit

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_OTHER_UNITS = (
    *("g", "kg", "mbq", "mci", "uci", "mmol/l", "mg/dl", "mm", "ccm", "days", "weeks", "months"),
    *("mg", "ml", "ul", "%", "counts", "cpm", "cps"),
)
_NO_LETTERS = re.compile(r"[\W_]")
_HEADER_WITHIN = 200  # rows
_MAX_COLUMNS = MAX_REGIONS + 10


class Row(NamedTuple):
    line: int
    cells: list[str]


class Column(NamedTuple):
    name: str
    unit: str | None

    @property
    def key(self) -> str:
        """The name in lower case, letters and digits only: `Frame start` is `framestart`."""
        return _NO_LETTERS.sub("", self.name.casefold())


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    rows: list[Row]  # each has one cell a column
    semicolons: bool = False
    remarks: tuple[str, ...] = ()  # the lines above the header, and the remarks below it
    is_pmod: bool = False

    def find(self, pattern: str) -> int | None:
        """The index of the one column whose key matches, if there is one."""
        found = [index for index, column in enumerate(self.columns) if re.fullmatch(pattern, column.key)]
        if len(found) > 1:
            first, second = (self.columns[index].name for index in found[:2])
            raise InputError(f"the columns {first!r} and {second!r} mean the same; keep one")
        return found[0] if found else None

    def first_of(self, *patterns: str) -> int | None:
        """`find` for the first of `patterns` that some column matches."""
        return next((index for pattern in patterns if (index := self.find(pattern)) is not None), None)

    def with_column(self, index: int, column: Column) -> "Table":
        return replace(self, columns=[*self.columns[:index], column, *self.columns[index + 1 :]])

    def with_numbers(self, index: int, column: Column, values: np.ndarray) -> "Table":
        # With no decimal mark, so that what the other cells' marks mean stays as it was.
        cells = [f"{value * 1e12:.0f}e-12" if np.isfinite(value) else "" for value in values]
        rows = [
            Row(line, [*own[:index], cell, *own[index + 1 :]])
            for (line, own), cell in zip(self.rows, cells, strict=True)
        ]
        return replace(self.with_column(index, column), rows=rows)

    def without(self, *indices: int) -> "Table":
        """A column with no name is passed over by every reader, and the others keep their places."""
        columns = [Column("", None) if i in indices else column for i, column in enumerate(self.columns)]
        return replace(self, columns=columns)

    def texts(self, index: int) -> list[str]:
        return [row.cells[index] for row in self.rows]

    def numbers(self, index: int, *, allow_missing: bool = False) -> np.ndarray:
        """A column's values. A missing one is refused or, if allowed, NaN."""
        values = np.full(len(self.rows), np.nan)
        for position, (line, cells) in enumerate(self.rows):
            if allow_missing and is_missing(cells[index]):
                continue
            try:
                values[position] = parse_number(cells[index], self.meanings)
            except InputError as error:
                raise InputError(f"line {line}, column {self.columns[index].name!r}: {error}") from error
        return values

    @cached_property
    def meanings(self) -> dict[str, str]:
        """What the marks in 1.234 and 1,234 stand for in this table."""
        cells = {cell for row in self.rows for cell in row.cells}
        return separator_meanings(cells, semicolons=self.semicolons)


IsHeader = Callable[[Sequence[Column]], bool]


def read_table(path: Path, is_header: IsHeader, expected: str) -> Table:
    """The table under the row that `is_header` accepts. `expected` describes that row to the user."""
    with path.open("rb") as file:
        is_workbook = file.read(4) == b"PK\x03\x04"
    table = _from_workbook(path, is_header) if is_workbook else _from_text(read_lines(path), is_header)
    return replace(_checked(table, expected), is_pmod=path.suffix.lower() in (".crv", ".tac", ".bld"))


def parse_table(lines: list[str], first: int, is_header: IsHeader, expected: str) -> Table:
    """`read_table` for a part of a text file, which begins at line `first`."""
    return _checked(_from_text(lines, is_header, first), expected)


def _checked(table: Table | None, expected: str) -> Table:
    if table is None:
        raise InputError(f"found no header row with {expected}")
    if not table.rows:
        raise InputError("the table has no rows under its header")
    return table


def _from_text(lines: list[str], is_header: IsHeader, first: int = 1) -> Table | None:
    top = lines[:_HEADER_WITHIN]
    present = {" ", *"".join(top)}
    # The delimiter is the one that splits the header into most columns; spaces are the last resort.
    for delimiters in ("\t;,|", " "):
        headers = [
            (_filled(row), row.line, delimiter, row)
            for delimiter in delimiters
            if delimiter in present and (row := _find_header(_split(top, delimiter, first=first), is_header))
        ]
        if headers:
            *_, delimiter, header = max(headers)
            rows = _split(lines[header.line - first :], delimiter, first=header.line, strict=True)
            titles = [
                _row(0, line.replace('"', "").split(delimiter)) for line in lines[: header.line - first]
            ]
            if delimiter == " ":
                titles = [_row(0, [line]) for line in lines[: header.line - first]]
            return _under(header, [*titles, *rows], semicolons=delimiter == ";")
    return None


def _split(lines: list[str], delimiter: str, *, first: int = 1, strict: bool = False) -> Iterator[Row]:
    """`strict` refuses a stray quote, which would swallow the rows after it."""
    if delimiter == " ":
        for number, line in enumerate(lines, first):
            yield _row(number, re.findall(r"\S+(?: +[\[(][^\])]{0,40}[\])])?", line))
        return
    reader = csv.reader(
        (f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    number = first
    try:
        for cells in reader:
            yield _row(number, cells)
            number = first + reader.line_num
    except csv.Error as error:
        if strict:
            raise InputError(f"line {number} has a stray quotation mark or an endless cell") from error


def _row(number: int, values: Sequence[object]) -> Row:
    return Row(number, ["" if value is None else _clean(str(value)) for value in values[: _MAX_COLUMNS + 1]])


def _clean(cell: str) -> str:
    cell = cell.strip().strip("\u200b\ufeff")
    return without_apostrophe(cell) if "'" in cell else cell


def needs_apostrophe(text: str) -> bool:
    """Whether a spreadsheet would run `text`, or a reader would take its own apostrophe for the guard."""
    return text.lstrip("'").lstrip().startswith(_FORMULA_STARTS) and not is_number(text)


def without_apostrophe(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and needs_apostrophe(cell) else cell


def _from_workbook(path: Path, is_header: IsHeader) -> Table | None:
    import openpyxl

    tables = {}
    with damaged_as("an .xlsx workbook"), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        unpacked = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
        check_limit(unpacked, MAX_TEXT_BYTES, "bytes in the unpacked workbook")
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some programs record a wrong size
            rows = []
            for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
                if any(value is not None for value in values):
                    check_limit(number, MAX_ROWS, "rows")
                    rows.append(_row(number, values))
            if header := _find_header(iter(rows), is_header):
                tables[sheet.title] = _under(header, rows)
    if len(tables) > 1:
        raise InputError(f"the sheets {', '.join(map(repr, tables))} each hold a table; keep one in a file")
    return next(iter(tables.values()), None)


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _columns(titles: Sequence[str]) -> list[Column]:
    first = re.sub(r"^(//|#)\s*", "", titles[0]) if titles else ""
    return [Column(*split_unit(" ".join(title[:500].split()))) for title in [first, *titles[1:]]]


def _find_header(rows: Iterator[Row], is_header: IsHeader) -> Row | None:
    candidates = [row for row in islice(rows, _HEADER_WITHIN) if _filled(row) > 1]
    headers = [row for row in candidates if _has_words(row) and is_header(_columns(row.cells))]
    header = max(headers, key=_filled, default=None)
    if header:
        between = [row for row in candidates if headers[0].line < row.line < header.line]
        if sum(all(map(is_number, filter(None, row.cells))) for row in between) > 1:
            raise InputError(f"lines {headers[0].line} and {header.line} each begin a table; keep one")
    return header


def _has_words(row: Row) -> bool:
    return any(cell[:1].isalpha() for cell in row.cells)


def _under(header: Row, rows: list[Row], *, semicolons: bool = False) -> Table:
    check_limit(_filled(header), _MAX_COLUMNS, "columns or more")
    columns = _columns(header.cells)
    body = _without_remarks([row for row in rows if row.line > header.line and any(row.cells)], header)
    kept = {header.line, *(row.line for row in body)}
    remarks = ["; ".join(filter(None, row.cells)) for row in rows if row.line not in kept and any(row.cells)]
    if body and _holds_units(body[0]):
        units = [cell.strip("[]()- ") for cell in body.pop(0).cells] + [""] * len(columns)
        columns = [
            Column(name, own or unit or None) for (name, own), unit in zip(columns, units, strict=False)
        ]
    width = max(index for index, column in enumerate(columns) if column.name) + 1
    for line, cells in body:
        if any(cells[width:]):
            raise InputError(
                f"line {line} has more cells than the header; is a comma both mark and delimiter?"
            )
    padded = [Row(line, (cells + [""] * width)[:width]) for line, cells in body]
    return Table(columns[:width], padded, semicolons, tuple(remarks))


def _without_remarks(rows: list[Row], header: Row) -> list[Row]:
    """Outside a table of numbers `#12` is a name; a remark stands alone or has a space after its mark."""
    marks = ("#", "//")
    plain_rows = [row for row in rows if not row.cells[0].startswith(marks)]
    numeric = plain_rows and all(is_number(cell) or is_missing(cell) for cell in plain_rows[-1].cells)
    least = _filled(header) if numeric else 2
    return [
        row
        for row in rows
        if not row.cells[0].startswith(marks)
        or (_filled(row) >= least and not row.cells[0].startswith(("# ", "// ")))
    ]


def _holds_units(row: Row) -> bool:
    cells = [cell for cell in row.cells if not is_missing(cell)]
    bracketed = any(cell[0] in "[(" and is_unit(cell[1:-1]) for cell in cells)
    bare = all(is_unit(cell) or plain(cell) in _OTHER_UNITS for cell in cells)
    return not any(map(is_number, cells)) and (bracketed or bare)
