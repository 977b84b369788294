"""What is believed about an animal before its curves are seen.

Every prior is log-normal: a centre and the SD of its logarithm. The values follow from heart geometry,
published rate constants and the simulator's calibration seeds, and are wider than the simulator.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from petif_jax.arrays import Values
from petif_jax.errors import InputError

CLEARANCE_RATES = np.array([12.0, 4.0, 1.3, 0.4, 0.03])  # 1/min; fixed, so that terms cannot swap
# Seconds after the bolus's middle. "decline" is the blood at each over the blood at the one before.
LANDMARKS = 75.0 * 2 ** np.arange(7)
LEVEL_LANDMARK = 2
# An animal that clears fast over one span does so over the next, and has less in its blood at 5 minutes.
_APART = np.subtract.outer(np.arange(6), np.arange(6))
BLOOD_CORRELATION = np.pad(0.96 * 0.82**_APART**2, (1, 0), constant_values=0.35)
np.fill_diagonal(BLOOD_CORRELATION, 1)
BLOOD_WHITENING = np.linalg.inv(np.linalg.cholesky(BLOOD_CORRELATION))  # of blood_level, then decline
FLAT = 1e3  # a spread that says nothing


class Prior(NamedTuple):
    centre: Values
    spread: Values


Priors = dict[str, Prior]
PriorChanges = Mapping[str, tuple[Any, Any]]  # pairs of centre and spread, as numbers or arrays

_SHARED = {
    "duration": (18.0, 0.8),  # of the injection, seconds
    "dispersion": (2.5, 0.6),  # seconds
    "spectrum": ((10, 4, 0.45, 0.25), (1.2, 1.2, 1.5, 1.5)),  # the fast terms over the slowest
    "tail": ((1.0,) * 5, (2.0,) * 5),  # factors at `LANDMARKS[2:]`; "decline" is what holds them
    "spill_ratio": (0.5, FLAT),  # S_mb / r_m, which an image gives better than either
    "K1": (0.65, 0.42),
    "k2": (0.75, 0.6),
    "k4": (0.0027, 0.7),
    "surroundings": (0.25, 0.5),  # the share of the myocardium's curve that is lung and chest
    "liver_spill": ((0.012, 0.025), (0.9, 0.9)),  # into the LV and the myocardium, where the liver is given
}
_BY_SPECIES = {
    "mouse": {
        "blood_level": (1.8, 0.35),  # SUV at 5 minutes
        "decline": ((0.82, 0.79, 0.74, 0.65, 0.5, 0.38), (0.11, 0.11, 0.12, 0.18, 0.27, 0.42)),
        "bolus_area": (2.2, 0.25),  # the mean up to the first landmark, over the blood there
        "k3": (0.1, 1.3),
        "r_b": (0.68, 0.35),
        "S_mb": (0.25, 0.7),
        "r_m": (0.43, 0.21),
        "S_bm": (0.29, 0.5),
        "pool_total": (0.95, 0.035),  # r_b + S_mb: a cavity is enclosed by its wall
        "wall_total": (0.755, 0.12),  # r_m + S_bm: the rest of what a wall sees is mostly air-filled lung
    },
    "rat": {
        "blood_level": (2.05, 0.35),
        "decline": ((0.79, 0.83, 0.8, 0.75, 0.61, 0.44), (0.13, 0.12, 0.12, 0.13, 0.19, 0.33)),
        "bolus_area": (2.4, 0.25),
        "k3": (0.05, 1.3),
        "r_b": (0.78, 0.3),
        "S_mb": (0.16, 0.8),
        "r_m": (0.55, 0.2),
        "S_bm": (0.25, 0.8),
        "pool_total": (0.965, 0.033),
        "wall_total": (0.8, 0.1),
    },
}
# K1, k2, k3, k4, vB and the share of the heart's wall that spills in, as the region shows them.
# The brain's k4 is wide: held too high, it would raise the blood's tail to explain a brain that loses no FDG.
# The kidneys are left out: urine collects in them, which no tissue model describes.
ORGAN_PRIORS = {
    "brain": ((0.17, 0.44, 0.054, 0.013, 0.035, 1e-4), (0.45, 0.3, 0.35, 1.1, 0.6, 0.5)),
    "liver": ((0.75, 1.1, 0.012, 0.01, 0.06, 0.002), (0.45, 0.42, 0.55, 0.65, 1.0, 1.0)),
    "muscle": ((0.03, 0.2, 0.022, 0.003, 0.02, 1e-4), (0.8, 0.7, 0.8, 0.9, 0.8, 0.5)),
    "lung": ((0.08, 0.6, 0.035, 0.003, 0.22, 0.01), (0.7, 0.6, 0.7, 0.9, 0.5, 1.3)),
    "rv": ((0.05, 0.6, 0.03, 0.003, 0.6, 0.12), (1.0, 0.6, 0.8, 0.9, 0.4, 1.0)),
}
# A vein is narrower than the resolution, and "the wall" is then the liver, gut, kidney and muscle around it.
VEIN_PRIORS = {
    "r_b": (0.4, 0.45),
    "S_mb": (0.45, 0.5),
    "pool_total": (0.88, 0.2),
    "K1": (0.35, 0.7),
    "k2": (0.8, 0.5),
    "k3": (0.035, 0.7),
    "k4": (0.007, 0.7),
}
# The blood's priors are wide so that the curves can overrule them. With no myocardium the curves say little,
# and these factors bring the spread of the area under the blood down to that among simulated animals.
UNAIDED_SPREADS = {"blood_level": 0.67, "decline": 0.82, "bolus_area": 0.75}
DERIVED = (
    "pool_total",
    "wall_total",
    "spill_ratio",
    "bolus_area",
    "decline",
)  # they follow from the parameters
MIXING = ("r_b", "S_mb", "r_m", "S_bm")


def default_priors(species: str, organs: Sequence[str] = ()) -> Priors:
    """The priors for a species' heart and for the further `organs` that are fitted with it."""
    if species not in _BY_SPECIES:
        raise InputError(
            f"this input is for mice and rats; for {species!r} use `method=measured` or a trained model"
        )
    table = np.array([ORGAN_PRIORS[organ] for organ in organs]).reshape(-1, 2, 6)
    values = {**_SHARED, **_BY_SPECIES[species], "organs": (table[:, 0], table[:, 1])}
    return {name: Prior(*np.array(pair, dtype=np.float32)) for name, pair in values.items()}


def replace_priors(priors: Priors, changes: PriorChanges) -> Priors:
    """`priors` with some (centre, spread) pairs replaced. Values that are being traced are not checked."""
    replaced = dict(priors)
    for name, pair in changes.items():
        if name not in priors:
            raise InputError(f"no prior is named {name!r}; choose among {', '.join(priors)}")
        traced = any(isinstance(part, jax.core.Tracer) for part in jax.tree.leaves(pair))
        xp, shape = jnp if traced else np, np.shape(priors[name].centre)
        replaced[name] = Prior(*(xp.broadcast_to(xp.asarray(part, np.float32), shape) for part in pair))
        if not traced and not all(np.all(np.isfinite(part) & (part > 0)) for part in replaced[name]):
            raise InputError(f"the centre and spread of the prior {name!r} must be positive")
    return replaced
