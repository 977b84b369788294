"""Mishaps that no single scan proves, but that show when the scans of a study share them."""

from collections.abc import Mapping, Sequence

import numpy as np

from petif_jax.findings import Finding
from petif_jax.findings.input_function import Fit, Shared

_DECISIVE = 4.0  # the sum of the scans' log Bayes factors
# Any lab's animals differ alike from the priors, and that too adds up over scans. So the mean must also lie
# about halfway from what faultless simulated scans give to what scans with the mishap give.
_LEAST_MEAN = {Fit.NOT_DECAY_CORRECTED: 0.0, Fit.DECAY_CORRECTED_TWICE: 1.0, Fit.UPTAKE_CHANGED: 0.2}
_LEAST_SCANS = 4
_MOST = 5.0  # what one scan can add, so that a single odd animal does not condemn a study


def shared_mishaps(evidence: Sequence[Mapping[str, float]]) -> tuple[Finding, ...]:
    """A warning for the likeliest shared mishap, if any. Each scan gives its `Estimate.mishaps`."""
    totals = {}
    for code, least in _LEAST_MEAN.items():
        factors = np.minimum([scan[code.key] for scan in evidence if code.key in scan], _MOST)
        if factors.size >= _LEAST_SCANS and factors.sum() > _DECISIVE and factors.mean() > least:
            totals[code] = factors.sum()
    if not totals:
        return ()
    return (Shared.SHARED_MISHAP(scans=len(evidence), mishap=max(totals, key=totals.__getitem__)()),)
