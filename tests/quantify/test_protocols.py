from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from experiments import lab_accuracy
from experiments.accuracy import animals_of
from petif_jax import io
from petif_jax.cli.main import main
from petif_jax.errors import InputError
from petif_jax.frames import Frames
from petif_jax.quantify import quantify
from petif_jax.simulate.truth import true_blood, true_fur


@pytest.fixture(scope="module")
def animals():
    return [lab_accuracy.tumour_animal(*drawn) for drawn in animals_of("mouse", 12, 530)]


def cut(made, protocol):
    return lab_accuracy.PROTOCOLS[protocol][0](made.scan)


@pytest.mark.parametrize("protocol", lab_accuracy.PROTOCOLS)
def test_a_tumours_ki_without_a_myocardium_or_a_bolus(animals, protocol):
    alone, sampled = (
        lab_accuracy.summary(
            pd.DataFrame(lab_accuracy.protocol_outcome(made, protocol, given) for made in animals), "Tumour"
        )
        for given in (False, True)
    )
    assert sampled["error"] < 14 and alone["error"] < 30 and sampled["width"] < 0.7 * alone["width"]
    assert min(alone["covered"], sampled["covered"], alone["ok"], sampled["ok"]) > 80


@pytest.mark.parametrize("protocol", ["start at 20 min", "one static frame"])
def test_the_default_method_points_to_the_population_curve(animals, protocol):
    with pytest.raises(InputError, match="`method=population`"):
        quantify(cut(animals[0], protocol), species="mouse")


def test_a_scans_own_clock_with_an_earlier_injection_gives_the_same_ki(animals):
    scan = cut(animals[0], "start at 20 min")
    shifted = replace(scan, frames=Frames(*(edge - 1200 for edge in scan.frames)))
    with pytest.raises(InputError, match="give `injection_time`"):
        quantify(shifted, species="mouse", method="population")
    shifted = replace(shifted, acquisition=replace(scan.acquisition, injection_time=-1200))
    first, second = (quantify(one, species="mouse", method="population").kinetics for one in (scan, shifted))
    np.testing.assert_allclose(second[["Ki_patlak", "FUR"]], first[["Ki_patlak", "FUR"]], rtol=0.01)
    with pytest.raises(InputError, match="needs a scale"):
        quantify(replace(scan, to_suv=None), species="mouse", method="population")


def test_fur_from_measured_blood_is_the_closed_form(animals):
    scan, physiology = cut(animals[0], "one static frame"), animals[0].physiology
    row = quantify(
        scan, species="mouse", method="measured", blood=true_blood(physiology), kinetics=["fur"], glucose=6
    ).kinetics.iloc[0]
    assert row["FUR"] == pytest.approx(true_fur(physiology, scan.values[0], scan.frames), rel=0.01)
    assert row["MRGlu"] == pytest.approx(600 * row["FUR"])


def test_a_static_scan_goes_from_file_to_report(animals, tmp_path):
    (tmp_path / "a.csv").write_text("frame_start,frame_end,Tumour [SUV]\n3300,3600,2.1\n")
    flags = ["--species=mouse", "--method=population", f"--out={tmp_path / 'out'}"]
    assert main(["quantify", str(tmp_path / "a.csv"), *flags]) == 0
    row = io.read_results(tmp_path / "out" / "kinetics.tsv").iloc[0]
    assert np.isnan(row["Ki_patlak"]) and row["FUR_low"] < row["FUR"] < row["FUR_high"] and row["SUV"] == 2.1
    assert "fractional uptake rate" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
