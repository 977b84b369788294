"""The default input: one model fitted to the heart and any further organs."""

from petif_jax.findings.input_function import Fit, Lab
from petif_jax.mcif.priors import MIXING
from petif_jax.quantify.estimate import Estimate, Evidence
from petif_jax.quantify.inputs.curves import with_plasma
from petif_jax.quantify.lab_traits import unlike_calibration
from petif_jax.quantify.recovery import decay_rows, fit_heart_curves, with_wall

TITLE = "a model fitted to the scan (MCIF)"


def estimate(evidence: Evidence) -> Estimate:
    fit = fit_heart_curves(evidence, evidence.samples)
    blood, draws = fit.draws()
    added = dict(zip(evidence.curves.regions, evidence.surroundings, strict=True))
    notes: list[str] = [Fit.FITTED_REGIONS(regions=", ".join(fit.fitted))]
    if "myocardium" not in fit.rows:
        notes.append(Fit.VEIN() if "vena_cava" in fit.rows else Fit.WALL_UNSEEN())
    if evidence.calibration:
        notes.append(Lab.CALIBRATED(animals=evidence.calibration.animals))
    if evidence.samples is not None:
        notes += [Fit.ANCHORED(), *evidence.samples.notes]
    if evidence.curves.to_suv is None:
        notes.append(Fit.SUV_UNKNOWN())
    found = Estimate(
        # The fit itself always uses the species' ratio: the animal has one, whatever the user reports in.
        input=with_plasma(*fit.input[:2], evidence.plasma_ratio, float(fit.parameters["onset"])),
        draws=blood,
        decay=decay_rows(draws),
        fitted={region: curve + added[region] for region, curve in fit.fitted.items()},
        parameters={name: float(fit.parameters[name]) for name in (*MIXING, "onset", "duration")},
        notes=tuple(notes),
        warnings=(*fit.warnings, *unlike_calibration(evidence, fit)),
    )
    return with_wall(evidence, found, fit, draws)
