import json
from dataclasses import replace

import numpy as np
import pytest

from experiments import accuracy
from petif_jax import io
from petif_jax.cli.main import main
from petif_jax.cohort.checks import shared_mishaps
from petif_jax.errors import InputError
from petif_jax.findings import has
from petif_jax.findings.input_function import Fit, Recovery
from petif_jax.frames import Frames, parse_frames
from petif_jax.kinetics.sampled import Input, region_curve, responses, through_frames
from petif_jax.kinetics.two_tissue import Rates
from petif_jax.mcif import fit_mcif
from petif_jax.quantify import quantify
from petif_jax.scan import Blood
from petif_jax.simulate.curves import simulate_curves
from petif_jax.simulate.mishaps import MISHAPS
from petif_jax.simulate.truth import true_blood, true_slope


def twelve(mishap):
    return accuracy.outcomes(accuracy.simulate("mouse", 12, 508, MISHAPS[mishap]))


@pytest.mark.parametrize(
    ("mishap", "code", "least"),
    [
        ("sample at 0.55", Fit.SAMPLES_DOUBTED, 12),
        ("sample counted an hour late", Fit.SAMPLES_DOUBTED, 5),
        ("measured blood at 0.72", Recovery.BLOOD_CONTRADICTS_SCAN, 22),
        ("never decay-corrected, measured blood", Fit.NOT_DECAY_CORRECTED, 6),
        ("started 60 s late", Fit.STARTED_LATE, 20),
        ("death at 25 min", Fit.CIRCULATION_STOPPED, 18),
        ("partly missed vein", Fit.BLUNT_BOLUS, 0),
    ],
)
def test_a_mishap_is_named_or_its_interval_holds_the_truth(mishap, code, least):
    rows = accuracy.outcomes(accuracy.simulate("mouse", 24, 508, MISHAPS[mishap]))
    assert sum(code.key in codes for codes in rows["codes"]) >= least
    assert (rows["Myocardium ok"] & (rows["Myocardium covered"] == 0)).mean() <= 0.15


@pytest.mark.parametrize(
    ("mishap", "code"),
    [
        ("never decay-corrected", Fit.NOT_DECAY_CORRECTED),
        ("decay-corrected twice", Fit.DECAY_CORRECTED_TWICE),
        ("glucose load at 20 min", Fit.UPTAKE_CHANGED),
    ],
)
def test_twelve_scans_show_the_fault_that_they_share(mishap, code):
    (warning,) = shared_mishaps(list(twelve(mishap)["mishaps"]))
    assert code() in warning


@pytest.mark.parametrize("mishap", ["none", "none, one sample", "none, measured blood", "empty frame"])
def test_sound_scans_stay_ok(mishap):
    rows = twelve(mishap)
    assert rows[["Myocardium ok", "Brain ok", "Liver ok"]].sum().min() >= 10
    assert rows["Myocardium covered"].sum() >= 10 and not shared_mishaps(list(rows["mishaps"]))


def test_one_bad_tube_among_several_does_not_move_ki(mice):
    blood, time = true_blood(mice[0].physiology), np.array([300.0, 900, 1500, 2400])

    def result(factors):
        values = np.interp(time, blood.time, blood.values) * factors
        return quantify(
            mice[0].scan, species="mouse", samples=Blood(start=time, end=time, unit="SUV", whole_blood=values)
        )

    right, clotted = result(1), result([1, 1, 0.4, 1])
    assert not right.warnings and has(clotted.warnings, Fit.SAMPLES_DOUBTED)
    assert clotted.kinetics["Ki_patlak"][1] == pytest.approx(right.kinetics["Ki_patlak"][1], rel=0.04)


def test_an_intraperitoneal_dose_is_not_blamed_on_the_tracer():
    for case in accuracy.simulate("mouse", 4, 509, MISHAPS["intraperitoneal dose"]):
        with pytest.raises(InputError, match="intraperitoneal"):
            quantify(case.scan, species="mouse")
        measured = quantify(
            case.scan, species="mouse", method="measured", blood=true_blood(case.truth.physiology)
        )
        assert not has(measured.warnings, Recovery.BLOOD_CONTRADICTS_SCAN)


def test_a_short_scan_and_a_long_first_frame_raise_no_doubt(mice):
    rng, warned = np.random.default_rng(510), []
    for case in mice[:12]:
        short = simulate_curves(rng, case.animal, frames=parse_frames("1x30,24x5,9x20,6x150")).scan
        fine = simulate_curves(rng, case.animal, frames=parse_frames("270x10")).scan
        edges = np.append(np.arange(0, 60, 6), np.arange(60, 271, 30))  # a minute long from the injection
        merged = np.add.reduceat(fine.values, edges[:-1], 1) / np.diff(edges)
        coarse = replace(fine, frames=Frames(10.0 * edges[:-1], 10.0 * edges[1:]), values=merged)
        warned += [fit_mcif(scan, "mouse").warnings for scan in (short, coarse)]
    assert sum(map(bool, warned)) <= 3, warned


def test_a_thicker_wall_reads_as_uptake_only_where_the_result_says_so(mice):
    change = accuracy.thicker_wall("mouse", 10, 511)
    assert abs(change["mcif, thickness and resolution"]) < 8 < change["mcif"]
    plain, known = (
        quantify(mice[0].scan, species="mouse", **more) for more in ({}, {"wall_thickness": 0.9, "fwhm": 1.5})
    )
    assert has(plain.assumptions, Recovery.TYPICAL_WALL)
    assert not has(known.assumptions, Recovery.TYPICAL_WALL)
    for wrong, message in (
        ({"wall_thickness": 0.9}, "give `fwhm`"),
        ({"wall_thickness": 9, "fwhm": 1.5}, "is 9 mm"),
    ):
        with pytest.raises(InputError, match=message):
            quantify(mice[0].scan, species="mouse", **wrong)


def test_the_real_mouse_is_ok_and_covered(public_data):
    scan = io.read_scan(public_data / "mouse-m3" / "VOIdata_M3.voistat")
    result = quantify(
        scan, species="mouse", blood=io.read_blood(public_data / "mouse-m3" / "AIF_shift_SUV_M3.txt", scan)
    )
    rows = result.comparison
    assert set(result.kinetics["status"]) == {"ok", "blood pool"}
    assert rows["Ki_measured"].between(rows["Ki_patlak_low"], rows["Ki_patlak_high"]).all()


def test_the_shared_empty_frame_is_left_out(public_data):
    for file in (public_data / "cases" / "zero-frame").iterdir():
        assert has(quantify(io.read_scan(file), species="mouse").assumptions, Fit.EMPTY_FRAMES)


def test_a_study_marks_every_scan_for_a_fault_that_they_share(tmp_path, capsys):
    cases = accuracy.simulate("mouse", 12, 508, MISHAPS["never decay-corrected"])
    for index, case in enumerate(cases):
        io.write_curves(tmp_path / f"{index}.tsv", case.scan)
    rows = "".join(f"s{index},m{index},{index}.tsv\n" for index in range(12))
    (tmp_path / "study.csv").write_text(f"scan,subject,path\n{rows}")
    out = tmp_path / "out"
    assert (
        main(
            ["quantify", f"--study={tmp_path / 'study.csv'}", "--species=mouse", "--noreport", f"--out={out}"]
        )
        == 0
    )
    assert "not corrected for decay" in capsys.readouterr().err
    assert "not corrected for decay" in json.loads((out / "provenance.json").read_text())["warnings"][0]
    assert {status.split("; ")[0] for status in io.read_results(out / "kinetics.tsv")["status"]} == {
        "blood pool",
        "check the input",
    }


def test_empty_frames_before_a_late_injection_change_nothing(mice):
    scan = mice[0].scan
    frames = Frames(
        *(
            np.append(5.0 * np.arange(6) + shift - 90, edge)
            for shift, edge in zip((0, 5), scan.frames, strict=True)
        )
    )
    padded = replace(scan, frames=frames, values=np.pad(scan.values, ((0, 0), (6, 0))))
    np.testing.assert_allclose(
        fit_mcif(padded, "mouse").whole_blood[7:],
        fit_mcif(scan, "mouse").whole_blood[1:],
        rtol=0.01,
        atol=0.02,
    )


@pytest.mark.parametrize("schedule", ["4x30,8x60,10x300", "10x6,8x30,5x180,7x600"])
def test_a_pool_and_a_tumour_are_taken_for_neither_a_late_start_nor_a_death(mice, schedule):
    rng, doubted = np.random.default_rng(510), 0
    for mouse in mice[:8]:
        scan = simulate_curves(rng, mouse.animal, frames=parse_frames(schedule)).scan
        scan = replace(scan, regions=("LV", "Tumour"), values=scan.values[[0, 2]])
        doubted += has(fit_mcif(scan, "mouse").warnings, Fit.STARTED_LATE, Fit.CIRCULATION_STOPPED)
    assert doubted <= 1


@pytest.mark.parametrize(("factor", "least", "most"), [(1.0, 0, 1), (0.6, 7, 8)])
def test_measured_blood_is_checked_against_an_lv_with_no_myocardium(mice, factor, least, most):
    doubted = 0
    for mouse in mice[:8]:
        scan = replace(mouse.scan, regions=("LV", "Tumour"), values=mouse.scan.values[[0, 2]])
        blood = true_blood(mouse.physiology)
        blood = replace(blood, whole_blood=factor * blood.whole_blood, plasma=None)
        doubted += bool(quantify(scan, species="mouse", method="measured", blood=blood).warnings)
    assert least <= doubted <= most


def test_a_brain_that_loses_no_fdg_leaves_the_myocardiums_ki_in_its_interval(mice):
    held = 0
    for mouse in mice[:20]:
        scan = mouse.scan
        means = np.array([mouse.physiology.frame_means(name, scan.frames) for name in ("blood", "plasma")])
        time, curves = through_frames(scan.frames, means)
        table = responses(Input(time, *curves), scan.frames)
        values = scan.values.copy()
        values[2] = region_curve(table, Rates(0.2, 0.45, 0.06, 0.0), 0.04)
        row = quantify(replace(scan, values=values), species="mouse").kinetics.iloc[1]
        truth = true_slope(mouse.physiology, values[1], scan.frames)
        held += row["status"] == "ok" and row["Ki_patlak_low"] < truth < row["Ki_patlak_high"]
    assert held >= 14  # with a narrow prior on k4 it is 5


def test_a_study_that_clears_fdg_slowly_is_not_told_that_it_was_corrected_twice():
    slow = [{Fit.DECAY_CORRECTED_TWICE.key: 1.8, Fit.SLOW_ABSORPTION.key: 1.4}] * 12
    twice = [{Fit.DECAY_CORRECTED_TWICE.key: 2.3, Fit.SLOW_ABSORPTION.key: -0.2}] * 12
    assert not shared_mishaps(slow) and shared_mishaps(twice)
