"""From a scan to its input function to its kinetics."""

from petif_jax.quantify.analysis import Result, quantify
from petif_jax.quantify.settings import Settings

__all__ = ["Result", "Settings", "quantify"]
