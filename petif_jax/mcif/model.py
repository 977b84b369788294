"""The default model: one input that explains the LV, the myocardium and any further organs."""

from typing import NamedTuple

import jax.numpy as jnp

from petif_jax.compute import product
from petif_jax.kinetics.inputs import Injection, injection_curve
from petif_jax.kinetics.plasma import plasma_over_blood
from petif_jax.kinetics.sampled import Responses, series_weights, tissue_weights
from petif_jax.kinetics.two_tissue import Rates
from petif_jax.kinetics.types import Values
from petif_jax.mcif.priors import CLEARANCE_RATES, LANDMARKS, LEVEL_LANDMARK
from petif_jax.tracer import PlasmaRatio

Parameters = dict[str, Values]  # named as the priors, in natural units, and `SIGNED`
SIGNED = ("onset", "lead", "portal")  # seconds; seconds for each region; a share for each organ
_PORTAL_RATE = 3.0  # 1/min; transit through the gut


class Design(NamedTuple):
    """What a scan's timing fixes. The input is a straight-line curve over `time`."""

    time: Values  # (knots,), seconds
    landmarks: Values  # `LANDMARKS` on the scan's clock
    spline: Values  # (landmarks + knots, 5): spreads the logarithms of the tail's factors over time
    unit: Responses  # the responses to one knot each, on a leading axis
    slope: Values  # (knots, frames): frame means of the input's derivative, per second
    plasma_ratio: PlasmaRatio
    liver: Values  # (further organs,): 1 for the liver, else 0


class Prediction(NamedTuple):
    whole_blood: Values  # (knots,)
    plasma: Values  # (knots,)
    regions: Values  # (regions, frames): LV, myocardium, further organs
    decline: Values  # see `LANDMARKS`


def predict(parameters: Parameters, design: Design) -> Prediction:
    p = parameters
    injection = Injection(
        p["onset"], p["duration"], p["dispersion"], jnp.append(p["spectrum"], 1), CLEARANCE_RATES
    )
    curve = injection_curve(injection, jnp.append(design.landmarks, design.time))
    landmarks, shape = jnp.split(
        curve * jnp.exp(product(design.spline, jnp.log(p["tail"]))), [LANDMARKS.size]
    )
    whole_blood = shape * (p["blood_level"] / landmarks[LEVEL_LANDMARK])
    plasma = whole_blood * plasma_over_blood(design.plasma_ratio, design.time - p["onset"])

    *organ_rates, organ_blood, organ_wall = p["organs"].T
    rates = [jnp.append(p[name], organ) for name, organ in zip(Rates._fields, organ_rates, strict=True)]
    wall, organs = jnp.split(tissue_weights(Rates(*rates)), [1])
    # A supply that is delayed in the gut adds one more exponential to an organ's response.
    organs -= (p["portal"] * organ_rates[0])[:, None] * series_weights(_PORTAL_RATE)
    from_wall = jnp.concatenate([jnp.stack([p["S_mb"], p["r_m"]]), organ_wall])
    from_blood = jnp.concatenate([jnp.stack([p["r_b"], p["S_bm"]]), organ_blood])
    weights = from_wall[:, None] * wall + jnp.pad(organs, ((2, 0), (0, 0)))

    series = jnp.tensordot(plasma, design.unit.series, 1, precision="highest")
    # The right ventricle and lungs see the bolus early and other organs late, to first order a derivative.
    blood = product(whole_blood, design.unit.whole_blood) + p["lead"][:, None] * product(
        whole_blood, design.slope
    )
    regions = product(weights, series) + from_blood[:, None] * blood
    liver = jnp.sum(design.liver[:, None] * regions[2:], 0)
    regions = regions.at[:2].add(p["liver_spill"][:, None] * liver)
    return Prediction(whole_blood, plasma, regions, landmarks[1:] / landmarks[:-1])
