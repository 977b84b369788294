"""What is found about one region. A status spoils `ok`; a note does not, since the interval allows for it."""

from petif_jax.findings import Code, Level


class Region(Code):
    OK = Level.STATUS, "ok", "No check raised a doubt."
    BLOOD_POOL = Level.STATUS, "blood pool", "The region is blood, so no tissue model is fitted."
    NO_ACTIVITY = (
        Level.STATUS,
        "no activity",
        "The region's curve is zero throughout. Check that the region lies inside the animal.",
    )
    CHECK_INPUT = (
        Level.STATUS,
        "check the input",
        "There is a warning about the scan or its input function, and every result depends on them. "
        "Follow that warning's advice first.",
    )
    NOT_CORRECTED = (
        Level.STATUS,
        "not corrected",
        "This wall has no Ki_corrected. Its Ki and MRGlu are those of the blurred image, often half the "
        "truth. Compare it only with other uncorrected walls. The correction needs FDG, the default or a "
        "measured input, and curves of the LV and the myocardium; `lv` and `myocardium` name them.",
    )
    HOLDS_URINE = (
        Level.STATUS,
        "holds urine",
        "Tracer collects here in urine, so the result is not uptake. Do not report it as such.",
    )
    KI_NOT_ABOVE_ZERO = (
        Level.STATUS,
        "Ki not above zero",
        "The Patlak plot falls. If the tracer is not trapped, name it with `tracer` or use `kinetics=logan`; "
        "else check the input function and the decay correction.",
    )
    CURVED_PATLAK = (
        Level.STATUS,
        "curved Patlak plot",
        "The slope changes more than is usual for this organ. Uptake changed during the scan (glucose, "
        "insulin, anaesthesia, death), the animal moved, or the input's tail is off. Ki_patlak is a mean "
        "over that change. If the tracer is not trapped, name it with `tracer` or use `kinetics=logan`.",
    )
    CURVED_LOGAN = (
        Level.STATUS,
        "curved Logan plot",
        "The slope still rises after t*, so VT_logan is too low. Choose a later `t_star`.",
    )
    VT_NOT_DETERMINED = (
        Level.STATUS,
        "VT not determined",
        "Too little tracer leaves this region during the scan, or its curve is too noisy, to tell VT. Draw a "
        "larger region or scan for longer. For a trapped tracer, use `kinetics=patlak`.",
    )
    POOR_FIT = (
        Level.STATUS,
        "poor {model} fit",
        "The model does not follow the curve; do not use its rate constants or what follows from them. Look "
        "for motion in the report's residuals, or choose another model with `kinetics`.",
    )
    AT_BOUND = (
        Level.STATUS,
        "{parameters} at its bound",
        "That parameter reached its upper limit, so the model's rate constants are not determined. Use the "
        "Patlak or Logan result, or choose a simpler model with `kinetics`.",
    )

    KI_NEAR_ZERO = (
        Level.NOTE,
        "Ki near zero",
        "Net uptake cannot be told from none, as is usual in the liver. Quote the interval, not ratios.",
    )
    WIDE_INTERVAL = (
        Level.NOTE,
        "wide interval",
        "The interval is wider than Ki itself. With no blood curve, one late sample (`samples`) narrows it.",
    )
    USUAL_LOSS = (
        Level.NOTE,
        "tracer leaves (k4)",
        "The Patlak plot bends as much as is usual for this organ. Ki_patlak then depends on t* and on "
        "the scan's length, and lies below K1 k3 / (k2 + k3): compare only scans of one protocol.",
    )
    LOGAN_RISES = (
        Level.NOTE,
        "slope still rises",
        "A later `t_star` gives a VT_logan that is 5% to 15% higher: compare only scans of one protocol.",
    )
    ONE_TISSUE_SUFFICES = (
        Level.NOTE,
        "one tissue suffices",
        "The two tissues exchange too fast to be told apart. VT holds, but k2 to k4 do not; use "
        "`kinetics=one-tissue` for rate constants.",
    )
    WALL_PART = (
        Level.NOTE,
        "borrowed recovery",
        "Ki_corrected takes the recovery that was fitted for another wall region, so its interval is wider.",
    )
