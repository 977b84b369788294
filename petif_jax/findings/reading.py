"""What was assumed or done in reading a scan, its blood and its labels."""

from petif_jax.findings import Code, Level

NOTE = Level.NOTE
_MID_TIMES = "The file gives only mid-frame times; {}. `frames` overrides this."


class ScanReading(Code):
    FRAMES_GIVEN = NOTE, "The frames' times come from `frames`."
    FRAMES_REPLACED = (
        NOTE,
        "The frames' times come from `frames`. They differ from the file's own by up to {shift:.4g} s.",
    )
    FRAMES_BACK_TO_BACK = NOTE, _MID_TIMES.format("the frames are taken as back to back from time zero")
    FRAMES_ESTIMATED = (
        NOTE,
        _MID_TIMES.format(
            "the frames do not fit back to back from time zero, so their lengths are estimates"
        ),
    )
    FRAMES_OF_TABLE = NOTE, "The sidecar lists other frames; the table's own are used."
    FRAMES_FROM_SCAN_START = (
        NOTE,
        "FrameTimesStart begins before ScanStart, so it is taken to count from ScanStart.",
    )
    FRAMES_FROM_REFERENCE_TIMES = (
        NOTE,
        "AcquisitionTime contradicts FrameReferenceTime and DecayFactor, which agree; they give the frames.",
    )
    SERIES_JOINED = NOTE, "The folder holds {count} series of one frame each; they are read as one scan."
    FRAME_WITHOUT_LENGTH = NOTE, "Frame {frames} has no length and is left out."
    CLOCK_FROM_SCAN_START = (
        NOTE,
        "Times count from the start of the scan, {origin:g} s after the sidecar's TimeZero.",
    )
    COLUMN_IS_TIME = NOTE, "The column {name!r} is taken as a time, not as a region."
    COLUMN_WITHOUT_NUMBERS = NOTE, "The column {name!r} holds no number and is left out."
    VALUE_INTERPOLATED = NOTE, "{name} has no value in frame {frames}; it is interpolated there."
    UNIT_GIVEN = NOTE, "The unit {unit} comes from `units`."
    UNIT_REPLACED = NOTE, "The unit {unit} comes from `units`, in place of the file's {stated}."
    UNIT_NOT_STATED = NOTE, "The file states no unit of activity, so SUV is unknown; `units` gives one."
    HEADER_REPLACED = NOTE, "The {name} given, {value}, replaces the file's {stated}."
    TRACER_NOT_STATED = NOTE, "No tracer is stated; it is taken as FDG."
    TRACER_INFUSED = NOTE, "The sidecar says that the tracer was infused; an estimated input assumes a bolus."
    INJECTION_TIME_IGNORED = (
        NOTE,
        "The file puts the injection {hours:+.3g} h from the scan's start; this is ignored.",
    )
    INJECTION_TIME_SEEN = (
        NOTE,
        "The file puts the injection at {stated:g} s, but activity arrives at {seen:g} s; the arrival is "
        "used. `injection_time` overrides this.",
    )
    DOSE_DECAYED = NOTE, "The file's dose, {stated:g} MBq at {time:g} s, is {dose:.4g} MBq at the injection."
    SUV_FROM_WEIGHT = NOTE, "SUV rests on a weight of {weight:g} g."
    SUV_FROM_DOSE = NOTE, "SUV rests on a dose of {dose:g} MBq at {moment} and a weight of {weight:g} g."
    DECAY_NOT_STATED = NOTE, "Nothing is stated about decay; the scan is taken as decay-corrected."
    DECAY_REFERENCE = NOTE, "Activity is decay-corrected to {reference:g} s, not to the start of the scan."
    DECAY_CORRECTED_ON_READING = (
        NOTE,
        "The scan was {state}; it has been corrected to {reference:g} s "
        "with a half-life of {minutes:.5g} min.",
    )
    NO_ATTENUATION_CORRECTION = (
        NOTE,
        "The file says that the scan is not corrected for attenuation, so its activity is too low against "
        "measured blood and as SUV.",
    )


class BloodReading(Code):
    BLOOD_COLUMN_ASSUMED = NOTE, "The blood file's column {name!r} is taken as {kind}."
    BLOOD_COLUMN_BLANK = NOTE, "The blood file's column {name!r} is blank."
    BLOOD_COLUMN_UNUSED = NOTE, "The blood file's column {name!r} is not used."
    BLOOD_ROWS_EMPTY = NOTE, "The blood file has no value at {count} of its times; they are left out."
    BLOOD_FILLED_BY_RATIO = (
        NOTE,
        "Where only one of whole blood and plasma was measured, their ratio nearby gives the other.",
    )
    BLOOD_CONTINUED = NOTE, "The autosampler's recording is continued after {end:g} s by the manual samples."
    PARENT_FRACTION_APPLIED = NOTE, "Plasma is multiplied by the file's parent fraction."
    BLOOD_UNIT_CONVERTED = NOTE, "Blood was converted from {unit} to {target}."
    BLOOD_FROM_TIME_ZERO = (
        NOTE,
        "Blood is taken as timed from the sidecar's TimeZero and decay-corrected to it.",
    )
    BLOOD_LIKE_SCAN = NOTE, "Blood is taken as timed from the start of the scan and decay-corrected like it."
    BLOOD_FROM_SCAN_START = NOTE, "Blood is taken as timed from the start of the scan."
    BLOOD_DECAY_CORRECTED = (
        NOTE,
        "Blood has been decay-corrected from its times of counting, with a half-life of {minutes:.5g} min.",
    )
    BACKGROUND_NOT_STATED = NOTE, "The blood file gives no background, so none is taken from its counts."
    PARENT_PLASMA_USED = (
        NOTE,
        "The blood file's column {name!r} is taken as plasma, corrected for metabolites.",
    )


class LabelReading(Code):
    REGION_PARTLY_OUTSIDE = (
        Level.WARNING,
        "{share:.0%} of the region {name!r} lies outside the scan.",
        "Only the part inside is used. Check in the report that the `labels` were drawn on this scan.",
    )
    REGIONS_OVERLAP = (
        Level.WARNING,
        "The regions {names} share {count} voxel(s), which are left out.",
        "If that is much of a region, draw them again so that they do not overlap.",
    )
