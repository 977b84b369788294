import numpy as np
import pytest
from scipy.integrate import solve_ivp

from petif_jax.errors import InputError
from petif_jax.frames import Frames, parse_frames
from petif_jax.kinetics.ki_intervals import frame_means, with_draws
from petif_jax.kinetics.models import MODELS
from petif_jax.kinetics.models.logan import logan_map
from petif_jax.kinetics.models.shape import Tissues
from petif_jax.kinetics.patlak import late_frames
from petif_jax.kinetics.sampled import Input, responses

FRAMES = parse_frames("1x30,18x5,9x20,11x300")
TIME = 30 + np.append(0, np.geomspace(1, 3600, 90))
CURVE = np.append(0, 8 * np.exp(-(TIME[1:] - 30) / 20) + 2 * np.exp(-TIME[1:] / 1500))
BLOOD = Input(TIME, CURVE, 1.2 * CURVE)
TRUTH = {
    "one-tissue": {"K1": 0.3, "k2": 0.1, "vB": 0.05, "VT": 3.0},
    "two-tissue": {"K1": 0.3, "k2": 0.4, "k3": 0.12, "k4": 0.06, "vB": 0.05, "VT": 2.25},
    "two-tissue-irreversible": {"K1": 0.7, "k2": 1.2, "k3": 0.2, "vB": 0.1, "Ki": 0.1},
}


def by_ode(K1, k2, k3=0.0, k4=0.0, vB=0.0, delay=0.0, **_):
    def change(t, state):
        free, bound, _ = state
        blood, plasma = (np.interp(60 * t - delay, TIME, curve) for curve in BLOOD[1:])
        exchange = k3 * free - k4 * bound
        return K1 * plasma - k2 * free - exchange, exchange, (1 - vB) * (free + bound) + vB * blood

    edges = np.append(0, FRAMES.end) / 60
    area = solve_ivp(change, edges[[0, -1]], [0, 0, 0], t_eval=edges, rtol=1e-7, atol=1e-9, max_step=0.1).y[2]
    return np.diff(area) / np.diff(edges)


def tissues(values, *, draws=CURVE[None], delays=(0.0,), frames=FRAMES, reversible=False):
    values, inputs = np.atleast_2d(values), with_draws(BLOOD, draws)
    means, late = frame_means(inputs, frames), late_frames(frames, 600)
    return Tissues(values, frames, late, inputs, means, np.array(delays), np.zeros(len(values)), reversible)


def noisy(curve, count):
    spread = 0.02 * np.sqrt(np.maximum(curve, 0) * curve.max() * 300 / FRAMES.duration)
    return curve + spread * np.random.default_rng(count).normal(size=(count, curve.size))


def coverage(fits, name, truth):
    return np.mean([f.values[f"{name}_low"] <= truth <= f.values.get(f"{name}_high", np.inf) for f in fits])


@pytest.mark.parametrize("name", TRUTH)
def test_a_compartment_model_follows_its_equations_and_its_intervals_cover(name):
    model, truth = MODELS[name], TRUTH[name]
    curve = by_ode(**truth)
    np.testing.assert_allclose(model.predict(truth, responses(BLOOD, FRAMES)), curve, rtol=1e-3, atol=1e-4)
    exact, *fits = model.fit(tissues([curve, *noisy(curve, 199)]))
    assert not exact.findings and set(model.UNITS) <= set(exact.values)
    for parameter, value in truth.items():
        assert exact.values[parameter] == pytest.approx(value, rel=0.01)
        assert coverage(fits, parameter, value) >= 0.9
    spread = np.std([fit.values["K1"] for fit in fits])
    assert np.median([fit.values["K1_high"] - fit.values["K1_low"] for fit in fits]) < 2 * 3.92 * spread


def test_two_tissue_fit_recovers_a_mouse_liver_and_a_brain_with_their_delay():
    truth = np.array([[2.2, 2.6, 0.02, 0.006, 0.25], [0.22, 0.48, 0.06, 0.025, 0.04]])
    fits = MODELS["two-tissue"].fit(tissues([by_ode(*row, delay=4) for row in truth], delays=(-4, 0, 4)))
    found = [[fit.values[name] for name in ("K1", "k2", "k3", "k4", "vB")] for fit in fits]
    np.testing.assert_allclose(found, truth, rtol=0.02)


def test_an_uncertain_input_widens_what_scales_with_it():
    draws = CURVE * np.random.default_rng(0).normal(1, 0.1, (128, 1))
    scan = tissues(by_ode(K1=0.3, k2=0.1), draws=draws)
    values = MODELS["one-tissue"].fit(scan)[0].values | MODELS["logan"].fit(scan)[0].values
    for name, width in {"K1": 0.4, "VT": 0.4, "VT_logan": 0.4, "k2": 0}.items():
        assert (values[f"{name}_high"] - values[f"{name}_low"]) / values[name] == pytest.approx(
            width, abs=0.08
        )
    assert "K1_low" not in MODELS["one-tissue"].fit(tissues(scan.values, draws=None))[0].values


def test_the_graphical_models_give_back_what_they_predict():
    for name, truth in {
        "patlak": {"Ki_patlak": 0.03, "intercept": 0.5},
        "logan": {"VT_logan": 3.0, "intercept": -10.0},
    }.items():
        (fit,) = MODELS[name].fit(tissues(MODELS[name].predict(truth, responses(BLOOD, FRAMES))))
        assert {key: fit.values[key] for key in truth} == pytest.approx(truth, rel=0.02) and not fit.findings


def test_logan_covers_the_distribution_volume_and_its_map_is_the_regions_slope():
    values = noisy(by_ode(K1=0.3, k2=0.1), 200)
    scan = tissues(values)
    fits = MODELS["logan"].fit(scan)
    assert 0.9 <= coverage(fits, "VT_logan", 3.0) < 1
    image = np.vstack([values[:22], 0 * values[:1], np.nan * values[:1]]).reshape(2, 3, 4, -1)
    found = logan_map(image, scan.means.area[0], FRAMES, scan.late).ravel()
    np.testing.assert_allclose(
        found, [*(fit.values["VT_logan"] for fit in fits[:22]), np.nan, np.nan], rtol=1e-5
    )


def test_logan_bridges_a_gap_and_refuses_a_late_start():
    curve, kept = by_ode(K1=0.3, k2=0.1), np.arange(FRAMES.start.size) != 31
    (fit,) = MODELS["logan"].fit(tissues(curve[kept], frames=Frames(*(times[kept] for times in FRAMES))))
    assert fit.values["VT_logan"] == pytest.approx(3, rel=0.01)
    with pytest.raises(InputError, match="misses its start"):
        MODELS["logan"].fit(tissues(curve[28:], frames=Frames(*(times[28:] for times in FRAMES))))


@pytest.mark.parametrize(
    ("name", "rates", "code"),
    [
        ("logan", {"K1": 0.3, "k2": 0.4, "k3": 0.2}, "vt_not_determined"),
        ("logan", {"K1": 0.3, "k2": 0.3, "k3": 0.03, "k4": 0.015}, "curved_logan"),
        ("two-tissue", {"K1": 0.3, "k2": 0.4, "k3": 0.2}, "vt_not_determined"),
        ("one-tissue", {"K1": 0.3, "k2": 0.3, "k3": 0.03, "k4": 0.015}, "poor_fit"),
    ],
)
def test_a_vt_that_would_mislead_has_a_status(name, rates, code):
    (fit,) = MODELS[name].fit(tissues(by_ode(**rates) * np.resize([1.003, 0.997], 39), reversible=True))
    assert code in [finding.code.key for finding in fit.findings]
