"""Which scans form which groups, and which groups are compared."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from petif_jax.cohort.stored import StoredStudy
from petif_jax.errors import InputError, check_limit
from petif_jax.findings import Finding
from petif_jax.findings.groups import Groups

Cell = tuple[str, ...]  # a level of each factor
MISSING = ("", "n/a", "na", "nan")
_MOST_CELLS = 200
_MOST_LISTED = 8


class Design(NamedTuple):
    factors: tuple[str, ...]  # the groups of the first are compared within each level of any second
    levels: tuple[tuple[str, ...], ...]  # of each factor, with its reference first
    cells: dict[str, Cell]  # by scan
    findings: tuple[Finding, ...] = ()

    def in_order(self, axis: int) -> list[str]:
        """A factor's levels for an axis of a figure: numbers ascend, whichever is the reference."""
        levels, numbers = self.levels[axis], as_numbers(self.levels[axis])
        return list(levels) if numbers is None else [levels[index] for index in np.argsort(numbers)]

    def ordered(self, cells: Collection[Cell]) -> list[Cell]:
        return sorted(set(cells), key=lambda cell: list(map(tuple.index, self.levels, cell)))


class Contrast(NamedTuple):
    """Weights on the cells' means give a group and its reference."""

    factor: str
    within: str | None  # the level of the other factor; with none, its levels are averaged
    group: str
    reference: str
    weights: np.ndarray  # (2, cells)


def label(cell: Cell) -> str:
    return ", ".join(cell)


def listed(names: Collection[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(list(names)[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def as_numbers(levels: Collection[str]) -> np.ndarray | None:
    numbers = pd.to_numeric(pd.Series(list(levels), dtype=object), errors="coerce").to_numpy(float)
    return numbers if np.isfinite(numbers).all() else None


def groups_in(scans: pd.DataFrame, column: str) -> pd.Series:
    """The group of each scan that has one. Numbers are sorted, and 3.0 is 3; words keep the study's order."""
    names = scans[column].dropna().map(lambda name: " ".join(str(name).split()))
    names = names[~names.str.casefold().isin(MISSING)]
    if (numbers := as_numbers(names)) is None:
        return names
    return names.groupby(numbers).transform("first").iloc[np.argsort(numbers, kind="stable")]


def make_design(study: StoredStudy, by: Sequence[str], reference: str | None = None) -> Design:
    """`reference` is a group of either factor, or one of each with a comma between."""
    factors = [_column(study, name) for name in by]
    if not 1 <= len(factors) <= 2 or len(set(factors)) < len(factors):
        raise InputError("`by` takes one column of the study, or two different ones")
    scans = study.tissues.drop_duplicates("scan").set_index("scan", drop=False)
    groups = {factor: groups_in(scans, factor) for factor in factors}
    table = pd.DataFrame(groups).dropna()
    findings = [*_left_out(study, scans, groups)]
    levels = {factor: list(names[names.index.isin(table.index)].unique()) for factor, names in groups.items()}
    for factor, names in levels.items():
        _check_groups(factor, scans["subject"].groupby(table[factor]).nunique()[names])
        findings += _doubts(factor, table[factor], scans["subject"])

    chosen = _references(reference, levels)
    factors.sort(key=lambda factor: factor not in chosen)
    cells = dict(zip(table.index, table[factors].itertuples(index=False, name=None), strict=True))
    animals = Counter(cell for cell, _ in {(cell, scans["subject"][scan]) for scan, cell in cells.items()})
    check_limit(len(animals), _MOST_CELLS, "groups")
    if lone := sorted(f"({label(cell)})" for cell, count in animals.items() if count < 2):
        findings.append(Groups.LONE_ANIMALS(groups=listed(lone)))
    return Design(
        tuple(factors),
        tuple(tuple(sorted(levels[f], key=lambda level: level != chosen.get(f))) for f in factors),
        cells,
        tuple(findings),
    )


def contrasts_among(design: Design, cells: Sequence[Cell]) -> Iterator[Contrast]:
    """Each group against its factor's reference, over the levels of any other factor that both have."""
    for axis, (factor, (reference, *groups)) in enumerate(zip(design.factors, design.levels, strict=True)):
        for group in groups:
            pairs = [
                (cell, partner)
                for cell in cells
                if cell[axis] == group and (partner := (*cell[:axis], reference, *cell[axis + 1 :])) in cells
            ]
            weights = np.array([[[cell == one for cell in cells] for one in pair] for pair in pairs], float)
            if len(pairs) >= len(design.factors):
                yield Contrast(factor, None, group, reference, weights.mean(0))
            if len(design.factors) == 2 and (axis == 0 or len(pairs) == 1):
                for (cell, partner), own in zip(pairs, weights, strict=True):
                    yield Contrast(factor, cell[1 - axis], label(cell), label(partner), own)


def effects_among(design: Design, cells: Sequence[Cell]) -> dict[str, np.ndarray]:
    """The projections that test each factor and any interaction, on the levels that every group has."""
    firsts = list(dict.fromkeys(cell[0] for cell in cells))
    rests = dict.fromkeys(cell[1:] for cell in cells)
    shared = [rest for rest in rests if all((first, *rest) in cells for first in firsts)]
    if not shared:
        return {}
    pick = np.array([[cell == (first, *rest) for cell in cells] for first in firsts for rest in shared])
    (mean, other_mean), names = (np.full((n, n), 1 / n) for n in (len(firsts), len(shared))), design.factors
    spread, other_spread = np.eye(len(mean)) - mean, np.eye(len(other_mean)) - other_mean
    effects = (
        (names[0], np.kron(spread, other_mean)),
        (names[-1], np.kron(mean, other_spread)),
        (" \u00d7 ".join(names), np.kron(spread, other_spread)),
    )
    return {name: pick.T @ projection @ pick for name, projection in effects if projection.any()}


def _column(study: StoredStudy, name: str) -> str:
    """A study's column that has the name of a result was stored as `study_NAME`."""
    for wanted in (name, f"study_{name}"):
        if wanted in study.columns:
            return wanted
        if alike := [column for column in study.columns if column.casefold() == wanted.strip().casefold()]:
            return alike[0]
    choice = f"choose among {listed(study.columns)}" if study.columns else "add one to the study's table"
    raise InputError(f"the study has no column {name!r} that names groups; {choice}")


def _left_out(study: StoredStudy, scans: pd.DataFrame, groups: dict[str, pd.Series]) -> Iterator[Finding]:
    if failed := [scan for scan in study.table["scan"].unique() if scan not in scans.index]:
        yield Groups.SCANS_WITHOUT_RESULT(scans=listed(failed))
    for column, names in groups.items():
        if unnamed := [scan for scan in scans.index if scan not in names.index]:
            yield Groups.SCANS_WITHOUT_GROUP(column=column, scans=listed(unnamed))
    if lost := [scan for scan in scans.index if scan not in study.scans]:
        yield Groups.FOLDERS_MISSING(scans=listed(lost))


def _check_groups(factor: str, animals: pd.Series) -> None:
    if len(animals) < 2:
        found = f"only the group {animals.index[0]!r}" if len(animals) else "no group"
        raise InputError(f"the column {factor!r} holds {found}; a comparison needs two")
    if animals.min() < 2:
        raise InputError(
            f"the {factor} group {animals.idxmin()!r} has one animal; each group needs at least two"
        )


def _doubts(factor: str, groups: pd.Series, subjects: pd.Series) -> Iterator[Finding]:
    for _, alike in groups.drop_duplicates().groupby(groups.str.casefold()):
        if len(alike) > 1:
            yield Groups.GROUPS_SPELT_ALIKE(column=factor, names=" and ".join(alike))
    if count := groups.groupby(subjects).nunique().gt(1).sum():
        yield Groups.SUBJECTS_PAIRED(count=count, column=factor)


def _references(reference: str | None, levels: dict[str, list[str]]) -> dict[str, str]:
    def matches(text: str) -> list[tuple[str, str]]:
        """The factors and levels that `text` names: those spelt like it, and then any alike."""
        text, known = " ".join(text.split()), [(f, name) for f, names in levels.items() for name in names]
        return [pair for pair in known if pair[1] == text] + [
            (factor, name)
            for factor, name in known
            if name.casefold() == text.casefold()
            or ((both := as_numbers([name, text])) is not None and both[0] == both[1])
        ]

    chosen: dict[str, str] = {}
    for text in [] if reference is None else [reference] if matches(reference) else reference.split(","):
        free = [pair for pair in matches(text) if pair[0] not in chosen]
        if not free:
            names = [name for factor in levels if factor not in chosen for name in levels[factor]]
            choice = f"choose among {listed(names)}" if names else "give one for each column of `by`"
            raise InputError(f"{text!r} cannot be the `reference`; {choice}")
        chosen.update(free[:1])
    return chosen
