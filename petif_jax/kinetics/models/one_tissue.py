"""The one-tissue model: (1 - vB) tissue + vB whole blood."""

from jax import Array
from jaxtyping import Float

from petif_jax.arrays import Scalar
from petif_jax.kinetics.models.compartments import Compartments, fit_compartments
from petif_jax.kinetics.models.shape import FLOW, RATE, VOLUME, Fit, Parameters, Tissues
from petif_jax.kinetics.sampled import Responses, region_curve
from petif_jax.kinetics.two_tissue import Rates

TITLE = "one-tissue"
UNITS = {"K1": FLOW, "k2": RATE, "vB": VOLUME, "VT": VOLUME}


def predict(p: Parameters, table: Responses) -> Float[Array, " frames"]:
    return region_curve(table, Rates(p["K1"], p["k2"], 0.0), p["vB"])


def derive(p: Parameters) -> dict[str, Scalar]:
    return {"VT": p["K1"] / p["k2"]}


def fit(tissues: Tissues) -> list[Fit]:
    return fit_compartments(Compartments(TITLE, ("K1", "k2", "vB"), predict, derive), tissues)
