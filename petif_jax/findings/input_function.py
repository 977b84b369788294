"""Findings about an input function that is estimated from the scan."""

from petif_jax.findings import Code, Level

_DECAY_REMEDY = (
    "One scan seldom shows this, since decay looks like tracer leaving the tissue. A study often does. "
    "If the scanner's settings show that the correction was right, use a `calibration` of your lab."
)


class Fit(Code):
    FITTED_REGIONS = Level.NOTE, "The input was fitted to {regions}."
    ANCHORED = Level.NOTE, "It is anchored by the positive blood samples that follow the peak."
    SUV_UNKNOWN = (
        Level.NOTE,
        "SUV is not known. With `dose` and `weight`, the usual level of blood would inform the fit.",
    )
    WALL_UNSEEN = (
        Level.NOTE,
        "There is no myocardial curve, so the wall's spill-over into the LV rests on typical values.",
        "A myocardial region or one late sample in `samples` narrows the intervals.",
    )
    VEIN = (
        Level.NOTE,
        "The vena cava's recovery and spill-in are hardly determined, so the input's scale rests on SUV and "
        "on any samples.",
    )
    POPULATION = (
        Level.NOTE,
        "The input is the {source}'s typical curve after an intravenous bolus at {onset:z.0f} s, scaled by "
        "{scale}. It cannot show a missed vein or an unusual clearance.",
    )
    EMPTY_FRAMES = Level.NOTE, "These frames hold no activity and were left out: {frames}."
    LIGHT_RAT = (
        Level.WARNING,
        "At {weight:.0f} g this rat would be a pup. If it is a mouse, its Ki is wrong.",
        "Check `species` and the weight.",
    )
    SUV_IMPLAUSIBLE = (
        Level.WARNING,
        "The blood's SUV is far from any usual animal's. Check the dose, the weight, the unit and the "
        "injection. The fit did not rely on SUV.",
    )
    ODD_SUV = (
        Level.WARNING,
        "A region's SUV of about {suv:.2g} is far from what is usual for it, and the population curve rests "
        "on it. Check the dose, the weight and the unit.",
    )
    UNUSUAL_KINETICS = Level.WARNING, "The {region} curve is unusual for FDG. Check {causes}."
    STARTED_LATE = (
        Level.WARNING,
        "The scan seems to have started after the injection, so it missed part of the bolus and Ki can be "
        "far too high.",
        "Give `injection_time`, and use `method=population` or measured blood.",
    )
    BLUNT_BOLUS = (
        Level.WARNING,
        "The bolus is blunt. If the injection missed the vein or was very slow, Ki can be far too high.",
        "A late blood sample in `samples` helps.",
    )
    SLOW_ABSORPTION = (
        Level.WARNING,
        "The blood stays high, as it does when the injection partly missed the vein or the animal clears FDG "
        "very slowly. Ki can be too high.",
        "A late blood sample in `samples` settles it.",
    )
    NOT_DECAY_CORRECTED = (
        Level.WARNING,
        "The curves look as if they were not corrected for decay, which makes Ki about 20% too low. If so, "
        "give `decay_corrected=false`.",
        _DECAY_REMEDY,
    )
    DECAY_CORRECTED_TWICE = (
        Level.WARNING,
        "The curves look as if they were corrected for decay twice, which makes Ki about 15% too high. Check "
        "the export and `decay_corrected`. Animals that clear FDG very slowly can look the same.",
        _DECAY_REMEDY,
    )
    UPTAKE_CHANGED = (
        Level.WARNING,
        "Uptake seems to change during the scan, as after a glucose load, insulin or other anaesthesia. "
        "One Ki does not describe such a scan.",
        "Analyse the frames before the change alone.",
    )
    CIRCULATION_STOPPED = (
        Level.WARNING,
        "No curve changes after about {minutes:.0f} min, as when the animal has died. Ki is not valid.",
        "Analyse the frames before that time alone.",
    )
    INPUT_FITS_POORLY = (
        Level.WARNING,
        "The model does not follow {regions} well; see the residuals. Motion is one possible cause.",
    )
    REGIONS_SWAPPED = (
        Level.WARNING,
        "The myocardium's curve holds more blood for its wall than the LV's does. Check that the two are not "
        "swapped.",
    )
    SAMPLES_DOUBTED = (
        Level.WARNING,
        "The blood samples conflict with the scan: {which} about {factor:.2f} times what the scan suggests. "
        "Check decay correction, time, volume and calibration. The intervals allow for either being right.",
    )
    NOT_CONVERGED = (
        Level.WARNING,
        "The fit of the input function did not converge.",
        "Look at the residuals in the report, and check the frame times and the regions.",
    )
    SCALE_UNKNOWN = (
        Level.WARNING,
        "The published model cannot fix its own scale: equally good fits give very different Ki, so no "
        "interval is given. Prefer `method=mcif`.",
    )
    INPUT_AT_BOUNDS = Level.WARNING, "These parameters ended at a bound: {names}. See `bounds`."
    RAW_LV = (
        Level.WARNING,
        "The LV curve was used as it is. Spill-over from the wall lowers every Ki, often below zero.",
        "Use `method=mcif` for results.",
    )


class Recovery(Code):
    THICKNESS_GIVEN = (
        Level.NOTE,
        "The wall's recovery follows from its thickness of {thickness:g} mm and a resolution of {fwhm:g} mm.",
    )
    TYPICAL_WALL = (
        Level.NOTE,
        "Ki_corrected rests on the recovery of a typical wall, so a thicker wall reads as higher uptake. "
        "To remove that, give `wall_thickness` and `fwhm`.",
    )
    THICKNESS_FROM_IMAGE = (
        Level.NOTE,
        "The wall's thickness was measured in the image, so `wall_thickness` is not used.",
    )
    NO_RECOVERY = Level.NOTE, "Ki_corrected is not given ({cause})."
    BLOOD_CONTRADICTS_SCAN = (
        Level.WARNING,
        "The measured blood and the heart's curves disagree: {detail}. Check the blood's calibration, unit, "
        "clock and decay correction, and the regions' names.",
        "A recovery above 1 is not possible, so blood that is too low cannot be explained by the scanner.",
    )
    MODEL_CONTRADICTS_SCAN = (
        Level.WARNING,
        "The trained model's input and the heart's curves disagree: {detail}. Compare with `method=mcif`.",
    )


class Lab(Code):
    CALIBRATED = Level.NOTE, "The priors come from a calibration on {animals} animals with blood."
    UNLIKE_CALIBRATION = (
        Level.WARNING,
        "This scan is unlike those of the calibration in {traits}.",
        "A calibration holds for one scanner, reconstruction and way of drawing regions.",
    )
    LEFT_OUT_OF_CALIBRATION = Level.WARNING, "The scan {scan} was left out: {cause}"


class Shared(Code):
    SHARED_MISHAP = (
        Level.WARNING,
        "Taken together, the {scans} scans of this study share a fault. {mishap}",
        "The study's kinetics.tsv marks every scan. A scan's own folder shows only its own evidence.",
    )
