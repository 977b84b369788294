"""What is found about a bed that animals share."""

from petif_jax.findings import Code, Level


class SharedBed(Code):
    SEVERAL_ANIMALS = (
        Level.WARNING,
        "the image holds {count} animals; 'petif split' writes an image for each and a study table to "
        "quantify. If it holds one, check `species` and the voxel size",
    )
    LABELS_IN_SHARED_BED = (
        Level.WARNING,
        "The image holds {count} animals. A dose, weight or SUV from its header is the whole bed's, and t* "
        "counts from the start of the scan.",
        "'petif split' writes an image for each animal, and the same labels fit it.",
    )
    ONE_ANIMAL_IN_BED = (
        Level.WARNING,
        "Only one animal was found.",
        "If the bed held more, check `species` and the picture. An animal with almost no tracer is not seen.",
    )
    BED_DOSE_DROPPED = (
        Level.NOTE,
        "The bed's {values} cannot be taken for one animal's, so the images state no dose and no weight.",
    )
    BED_UNIT_CONVERTED = (
        Level.NOTE,
        "The image was in {unit} of the whole bed, and was converted back to kBq/mL.",
    )
    BED_UNIT_LOST = (
        Level.WARNING,
        "The image is in {unit} of the whole bed, which is no animal's, so the images have no unit and give "
        "Ki but no SUV.",
        "Split it again with the `dose` and `weight` that the scanner used.",
    )
    CLOCKS_FROM_INJECTION = (
        Level.NOTE,
        "Each image's clock starts at that animal's injection. Count t*, the SUV window and the times of "
        "blood samples from there.",
    )
    INJECTION_NOT_SEEN = (
        Level.WARNING,
        "Animal {number} holds tracer from the first frame on, so it keeps the scan's clock.",
        "Give its own injection_time in the study table, or delete its row if it is no animal.",
    )
    BOLUS_IN_LONG_FRAMES = (
        Level.WARNING,
        "Animal {number} was injected at about {time:.0f} s, and its bolus falls in frames of up to "
        "{length:.0f} s. The default input may be refused or less exact.",
        "Reconstruct with short frames after every injection, or use measured blood.",
    )
    ANIMALS_TOUCH = (
        Level.NOTE,
        "Animals {first} and {second} touch. A region within the scanner's resolution of that place holds "
        "spill-over from the other animal.",
    )
    OBJECT_LEFT_OUT = (
        Level.WARNING,
        "Activity at ({position}) mm is too small or too concentrated for an animal, and is in no image.",
        "Look at that place in bed.png. A syringe needs nothing more; an animal that lies mostly outside the "
        "scan cannot be quantified.",
    )
