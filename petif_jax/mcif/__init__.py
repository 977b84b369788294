"""Model-corrected input functions: dual-output fits to the heart's curves."""

from petif_jax.mcif.density import log_density, predict_at
from petif_jax.mcif.fit import Mcif, fit_mcif
from petif_jax.mcif.posterior import Posterior, sample, solve
from petif_jax.mcif.priors import Prior, default_priors
from petif_jax.mcif.problem import Problem, prepare, stack
from petif_jax.mcif.published.fit import PaperFit, fit_paper

__all__ = [
    "Mcif",
    "PaperFit",
    "Posterior",
    "Prior",
    "Problem",
    "default_priors",
    "fit_mcif",
    "fit_paper",
    "log_density",
    "predict_at",
    "prepare",
    "sample",
    "solve",
    "stack",
]
