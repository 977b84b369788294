"""Traits of a scan that need no blood, by which it is compared with the scans of a calibration."""

import numpy as np
from scipy.special import stdtrit

from petif_jax.findings import Finding
from petif_jax.findings.input_function import Lab
from petif_jax.mcif.fit import Mcif
from petif_jax.quantify.estimate import Evidence
from petif_jax.scan import Image

# What each trait is called, and the SD of its logarithm within a lab that a few animals are taken to confirm.
_TRAITS = {
    "spill_over": ("the wall's spill-over into the LV", 0.4),
    "spill_in": ("the blood's share of the myocardium", 0.15),
    "lv_level": ("the LV's SUV", 0.18),
    "lv_over_liver": ("the LV over the liver", 0.2),
    "voxel_size": ("the voxel size", 0.03),
}
_PRIOR_ANIMALS = 8  # what that SD is worth beside the calibration's own
_CHANCE = 0.004  # of a false alarm from each trait


def traits_of(evidence: Evidence, fit: Mcif) -> dict[str, float]:
    """As logarithms. The curves alone fix them, whatever the blood's scale is taken to be."""
    p = fit.parameters
    found: dict[str, np.ndarray] = {}
    if "myocardium" in fit.rows:
        found |= {"spill_over": p["S_mb"] / p["r_m"], "spill_in": p["S_bm"] / p["r_b"]}
    if fit.curves.to_suv:
        found["lv_level"] = (
            p["r_b"] * np.asarray(fit.input.whole_blood @ fit.problem.design.bolus) * fit.curves.to_suv
        )
    if "liver" in fit.rows:
        k1, k2, *_, blood_volume, _ = p["organs"][np.argmax(fit.problem.design.liver)]
        found["lv_over_liver"] = p["r_b"] / (k1 / k2 + blood_volume)
    if isinstance(evidence.scan, Image):
        found["voxel_size"] = np.cbrt(evidence.scan.voxel_size.prod())
    return {name: float(np.log(value)) for name, value in found.items()}


def unlike_calibration(evidence: Evidence, fit: Mcif) -> tuple[Finding, ...]:
    """A warning for traits outside Student's prediction interval from the calibration's scans."""
    unlike = []
    for name, value in traits_of(evidence, fit).items() if evidence.calibration else ():
        assert evidence.calibration
        known, (title, usual) = np.array(evidence.calibration.traits.get(name, ())), _TRAITS[name]
        if known.size:
            freedom = known.size - 1 + _PRIOR_ANIMALS
            variance = (known.size * known.var() + _PRIOR_ANIMALS * usual**2) / freedom * (1 + 1 / known.size)
            if abs(value - known.mean()) > stdtrit(freedom, 1 - _CHANCE / 2) * np.sqrt(variance):
                unlike.append(title)
    return (Lab.UNLIKE_CALIBRATION(traits=" and ".join(unlike)),) if unlike else ()
