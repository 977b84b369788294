import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from petif_jax.cli.main import main
from petif_jax.pipeline import study as study_module
from petif_jax.quantify.agreement import percent


def petif(*arguments):
    return main([str(argument) for argument in arguments])


def table(path):
    return pd.read_csv(path, sep="\t")


def test_one_scan_to_a_report_that_keeps_names_as_text(study, tmp_path, capsys):
    scan, out = study / "mouse-001_tacs.tsv", tmp_path / "out"
    scan.write_text(scan.read_text().replace("Liver", "=1+<script>$\\x$\u809d"), encoding="utf-8")
    command = (
        "quantify",
        scan,
        "--species=mouse",
        f"--out={out}",
        f"--samples={study / 'mouse-001_sample.tsv'}",
    )
    assert petif(*command, "--glucose=144mg/dL") == 0
    assert capsys.readouterr().out.splitlines()[-1] == str(out / "report.html")

    wall = table(out / "kinetics.tsv").set_index("region").loc["Myocardium"]
    assert wall["Ki_patlak"] == pytest.approx(table(study / "truth.tsv")["Ki_patlak"][0], rel=0.15)
    assert wall["MRGlu"] == pytest.approx(100 * 8 * wall["Ki_corrected"] / 0.67, rel=0.01)
    curve = table(out / "input_function.tsv")
    assert list(curve) == [
        "frame_start",
        "frame_end",
        "whole_blood",
        "whole_blood_low",
        "whole_blood_high",
        "plasma",
    ]
    assert (
        len(curve) == 42
        and curve["whole_blood"].between(curve["whole_blood_low"], curve["whole_blood_high"]).all()
    )
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page and "&lt;script&gt;" in page and page.count("data:image/png") == 3
    order = ("Myocardium: Ki_corrected", "MBq", "%ID/g", "from 35.5 to 45.5 min", "This scan is simulated.")
    assert sorted(order, key=page.index) == list(order) and "`" not in page
    stored = json.loads((out / "provenance.json").read_text())["findings"]
    assert {("plasma_by_ratio", None), ("blood_pool", "LV")} <= {(f["code"], f["region"]) for f in stored}
    assert "\n=1+" not in (out / "kinetics.tsv").read_text(encoding="utf-8")
    assert len(list((out / "figures").iterdir())) == 6
    assert len(json.loads((out / "provenance.json").read_text())["inputs"][0]["sha256"]) == 64

    before = (out / "kinetics.tsv").read_bytes()
    assert petif(*command) == 1 and "--overwrite" in capsys.readouterr().err
    assert (out / "kinetics.tsv").read_bytes() == before
    assert petif(*command, "--overwrite", "--noreport") == 0 and not (out / "report.html").exists()


def test_bad_input_gets_one_line_that_names_the_file(study, tmp_path, capsys):
    scan = study / "mouse-001_tacs.tsv"
    scan.write_text(scan.read_text().replace("LV", "Tumour"))
    assert petif("quantify", scan, "--species=mouse", f"--out={tmp_path / 'out'}") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert str(scan) in line and "no LV curve" in line and not (tmp_path / "out").exists()


def test_a_study_finishes_around_a_bad_scan(study, tmp_path, capsys):
    (study / "mouse-002_tacs.tsv").write_text("nothing")
    (study / "mouse-003_tacs.tsv").unlink()
    out = tmp_path / "out"
    assert petif("quantify", f"--study={study / 'study.csv'}", "--species=mouse", f"--out={out}") == 1
    assert "mouse-002_tacs.tsv" in capsys.readouterr().err
    rows = table(out / "kinetics.tsv")
    assert rows.groupby("scan")["Ki_patlak"].count().tolist() == [3, 0, 0]
    assert rows["status"].str.startswith("failed: ").sum() == 2
    assert "./mouse-001/report.html" in (out / "report.html").read_text(encoding="utf-8")


def test_a_study_sums_up_its_warnings_and_its_blood(study, tmp_path, capsys):
    out = tmp_path / "out"
    assert petif("quantify", f"--study={study}", "--species=mouse", "--method=idif", f"--out={out}") == 0
    printed, joined = capsys.readouterr(), table(out / "comparison.tsv")
    assert printed.err.count("The LV curve was used as it is") == 1 and "3 scan(s)" in printed.err
    walls = joined[joined["region"] == "Myocardium"]
    assert walls["Ki_measured"].tolist() == pytest.approx(table(study / "truth.tsv")["Ki_patlak"], rel=0.03)
    bias = f"{walls['error'].median():+.0%}"
    assert f"Myocardium {bias}" in printed.out and bias in (out / "report.html").read_text(encoding="utf-8")

    assert petif("quantify", f"--study={study}", "--species=mouse", "--checkpoint=none", f"--out={out}2") == 1
    assert capsys.readouterr().err.count("holds no finished model") == 1


def test_a_stopped_study_resumes_and_never_mixes_settings(study, tmp_path, monkeypatch):
    def run(out, *more):
        return petif(
            "quantify", f"--study={study}", "--species=mouse", f"--out={tmp_path / out}", "--noreport", *more
        )

    def stop_at_the_last(loaded, out, **keywords):
        if out.name == "mouse-003":
            raise KeyboardInterrupt
        return quantify_into(loaded, out, **keywords)

    quantify_into = study_module.quantify_into
    assert run("whole") == 0 and run("whole") == 1
    with monkeypatch.context() as patch:
        patch.setattr(study_module, "quantify_into", stop_at_the_last)
        assert run("stopped") == run("changed") == 130
    assert not (tmp_path / "stopped/kinetics.tsv").exists()
    finished = tmp_path / "stopped/mouse-001/kinetics.tsv"
    written = finished.stat().st_mtime_ns
    assert run("stopped") == 0 and finished.stat().st_mtime_ns == written
    pd.testing.assert_frame_equal(
        table(tmp_path / "stopped/kinetics.tsv"), table(tmp_path / "whole/kinetics.tsv")
    )
    assert run("changed", "--t_star=900") == 1 and not (tmp_path / "changed/mouse-003").exists()
    assert run("changed") == 0


def test_a_mended_study_is_completed_and_overwriting_loses_nothing(study, tmp_path):
    out, scan = tmp_path / "out", study / "mouse-002_tacs.tsv"
    command = ("quantify", f"--study={study}", f"--out={out}", "--noreport")
    listing = study / "study.csv"
    listing.write_text(listing.read_text().replace("diet", "status").replace("mouse-003_tacs.tsv", ""))
    scan.rename(study / "away")
    assert petif(*command, "--species=mouse") == 1
    (study / "away").rename(scan)
    assert petif(*command, "--species=mouse") == 1
    rows = table(out / "kinetics.tsv")
    assert rows.groupby("scan")["Ki_patlak"].count().tolist() == [3, 3, 0] and set(rows["study_status"]) == {
        "fed",
        "fasted",
    }

    (out / "report.html").write_text("mine")
    assert petif(*command, "--species=rat", "--overwrite") == 1 and table(out / "kinetics.tsv").equals(rows)
    scan.unlink()
    assert petif(*command, "--species=mouse", "--overwrite") == 1
    assert (out / "report.html").read_text() == "mine" and not (out / "mouse-002").exists()
    assert (out / "previous-1-mouse-002/kinetics.tsv").is_file()


@pytest.mark.slow
def test_an_image_to_maps_and_a_report(tmp_path):
    import nibabel

    assert petif("simulate", "--species=mouse", "--images", "--subjects=1", f"--out={tmp_path / 'sim'}") == 0
    (scan,), out = (tmp_path / "sim").rglob("*_pet.nii.gz"), tmp_path / "out"
    blood = tmp_path / "sim/derivatives/truth/mouse-001_blood.tsv"
    assert (
        petif(
            "quantify",
            scan,
            "--species=mouse",
            f"--out={out}",
            f"--blood={blood}",
            "--glucose=8",
            "--kinetics=patlak,logan,two-tissue",
        )
        == 0
    )
    assert abs(table(out / "comparison.tsv").set_index("region").loc["Myocardium", "error"]) < 0.25
    ki, labels = (nibabel.load(out / name) for name in ("ki.nii.gz", "labels.nii.gz"))
    np.testing.assert_allclose(ki.affine, nibabel.load(scan).affine)
    wall = labels.get_fdata() == table(out / "labels.tsv").set_index("name").loc["Myocardium", "index"]
    expected = table(out / "kinetics.tsv").set_index("region").loc["Myocardium", "Ki_patlak"]
    assert ki.get_fdata()[wall].mean() == pytest.approx(expected, rel=0.15)
    assert (out / "report.html").read_text(encoding="utf-8").count("data:image/png") == 7
    assert table(out / "segments.tsv")["segment"].tolist() == list(range(1, 18))
    assert list(table(out / "heart.tsv")) == ["wall_thickness", "cavity_diameter", "defect_percent"]
    assert nibabel.load(out / "vt_logan.nii.gz").shape == ki.shape


def test_help_does_not_import_jax_and_the_library_changes_no_setting():
    code = """
import contextlib, sys
from petif_jax.cli.main import main
with contextlib.suppress(SystemExit):
    main(["quantify", "--help"])
assert "jax" not in sys.modules
import jax
before = dict(jax.config.values)
import petif_jax.pipeline.study, petif_jax.metrics
assert before.items() <= jax.config.values.items()
"""
    assert (
        "--species"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    )


def test_a_difference_that_rounds_to_zero_has_no_sign():
    assert [percent(share) for share in (-0.004, 0.004, -0.126, 0.3, np.nan)] == [
        "0%",
        "0%",
        "-13%",
        "+30%",
        "n/a",
    ]
