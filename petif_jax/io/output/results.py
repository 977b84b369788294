"""Reads back the tables that `write_table` wrote."""

import csv
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from petif_jax.errors import InputError
from petif_jax.io.reading import PathLike, damaged_as, read_text, reading
from petif_jax.io.text.table import without_apostrophe

if TYPE_CHECKING:
    import pandas as pd

_NAMES = ("scan", "subject", "region", "organ", "name", "group", "reference", "measure", "status")
_NUMBER = re.compile(r"n/a|-?(0|[1-9]\d*)(\.\d+)?(e[-+]\d+)?", re.ASCII)


def read_results(path: PathLike) -> "pd.DataFrame":
    """A table of results, with numbers as numbers (NaN for `n/a`) and names as the text that they were.

    A name such as `007` or `NA` stays text. So does a study's own column, which stands after `status`.
    """
    import pandas as pd

    path = Path(path)
    with reading(path), damaged_as("a table of results"):
        delimiter = "," if path.suffix == ".csv" else "\t"
        lines = csv.reader(read_text(path).split("\n"), delimiter=delimiter)
        titles, *rows = [[without_apostrophe(cell) for cell in line] for line in lines if line]
        if any(len(row) != len(titles) for row in rows):
            raise InputError("its rows differ in length; is it truncated?")
    groups = titles[titles.index("status") :] if {"subject", "status"} <= set(titles) else []
    columns = {title: [row[index] for row in rows] for index, title in enumerate(titles)}
    return pd.DataFrame(
        {title: cells if title in (*_NAMES, *groups) else _typed(cells) for title, cells in columns.items()}
    )


def _typed(cells: list[str]) -> list[Any]:
    if set(cells) <= {"True", "False"}:
        return [cell == "True" for cell in cells]
    if not all(map(_NUMBER.fullmatch, cells)):
        return cells
    kind = int if all(cell.lstrip("-").isdigit() for cell in cells) else float
    return [kind(cell.replace("n/a", "nan")) for cell in cells]
