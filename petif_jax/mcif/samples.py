"""Blood samples as evidence that may be wrong.

A fault multiplies samples by a factor: one tube (a clot, saline in the line), all alike (a calibration, a
late count), or each by its time (no decay correction). The fit to the scan alone predicts the samples, and
so gives each fault and factor a probability.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from petif_jax.arrays import Scalar, Values
from petif_jax.compute import product
from petif_jax.errors import InputError
from petif_jax.kinetics.sampled import reading_weights
from petif_jax.kinetics.solver import solve_positive
from petif_jax.mcif.bolus import Bolus
from petif_jax.scan import Blood

ROWS = 12  # more samples are averaged in groups
_ERROR = 0.04  # pipetting, counting and cross-calibration
_TIMING_ERROR = 0.3  # further error during the bolus, which a line delays and broadens
_LATEST = 1.1  # times the scan's end, from the injection; the input is extended that far along its last slope
_TAILS = 8.0  # Student's degrees of freedom for the prediction, since some animals are unlike the priors

# The logarithms of a fault's factor, and their prior. Most mishaps lower a sample; dose left at the
# injection site, as in a tail vein, raises it.
LOG_FACTORS = np.concatenate([np.linspace(-1.6, -0.15, 30), np.linspace(0.15, 1.6, 30)])
_FACTOR_PRIOR = np.exp(-0.5 * (LOG_FACTORS / 0.6) ** 2) * np.where(LOG_FACTORS < 0, 1, 0.3)
_FAULT_PRIOR = np.array([0.11, 0.045, *[0.065] * ROWS])[:, None] * _FACTOR_PRIOR / _FACTOR_PRIOR.sum()
# A scan with no myocardium cannot tell a wrong sample from an unusual animal, so it doubts only gross faults.
_UNCHECKED = 0.1
SHARED_FAULTS = 2  # the first rows of `Samples.faults`; each further row is one tube


class Samples(NamedTuple):
    """Blood samples as weights on the input's knots. Padding has a `precision` of zero."""

    whole_blood: Float[Values, "samples knots"]
    plasma: Float[Values, "samples knots"]
    values: Float[Values, " samples"]
    precision: Float[Values, " samples"]  # one over the relative error
    faults: Float[Values, "faults samples"]  # the power of its factor by which each fault multiplies each
    fault_rate: Scalar  # a factor on the faults' prior


def lay_out_samples(blood: Blood | None, knots: np.ndarray, bolus: Bolus, *, checkable: bool) -> Samples:
    weights = np.zeros((2, ROWS, knots.size))
    values, precision, times = np.ones(ROWS), np.zeros(ROWS), np.zeros(ROWS)
    if blood is not None:
        if blood.time.max() - bolus.onset > _LATEST * (knots[-1] - bolus.onset):
            raise InputError(
                f"a blood sample at {blood.time.max():g} s is long after the scan's end at "
                f"{knots[-1]:g} s; check the unit of its time"
            )
        usable = np.flatnonzero((blood.time > bolus.peak) & (blood.values > 0))
        if not usable.size:
            raise InputError(
                f"no positive blood sample follows the bolus at {bolus.peak:g} s; check the unit of time"
            )
        across = np.linspace(blood.start, blood.end, 9)[1::2]
        rows = np.mean([reading_weights(knots, time) for time in across], 0)
        rows[:, -2:] += np.maximum(blood.time - knots[-1], 0)[:, None] / (knots[-1] - knots[-2]) * [-1, 1]
        for row, group in enumerate(np.array_split(usable, min(usable.size, ROWS))):
            weights[int(blood.whole_blood is None), row] = rows[group].mean(0)
            values[row], times[row] = blood.values[group].mean(), blood.time[group].mean()
            precision[row] = 1 / np.hypot(_ERROR, _TIMING_ERROR * np.exp((bolus.peak - times[row]) / 60))
    faults = np.vstack([np.ones(ROWS), times / max(times.max(), 1), np.eye(ROWS)]) * (precision > 0)
    return Samples(weights[0], weights[1], values, precision, faults, 1.0 if checkable else _UNCHECKED)


def fault_probabilities(
    samples: Samples, misfit: Float[Array, " samples"], spread: Float[Array, "parameters samples"]
) -> Float[Array, "faults factors"]:
    """What is left of 1 is the probability that all samples are right.

    `misfit` is the logarithm of the prediction over each sample, and `spread` how it moves with unit normals.
    """
    chex.assert_shape(spread, (None, ROWS))
    spread *= samples.precision
    covariance = product(spread.T, spread) + jnp.eye(ROWS)
    shifts = (samples.faults[:, None] * LOG_FACTORS[:, None]).reshape(-1, ROWS)
    left = (misfit + jnp.pad(shifts, ((1, 0), (0, 0)))) * samples.precision
    distance = jnp.sum(left * product(left, solve_positive(covariance, jnp.eye(ROWS))), -1)
    log_density = -(_TAILS + jnp.sum(samples.precision > 0)) / 2 * jnp.log1p(distance / _TAILS)
    possible = jnp.repeat(samples.faults.any(-1), LOG_FACTORS.size)
    log_prior = jnp.append(0.0, jnp.where(possible, jnp.log(samples.fault_rate * _FAULT_PRIOR).ravel(), -1e3))
    return jax.nn.softmax(log_density + log_prior)[1:].reshape(_FAULT_PRIOR.shape)


def likeliest_errors(samples: Samples, faults: Float[Array, "faults factors"]) -> Float[Array, " samples"]:
    """The logarithm of each sample over the truth: zero unless a fault is likelier than not, and smooth."""
    doubt = faults.sum()
    belief = doubt**5 / (doubt**6 + (1 - doubt) ** 6)
    return belief * product(product(faults, LOG_FACTORS), samples.faults)


def fault_factor(faults: np.ndarray) -> float:
    """The typical factor of the faults in these rows."""
    return float(np.exp(np.average(LOG_FACTORS, weights=faults.sum(0))))


def sample_error_quantiles(samples: Samples, faults: np.ndarray, count: int) -> np.ndarray:
    """`count` sets of the samples' errors, each as often as it is probable: (count, samples)."""
    errors = np.vstack([(samples.faults[:, None] * LOG_FACTORS[:, None]).reshape(-1, ROWS), np.zeros(ROWS)])
    return errors[np.searchsorted(np.cumsum(faults), (np.arange(count) + 0.5) / count)]
