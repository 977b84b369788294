"""The reversible two-tissue model: (1 - vB) tissue + vB whole blood."""

from jax import Array
from jaxtyping import Float

from petif_jax.arrays import Scalar
from petif_jax.kinetics.models.compartments import Compartments, fit_compartments
from petif_jax.kinetics.models.shape import FLOW, RATE, VOLUME, Fit, Parameters, Tissues
from petif_jax.kinetics.sampled import Responses, region_curve
from petif_jax.kinetics.two_tissue import Rates

TITLE = "two-tissue"
UNITS = {"K1": FLOW, "k2": RATE, "k3": RATE, "k4": RATE, "vB": VOLUME, "Ki": FLOW, "VT": VOLUME}


def predict(p: Parameters, table: Responses) -> Float[Array, " frames"]:
    return region_curve(table, Rates(p["K1"], p["k2"], p["k3"], p["k4"]), p["vB"])


def derive(p: Parameters) -> dict[str, Scalar]:
    bound = p["k3"] / (p["k4"] + (p["k3"] + p["k4"] == 0))  # none, where nothing binds or is released
    return {"Ki": Rates(p["K1"], p["k2"], p["k3"]).Ki, "VT": p["K1"] / p["k2"] * (1 + bound)}


def fit(tissues: Tissues) -> list[Fit]:
    return fit_compartments(Compartments(TITLE, ("K1", "k2", "k3", "k4", "vB"), predict, derive), tissues)
