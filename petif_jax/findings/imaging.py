"""What is found in an image: its regions, its heart and its motion."""

from petif_jax.findings import Code, Level


class Imaging(Code):
    REGIONS_FOUND = Level.NOTE, "Found automatically: {regions}. Check them in the figure."
    REGIONS_BY_THRESHOLDS = (
        Level.NOTE,
        "The wall is above {wall:.2f} of the heart's late maximum, and the pool below {pool:.2f}.",
    )
    ORGANS_NOT_FOUND = (
        Level.NOTE,
        "Looked for and not found: {regions}.",
        "Such an organ is outside the image or does not stand out. To measure it, draw it in `labels`.",
    )
    VOXELS_MISSING = Level.NOTE, "Voxels that lack a number in some frame are in no region: {count} of them."
    HEART_SIZE = (
        Level.NOTE,
        "Averaged over the beat, the cavity is {diameter:.1f} mm across and the wall {thickness:.2f} mm "
        "thick. The resolution at the heart is {fwhm:.1f} mm (FWHM), with its beat and breathing.",
    )
    IMAGE_RINGS = (
        Level.NOTE,
        "The image overshoots at edges, as it does after reconstruction with resolution modelling.",
        "The partial-volume correction allows for that, and the intervals are wider.",
    )
    HEART_NOT_FITTED = (
        Level.NOTE,
        "No ventricle could be fitted to the LV and myocardial labels, so check them. Recovery and "
        "spill-over rest on typical values, and Ki_corrected still follows the wall's thickness.",
    )
    HEART_DOUBTFUL = (
        Level.WARNING,
        "What was taken for the left ventricle has no wall that stands out, so it may be a vein or the "
        "right ventricle.",
        "Check the regions in the figure. If they are wrong, draw the LV in `labels`.",
    )
    WALL_MOSTLY_SCAR = (
        Level.WARNING,
        "About half of the wall or more shows little uptake, so its outline is uncertain. Ki_corrected may "
        "lie outside its interval.",
        "Check the regions and the polar map in the figures.",
    )
    DEFECT_UNDER_RINGING = (
        Level.WARNING,
        "The wall has a defect, and the image overshoots at edges. The wall may then be fitted too thin, and "
        "Ki_corrected may lie outside its interval.",
        "If you can, reconstruct the scan without resolution modelling.",
    )
    HEART_NOT_ADDED = Level.NOTE, "The labels lack the LV or the myocardium, and neither was added ({cause})."
    SURROUNDINGS_REMOVED = (
        Level.NOTE,
        "What spills in from lung, liver and chest was taken off the wall's curve for Ki_corrected.",
    )
    UPTAKE_DEFECT = (
        Level.NOTE,
        "{percent:.0f}% of the wall has a defect. The myocardium's Ki_corrected is the mean over the whole "
        "wall, the defect included.",
        "segments.tsv has the healthy segments' own.",
    )
    WALL_TOO_FAINT = (
        Level.NOTE,
        "The wall takes up too little tracer to show a defect, and its segments tell little.",
        "Feeding, or glucose with insulin, raises its uptake of FDG.",
    )

    MOTION_CORRECTED = (
        Level.NOTE,
        "The heart moved by {distance:.1f} mm. Each frame was shifted back as a whole, for all regions and "
        "maps. Rotation, and motion within a frame or of one organ against another, are not corrected.",
    )
    MOTION_SMALL = (
        Level.NOTE,
        "The heart moved by {distance:.1f} mm, too little to correct. The rest of the animal is taken to "
        "lie as still.",
    )
    MOTION_UNKNOWN = Level.NOTE, "No heart was followed, so the animal is taken to lie still."

    BODY_ACTIVITY_FALLS = (
        Level.WARNING,
        "The whole body's activity falls with a half-life of {minutes:.0f} min, so the image seems not to "
        "be decay-corrected. Every Ki is then too low.",
        "If so, give `decay_corrected=false`.",
    )
    BODY_ACTIVITY_RISES = (
        Level.WARNING,
        "The whole body's activity doubles in {minutes:.0f} min, so the image seems to be decay-corrected "
        "twice. Every Ki is then too high.",
        "If the scanner had corrected it, give `decay_corrected=true`.",
    )
