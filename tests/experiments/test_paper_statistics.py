from types import SimpleNamespace

import numpy as np
import pytest
from scipy import integrate, stats

from experiments.papers.fcdlif.accuracy import agreement_section, errors_section, frame_tests
from experiments.papers.fcdlif.features import separation
from experiments.papers.fcdlif.mice import BASELINE, FCDLIF
from experiments.papers.fcdlif.retraining import few_and_rest
from experiments.papers.fcdlif.timing import shift, truncate
from experiments.papers.fcdlif.voxels import relative_error, voxel_ki
from experiments.papers.lstm.targets import feng_on_frames
from experiments.papers.validation import Forecast, compare
from petif_jax.frames import MOUSE_SCHEDULE, Frames, parse_frames
from petif_jax.kinetics.inputs import Feng
from petif_jax.tracer import PlasmaRatio
from petif_jax.training import Dataset

FRAMES = parse_frames(MOUSE_SCHEDULE)


def forecasts(seed, *, noise, slope=1.0):
    rng = np.random.default_rng(seed)
    reference = np.random.default_rng(0).lognormal(0, 0.1, (20, 1)) * (1 + 9 * np.exp(-FRAMES.middle / 100))
    predicted = 4 + slope * (reference - 4) + rng.normal(0, noise, reference.shape)
    return [Forecast(str(i), FRAMES, reference[i], predicted[i : i + 1]) for i in range(20)]


def verdicts(section):
    return {claim.text: claim.verdict for claim in section.claims}


def test_a_comparison_is_scipys_on_the_known_pairs_and_needs_the_right_sign():
    first, second = np.random.default_rng(0).normal([[1], [2]], 0.5, (2, 12))
    test = compare(np.append(first, np.nan), np.append(second, 50))
    assert test == pytest.approx((first.mean(), second.mean(), stats.ttest_rel(first, second).pvalue))
    assert test.lower
    assert not compare(second, first).lower
    assert not compare([1, 2, 3], [1.5, 1.6, 3.4]).lower


def test_each_frame_is_tested_over_the_scans():
    own = forecasts(1, noise=0.3, slope=0.9)
    expected = stats.ttest_rel([one.predicted for one in own], [one.reference for one in own])
    np.testing.assert_allclose(frame_tests({"model": own})["p"], expected.pvalue)


def test_verdicts_follow_the_better_model():
    good, poor = forecasts(1, noise=0.1), forecasts(2, noise=0.5, slope=0.7)
    for section in (errors_section, agreement_section):
        ahead = verdicts(section({FCDLIF: good, BASELINE: poor}))
        behind = verdicts(section({FCDLIF: poor, BASELINE: good}))
        for text in (text for text in ahead if "in the tail" not in text):
            assert (ahead[text], behind[text]) == ("holds", "does not hold"), text


def test_the_shifted_and_truncated_scans_are_the_papers():
    rows, frames = shift(FRAMES)
    assert rows.tolist() == [0, *range(42)]
    np.testing.assert_array_equal(frames, parse_frames("2x30,24x5,9x20,8x300"))
    rows, frames = truncate(FRAMES)
    assert rows.tolist() == list(range(4, 36))
    assert (frames.start[0], frames.end[-1]) == (45, FRAMES.end[-1] - 30 * 60)


def test_voxel_ki_matches_a_closed_form_and_skips_frames_with_no_blood():
    start, end = np.divide(FRAMES, 60)
    blood = 20 * (np.exp(-0.05 * start) - np.exp(-0.05 * end)) / (end - start)
    ki = np.array([0.0, 0.01, 0.2])
    voxels = ki[:, None] * 20 * (1 - blood) + 0.4 * blood
    np.testing.assert_allclose(voxel_ki(voxels, blood, FRAMES, PlasmaRatio()), ki, rtol=2e-3, atol=1e-5)
    np.testing.assert_allclose(
        voxel_ki(voxels, blood, FRAMES, PlasmaRatio(2.0)), ki / 2, rtol=2e-3, atol=1e-5
    )
    ends_early = np.where(np.arange(42) < 40, blood, np.nan)
    np.testing.assert_allclose(voxel_ki(voxels, ends_early, FRAMES, PlasmaRatio()), ki, rtol=2e-3, atol=1e-5)
    assert np.isnan(voxel_ki(voxels, blood - 0.3, FRAMES, PlasmaRatio())).all()
    assert relative_error(1.25 * ki, ki) == pytest.approx(0.25)


def test_the_target_is_fengs_mean_in_each_frame_also_across_gaps():
    frames = Frames(np.array([0.0, 8, 30, 600]), np.array([8.0, 20, 90, 1000]))

    def feng(time):
        u = max(time - 5, 0) / 60
        return (60 * u - 3) * np.exp(-4 * u) + 2 * np.exp(-0.3 * u) + np.exp(-0.02 * u)

    expected = [integrate.quad(feng, a, b)[0] / (b - a) for a, b in zip(*frames, strict=True)]
    fitted = feng_on_frames(Feng(60.0, 2.0, 1.0, -4.0, -0.3, -0.02, 5.0), frames)
    np.testing.assert_allclose(fitted, expected, rtol=1e-4)


def test_separation_ignores_an_animals_own_frames_and_the_size_of_classes():
    rng = np.random.default_rng(0)
    animals = np.repeat(np.arange(60), 12)
    features = rng.normal(size=(60, 8))[animals] + rng.normal(0, 0.3, (720, 8))
    labels = animals < 15
    assert abs(separation(features, labels, animals)) < 0.15
    assert separation(features + 20 * labels[:, None], labels, animals) == 1
    assert np.isnan(separation(features, np.zeros(720), animals))


@pytest.mark.parametrize(("subjects", "expected"), [("abcdaef", ("abcda", "ef")), ("abcd", ("abc", "d"))])
def test_retraining_is_tested_on_other_animals(subjects, expected):
    cohort = Dataset(None, tuple(SimpleNamespace(subject=subject) for subject in subjects))
    assert tuple("".join(item.subject for item in part.items) for part in few_and_rest(cohort)) == expected
    assert few_and_rest(Dataset(None, cohort.items[:3])) is None
