import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize
import scipy.stats

from petif_jax.compute import in_chunks
from petif_jax.errors import InputError
from petif_jax.frames import MOUSE_SCHEDULE, parse_frames
from petif_jax.kinetics.patlak import glucose_rate, late_frames, patlak, patlak_ki
from petif_jax.kinetics.plasma import plasma_over_blood
from petif_jax.kinetics.sampled import Input, region_curve, responses
from petif_jax.kinetics.solver import least_squares, linearize
from petif_jax.kinetics.two_tissue import Rates
from petif_jax.tracer import FDG

FRAMES = parse_frames(MOUSE_SCHEDULE)
TIME = 30 + np.append(0, np.geomspace(1, 2700, 90))
CURVE = np.append(0, 8 * np.exp(-(TIME[1:] - 30) / 20) + 2 * np.exp(-TIME[1:] / 1500))
BLOOD = Input(TIME, CURVE, CURVE)


@pytest.mark.parametrize("size", [4, 12])
def test_solver_matches_scipy_on_bounded_linear_problems(size):
    rng = np.random.default_rng(size)
    matrices, targets = rng.normal(size=(20, 30, size)), 3 * rng.normal(size=(20, 30))
    linearized = linearize(lambda x, problem: problem[0] @ x - problem[1])
    solve = jax.vmap(
        lambda *problem: least_squares(linearized, jnp.zeros(size), problem, lower=-0.3, upper=0.5)
    )
    ours = in_chunks(jax.jit(solve), matrices, targets, size=8)
    theirs = [
        scipy.optimize.lsq_linear(*problem, (-0.3, 0.5)) for problem in zip(matrices, targets, strict=True)
    ]
    assert ours.converged.all()
    np.testing.assert_allclose(ours.cost, [fit.cost for fit in theirs], rtol=1e-4)
    np.testing.assert_allclose(ours.parameters, [fit.x for fit in theirs], atol=0.02)


def test_solver_follows_a_curved_valley_and_does_not_call_nan_converged():
    rosenbrock = linearize(lambda x, shift: jnp.stack([10 * (x[1] - x[0] ** 2), shift - x[0]]))
    solved = jax.vmap(lambda shift: least_squares(rosenbrock, jnp.array([-1.2, 1]), shift))(
        jnp.array([1, np.nan])
    )
    np.testing.assert_allclose(solved.parameters[0], 1, atol=1e-3)
    assert solved.converged.tolist() == [True, False]


def test_patlak_matches_linear_regression():
    table, late = responses(BLOOD, FRAMES), late_frames(FRAMES, 600)
    tissue = 0.05 * table.area + 0.4 * table.plasma + np.random.default_rng(0).normal(0, 0.05, late.size)
    expected = scipy.stats.linregress(
        table.area[late] / table.plasma[late], tissue[late] / table.plasma[late]
    )
    ours = patlak(tissue, table.plasma, table.area, late)
    np.testing.assert_allclose(ours, [expected.slope, expected.intercept, expected.stderr], rtol=1e-3)


def test_patlak_of_a_trapped_tracer_is_its_net_influx():
    rates = Rates(0.7, 1.2, 0.25)
    tissue = region_curve(responses(BLOOD, FRAMES), rates)
    assert patlak_ki(tissue, BLOOD, FRAMES) == pytest.approx(0.7 * 0.25 / 1.45, rel=1e-3)
    assert rates.Ki == pytest.approx(0.7 * 0.25 / 1.45)


def test_too_few_late_frames_are_refused():
    with pytest.raises(InputError, match="too few late frames: 2"):
        late_frames(FRAMES, 2000)


def test_published_conversions():
    seconds = np.array([-30.0, 0.0, 600.0])
    mouse, rat = (plasma_over_blood(FDG.plasma_ratio(name), seconds) for name in ("mouse", "rat"))
    np.testing.assert_allclose(mouse, [1.551, 1.551, 0.386 * np.exp(-1.91) + 1.165])
    np.testing.assert_allclose(rat[2], 0.51 * 2 ** (-10 / 4.79) + 0.3 * 2 ** (-10 / 337) + 0.8)
    assert glucose_rate(0.024, glucose=7.5, lumped_constant=0.6) == pytest.approx(30)
