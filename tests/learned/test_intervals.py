from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from experiments.learned.common import cases, score
from petif_jax import training
from petif_jax.frames import parse_frames
from petif_jax.quantify import quantify
from petif_jax.simulate.labs import draw_lab
from petif_jax.training.data.folds import hold_out, take_turns
from petif_jax.training.inference import intervals
from petif_jax.training.inference.stated_error import median_interval

FRAMES = parse_frames("6x10,4x60,6x500")
CURVE = 1 + 8 * np.exp(-FRAMES.middle / 50)


def animal(rng, name="new"):
    """Its error is one factor for all frames and one for the tail."""
    error = rng.normal(0, 0.1) + rng.normal(0, 0.2) * FRAMES.middle / FRAMES.end[-1]
    return intervals.HeldOut(name, FRAMES, CURVE[None], CURVE * np.exp(error), CURVE[None])


def statistics(scans):
    return intervals.error_statistics(scans) | {"timing": np.tile([FRAMES.end[-1], 10], (len(scans), 1))}


@pytest.mark.parametrize("animals", [2, 5, 40])
def test_the_interval_of_an_area_holds_at_least_95_per_cent_however_few_the_animals(animals):
    rng, covered = np.random.default_rng(animals), []
    for _ in range(150):
        stored = statistics([animal(rng, str(index)) for index in range(animals)])
        low, high = np.percentile(intervals.draw(CURVE[None], FRAMES, stored) @ FRAMES.duration, [2.5, 97.5])
        covered += [low <= animal(rng).blood @ FRAMES.duration <= high for _ in range(20)]
    assert 0.94 < np.mean(covered) < 0.99


def test_one_animal_gives_no_interval():
    rng = np.random.default_rng(0)
    assert intervals.draw(CURVE[None], FRAMES, statistics([animal(rng), animal(rng)])) is None


def test_runs_that_disagree_widen_the_interval():
    rng, apart = np.random.default_rng(0), np.array([[-1], [1]])
    scans = [animal(rng, str(index))._replace(runs=CURVE * (1 + 0.02 * apart)) for index in range(9)]
    stored = statistics(scans)
    usual, wide = (intervals.draw(CURVE * (1 + size * apart), FRAMES, stored).std(0) for size in (0.02, 0.08))
    assert (wide > 2 * usual).all()


def test_the_interval_goes_by_held_out_scans_of_like_length():
    rng = np.random.default_rng(0)
    stored = statistics([animal(rng, str(index)) for index in range(80)])
    alone = intervals.draw(CURVE[None], FRAMES, stored)
    timing = np.repeat([[FRAMES.end[-1], 10], [2 * FRAMES.end[-1], 10]], 80, axis=0)
    mixed = stored | {"errors": np.vstack([stored["errors"], stored["errors"] / 5]), "timing": timing}
    np.testing.assert_allclose(intervals.draw(CURVE[None], FRAMES, mixed), alone)


def test_every_animal_sets_the_interval_by_a_model_that_never_saw_it(new_rats):
    rats = new_rats[:15]
    model = training.train(training.prepare(rats, training.configure("population"), species="rat"))
    tails = np.array([rat.blood[-1] for rat in rats])
    turns = take_turns(rats, hold_out(rats, validation=0.2, seed=0), most=15, seed=0)
    expected = np.concatenate([np.log(tails[own] / tails[others].mean()) for others, own, _ in turns])
    assert model.statistics["animals"] == 15
    np.testing.assert_allclose(model.statistics["errors"][:, -1], expected, rtol=0.05)  # errors have a floor


@pytest.mark.parametrize("animals", [6, 8, 9, 17, 70])
def test_the_interval_of_a_median_is_scipys_and_repeated_scans_do_not_narrow_it(animals):
    errors = np.random.default_rng(animals).lognormal(size=animals)
    expected = stats.quantile_test(errors).confidence_interval(0.95)
    assert median_interval(errors, animals) == tuple(expected)
    assert median_interval(np.repeat(errors, 7), animals) == tuple(expected)


@pytest.mark.slow
def test_the_shipped_models_interval_covers_the_ki_of_new_labs():
    labs = [draw_lab(np.random.default_rng(seed)) for seed in range(20)]
    rats = [rat for seed, lab in enumerate(labs) for rat in cases("rat", 3, 310 + seed, lab=lab)]
    scores = score(rats, checkpoint="curvenet-rat")
    assert scores["covered"] >= 0.9 and scores["width"] < 0.8 and scores["refused"] <= 0.05


@pytest.mark.slow
def test_the_draws_reach_both_slopes_and_regions_may_be_chosen(new_rats):
    scan = new_rats[0].scan
    result = quantify(scan, species="rat", checkpoint="curvenet-rat")
    assert len(result.estimate.recovery) == 1 + len(result.estimate.draws)
    wall, tail = result.kinetics.set_index("region").loc["Myocardium"], result.input_function.iloc[-1]
    assert tail["whole_blood_low"] < 0.9 * tail["whole_blood"] < 0.8 * tail["whole_blood_high"]
    for name in ("Ki_patlak", "Ki_corrected"):
        assert wall[f"{name}_low"] < 0.9 * wall[name] < 0.8 * wall[f"{name}_high"]

    decoy = replace(scan, regions=("VOI 1", *scan.regions[1:], "LV"), values=scan.values[[0, 1, 2, 3, 2]])
    chosen = quantify(decoy, species="rat", checkpoint="curvenet-rat", organs={"lv": "VOI 1"})
    np.testing.assert_allclose(chosen.input_function, result.input_function)
