import numpy as np
import pytest
from scipy.special import erf

from petif_jax.errors import InputError
from petif_jax.frames import parse_frames
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.curves import simulate_curves
from petif_jax.simulate.physiology import Course, draw_physiology
from petif_jax.simulate.truth import true_ki


@pytest.fixture(scope="module")
def animals():
    rng = np.random.default_rng(502)
    return [
        simulate_curves(rng, one) for species in ("mouse", "rat") for one in draw_animals(rng, species, 60)
    ]


def test_the_population_is_wide(animals):
    for values, low, high in (
        ([case.mixing["r_b"] for case in animals], 0.7, 0.95),
        ([case.mixing["S_mb"] for case in animals], 0.04, 0.28),
        ([case.physiology.injection_duration for case in animals], 7, 38),
    ):
        assert min(values) < low and max(values) > high
    for group in (animals[:60], animals[60:]):
        low, high = np.percentile([case.physiology.curves["blood"][-1] for case in group], [5, 95])
        assert high > 3 * low


def test_recovery_follows_the_walls_thickness_and_the_resolution(animals):
    """Against a flat wall under a Gaussian blur, whose middle shows erf(thickness / (2 sqrt(2) sigma))."""
    thickness, fwhm, r_m = (
        np.array([case.mixing[name] for case in animals]) for name in ("wall_thickness", "fwhm", "r_m")
    )
    flat = erf(thickness / (2 * np.sqrt(2) * fwhm / 2.355))
    assert np.corrcoef(flat, r_m)[0, 1] > 0.8 and 0.7 < np.median(r_m / flat) < 1


def test_a_depot_delays_the_dose_and_death_stops_it(mice):
    usual, missed, dead = (
        draw_physiology(np.random.default_rng(0), mice[0].animal, mice[0].scan.frames, course=course).curves
        for course in (Course(), Course(missed_share=0.5, absorption=1e9), Course(death=1500))
    )
    np.testing.assert_allclose(missed["blood"], usual["blood"] / 2, rtol=1e-3, atol=1e-6)
    np.testing.assert_array_equal(dead["liver"][:2999], usual["liver"][:2999])
    assert np.ptp(dead["myocardium"][3001:]) == 0


def test_the_walls_patlak_slope_is_its_ki_less_what_k4_releases(animals):
    truths = [true_ki(case.physiology, case.scan) for case in animals]
    ratios = np.array([truth["Ki_corrected"] / truth["Ki"] for truth in truths])
    trapped = np.array([case.physiology.rates["myocardium"][3] < 5e-4 for case in animals])
    np.testing.assert_allclose(np.median(ratios[trapped]), 1, atol=0.03)
    assert np.median(ratios[~trapped]) < np.median(ratios[trapped])


def test_the_right_ventricle_sees_the_bolus_first(animals):
    for curves in (case.physiology.curves for case in animals):
        rv, lv = (np.argmax(curves[name] > 0.1 * curves["blood"].max()) for name in ("rv", "blood"))
        assert rv <= lv


def test_the_rat_study_has_the_papers_design():
    rats = draw_animals(np.random.default_rng(0), "rat", 52, longitudinal=True)
    assert len({rat.scan for rat in rats}) == 364
    assert len({(rat.strain, rat.scanner, rat.age) for rat in rats}) == 2 * 2 * 7
    assert sum(rat.strain == "SHR" for rat in rats) == 26 * 7


def test_frames_that_end_before_the_injection_are_refused(mice):
    with pytest.raises(InputError, match="when the injection is due"):
        simulate_curves(np.random.default_rng(0), mice[0].animal, frames=parse_frames("1x300"))
