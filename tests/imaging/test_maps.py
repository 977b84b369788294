import numpy as np
import pytest
from scipy.integrate import solve_ivp

from experiments.benchmarks.maps import scipy_fits
from petif_jax.errors import InputError
from petif_jax.frames import MOUSE_SCHEDULE, parse_frames
from petif_jax.kinetics.maps import (
    INDEPENDENT_FRAMES,
    MOST_BLOOD,
    RATE_PRIOR,
    Status,
    frame_weights,
    patlak_map,
    two_tissue_map,
)
from petif_jax.kinetics.sampled import Input, region_curve, responses
from petif_jax.kinetics.two_tissue import Rates
from petif_jax.quantify.image_maps import make_maps
from petif_jax.scan import Image

FRAMES = parse_frames(MOUSE_SCHEDULE)
LATE = FRAMES.middle >= 600
TIME = np.array([30.0, 45, 60, 90, 200, 600, 1500, 2730])
WHOLE_BLOOD = np.array([0, 16, 7, 4, 2.6, 1.5, 0.9, 0.6])
BLOOD = Input(TIME, WHOLE_BLOOD, WHOLE_BLOOD * np.linspace(1.5, 1.2, 8))


@pytest.fixture(scope="module")
def table():
    return responses(BLOOD, FRAMES)


def ode_curve(k1, k2, k3, vb):
    def slopes(time, state):
        blood, plasma = (np.interp(time, TIME, values) for values in BLOOD[1:])
        free, bound, _ = state
        return (k1 * plasma - (k2 + k3) * free) / 60, k3 * free / 60, (1 - vb) * (free + bound) + vb * blood

    edges = np.append(0, FRAMES.end)
    area = solve_ivp(slopes, edges[[0, -1]], np.zeros(3), t_eval=edges, rtol=1e-8, atol=1e-9, max_step=10).y[
        2
    ]
    return np.diff(area) / FRAMES.duration


def noisy_curves(table, count):
    rng = np.random.default_rng(0)
    k1, k2, k3, vb = rng.uniform((0, 0.1, 0, 0), (1.2, 2, 0.2, 0.6), (count, 4)).T
    clean = np.asarray(region_curve(table, Rates(k1, k2, k3), vb))
    return np.float32(clean + rng.normal(size=clean.shape) * 2 * np.sqrt(np.abs(clean) / FRAMES.duration))


@pytest.mark.parametrize("true", [(0.7, 0.9, 0.25, 0.3), (0.05, 0.25, 0.02, 0.02), (1.5, 3.0, 0.02, 0.2)])
def test_the_rates_of_an_ode_solution_are_recovered(table, true):
    maps = two_tissue_map(ode_curve(*true)[None], table, FRAMES)
    np.testing.assert_allclose(np.ravel(maps[:4]), true, rtol=5e-3)
    assert maps.Ki[0] == pytest.approx(true[0] * true[2] / (true[1] + true[2]), rel=2e-3)
    assert maps.status[0] == Status.FITTED


def test_the_fit_is_no_less_probable_than_scipys(table):
    curves = noisy_curves(table, 150)
    curves[:30] = np.random.default_rng(1).normal(0.1, 1, (30, 42))  # air, whose fits end on bounds
    fits = np.array(
        [np.transpose(two_tissue_map(curves, table, FRAMES)[:4]), scipy_fits(curves, BLOOD, FRAMES)]
    )
    k1, k2, k3, vb = np.moveaxis(fits, -1, 0)
    misfit = np.asarray(region_curve(table, Rates(k1, k2, k3), vb)) - curves
    z = np.log(np.where(k1 > 0, k2 + k3, RATE_PRIOR[0]) / RATE_PRIOR[0]) / RATE_PRIOR[1]
    ours, theirs = np.sum((misfit * frame_weights(FRAMES)) ** 2, axis=-1) * np.exp(z**2 / INDEPENDENT_FRAMES)
    assert np.all(ours <= 1.001 * theirs)
    assert np.all(fits[0] >= 0)


def test_a_wall_that_traps_nearly_all_keeps_its_ki_despite_k4(table):
    clean = np.asarray(region_curve(table, Rates(0.35, 0.6, 0.75, 0.008), 0.25))
    curves = clean + np.random.default_rng(0).normal(size=(200, 42)) * 2 * np.sqrt(
        clean.clip(0) / FRAMES.duration
    )
    maps = two_tissue_map(curves, table, FRAMES)
    assert np.mean(maps.status == Status.AT_BOUND) < 0.05
    assert np.quantile(maps.Ki, 0.05) > 0.7 * 0.35 * 0.75 / 1.35


def test_patlak_is_the_straight_line_fit(table):
    data = noisy_curves(table, 60).reshape(3, 4, 5, -1)
    plasma, area = np.asarray(table.plasma)[LATE], np.asarray(table.area)[LATE]
    expected = np.polyfit(area / plasma, (data[..., LATE] / plasma).reshape(60, -1).T, 1).reshape(2, 3, 4, 5)
    for stored in (data, np.asfortranarray(data), np.repeat(data, 2, axis=0)[::2]):
        np.testing.assert_allclose(patlak_map(stored, table, LATE), expected, rtol=1e-3, atol=1e-5)


def test_patlak_refuses_an_input_that_reaches_zero(table):
    with pytest.raises(InputError, match="not positive"):
        patlak_map(np.ones((2, 42)), table._replace(plasma=np.zeros(42)), LATE)


@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_a_voxel_with_no_number_affects_only_itself(table, fault):
    data = np.asfortranarray(noisy_curves(table, 3000).reshape(10, 20, 15, -1))  # more than one chunk
    clean = make_maps(Image(frames=FRAMES, unit="SUV", data=data, affine=np.eye(4)), BLOOD, t_star=600)
    data[3, 4, 5, -2] = fault
    maps = make_maps(Image(frames=FRAMES, unit="SUV", data=data, affine=np.eye(4)), BLOOD, t_star=600)
    for name, item in maps.items():
        assert np.argwhere(item.values != clean[name].values).tolist() == [[3, 4, 5]]
        assert item.values[3, 4, 5] == Status.MISSING if name == "status" else np.isnan(item.values[3, 4, 5])


def test_air_and_pure_blood_are_marked(table):
    maps = two_tissue_map(np.array([np.zeros(42), -np.ones(42), 1.3 * table.whole_blood]), table, FRAMES)
    assert maps.status.tolist() == [Status.NO_UPTAKE, Status.NO_UPTAKE, Status.AT_BOUND]
    assert maps.vB == pytest.approx([0, 0, MOST_BLOOD])
    assert np.isfinite(maps[:5]).all()


def test_maps_do_not_depend_on_the_unit(table):
    def maps(scale):
        data = scale * noisy_curves(table, 24).reshape(2, 3, 4, -1)
        blood = Input(TIME, scale * BLOOD.whole_blood, scale * BLOOD.plasma)
        image = Image(frames=FRAMES, unit="any", data=data, affine=np.eye(4))
        return make_maps(image, blood, t_star=600, glucose=8, lumped_constant=0.5)

    suv, becquerel = maps(1), maps(4e5)
    for name in ("ki", "intercept", "two_tissue_Ki", "two_tissue_K1"):
        np.testing.assert_allclose(becquerel[name].values, suv[name].values, rtol=5e-3, atol=1e-4)
    np.testing.assert_allclose(suv["mrglu"].values, 1600 * suv["ki"].values, rtol=1e-5)
