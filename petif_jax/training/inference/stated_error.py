"""A model's median error in Ki with its confidence interval, from animals that took no part in any choice."""

from collections.abc import Mapping

import numpy as np
from scipy.special import bdtr

from petif_jax.findings import Finding
from petif_jax.findings.learned import Learned

# Names of statistics. A model whose held-out animals chose its epoch has none of them.
ERRORS, ANIMALS, OF_MYOCARDIUM = "ki errors", "ki animals", "ki of myocardium"
LEAST_ANIMALS = 6  # even the range of five values misses their population's median in 6%


def median_interval(values: np.ndarray, animals: int) -> tuple[float, float]:
    """The 95% confidence interval of a median, from ranks. An animal's scans count as one observation."""
    outside = np.sum(bdtr(np.arange(1, animals), animals, 0.5) <= 0.025) / (animals - 1)
    return np.quantile(values, outside, method="lower"), np.quantile(values, 1 - outside, method="higher")


def describe_error(stored: Mapping[str, np.ndarray]) -> Finding:
    if ERRORS not in stored:
        return Learned.NO_INDEPENDENT_ANIMALS()
    errors, animals = np.abs(stored[ERRORS][np.isfinite(stored[ERRORS])]), int(stored[ANIMALS][0])
    if animals < LEAST_ANIMALS:
        return Learned.TOO_FEW_VALIDATION_SCANS(animals=LEAST_ANIMALS)
    low, high = median_interval(errors, animals)
    tissue = "the myocardium" if stored[OF_MYOCARDIUM][0] else "a standard tissue"
    return Learned.VALIDATION_KI_ERROR(
        animals=animals, tissue=tissue, error=np.median(errors), low=low, high=high
    )
