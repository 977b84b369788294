"""Splits scans by animal, with each group spread evenly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from petif_jax.errors import InputError
from petif_jax.training.data.dataset import Item

_MOST_LEVELS = 12  # a column of numbers with more is balanced by quartile, and one of text is ignored
_ENOUGH_HELD_OUT = 100  # animals; they fix an interval's width to within 7%


class Split(NamedTuple):
    """Indices of scans. No animal stands in two parts."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def hold_out(scans: Sequence[Item], *, validation: float, seed: int) -> Split:
    """Training and validation scans, and no test scans."""
    animal, traits = _animals(scans)
    if len(traits) < 3:
        raise InputError(f"training needs at least 3 animals, and there are {len(traits)}")
    return _split(animal, traits, np.zeros(len(traits), bool), validation, np.random.default_rng(seed))


def make_folds(scans: Sequence[Item], *, folds: int, validation: float, seed: int) -> list[Split]:
    """Splits whose test parts hold each scan once. They do not depend on the order of the scans."""
    animal, traits = _animals(scans)
    sizes = [len(part) for part in np.array_split(traits, min(folds, len(traits)))]
    if len(sizes) < folds or len(traits) - sizes[0] < 3:
        raise InputError(f"{len(traits)} animals are too few for {folds} folds; choose fewer with `folds`")
    rng = np.random.default_rng(seed)
    fold = _deal(traits, sizes, rng)
    return [_split(animal, traits, fold == index, validation, rng) for index in range(folds)]


def take_turns(scans: Sequence[Item], split: Split, *, most: int, seed: int) -> list[Split]:
    """`split`, and up to `most` in all like it, which each hold out other animals for validation."""
    animal, traits = _animals(scans)
    waiting, held = np.unique(animal[split.train]), len(np.unique(animal[split.validation]))
    possible = round(len(waiting) / held)
    count = min(possible, most - 1, (_ENOUGH_HELD_OUT - 1) // held)
    if not count:
        return [split]
    sizes = [len(part) for part in np.array_split(waiting, possible)]
    turn = np.full(len(traits), -1)
    turn[waiting] = _deal(traits[waiting], sizes, np.random.default_rng(seed))
    rest = np.union1d(split.train, split.validation)
    chosen = [turn[animal[rest]] == index for index in range(count)]
    return [split, *(Split(rest[~own], rest[own], split.test) for own in chosen)]


def _split(
    animal: np.ndarray, traits: np.ndarray, test: np.ndarray, share: float, rng: np.random.Generator
) -> Split:
    rest = int((~test).sum())
    held = min(max(round(share * rest), 1), rest - 2)
    part = np.full(len(traits), 2)
    part[~test] = _deal(traits[~test], [rest - held, held], rng)
    return Split(*(np.flatnonzero(part[animal] == index) for index in range(3)))


def _animals(scans: Sequence[Item]) -> tuple[np.ndarray, np.ndarray]:
    """Each scan's animal, and each animal's number of scans in all and at each level of each group."""
    subjects, animal = np.unique([scan.subject for scan in scans], return_inverse=True)
    table = pd.DataFrame([dict(scan.groups) for scan in scans]).sort_index(axis=1)
    levels = [np.ones((len(scans), 1))]
    for _, column in table.items():
        numbers = pd.to_numeric(column, errors="coerce")
        if numbers.nunique() > _MOST_LEVELS:
            column = numbers.rank(pct=True).mul(4).apply(np.ceil)
        if column.nunique() <= _MOST_LEVELS:
            levels.append(pd.get_dummies(column).to_numpy(float))
    traits = np.zeros((len(subjects), sum(level.shape[1] for level in levels)))
    np.add.at(traits, animal, np.hstack(levels))
    return animal, traits


def _deal(traits: np.ndarray, sizes: Sequence[int], rng: np.random.Generator) -> np.ndarray:
    """Deals animals into parts at random, then swaps pairs while that evens out the traits."""
    part = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    # Scaled to whole numbers, so that every machine breaks ties alike.
    excess = np.array(
        [len(traits) * traits[part == i].sum(0) - n * traits.sum(0) for i, n in enumerate(sizes)]
    )
    traits, swapped = traits * len(traits), True
    while swapped:
        swapped = False
        for one in range(len(traits)):
            gained = traits - traits[one]
            change = np.sum(gained * (excess[part[one]] - excess[part] + gained), axis=1)
            if change[other := change.argmin()] < 0:
                excess[part[one]] += gained[other]
                excess[part[other]] -= gained[other]
                part[[one, other]], swapped = part[[other, one]], True
    return part
