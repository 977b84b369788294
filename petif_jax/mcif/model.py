"""The default model: one input that explains the LV, the myocardium and any further organs.

    LV         = r_b blood + S_mb wall + a little liver
    myocardium = r_m wall  + S_bm blood + a little liver + surroundings
    organ      = its own two-tissue curve + vB blood + a little wall

As the heart's filling drifts, both of its regions trade blood for wall.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from petif_jax.arrays import Values
from petif_jax.compute import product
from petif_jax.kinetics.inputs import Injection, injection_curve
from petif_jax.kinetics.plasma import plasma_over_blood
from petif_jax.kinetics.sampled import Responses, series_weights, tissue_weights
from petif_jax.kinetics.two_tissue import Rates
from petif_jax.mcif.derivatives import convolved, with_local_jacobian
from petif_jax.mcif.priors import CLEARANCE_RATES, LANDMARKS, LEVEL_LANDMARK
from petif_jax.tracer import PlasmaRatio

Parameters = dict[str, Array]  # named as the priors, in natural units, and `SIGNED`
SIGNED = ("onset", "lead", "portal", "filling")  # they have normal priors, and the rest log-normal ones
_PORTAL_RATE = 3.0  # 1/min; transit through the gut
_CHEST = (0.07, 0.5, 0.04, 0.004)  # rate constants between those of lung and of muscle


class Design(NamedTuple):
    """What a scan's timing fixes. The input is a straight-line curve over `time`."""

    time: Float[Values, " knots"]  # seconds
    landmarks: Float[Values, " landmarks"]  # `LANDMARKS` on the scan's clock
    spline: Float[Values, "landmarks+knots 5"]  # spreads the logarithms of the tail's factors over time
    bolus: Float[Values, " knots"]  # weights that give the input's mean up to the first landmark
    unit: Responses  # the responses to one knot each, on a leading axis
    slope: Float[Values, "knots frames"]  # frame means of the input's derivative, per second
    waves: Float[Values, "waves frames"]  # the slow shapes that the heart's filling can take
    plasma_ratio: PlasmaRatio
    liver: Float[Values, " organs"]  # 1 for the liver, else 0
    brain: Float[Values, " organs"]


class ModelCurves(NamedTuple):
    whole_blood: Float[Array, " knots"]
    plasma: Float[Array, " knots"]
    bolus_area: Float[Array, ""]  # that mean over the blood at the landmark
    decline: Float[Array, " landmarks-1"]  # see `LANDMARKS`
    regions: Float[Array, "regions frames"]  # LV, myocardium, further organs
    filling: Float[Array, " frames"]  # the relative change in the wall's share of either region
    surroundings: Float[Array, " frames"]  # what liver, lung and chest add to the myocardium


def predict(parameters: Parameters, design: Design) -> ModelCurves:
    p = parameters
    chex.assert_shape(p["organs"], (*design.liver.shape, 6))
    timing = jnp.hstack([p["onset"], p["duration"], p["dispersion"], p["spectrum"]])
    curve = _injected(timing, jnp.append(design.landmarks, design.time))
    landmarks, shape = jnp.split(
        curve * jnp.exp(product(design.spline, jnp.log(p["tail"]))), [LANDMARKS.size]
    )
    whole_blood = shape * (p["blood_level"] / landmarks[LEVEL_LANDMARK])
    plasma = whole_blood * plasma_over_blood(design.plasma_ratio, design.time - p["onset"])

    *organ_rates, organ_blood, organ_wall = p["organs"].T
    rates = [
        jnp.hstack([p[name], chest, organ])
        for name, chest, organ in zip(Rates._fields, _CHEST, organ_rates, strict=True)
    ]
    # A supply that is delayed in the gut adds one more exponential to an organ's response.
    delayed = jnp.pad(p["portal"] * organ_rates[0], (2, 0))[:, None] * series_weights(_PORTAL_RATE)
    weights = jax.vmap(_tissue_weights, (1, None))(jnp.stack(rates), ())
    tissues = convolved(weights - delayed, plasma, design.unit.series)
    wall, chest, organs = tissues[0], tissues[1], tissues[2:]

    # The right ventricle and lungs see the bolus early and other organs late, to first order a derivative.
    blood = product(whole_blood, design.unit.whole_blood)
    seen = blood + p["lead"][:, None] * product(whole_blood, design.slope)
    organs += organ_blood[:, None] * seen[2:] + organ_wall[:, None] * wall
    filling = product(p["filling"], design.waves)
    beside = p["liver_spill"][:, None] * sum(
        share * organ for share, organ in zip(design.liver, organs, strict=True)
    )
    surroundings = beside[1] + p["surroundings"] * chest
    wall += filling * (wall - blood)
    lv = p["r_b"] * seen[0] + p["S_mb"] * wall + beside[0]
    myocardium = p["S_bm"] * seen[1] + p["r_m"] * wall + surroundings
    regions = jnp.vstack([lv, myocardium, organs])
    bolus_area, decline = product(shape, design.bolus) / landmarks[0], landmarks[1:] / landmarks[:-1]
    return ModelCurves(whole_blood, plasma, bolus_area, decline, regions, filling, surroundings)


@with_local_jacobian
def _injected(x: Array, time: Array) -> Array:
    return injection_curve(Injection(x[0], x[1], x[2], jnp.append(x[3:], 1), CLEARANCE_RATES), time)


@with_local_jacobian
def _tissue_weights(rates: Array, _: tuple) -> Array:
    return tissue_weights(Rates(*rates))
