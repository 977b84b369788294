"""Reconstructed scans of free-form hearts, each of a kind that is hard to fit."""

import numpy as np
import pytest

from experiments.image_accuracy import score, simulate
from petif_jax.imaging.locate import find_blobs, heart_size, survey
from petif_jax.species import SPECIES


def test_a_heart_that_rests_on_a_hot_liver_is_the_first_candidate():
    made, _ = simulate(9700, 20)
    size = heart_size(made.scan, SPECIES[made.animal.species])
    first = find_blobs(survey(made.scan, size))[0]
    assert np.linalg.norm(first.centre - np.average(made.wall.positions, 1, made.wall.volume)) < 4.5 * size


@pytest.mark.slow
def test_the_side_that_an_infarct_spares_is_not_taken_for_the_ventricle():
    found = score(simulate(9700, 70, 0.31)[0])
    assert found["found"] and found["Ki_corrected covered"]
    assert abs(found["defect error"]) < 8


@pytest.mark.slow
def test_the_input_follows_the_image_where_the_wall_is_cold():
    """In a fasted mouse, the priors and the right ventricle's curve both pull Ki upwards."""
    found = score(simulate(9700, 52)[0])
    assert abs(found["Ki_patlak error"]) < 0.08 and found["Ki_patlak covered"]
