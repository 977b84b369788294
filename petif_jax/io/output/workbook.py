"""Writes tables as the sheets of an Excel workbook."""

import math
from collections.abc import Iterable, Mapping, Sequence

from petif_jax.io.output.folders import whole_file
from petif_jax.io.reading import PathLike


def write_workbook(path: PathLike, sheets: Mapping[str, Iterable[Sequence[object]]]) -> None:
    """Each sheet from its rows, of which the first holds the titles. Text never becomes a formula."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    def cell(sheet: object, value: object) -> object:
        if not isinstance(value, str):
            return None if isinstance(value, float) and not math.isfinite(value) else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        text.data_type, text.quotePrefix = "s", True
        return text

    book = Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes, sheet.sheet_format.defaultColWidth = "A2", 14
        for row in rows:
            sheet.append([cell(sheet, value) for value in row])
    with whole_file(path) as partial:
        book.save(partial)
