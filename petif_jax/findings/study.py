"""What is found about a scan's analysis as a whole, and about its place in a study."""

from petif_jax.findings import Code, Level


class Analysis(Code):
    PLASMA_MEASURED = Level.NOTE, "Plasma was measured, so no conversion was applied to it."
    PLASMA_AS_BLOOD = Level.NOTE, "Plasma is taken to equal whole blood."
    PLASMA_BY_RATIO = (
        Level.NOTE,
        "Plasma follows from whole blood by the published {tracer} ratio for the {species}.",
    )
    MODELS_FROM_CURVES = (
        Level.NOTE,
        "{tracer} is taken as {binding}, since the tissue that holds most of it at the end {trend}.",
        "`kinetics` chooses the tissue models.",
    )
    METABOLITES_IN_INPUT = (
        Level.WARNING,
        "Whole blood was taken as the parent {tracer} in plasma. Labelled metabolites then make VT too low.",
        "Give the blood a parent_plasma column, or `plasma_ratio=none` if the two are equal.",
    )
    BLOOD_NOT_COMPARED = (
        Level.WARNING,
        "The measured blood could not be compared: {cause}.",
        "The estimate does not use that blood. Mend its file, or leave out `blood`.",
    )


class Study(Code):
    SCAN_FAILED = (
        Level.STATUS,
        "failed: {cause}",
        "Mend the cause and run the same command again. The scans that have a result are kept.",
    )
    UNEXPECTED_ERROR = (
        Level.WARNING,
        "petif itself failed ({error}); quantify this scan alone to see where, and please report it",
    )
    MISSPELT_COLUMN = (
        Level.WARNING,
        "The column {name!r} is only copied; was {meant!r} meant?",
        "If so, rename it in the study's table and quantify again with `overwrite`.",
    )
