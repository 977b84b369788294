"""Mishaps that no single scan proves, but that show when the scans of a study share them."""

from collections.abc import Mapping, Sequence

import numpy as np

from petif_jax.findings import Finding
from petif_jax.findings.input_function import Fit, Shared

_DECISIVE = 4.0  # the sum of the scans' log Bayes factors
# Any lab's animals differ alike from the priors, and that too adds up over scans. So the mean must also lie
# about halfway from what faultless simulated scans give to what scans with the mishap give.
_LEAST_MEAN = {
    Fit.NOT_DECAY_CORRECTED: 0.0,
    Fit.DECAY_CORRECTED_TWICE: 1.0,
    Fit.UPTAKE_CHANGED: 0.2,
    Fit.SLOW_ABSORPTION: np.inf,  # a whole study may well clear FDG slowly; that only explains the rest away
}
_OVER_SLOW = 1.0
_LEAST_SCANS = 4
_MOST = 5.0  # what one scan can add, so that a single odd animal does not condemn a study


def shared_mishaps(evidence: Sequence[Mapping[str, float]]) -> tuple[Finding, ...]:
    """A warning for the likeliest shared mishap, if any. Each scan gives its `Estimate.mishaps`."""
    factors = {
        code: np.minimum([scan[code.key] for scan in evidence if code.key in scan], _MOST)
        for code in _LEAST_MEAN
    }
    likeliest = max(factors, key=lambda code: factors[code].sum() if factors[code].size else -np.inf)
    found = factors[likeliest]
    if found.size < _LEAST_SCANS or found.sum() < _DECISIVE or found.mean() < _LEAST_MEAN[likeliest]:
        return ()
    # Late curves that are too high are also those of animals that clear FDG slowly.
    slow = factors[Fit.SLOW_ABSORPTION]
    if likeliest is Fit.DECAY_CORRECTED_TWICE and slow.size and found.mean() < slow.mean() + _OVER_SLOW:
        return ()
    return (Shared.SHARED_MISHAP(scans=found.size, mishap=likeliest()),)
