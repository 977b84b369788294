"""A typical blood curve, for a scan that does not show the bolus: a late start, a short or a static scan."""

import numpy as np

from petif_jax.errors import InputError
from petif_jax.findings import Finding
from petif_jax.findings.input_function import Fit
from petif_jax.kinetics.arrival import find_onset
from petif_jax.mcif.fit import fit_population
from petif_jax.organs import URINARY, organ_of
from petif_jax.quantify.estimate import Estimate, Evidence
from petif_jax.quantify.inputs.curves import with_plasma
from petif_jax.scan import Curves, Scan

TITLE = "a population curve"
_LATE_START = 60.0  # seconds; frames that start this late count from the injection
_TISSUE_SUV = (0.2, 15.0)  # from resting muscle to a very hot heart
# Wide enough for fasting, diabetes and any anaesthetic, from ten minutes on.
_ORGAN_SUV = {"brain": (0.35, 7.0), "liver": (0.12, 5.0), "myocardium": (0.3, 30.0), "muscle": (0.04, 4.0)}
_NOT_ARRIVED = 0.3  # of the highest total; a first frame with less shows the arrival


def estimate(evidence: Evidence) -> Estimate:
    curves, samples, onset = evidence.curves, evidence.samples, injection_time(evidence.curves)
    fit = fit_population(
        curves,
        evidence.settings.species,
        onset,
        samples=samples,
        priors=evidence.own_priors,
        calibration=evidence.calibration,
    )
    scale = ["the dose and the weight"] * bool(curves.to_suv) + ["the blood samples"] * (samples is not None)
    source = "lab" if evidence.calibration else evidence.settings.species
    note = Fit.POPULATION(source=source, scale=" and by ".join(scale), onset=onset)
    return Estimate(
        input=with_plasma(*fit.input[:2], evidence.plasma_ratio, onset),
        draws=fit.draws()[0],
        notes=(note, *(samples.notes if samples else ())),
        warnings=(*fit.warnings, *_check_suv(curves, evidence.organs)),
    )


def _check_suv(curves: Curves, organs: dict[str, int]) -> tuple[Finding, ...]:
    """Nothing else would show a dose or a weight in the wrong unit."""
    if not curves.to_suv:
        return ()
    late = curves.to_suv * curves.values[:, -1]
    odd = [late.max()] if late.max() < _TISSUE_SUV[0] else [late.min()] * int(late.min() > _TISSUE_SUV[1])
    known = [(late[organs[organ]], limits) for organ, limits in _ORGAN_SUV.items() if organ in organs]
    odd += [suv for suv, (low, high) in known if not low < suv < high]
    return (Fit.ODD_SUV(suv=odd[0]),) if odd else ()


def injection_time(scan: Scan) -> float:
    """As the scan shows it, else as it is stated, else zero for frames that start late."""
    frames, stated = scan.frames, scan.acquisition.injection_time
    total = None
    if isinstance(scan, Curves):  # a bladder fills long after the injection
        total = scan.values[[organ_of(region) not in URINARY for region in scan.regions]].sum(0)
    if total is not None and total[0] < _NOT_ARRIVED * total.max():
        return find_onset(frames, np.minimum(total, np.median(total)), stated)[0]
    if stated is not None:
        return stated
    if frames.start[0] >= _LATE_START:
        return 0.0
    raise InputError(
        "the scan does not show when the tracer was injected; give `injection_time`, which is negative "
        "before the scan's start"
    )
