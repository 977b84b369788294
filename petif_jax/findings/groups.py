"""What is found when a study's groups are compared."""

from petif_jax.findings import Code, Level


class Groups(Code):
    SCANS_WITHOUT_RESULT = (
        Level.WARNING,
        "These scans gave no result and are left out: {scans}.",
        "The study's report gives each cause. Mend it, and quantify the study again with the same command.",
    )
    SCANS_WITHOUT_GROUP = (
        Level.WARNING,
        "These scans have no {column} and are left out: {scans}.",
        "To include them, fill in that column of the study's kinetics.tsv.",
    )
    LONE_ANIMALS = (
        Level.WARNING,
        "These groups hold one animal each and are left out: {groups}.",
        "A group needs two animals. To include these, compare by one column, or join groups that are alike.",
    )
    GROUPS_SPELT_ALIKE = (
        Level.WARNING,
        "The {column} groups {names} differ only in letter case, and are taken as different groups.",
        "If they are one, spell them alike in the study's table.",
    )
    PROTOCOLS_DIFFER = (
        Level.WARNING,
        "The scans differ in their {setting} ({values}).",
        "That can make or hide a difference between groups that do not share it evenly. Quantify all scans "
        "with the same settings, or compare only those of one protocol.",
    )
    FOLDERS_MISSING = (
        Level.WARNING,
        "The folders of these scans are missing, so their input functions and settings are unknown: {scans}.",
        "The contrasts are then not corrected for differences in blood clearance. Put the folders back "
        "beside the study's kinetics.tsv, or quantify the study again.",
    )
    CLEARANCE_UNSEEN = (
        Level.WARNING,
        "In {count} scans the late blood is mostly the typical one, since the scan says little of it.",
        "A difference in blood clearance between the groups would show as one in Ki, and cannot be corrected "
        "in full. Give one late sample for each scan (`samples`).",
    )
    FLAGGED_SCANS_DECIDE = (
        Level.WARNING,
        "Leaving out the flagged scans moves the adjusted p across 0.05 for {contrasts}.",
        "Report both results.",
    )
    SUBJECTS_PAIRED = (
        Level.NOTE,
        "{count} animals were scanned in more than one {column} group, and are compared with themselves.",
        "If those are different animals, give each its own subject in the study's table.",
    )

    # About one region's contrasts:
    THICKNESS_NOT_REMOVED = (
        Level.NOTE,
        "wall thickness not removed",
        "A thicker wall reads as higher uptake, so a difference in thickness shows here as one in uptake. "
        "Only Ki_corrected and MRGlu are free of it: for images, and for curves that were quantified with "
        "`wall_thickness` and `fwhm`.",
    )
    NOT_ON_LOG_SCALE = (
        Level.NOTE,
        "values at or below zero",
        "They have no logarithm, and leaving them out would raise their group. So the test is on the "
        "difference of arithmetic means. The ratio of those means has Fieller's interval, and is not given "
        "where the reference cannot be told from zero.",
    )
    UNCORRECTED_WALLS_LEFT_OUT = (
        Level.NOTE,
        "walls with no Ki_corrected left out",
        "Their MRGlu rests on the blurred image, and cannot be compared with the others'.",
    )
    BLOOD_DIFFERS = (
        Level.NOTE,
        "corrected for blood clearance",
        "The priors pull each scan's late blood toward the typical curve, which raises Ki where blood clears "
        "slowly. These groups seem to differ in their blood, so that pull was taken out of the ratio, and "
        "the interval carries the uncertainty of doing so. The dots and group means are as stored. One late "
        "sample for each scan (`samples`) makes the correction needless.",
    )
