"""Forward models in float32 against SciPy's ODE solver in float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm

from petif_jax.frames import MOUSE_SCHEDULE, RAT_SCHEDULE, Frames, parse_frames
from petif_jax.kinetics.exponentials import convolve_exponentials
from petif_jax.kinetics.inputs import Feng, Injection, feng_curve, feng_term_means, injection_curve
from petif_jax.kinetics.sampled import Input, region_curve, responses, through_frames
from petif_jax.kinetics.two_tissue import Rates, impulse_response

FRAMES = parse_frames(RAT_SCHEDULE)
FENG = Feng(90.0, 2.5, 1.2, -5.0, -0.3, -0.015, 11.0)
RATES = {
    "reversible": (0.22, 0.48, 0.06, 0.025),
    "irreversible": (0.8, 1.2, 0.3, 0.0),
    "fast": (3.0, 9.0, 2.0, 0.001),
    "tissue rates meet": (0.5, 0.2, 0.0, 0.2),
    "tissue rate meets the input's": (0.5, 4.0, 1.0, 0.0),
    "all vanish": (0.5, 0.0, 0.0, 0.0),
}


def feng_reference(t):
    u = np.maximum(t - FENG.tau, 0) / 60
    a1, a2, a3, l1, l2, l3, _ = FENG
    return (a1 * u - a2 - a3) * np.exp(l1 * u) + a2 * np.exp(l2 * u) + a3 * np.exp(l3 * u)


def integrate(slope, size, times, kinks):
    """The state at `times`, restarting at every kink."""
    stops, states = np.unique(np.concatenate([[0], times, kinks])), [np.zeros(size)]
    for span in zip(stops[:-1], stops[1:], strict=True):  # noqa: RUF007
        states.append(solve_ivp(slope, span, states[-1], "DOP853", rtol=1e-10, atol=1e-12).y[:, -1])
    return np.array(states)[np.searchsorted(stops, times)]


def ode_frame_means(curve, kinks, rates, frames=FRAMES):
    """Frame means of the input and of the tissue."""
    k1, k2, k3, k4 = np.array(rates) / 60

    def slope(t, y):
        return [k1 * curve(t) - (k2 + k3) * y[0] + k4 * y[1], k3 * y[0] - k4 * y[1], curve(t), y[0] + y[1]]

    start, end = np.split(integrate(slope, 4, np.concatenate(frames), kinks)[:, 2:], 2)
    return ((end - start) / frames.duration[:, None]).T


@jax.jit
def feng_tissue(rates):
    amplitudes, decay = impulse_response(Rates(*rates))
    return amplitudes @ (FENG.amplitudes @ feng_term_means(FENG.rates, FENG.tau, np.unique(FRAMES), decay))


KNOTS = np.array([11, 15, 21, 30, 55, 100, 250, 700, 1500, 2600, 3400.0])
SAMPLED = Input(KNOTS, feng_reference(KNOTS), feng_reference(KNOTS))


def sampled_reference(t):
    return np.interp(t, KNOTS, SAMPLED.plasma)


@jax.jit
def sampled_tissue(rates):
    return region_curve(responses(SAMPLED, FRAMES), Rates(*rates))


MODELS = {"feng": (feng_tissue, feng_reference), "sampled": (sampled_tissue, sampled_reference)}


@pytest.mark.parametrize("case", RATES)
@pytest.mark.parametrize("model", MODELS)
def test_tissue_matches_the_ode(model, case):
    ours, curve = MODELS[model]
    _, expected = ode_frame_means(curve, KNOTS, RATES[case])
    np.testing.assert_allclose(ours(jnp.array(RATES[case])), expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    "case", ["irreversible", "tissue rates meet", "tissue rate meets the input's", "all vanish"]
)
@pytest.mark.parametrize("model", MODELS)
def test_gradients_match_the_ode_where_rates_meet_or_vanish(model, case):
    ours, curve = MODELS[model]
    rates = np.array(RATES[case])
    expected = [
        (ode_frame_means(curve, KNOTS, rates + h)[1] - ode_frame_means(curve, KNOTS, rates - h)[1]).sum()
        / 2e-5
        for h in 1e-5 * np.eye(4)
    ]
    gradient = jax.grad(lambda x: ours(x).sum())(jnp.array(rates))
    np.testing.assert_allclose(gradient, expected, rtol=5e-3, atol=1e-3 * np.abs(expected).max())


def test_feng_blood_matches_the_ode():
    expected, _ = ode_frame_means(feng_reference, KNOTS, RATES["fast"])
    ours = FENG.amplitudes @ jax.jit(feng_term_means)(FENG.rates, FENG.tau, np.unique(FRAMES))
    np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(feng_curve(FENG, FRAMES.end), feng_reference(FRAMES.end), rtol=1e-5, atol=1e-6)


def test_blood_volume_delay_and_gaps():
    frames = parse_frames(MOUSE_SCHEDULE)
    frames = Frames(frames.start, frames.end - 1.5)
    blood, tissue = ode_frame_means(
        lambda t: sampled_reference(t - 27), KNOTS + 27, RATES["reversible"], frames
    )
    table = responses(SAMPLED._replace(plasma=1.2 * SAMPLED.plasma), frames, 27.0)
    ours = region_curve(table, Rates(*RATES["reversible"]), 0.2)
    np.testing.assert_allclose(ours, 0.8 * 1.2 * tissue + 0.2 * blood, rtol=1e-4, atol=1e-6)


def test_injection_matches_the_ode_with_a_rate_that_vanishes_and_one_that_meets_the_dispersion():
    amplitudes, rates = np.array([20, 3, 1, 0.3]), np.array([15, 0.8, 0.03, 0])
    injection = Injection(12.0, 6.0, 4.0, amplitudes, rates)

    def slope(t, y):
        return [((12 < t < 18) / 6 - y[0]) / 4, *(y[0] - rates / 60 * y[1:])]

    expected = integrate(slope, 5, FRAMES.end, [12, 18])[:, 1:] @ amplitudes
    np.testing.assert_allclose(
        jax.jit(injection_curve)(injection, FRAMES.end), expected, rtol=1e-4, atol=1e-6
    )
    gradient = jax.jit(jax.grad(lambda i: injection_curve(i, FRAMES.end).sum()))(injection)
    assert all(np.isfinite(part).all() for part in gradient)


def test_convolved_exponentials_match_a_matrix_exponential():
    rng = np.random.default_rng(0)
    rates = 10 ** rng.uniform(-3, 1.3, (300, 1)) * (1 + 10 ** rng.uniform(-8, 1, (300, 3)))
    rates *= rng.random(rates.shape) > 0.15
    time = 10 ** rng.uniform(-2, 1.8, 300)
    expected = [expm((np.eye(4, k=1) - np.diag([0, *r])) * t)[0, 3] for r, t in zip(rates, time, strict=True)]
    ours = jax.jit(lambda r, t: convolve_exponentials(list(r), t, integrals=1))(rates.T, time)
    np.testing.assert_allclose(ours, expected, rtol=2e-5)


def test_a_curve_through_frames_keeps_their_means():
    values = ode_frame_means(feng_reference, KNOTS, RATES["fast"])[0]
    time, curve = through_frames(FRAMES, values)
    assert curve.min() > -1e-12
    np.testing.assert_allclose(
        responses(Input(time, curve, curve), FRAMES).plasma, values, rtol=2e-3, atol=1e-3
    )
