"""The fractional uptake rate: tissue / area(plasma), over the frames from t* on. One frame is enough.

It is Patlak's Ki with the intercept left out, so it lies above Ki where much tracer is not trapped.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from petif_jax.kinetics.models.shape import FLOW, Fit, Parameters, Tissues
from petif_jax.kinetics.sampled import Responses

TITLE = "Fractional uptake rate"
UNITS = {"FUR": FLOW}


def predict(p: Parameters, table: Responses) -> Float[Array, " frames"]:
    return jnp.asarray(p["FUR"] * table.area)


def fit(tissues: Tissues) -> list[Fit]:
    weights, fits = tissues.frames.duration * tissues.late, []
    for curve in tissues.values:
        rate, *draws = (tissues.decay * curve) @ weights / (tissues.means.area @ weights)
        ends = (
            dict(zip(("FUR_low", "FUR_high"), np.percentile(draws, [2.5, 97.5]), strict=True))
            if draws
            else {}
        )
        fits.append(Fit({"FUR": float(rate), **ends}))
    return fits
