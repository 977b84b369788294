"""The animals' values side by side, as Prism's column and grouped tables take them."""

import pandas as pd

from petif_jax.cohort.comparison import Comparison
from petif_jax.cohort.values import KEYS, by_animal


def wide_rows(comparison: Comparison) -> list[list[object]]:
    """A row of titles, and then a block of rows for each region and measure."""
    lay_out = _column_table if len(comparison.design.factors) == 1 else _grouped_table
    blocks = {key: by_animal(rows) for key, rows in comparison.values.groupby(KEYS, sort=False)}
    return lay_out(comparison, by_animal(comparison.values), blocks)


def _column_table(comparison: Comparison, animals: pd.DataFrame, blocks: dict) -> list[list[object]]:
    """A column for each group. An animal that is in several groups keeps its row, so that Prism can pair."""
    groups, is_paired = comparison.design.levels[0], animals["subject"].duplicated().any()
    rows: list[list[object]] = [[*KEYS, "subject" if is_paired else "number", *groups]]
    for key, block in blocks.items():
        place = block["subject"] if is_paired else block.groupby("cell").cumcount() + 1
        table = block.assign(place=place, group=block["cell"].str[0]).pivot(
            index="place", columns="group", values="value"
        )
        rows += [[*key, *row] for row in table.reindex(columns=groups).itertuples()]
    return rows


def _grouped_table(comparison: Comparison, animals: pd.DataFrame, blocks: dict) -> list[list[object]]:
    """A row for each level of the second factor, and equally many subcolumns for each group of the first."""
    design, is_repeated = comparison.design, animals["subject"].duplicated().any()
    animals = animals.assign(group=animals["cell"].str[0])
    if is_repeated:  # an animal keeps its subcolumn down the rows
        place = animals.groupby("group")["subject"].transform(lambda names: pd.factorize(names)[0])
    else:
        place = animals.groupby("cell").cumcount()
    columns = [(group, index) for group in design.levels[0] for index in range(place.max() + 1)]
    slots = dict(zip(zip(animals["cell"], animals["subject"], strict=True), place, strict=True))
    rows: list[list[object]] = [[*KEYS, design.factors[1], *(group for group, _ in columns)]]
    if is_repeated:
        names = {(cell[0], index): subject for (cell, subject), index in slots.items()}
        rows.append([None, None, "subject", *map(names.get, columns)])
    for key, block in blocks.items():
        values = {(row.cell, slots[row.cell, row.subject]): row.value for row in block.itertuples()}
        rows += [
            [*key, level, *(values.get(((group, level), index)) for group, index in columns)]
            for level in design.in_order(1)
        ]
    return rows
