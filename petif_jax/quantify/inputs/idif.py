"""The LV's curve as the input, to show what spill-over does."""

from dataclasses import replace

from petif_jax.findings.input_function import Fit
from petif_jax.organs import required_row
from petif_jax.quantify.estimate import Estimate, Evidence
from petif_jax.quantify.inputs.curves import from_frames

TITLE = "the LV curve, uncorrected"


def estimate(evidence: Evidence) -> Estimate:
    lv = evidence.curves.values[required_row("lv", evidence.organs, evidence.curves.regions)]
    return replace(from_frames(evidence, lv), warnings=(Fit.RAW_LV(),))
