from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from experiments import lab_accuracy
from experiments.accuracy import animals_of
from petif_jax import io
from petif_jax.cli.main import main
from petif_jax.errors import InputError
from petif_jax.findings import has
from petif_jax.findings.input_function import Fit
from petif_jax.frames import Frames
from petif_jax.quantify import quantify
from petif_jax.report.scan_report import write_report
from petif_jax.scan import Image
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
    assert np.isnan(row["MRGlu"])  # FUR lies above Ki, by up to several times


@pytest.mark.parametrize("time", [-120, 360, 900])
def test_a_static_scan_takes_a_sample_drawn_before_or_after_it(animals, tmp_path, time):
    whole, blood = animals[0].scan, true_blood(animals[0].physiology)
    kept = whole.frames.start == 2400
    (tmp_path / "a.csv").write_text(
        f"frame_start,frame_end,Tumour [SUV]\n0,300,{whole.values[-1, kept][0]}\n"
    )
    (tmp_path / "b.csv").write_text(
        f"time [s],whole_blood [SUV]\n{time},{np.interp(2400 + time, blood.time, blood.values)}\n"
    )
    scan = io.read_scan_with(tmp_path / "a.csv", {"injection_time": "-2365"})
    samples = io.read_blood(tmp_path / "b.csv", scan)
    row = quantify(scan, species="mouse", method="population", samples=samples).kinetics.iloc[0]
    truth = true_fur(
        animals[0].physiology, whole.values[-1, kept], Frames(*(edge[kept] for edge in whole.frames))
    )
    assert row["FUR"] == pytest.approx(truth, rel=0.25)  # three times the median error
    assert row["FUR_high"] < 2 * row["FUR_low"]  # narrowed by the sample


def test_a_population_curve_doubts_a_dose_in_the_wrong_unit(animals):
    scan = cut(animals[0], "start at 20 min")
    assert not quantify(scan, species="mouse", method="population").warnings
    for factor in (1 / 27, 1 / 15, 15, 37):
        assert has(
            quantify(replace(scan, to_suv=factor), species="mouse", method="population").warnings, Fit.ODD_SUV
        )


def test_a_static_scan_goes_from_file_to_report(animals, tmp_path):
    (tmp_path / "a.csv").write_text("frame_start,frame_end,Tumour [SUV]\n3300,3600,2.1\n")
    flags = ["--species=mouse", "--method=population", f"--out={tmp_path / 'out'}"]
    assert main(["quantify", str(tmp_path / "a.csv"), *flags]) == 0
    row = io.read_results(tmp_path / "out" / "kinetics.tsv").iloc[0]
    assert np.isnan(row["Ki_patlak"]) and row["FUR_low"] < row["FUR"] < row["FUR_high"] and row["SUV"] == 2.1
    assert "fractional uptake rate" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("count", [1, 4])
def test_a_late_image_with_a_drawn_tumour_gives_the_tables_result_and_a_map(animals, tmp_path, count):
    table = cut(animals[0], "start at 20 min")
    frames, curve = Frames(*(edge[-count:] for edge in table.frames)), table.values[0, -count:]
    labels = np.zeros((40, 24, 24), np.uint8)
    labels[18:23, 10:15, 10:15] = 1
    body = np.pad(np.ones((34, 18, 18)), 3)
    data = (np.where(labels, 1, 0.2 * body)[..., None] * curve).astype(np.float32)
    image = Image(frames=frames, data=data, affine=np.eye(4), unit="SUV", to_suv=1.0)
    result = quantify(image, species="mouse", method="population", labels=(labels, {1: "Tumour"}))
    expected = quantify(
        replace(table, frames=frames, values=curve[None]), species="mouse", method="population"
    )
    assert (
        result.kinetics["FUR"][0] == pytest.approx(expected.kinetics["FUR"][0], rel=1e-3)
        and not result.warnings
    )
    assert result.maps["fur"].values[20, 12, 12] == pytest.approx(result.kinetics["FUR"][0], rel=1e-3)
    write_report(result, tmp_path, title="late")
    assert (tmp_path / "figures" / "maps.png").is_file()
    for method, advice in (("population", "give `labels`"), ("mcif", "`method=population`")):
        with pytest.raises(InputError, match=advice):
            quantify(image, species="mouse", method=method)
