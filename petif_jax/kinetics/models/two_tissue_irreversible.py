"""The irreversible two-tissue model, in which k4 is zero: (1 - vB) tissue + vB whole blood."""

from jax import Array
from jaxtyping import Float

from petif_jax.arrays import Scalar
from petif_jax.kinetics.models.compartments import Compartments, fit_compartments
from petif_jax.kinetics.models.shape import FLOW, RATE, VOLUME, Fit, Parameters, Tissues
from petif_jax.kinetics.sampled import Responses, region_curve
from petif_jax.kinetics.two_tissue import Rates

TITLE = "irreversible two-tissue"
UNITS = {"K1": FLOW, "k2": RATE, "k3": RATE, "vB": VOLUME, "Ki": FLOW}


def predict(p: Parameters, table: Responses) -> Float[Array, " frames"]:
    return region_curve(table, Rates(p["K1"], p["k2"], p["k3"]), p["vB"])


def derive(p: Parameters) -> dict[str, Scalar]:
    return {"Ki": Rates(p["K1"], p["k2"], p["k3"]).Ki}


def fit(tissues: Tissues) -> list[Fit]:
    return fit_compartments(Compartments(TITLE, ("K1", "k2", "k3", "vB"), predict, derive), tissues)
