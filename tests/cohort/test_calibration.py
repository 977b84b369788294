import json
from dataclasses import replace

import numpy as np
import pytest

from experiments.accuracy import animals_of
from petif_jax import io
from petif_jax.cli.main import main
from petif_jax.errors import InputError
from petif_jax.findings import has
from petif_jax.findings.input_function import Lab as Found
from petif_jax.mcif import fit_mcif
from petif_jax.quantify import quantify
from petif_jax.simulate.heart_regions import Habit
from petif_jax.simulate.labs import Lab, scan_in_lab
from petif_jax.simulate.truth import true_blood, true_ki

LAB = Lab(heart_scale=0.75, habit=Habit(0.1, 0.7), scanner="LabPET8")


@pytest.fixture(scope="module")
def animals():
    return [scan_in_lab(rng, animal, LAB) for rng, animal in animals_of("mouse", 14, 520)]


def write_study(folder, animals, factor=1.0):
    rows = ["scan,subject,path,blood"]
    for index, made in enumerate(animals):
        blood = true_blood(made.physiology)
        io.write_curves(folder / f"{index}.tsv", made.scan)
        io.write_blood(folder / f"{index}_blood.tsv", replace(blood, whole_blood=factor * blood.values))
        rows.append(f"s{index},m{index},{index}.tsv,{index}_blood.tsv")
    (folder / "study.csv").write_text("\n".join(rows))
    return folder / "study.csv"


def calibrate(study, out, *flags):
    return main(["calibrate", f"--study={study}", "--species=mouse", f"--out={out}", *flags])


@pytest.fixture(scope="module")
def lab(animals, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    study = write_study(folder, animals[:6])
    study.write_text(study.read_text() + "\nlost,m9,missing.tsv,0_blood.tsv\nplain,m8,0.tsv,\n")
    assert calibrate(study, folder / "lab") == 0
    return folder / "lab"


def wall(made, **arguments):
    return quantify(made.scan, species="mouse", **arguments).kinetics.set_index("region").loc["Myocardium"]


def test_six_animals_remove_a_labs_bias(animals, lab):
    truth = np.array([true_ki(made.physiology, made.scan)["Ki_patlak"] for made in animals[6:]])
    before, after = ([wall(made, calibration=given) for made in animals[6:]] for given in (None, lab))
    errors = [np.array([row["Ki_patlak"] for row in rows]) / truth - 1 for rows in (before, after)]
    assert np.median(errors[0]) > 0.2 and np.median(abs(errors[1])) < 0.09
    assert (
        sum(row["Ki_patlak_low"] < ki < row["Ki_patlak_high"] for row, ki in zip(after, truth, strict=True))
        >= 7
    )
    assert sum(row["status"] == "ok" for row in after) >= 7
    calibration = io.read_calibration(lab)
    assert np.exp(calibration.mean[calibration.names.index("pool_total")]) == pytest.approx(0.78, abs=0.05)


def test_the_fit_names_a_path_that_was_given_for_a_calibration(animals):
    with pytest.raises(InputError, match="read_calibration gives, not a str"):
        fit_mcif(animals[0].scan, "mouse", calibration="lab")


def test_a_calibrations_uncertainty_widens_the_intervals(animals, lab):
    calibration = io.read_calibration(lab / "calibration.json")
    exact, rough = (
        wall(animals[6], calibration=replace(calibration, covariance=by * calibration.covariance))
        for by in (0, 9)
    )
    assert exact["Ki_patlak"] == rough["Ki_patlak"]
    assert rough["Ki_patlak_high"] - rough["Ki_patlak_low"] > 1.2 * (
        exact["Ki_patlak_high"] - exact["Ki_patlak_low"]
    )


def test_the_report_has_errors_before_and_after_and_names_what_was_left_out(lab):
    rows = io.read_results(lab / "validation.tsv").query("region == 'Myocardium'")
    errors = rows["error"].abs().groupby(rows["priors"]).median()
    assert len(rows) == 12 and errors["after"] < errors["before"] / 2
    page = (lab / "report.html").read_text(encoding="utf-8")
    assert "The scan lost was left out" in page and "plain" not in page
    assert (lab / "figures" / "bland_altman.svg").is_file() and (
        lab / "calibration.json"
    ).stat().st_size < 100_000


def test_the_flag_gives_what_the_keyword_gives(animals, lab, tmp_path):
    io.write_curves(tmp_path / "a.tsv", animals[6].scan)
    flags = ["--species=mouse", "--noreport", f"--calibration={lab}", f"--out={tmp_path / 'out'}"]
    assert main(["quantify", str(tmp_path / "a.tsv"), *flags]) == 0
    stored = io.read_results(tmp_path / "out" / "kinetics.tsv")["Ki_patlak"][1]
    assert stored == pytest.approx(wall(animals[6], calibration=lab)["Ki_patlak"], rel=0.01)
    assert "calibration.json" in (tmp_path / "out" / "provenance.json").read_text()


def test_another_species_is_refused_and_another_labs_scan_is_flagged(animals, lab):
    with pytest.raises(InputError, match="is for the mouse"):
        quantify(
            replace(animals[6].scan, acquisition=replace(animals[6].scan.acquisition, weight=None)),
            species="rat",
            calibration=lab,
        )
    other = Lab(habit=Habit(1.0, 1.3), scanner="Albira")
    scans = [scan_in_lab(rng, animal, other).scan for rng, animal in animals_of("mouse", 5, 521)]
    flagged = [
        has(quantify(scan, species="mouse", calibration=lab).warnings, Found.UNLIKE_CALIBRATION)
        for scan in scans
    ]
    assert sum(flagged) >= 4


def test_a_users_priors_reach_the_fit(animals):
    usual, lower = (wall(animals[6], priors=given) for given in (None, {"pool_total": (0.75, 0.03)}))
    assert lower["Ki_patlak"] < 0.9 * usual["Ki_patlak"]


def test_too_few_animals_and_blood_that_is_too_low_are_named(animals, tmp_path, capsys):
    assert calibrate(write_study(tmp_path, animals[:2]), tmp_path / "two") == 1
    message = capsys.readouterr().err
    assert "needs 3" in message and message.count("\n") == 1 and not (tmp_path / "two").exists()
    assert calibrate(write_study(tmp_path, animals[:3], factor=0.55), tmp_path / "low", "--noreport") == 1
    assert "more than 1 is not possible" in capsys.readouterr().err and not (tmp_path / "low").exists()


def test_one_animal_with_wrong_blood_is_left_out(animals, tmp_path, capsys):
    study = write_study(tmp_path, animals[:6])
    blood = true_blood(animals[2].physiology)
    io.write_blood(tmp_path / "2_blood.tsv", replace(blood, whole_blood=blood.values / 2))
    assert calibrate(study, tmp_path / "lab", "--noreport") == 0
    assert "The scan s2 was left out" in capsys.readouterr().err
    assert io.read_calibration(tmp_path / "lab").animals == 5


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 2}, "later release"), ({"mean": [0]}, "damaged"), ({"traits": 3}, "damaged")],
)
def test_a_damaged_or_later_file_is_refused(lab, tmp_path, change, message):
    (tmp_path / "c.json").write_text(json.dumps(json.loads((lab / "calibration.json").read_text()) | change))
    with pytest.raises(InputError, match=message):
        io.read_calibration(tmp_path / "c.json")
