import numpy as np
import pytest

from experiments.group_accuracy import read_pools, score, write_pools
from petif_jax.cohort.cell_means import difference, fit_cell_means
from petif_jax.cohort.prior_pull import fit_pull, without_pull
from petif_jax.pipeline.study import run_study
from petif_jax.quantify import Settings

GROUPS, WEIGHTS = np.repeat([0, 1], 8), np.array([-1, 1])


def contrasts(rng, late_blood):
    """Before and after the correction, for equal Ki in a linear Gaussian model, whose posterior is exact."""
    prior, noise = 0.5, 0.3
    shrinkage = noise**2 / (prior**2 + noise**2)
    true = rng.normal(np.log(late_blood) * GROUPS, 0.3)
    seen = rng.normal(true, noise)
    log_ki = rng.normal(0, 0.1, 16) + 0.7 * (true - (1 - shrinkage) * seen)
    fit = fit_cell_means(log_ki, GROUPS, np.arange(16))
    pull = fit_pull(log_ki, 0.7 * shrinkage * seen, GROUPS, np.arange(16))
    corrected = without_pull(fit, pull, np.outer(WEIGHTS, WEIGHTS))
    return difference(fit, WEIGHTS), difference(corrected, WEIGHTS)


def test_twice_the_late_blood_makes_no_difference():
    rng = np.random.default_rng(0)
    estimate, low, high = np.array([contrasts(rng, 2) for _ in range(400)]).T
    significant = ((low > 0) | (high < 0)).mean(1)
    assert estimate[0].mean() > 0.11 and significant[0] > 0.15
    assert abs(estimate[1].mean()) < 0.035 and significant[1] < 0.08


def test_groups_with_alike_blood_mostly_keep_the_plain_test():
    rng = np.random.default_rng(1)
    assert (
        np.mean([plain == corrected for plain, corrected in (contrasts(rng, 1) for _ in range(200))]) > 0.75
    )


@pytest.mark.slow
def test_the_pull_on_slowly_clearing_mice_is_found_from_their_stored_results(tmp_path):
    study = write_pools(tmp_path / "scans", "mouse", 20, seed=502)
    run_study(study, tmp_path / "out", {}, Settings(species="mouse", kinetics=["patlak"]), report=False)
    pools = read_pools(tmp_path / "out")
    found = score(pools, "slow", "Ki_patlak", spread=0.0, studies=200)
    assert found["bias before"] > 4 and abs(found["bias"]) < 0.6 * found["bias before"]
