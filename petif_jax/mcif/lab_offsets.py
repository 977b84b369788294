"""How the priors' centres differ from lab to lab, and how a calibration's offsets enter a fit."""

from collections.abc import Sequence

import numpy as np

from petif_jax.calibration import Calibration
from petif_jax.mcif.priors import BLOOD_CORRELATION, ORGAN_PRIORS, Prior, Priors, default_priors

# Each line is one independent cause of difference: its SD, and the priors that it moves together.
_CAUSES = (
    (0.15, ("r_b", "S_mb", "pool_total", "r_m", "S_bm", "wall_total", "surroundings")),  # the heart's scale
    (0.05, ("r_b", "S_mb", "pool_total", "spill_ratio")),  # the LV's alone
    (0.08, ("r_m", "S_bm", "wall_total")),
    (0.1, ("r_b",)),  # the rest of the mixing follows the habit of drawing
    (0.4, ("S_mb",)),
    (0.12, ("spill_ratio",)),
    (0.05, ("r_m",)),
    (0.2, ("S_bm",)),
    (0.01, ("pool_total",)),
    (0.03, ("wall_total",)),
    (0.3, ("surroundings",)),
    (0.25, ("K1",)),
    (0.3, ("k2",)),
    (0.5, ("k4",)),
    (0.15, ("bolus_area",)),
)
_OF_THE_SPREAD = 0.7  # for the blood and the organs, labs differ by this much of what animals do


def lab_prior(species: str) -> tuple[list[str], np.ndarray]:
    """The names of the offsets, and their covariance over labs."""
    from scipy.linalg import block_diag  # slow to import, and a fit does not need it

    single = list(dict.fromkeys(name for _, names in _CAUSES for name in names))
    causes = np.array([sd * np.isin(single, names) for sd, names in _CAUSES])
    priors = default_priors(species, list(ORGAN_PRIORS))
    blood = _OF_THE_SPREAD * np.append(priors["blood_level"].spread, priors["decline"].spread)
    names = [*single, "blood_level", *(f"decline.{index}" for index in range(blood.size - 1))]
    names += [
        f"{organ}.{index}" for organ, (centre, _) in ORGAN_PRIORS.items() for index in range(len(centre))
    ]
    organs = np.diag(np.ravel(_OF_THE_SPREAD * priors["organs"].spread) ** 2)
    return names, block_diag(causes.T @ causes, BLOOD_CORRELATION * np.outer(blood, blood), organs)


def as_shifts(names: Sequence[str], rows: np.ndarray, priors: Priors, organs: Sequence[str]) -> dict:
    """`rows` of offsets as arrays with the priors' shapes, for a scan with these further `organs`."""
    shifts = {name: np.zeros((len(rows), *np.shape(prior.centre))) for name, prior in priors.items()}
    for name, column in zip(names, rows.T, strict=True):
        prior, _, index = name.partition(".")
        if prior in organs:
            shifts["organs"][:, organs.index(prior), int(index)] = column
        elif prior in shifts:
            shifts[prior].reshape(len(rows), -1)[:, int(index or 0)] = column
    return shifts


def calibrated(priors: Priors, calibration: Calibration, organs: Sequence[str]) -> Priors:
    shifts = as_shifts(calibration.names, calibration.mean[None], priors, organs)
    return {
        name: Prior(centre * np.exp(shifts[name][0]), spread) for name, (centre, spread) in priors.items()
    }
