import numpy as np
import pytest

from petif_jax.errors import InputError
from petif_jax.findings import has
from petif_jax.findings.learned import Learned
from petif_jax.quantify import quantify


def test_a_blend_is_the_mean_of_the_two_inputs_and_its_interval_holds_both(new_rats):
    scan, model = new_rats[0].scan, {"checkpoint": "curvenet-rat"}
    *parts, blend = (quantify(scan, species="rat", **own) for own in ({}, model, model | {"method": "blend"}))
    mean = np.mean([part.input_function["whole_blood"] for part in parts], 0)
    np.testing.assert_allclose(blend.input_function["whole_blood"], mean, rtol=2e-3, atol=2e-3)
    row = blend.kinetics.set_index("region").loc["Myocardium"]
    for part in parts:
        own = part.kinetics.set_index("region").loc["Myocardium"]
        for name in ("Ki_patlak", "Ki_corrected"):
            assert row[f"{name}_low"] < own[name] < row[f"{name}_high"]
    assert has(blend.warnings, Learned.SIMULATED_TRAINING_ONLY)
    assert len(set(blend.assumptions)) == len(blend.assumptions)


def test_a_blend_needs_a_model(new_rats):
    with pytest.raises(InputError, match="give `checkpoint`"):
        quantify(new_rats[0].scan, species="rat", method="blend")
