"""What is found in a measured blood curve that serves as the input function."""

from petif_jax.findings import Code, Level

_ENDS_EARLY = "The blood curve ends at {minutes:.1f} min, before the scan does; "


class MeasuredBlood(Code):
    BLOOD_TAIL_HELD = Level.NOTE, _ENDS_EARLY + "its last value was held."
    BLOOD_TAIL_EXTENDED = Level.NOTE, _ENDS_EARLY + "its tail was extended by an exponential."
    BLOOD_ENDS_EARLY = (
        Level.WARNING,
        "The blood curve ends at {minutes:.1f} min, long before the scan does, so its tail is extrapolated.",
        "Add a late sample to the blood file.",
    )
    BLOOD_SAMPLES_LOST = (
        Level.WARNING,
        "{count} blood sample(s) after the peak were empty or far too low, and were left out.",
        "Check those rows of the blood file, and look for a gap in the report's input function.",
    )
    BLOOD_BOLUS_SPARSE = (
        Level.WARNING,
        "Only {count} blood samples fall in the bolus, so its area is rough and the intervals are too "
        "narrow.",
        "Give them as `samples` with the default method, which takes the bolus from the scan.",
    )
    BLOOD_CLOCK_DIFFERS = (
        Level.WARNING,
        "Activity arrives {seconds:.0f} s {when} in the blood curve than in the scan.",
        "Check that they share a clock: the blood's times must count from the start of the scan.",
    )
    BLOOD_CLOCK_UNCHECKED = (
        Level.NOTE,
        "The scan starts {minutes:.1f} min after the tracer arrives in the blood, so it cannot confirm the "
        "blood's clock.",
    )
