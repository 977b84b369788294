import numpy as np
import pytest
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.metrics import r2_score

from petif_jax import metrics
from petif_jax.frames import MOUSE_SCHEDULE, parse_frames

FRAMES = parse_frames(MOUSE_SCHEDULE)
BLOOD = 8 * np.exp(-FRAMES.middle / 60) + 2 * np.exp(-FRAMES.middle / 2000)


@pytest.mark.parametrize("slope", [0.3, -1.0, 4.0])
def test_statistics_agree_with_scipy_and_scikit_learn(slope):
    rng = np.random.default_rng(0)
    x = rng.normal(2, 1, 50)
    y = slope * x + rng.normal(0.5, 0.4, 50)
    pair = np.append(y, 99), np.append(x, np.nan)
    assert metrics.pearson_r(*pair) == pytest.approx(stats.pearsonr(y, x).statistic)
    assert metrics.r_squared(*pair) == pytest.approx(r2_score(x, y))
    assert metrics.paired_t_test(*pair) == pytest.approx(tuple(stats.ttest_rel(y, x)))
    run, rise = PCA(1).fit(np.c_[x, y]).components_[0]
    assert metrics.orthogonal_regression(*pair) == pytest.approx(
        (rise / run, y.mean() - rise / run * x.mean())
    )


@pytest.mark.parametrize("values", [[], [1.0], [1.0, 1.0, 1.0]])
def test_an_undefined_statistic_is_nan_without_a_warning(values):
    assert np.isnan([metrics.pearson_r(values, values), *metrics.paired_t_test(values, values)]).all()


def test_phases_are_the_papers():
    assert np.bincount(metrics.phase_of(FRAMES)).tolist() == [25, 9, 8]


def test_a_curve_that_is_a_quarter_too_high():
    errors = metrics.curve_errors(1.25 * BLOOD, BLOOD, FRAMES)
    assert [errors[name] for name in ("auc_error", "peak_error", "ki_error")] == pytest.approx(
        [0.25, 0.25, -0.2], abs=1e-4
    )
    assert errors["mse"] == pytest.approx(np.mean(BLOOD**2) / 16)
    assert errors["bias_tail"] == pytest.approx(BLOOD[-8:].mean() / 4)


def test_ki_error_matches_a_patlak_plot_drawn_by_hand():
    wrong = BLOOD + 0.4 * (FRAMES.middle > 300)

    def area(curve):
        return (np.cumsum(curve * FRAMES.duration) - curve * FRAMES.duration / 2) / 60

    tissue, late = 0.1 * area(BLOOD) + 0.3 * BLOOD, FRAMES.middle >= 600
    slope = np.polyfit((area(wrong) / wrong)[late], (tissue / wrong)[late], 1)[0]
    assert metrics.ki_error(wrong, BLOOD, FRAMES, tissue=tissue) == pytest.approx(slope / 0.1 - 1, abs=0.003)


def test_frames_without_blood_are_left_out():
    errors = metrics.curve_errors(BLOOD + 1, np.where(FRAMES.middle < 330, BLOOD, np.nan), FRAMES)
    assert errors["mse"] == pytest.approx(1)
    assert np.isnan([errors["mse_tail"], errors["ki_error"]]).all()


def test_shapes_never_broadcast():
    with pytest.raises(ValueError, match="cannot pair"):
        metrics.mse(np.ones((3, 1)), np.ones(3))
