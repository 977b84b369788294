"""Sets the fit's normal approximation beside Hamiltonian Monte Carlo on the same log density.

python -m experiments.normal_approximation [--animals=10] [--seed=2027]      about 3 minutes; needs blackjax
"""

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from absl import app, flags
from jax import Array

from experiments.accuracy import SPECIES, simulate
from petif_jax import mcif
from petif_jax.kinetics.patlak import T_STAR, patlak
from petif_jax.simulate.truth import true_ki

_STEP, _LEAPS, _SAMPLES, _WARM_UP = 0.06, 25, 1200, 100


@jax.jit
def chain(key: Array, problem: mcif.Problem, posterior: mcif.Posterior) -> tuple[Array, Array]:
    """Plasma at the input's knots for each sample, and the share of steps that were accepted."""

    def point(normals: Array) -> Array:
        return posterior.point + normals @ posterior.point_spread

    def density(normals: Array) -> Array:
        return mcif.log_density(point(normals), problem, posterior.weights)

    kernel = blackjax.hmc.build_kernel()

    def step(state: blackjax.mcmc.hmc.HMCState, key: Array) -> tuple:
        size = _STEP * jax.random.uniform(jax.random.fold_in(key, 1), minval=0.3, maxval=1.3)
        state, info = kernel(key, state, density, size, jnp.ones_like(posterior.point), _LEAPS)
        return state, (mcif.predict_at(point(state.position), problem).plasma, info.is_accepted)

    start = blackjax.hmc.init(jnp.zeros_like(posterior.point), density)
    kept: tuple[Array, Array] = jax.lax.scan(step, start, jax.random.split(key, _WARM_UP + _SAMPLES))[1]
    return kept[0][_WARM_UP:], kept[1].mean()


def main(_: list[str]) -> None:
    rows, seed = [], flags.FLAGS.seed
    for index, case in enumerate(c for kind in SPECIES for c in simulate(kind, flags.FLAGS.animals, seed)):
        fit, count = mcif.fit_mcif(case.scan, case.truth.animal.species), case.scan.values.shape[1]
        sampled, accepted = chain(jax.random.key(index), fit.problem, fit.posterior)
        unit, late = fit.problem.design.unit, case.scan.frames.middle >= T_STAR
        ratio = fit.input.plasma / np.maximum(fit.input.whole_blood, 1e-20)
        normal = mcif.Mcif(fit.curves, fit.rows, fit.problem, fit.posterior, [], ()).draws()[0] * ratio
        row = {"accepted": float(accepted)}
        truth = true_ki(case.truth.physiology, case.scan)["Ki_patlak"]
        for name, plasma in (("normal", normal), ("MCMC", np.asarray(sampled))):
            means = (plasma @ unit.plasma)[:, :count], (plasma @ unit.area)[:, :count]
            ki = jax.vmap(patlak, (None, 0, 0, None))(case.scan.values[1], *means, late).Ki
            low, median, high = np.percentile(ki, [2.5, 50, 97.5])
            row |= {
                f"{name} error": median / truth - 1,
                f"{name} width": (high - low) / truth,
                f"{name} covered": low <= truth <= high,
            }
        rows.append(row)
    table = pd.DataFrame(rows)
    table["width ratio"] = table["MCMC width"] / table["normal width"]
    table["shift"] = table["MCMC error"] - table["normal error"]
    print(
        "Myocardial Ki_patlak of simulated animals",
        table.astype(float).describe().round(3).T.to_string(),
        sep="\n",
    )


if __name__ == "__main__":
    flags.DEFINE_integer("animals", 10, "Of each species.", lower_bound=1)
    flags.DEFINE_integer("seed", 2027, "Of the simulator.")
    app.run(main)
