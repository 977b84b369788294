"""Model-corrected input functions: dual-output fits to the heart's curves."""

from petif_jax.mcif.fit import Mcif, fit_mcif
from petif_jax.mcif.paper import PaperFit, fit_paper
from petif_jax.mcif.priors import Prior, default_priors

__all__ = ["Mcif", "PaperFit", "Prior", "default_priors", "fit_mcif", "fit_paper"]
