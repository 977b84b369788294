"""What a trained model says of itself, and why it may not be trusted on a scan."""

from petif_jax.findings import Code, Level


class Learned(Code):
    PREDICTED_INPUT = Level.NOTE, "The input function is predicted by {description}."
    BLENDED = (
        Level.NOTE,
        "That curve is averaged with the fitted one (MCIF). The interval allows for either being right.",
    )
    VALIDATION_KI_ERROR = (
        Level.NOTE,
        "In {animals} held-out animals, its median error in the Patlak Ki of {tissue} was {error:.0%} "
        "(95% confidence interval {low:.0%} to {high:.0%}). Half of all scans err by more than the median.",
    )
    TOO_FEW_VALIDATION_SCANS = (
        Level.NOTE,
        "Its error in Ki is not known, which takes {animals} held-out animals with late blood.",
    )
    NO_INDEPENDENT_ANIMALS = (
        Level.NOTE,
        "Its error in Ki is not known, as its held-out animals were used to choose its weights. "
        "Cross-validation (python -m experiments.cv) measures it.",
    )
    LEARNED_FROM_FITS = (
        Level.NOTE,
        "It learned from fitted input functions. Its error and interval leave out the error of those fits.",
    )
    KEPT_START_WEIGHTS = (
        Level.NOTE,
        "Fine-tuning did no better on held-out animals than the model it started from, whose weights "
        "were kept. The new scans set the interval and the check.",
    )
    HELD_OUT_INTERVAL = (
        Level.NOTE,
        "Its interval follows from the model's errors on {animals} held-out animals.",
    )
    NO_TRAINING_STATISTICS = (
        Level.NOTE,
        "The checkpoint does not describe its training scans, so this one was not compared.",
    )
    SIMULATED_TRAINING_ONLY = (
        Level.WARNING,
        "The model has seen simulated animals only. On a real one its error may well exceed its "
        "interval; fine-tune it on real scans with petif train `init`, or use the default method.",
    )
    DOUBTFUL_FITTED_TARGET = Level.WARNING, "{scan}: its fitted target is doubtful. {warning}"


class Refusal(Code):
    """Each is a clause. It ends a prediction or, with `insist`, becomes its first warning."""

    NOT_THE_MODELS_SPECIES = Level.WARNING, "the model's species is {model}, and this scan's is {scan}"
    NOT_THE_MODELS_TRACER = Level.WARNING, "the model's tracer is {model}, and this scan's is {scan}"
    UNLIKE_TRAINING_LEVEL = (
        Level.WARNING,
        "its activity is {factor:.2g} times the training scans'; check the unit, dose and weight",
    )
    UNLIKE_TRAINING_CURVES = (
        Level.WARNING,
        "its curves are unlike the training scans', that of the {region} most of all; "
        "check the tracer, the species, the regions and decay correction",
    )
    UNLIKE_TRAINING_LENGTH = (
        Level.WARNING,
        "it lasts {minutes:.3g} min, and the training scans about {usual:.3g}",
    )
    UNLIKE_TRAINING_FRAMES = (
        Level.WARNING,
        "its first frames last {seconds:.3g} s, and the training scans' {longest:.3g} s at most",
    )
    PREDICTION_DOES_NOT_FIT = (
        Level.WARNING,
        "the predicted blood cannot explain the curve of the {region}: the best kinetic model misses it by "
        "{error:.0%}, and the limit is {limit:.0%}",
    )
