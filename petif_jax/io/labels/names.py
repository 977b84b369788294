"""The names of a label image's numbers: a table, or the colour file of 3D Slicer or ITK-SNAP."""

import re
from collections.abc import Sequence
from pathlib import Path

from petif_jax.io.metadata.sidecar import beside
from petif_jax.io.reading import read_lines, reading
from petif_jax.io.text.table import Column, read_table

_ITK_SNAP = r'\s*(\d{1,9})(?:\s+[\d.]+){6}\s+"(.*)"\s*'
_SLICER = r"\s*(\d{1,9})\s+(\S+)(?:\s+[\d.]+){4}\s*"


def names_file(image: Path) -> Path | None:
    files = [beside(image, suffix) for suffix in (".tsv", ".csv", ".txt", ".label", ".ctbl")]
    files += [files[0].with_name(f"{files[0].stem}_ColorTable{suffix}") for suffix in (".csv", ".ctbl")]
    return next(filter(Path.is_file, files), None)


def read_names(image: Path) -> dict[int, str]:
    if (source := names_file(image)) is None:
        return {}
    with reading(source):
        if source.suffix not in (".tsv", ".csv"):
            lines = (
                re.fullmatch(_ITK_SNAP, line) or re.fullmatch(_SLICER, line) for line in read_lines(source)
            )
            return {int(found[1]): found[2] for found in lines if found}
        table = read_table(source, lambda columns: _name_columns(columns) is not None, "index and name")
        number, name = _name_columns(table.columns) or (0, 1)
        return dict(zip(map(int, table.numbers(number)), table.texts(name), strict=True))


def _name_columns(columns: Sequence[Column]) -> tuple[int, int] | None:
    keys = [column.key for column in columns]
    number = next((key for key in ("index", "id", "labelvalue", "value", "label") if key in keys), None)
    name = next((key for key in ("name", "region", "label") if key in keys and key != number), None)
    return (keys.index(number), keys.index(name)) if number and name else None
