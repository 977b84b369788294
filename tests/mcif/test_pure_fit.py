import os
import subprocess
import sys
from dataclasses import replace

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import minimize

from petif_jax import io, mcif
from petif_jax.frames import parse_frames
from petif_jax.kinetics.patlak import patlak
from petif_jax.kinetics.solver import least_squares, linearize
from petif_jax.quantify import quantify
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.curves import simulate_curves


@pytest.fixture(scope="module")
def mixed_scans():
    """Other organs, schedules and units in each."""
    rng = np.random.default_rng(506)
    usual, heart, fine = (
        simulate_curves(rng, rat, frames=frames)
        for rat, frames in zip(
            draw_animals(rng, "rat", 3), (None, None, parse_frames("24x5,8x60,10x300")), strict=True
        )
    )
    muscle = fine.physiology.frame_means("muscle", fine.scan.frames)
    return [
        replace(usual.scan, values=usual.scan.values * 4e5, unit="Bq/mL", to_suv=1 / 4e5),
        replace(heart.scan, regions=heart.scan.regions[:2], values=heart.scan.values[:2]),
        replace(
            fine.scan, regions=(*fine.scan.regions, "Muscle"), values=np.vstack([fine.scan.values, muscle])
        ),
    ]


@pytest.mark.slow
def test_a_stack_of_mixed_scans_gives_each_scans_own_fit(mixed_scans):
    posterior = jax.jit(jax.vmap(mcif.solve))(mcif.stack([mcif.prepare(scan, "rat") for scan in mixed_scans]))
    assert posterior.whole_blood.shape == (3, 48) and posterior.converged.all()
    for scan, curve in zip(mixed_scans, np.asarray(posterior.whole_blood), strict=True):
        alone = mcif.fit_mcif(scan, "rat").whole_blood
        np.testing.assert_allclose(curve[: alone.size], alone, rtol=0.01, atol=2e-3 * alone.max())
        assert not curve[alone.size :].any()


@pytest.mark.slow
def test_the_gradient_of_a_stack_matches_finite_differences(mixed_scans):
    problems = mcif.stack([mcif.prepare(scan, "rat") for scan in mixed_scans])

    @jax.jit
    def late_blood(problems):
        return jnp.log(jax.vmap(mcif.solve)(problems).whole_blood[:, 18]).sum()

    def with_lv(step):
        return problems._replace(
            values=problems.values * (1 + step * np.eye(5, dtype=np.float32)[0, :, None])
        )

    def with_total(step):
        prior = problems.priors["pool_total"]
        return problems._replace(
            priors=problems.priors | {"pool_total": prior._replace(centre=prior.centre + step)}
        )

    gradient = jax.jit(jax.grad(late_blood))(problems)
    chex.assert_tree_all_finite(gradient)
    slopes = np.sum(gradient.values[:, 0] * problems.values[:, 0]), gradient.priors["pool_total"].centre.sum()
    for slope, moved in zip(slopes, (with_lv, with_total), strict=True):
        assert slope == pytest.approx(
            float(late_blood(moved(0.02)) - late_blood(moved(-0.02))) / 0.04, rel=0.1
        )


@pytest.mark.slow
def test_the_mode_and_the_sampler_agree_with_the_public_density(mice):
    problem = mcif.prepare(mice[0].scan, "mouse")
    posterior = mcif.solve(problem)
    density = jax.jit(jax.value_and_grad(lambda point: -mcif.log_density(point, problem, posterior.weights)))

    def whitened(normals):
        value, gradient = density(posterior.point + normals.astype(np.float32) @ posterior.point_spread)
        return float(value), np.asarray(posterior.point_spread @ gradient, float)

    start = np.random.default_rng(0).normal(0, 0.1, posterior.point.size)
    assert minimize(whitened, start, jac=True).fun == pytest.approx(
        float(density(posterior.point)[0]), abs=0.05
    )

    points = mcif.sample(jax.random.key(0), posterior, 2000)
    np.testing.assert_array_equal(points, mcif.sample(jax.random.key(0), posterior, 2000))
    late = jax.jit(jax.vmap(lambda point: mcif.predict_at(point, problem).whole_blood[-8]))(points)
    relative = posterior.spread.curves.whole_blood[:, -8] / posterior.mode.curves.whole_blood[-8]
    assert np.log(late).std() == pytest.approx(np.linalg.norm(relative), rel=0.25)


@pytest.mark.slow
class TestVariants(chex.TestCase):
    """The core gives one answer with and without jit, on host and device arrays."""

    @chex.variants(with_jit=True, without_jit=True, with_device=True, without_device=True)
    def test_patlak(self):
        plasma, area = np.exp(-np.arange(8) / 6), 6 * (1 - np.exp(-np.arange(8) / 6))
        line = self.variant(patlak)(0.03 * area + 0.4 * plasma, plasma, area, np.arange(8) > 2)
        chex.assert_trees_all_close((line.Ki, line.intercept), (0.03, 0.4), rtol=1e-3)

    @chex.variants(with_jit=True, without_jit=True)
    def test_solver(self):
        rosenbrock = linearize(lambda x, _: jnp.stack([10 * (x[1] - x[0] ** 2), 1 - x[0]]))
        solution = self.variant(lambda start: least_squares(rosenbrock, start))(jnp.array([-1.2, 1.0]))
        chex.assert_trees_all_close(solution.parameters, jnp.ones(2), atol=1e-3)

    @chex.variants(with_jit=True, without_jit=True)
    def test_fit(self):
        rng = np.random.default_rng(507)
        scan = simulate_curves(rng, draw_animals(rng, "mouse", 1)[0]).scan
        problem = mcif.prepare(scan, "mouse")
        found = self.variant(mcif.solve)(problem).whole_blood[:42]
        chex.assert_trees_all_close(found, mcif.fit_mcif(scan, "mouse").whole_blood, rtol=0.01, atol=0.01)
        with pytest.raises(AssertionError, match="Chex"):
            self.variant(mcif.predict_at)(jnp.zeros(3), problem)


@pytest.mark.slow
def test_float64_gives_the_same_ki(mice, tmp_path):
    io.write_curves(tmp_path / "scan.tsv", mice[0].scan)
    script = """
from petif_jax import io, mcif, quantify
scan = io.read_scan("scan.tsv")
assert mcif.solve(mcif.prepare(scan, "mouse")).whole_blood.dtype == "float64"
print(quantify.quantify(scan, species="mouse").kinetics["Ki_patlak"][1])
"""
    environment = os.environ | {"JAX_ENABLE_X64": "1"}
    found = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    expected = quantify(mice[0].scan, species="mouse").kinetics["Ki_patlak"][1]
    assert float(found) == pytest.approx(float(expected), rel=0.01)
