"""Priors on the myocardium's recovery from the wall's thickness and the scanner's resolution."""

import numpy as np
from scipy.special import ndtr

from petif_jax.errors import InputError
from petif_jax.mcif.priors import PriorChanges

_TYPICAL_WEIGHT = {"mouse": 25.0, "rat": 300.0}  # g
_THICKNESS_RANGE = {"mouse": (0.3, 2.5), "rat": (0.5, 4.5)}  # mm, from a pup to severe hypertrophy
_FWHM_RANGE = (0.3, 6.0)  # mm
_RADIUS, _BREATHING = 1.75, 0.2  # mm in a 25 g mouse: the cavity in diastole, and the SD of its motion
_SHORTENING = np.array([0, 0.05, 0.2, 0.33])[:, None]  # of the cavity's radius in each quarter of a beat
_REGION_WIDTH = 1.0  # of the wall's mean thickness
_MUSCLE = 0.9  # the wall less its own vessels
_SPREADS = {"r_m": 0.09, "S_bm": 0.35, "wall_total": 0.25}  # SDs of the logarithms: drawing habits differ


def wall_priors(species: str, thickness: float, fwhm: float, weight: float | None) -> PriorChanges:
    """From a beating wall of constant volume under a Gaussian blur. Lengths are in mm, at end-diastole."""
    for name, value, (low, high) in (
        ("wall_thickness", thickness, _THICKNESS_RANGE[species]),
        ("fwhm", fwhm, _FWHM_RANGE),
    ):
        if not low <= value <= high:
            raise InputError(f"`{name}` is {value:g} mm; for a {species} it lies from {low:g} to {high:g} mm")
    size = ((weight or _TYPICAL_WEIGHT[species]) / _TYPICAL_WEIGHT["mouse"]) ** 0.3
    radius = _RADIUS * size
    inner = radius * (1 - _SHORTENING)
    # The ventricle shortens by a third as much as it narrows, which thickens the wall further.
    outer = np.sqrt(inner**2 + thickness * (2 * radius + thickness) / (1 - _SHORTENING / 3))
    across = np.mean(inner + outer) / 2 + _REGION_WIDTH * np.mean(outer - inner) * np.linspace(
        -0.45, 0.45, 10
    )
    sigma = np.hypot(fwhm / np.sqrt(8 * np.log(2)), _BREATHING * size)
    cavity, within = (ndtr((edge - across) / sigma).mean() for edge in (inner, outer))
    wall = within - cavity
    centres = {"r_m": _MUSCLE * wall, "S_bm": cavity + (1 - _MUSCLE) * wall}
    centres["wall_total"] = centres["r_m"] + centres["S_bm"]
    return {name: (centres[name], spread) for name, spread in _SPREADS.items()}
