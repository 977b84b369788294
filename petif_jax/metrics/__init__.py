"""How well a predicted curve agrees with its reference."""

from petif_jax.metrics.agreement import orthogonal_regression, paired_t_test, pearson_r, r_squared
from petif_jax.metrics.curves import PHASES, curve_errors, ki_error, mean_bias, mse, phase_of
from petif_jax.metrics.warping import dtw

__all__ = [
    "PHASES",
    "curve_errors",
    "dtw",
    "ki_error",
    "mean_bias",
    "mse",
    "orthogonal_regression",
    "paired_t_test",
    "pearson_r",
    "phase_of",
    "r_squared",
]
