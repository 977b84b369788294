from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from petif_jax.errors import InputError
from petif_jax.simulate.animals import draw_animals
from petif_jax.training.data.folds import make_folds, take_turns


def scans_of(subjects, longitudinal):
    animals = draw_animals(np.random.default_rng(0), "rat", subjects, longitudinal=longitudinal)
    names = ("strain", "age", "scanner")
    return [
        SimpleNamespace(subject=a.subject, groups={n: str(getattr(a, n)) for n in names}) for a in animals
    ]


def test_the_papers_split_keeps_each_animal_on_one_side():
    scans = scans_of(52, longitudinal=True)
    splits = make_folds(scans, folds=5, validation=0.2, seed=0)
    animals = [[{scans[row].subject for row in part} for part in split] for split in splits]
    assert [list(map(len, parts)) for parts in animals] == [[33, 8, 11]] * 2 + [[34, 8, 10]] * 3
    assert all(len(set.union(*parts)) == 52 for parts in animals)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(364))


@pytest.mark.parametrize("seed", range(5))
def test_folds_are_balanced_in_every_group(seed):
    scans = scans_of(70, longitudinal=False)
    table = pd.DataFrame([scan.groups for scan in scans])
    for split in make_folds(scans, folds=5, validation=0.25, seed=seed):
        for name in table:
            for part in (split.test, split.validation):
                counts = (
                    table[name].iloc[part].value_counts().sub(table[name].value_counts() / 5, fill_value=0)
                )
                assert counts.abs().max() <= 1


def test_a_column_of_many_numbers_is_balanced_by_quartile():
    scans = [SimpleNamespace(subject=f"{i}", groups={"age": f"{i / 3}", "note": f"n{i}"}) for i in range(40)]
    for split in make_folds(scans, folds=5, validation=0.2, seed=0):
        assert np.bincount(split.test // 10).tolist() == [2, 2, 2, 2]


def test_the_order_of_rows_does_not_matter():
    scans = scans_of(20, longitudinal=False)
    forward, backward = (make_folds(order, folds=4, validation=0.2, seed=3) for order in (scans, scans[::-1]))
    assert [set(split.test) for split in forward] == [set(19 - split.test) for split in backward]


def test_too_few_animals_are_refused():
    with pytest.raises(InputError, match="4 animals are too few for 5 folds"):
        make_folds(scans_of(4, longitudinal=True), folds=5, validation=0.2, seed=0)


@pytest.mark.parametrize(("subjects", "most", "held"), [(52, 5, 41), (52, 3, 25), (52, 1, 8), (700, 5, 112)])
def test_turns_hold_out_each_animal_at_most_once_until_there_are_enough(subjects, most, held):
    scans = scans_of(subjects, longitudinal=subjects < 100)
    split = make_folds(scans, folds=5, validation=0.2, seed=0)[0]
    turns = take_turns(scans, split, most=most, seed=0)
    animals = [[{scans[row].subject for row in part} for part in turn] for turn in turns]
    assert all(sum(map(len, parts)) == len(set.union(*parts)) == subjects for parts in animals)
    assert all(np.array_equal(turn.test, split.test) for turn in turns)
    validation = [parts[1] for parts in animals]
    assert sum(map(len, validation)) == len(set.union(*validation)) == held
