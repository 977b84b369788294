import errno
import itertools
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from petif_jax.errors import InputError
from petif_jax.frames import parse_frames
from petif_jax.io import new_directory, read_scan, whole_file, write_curves, write_image, write_table
from petif_jax.io.output.folders import MANIFEST
from petif_jax.scan import Acquisition, Curves


def publish(target, files, kind="result", **options):
    with new_directory(target, kind=kind, **options) as folder:
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_a_table_marks_missing_values_and_disarms_formulas(tmp_path):
    columns = {
        "region": ["=SUM(A1)", "-wall\tin\ntwo", None, " @x"],
        "+Ki": [-0.5, np.nan, np.inf, 1e-7],
        "n": pd.array([1, None, -3, 4], "Int64"),
        "f": np.array([0.1, 2, 3, 4], np.float32),
    }
    write_table(tmp_path / "t.tsv", pd.DataFrame(columns))
    rows = [line.split("\t") for line in (tmp_path / "t.tsv").read_text().splitlines()]
    assert rows == [
        ["region", "'+Ki", "n", "f"],
        ["'=SUM(A1)", "-0.5", "1", "0.1"],
        ["'-wall in two", "n/a", "n/a", "2"],
        ["n/a", "n/a", "-3", "3"],
        ["' @x", "1e-07", "4", "4"],
    ]


@pytest.mark.parametrize("seed", range(10))
def test_written_curves_read_back(tmp_path, seed):
    rng = np.random.default_rng(seed)
    names = ("LV", "=1+1", 'a "b", c; d', "Hj\xe4rta (left)", "x [y]")
    values = rng.normal(size=(5, 7)) * 10.0 ** rng.integers(-6, 7)
    acquisition = Acquisition("FDOPA", -5.0, True, 10.0, 25.0)
    curves = Curves(frames=parse_frames("4x2.5,3x60"), unit="Bq/mL", acquisition=acquisition, regions=names,
                    values=values.round(3) if seed % 2 else values)  # fmt: skip
    path = tmp_path / ("c.tsv" if seed < 5 else "c.csv")
    write_curves(path, curves)
    again = read_scan(path)
    assert (again.regions, again.unit, again.acquisition) == (names, "Bq/mL", acquisition)
    assert_allclose(again.values, curves.values, rtol=1e-9)


def test_earlier_results_are_replaced_only_when_asked(tmp_path):
    target = tmp_path / "deep/out"
    publish(target, {"kinetics.tsv": "old", "maps/ki.nii": "old"})
    with pytest.raises(InputError, match="`overwrite`"):
        publish(target, {"kinetics.tsv": "new"})
    publish(target, {"kinetics.tsv": "new"}, overwrite=True)
    assert sorted(path.name for path in target.iterdir()) == [MANIFEST, "kinetics.tsv"]
    assert contents(tmp_path) == {"deep/out/kinetics.tsv": "new"}


def test_overwriting_the_working_folder_loses_none_of_the_users_files(tmp_path, monkeypatch, save, caplog):
    monkeypatch.chdir(tmp_path)
    mine = {"scan.nii": "scan", "figures/mine.png": "figure"}
    for name, text in (mine | {"labels.nii": "drawn"}).items():
        save(name, text)
    publish(".", {"labels.nii": "1", "figures/fit.png": "1", "notes.txt": "1"}, overwrite=True)
    save("notes.txt", "edited")
    publish(".", {"labels.nii": "2"}, overwrite=True)
    assert contents(tmp_path) == mine | {
        "kept-1-labels.nii": "drawn",
        "labels.nii": "2",
        "notes.txt": "edited",
    }
    assert "kept-1-labels.nii" in caplog.text


@pytest.mark.parametrize("kinds", [("study", "result"), ("", "")])
def test_results_do_not_remove_the_study_that_we_simulated_there(tmp_path, kinds):
    publish(tmp_path, {"scan.nii": "scan", "provenance.json": "1"}, kinds[0])
    for run in "23":
        publish(tmp_path, {"kinetics.tsv": run, "provenance.json": run}, kinds[1], overwrite=True)
    assert contents(tmp_path) == {"scan.nii": "scan", "kinetics.tsv": "3", "provenance.json": "3"}


def test_nothing_outside_the_folder_is_touched(tmp_path, save):
    publish(tmp_path / "out", {"figures/fit.png": "old"})
    (tmp_path / "out/figures").rename(tmp_path / "elsewhere")
    (tmp_path / "out/figures").symlink_to(tmp_path / "elsewhere")
    manifest = tmp_path / "out" / MANIFEST
    publish(tmp_path / "out", {"figures/fit.png": "new"}, overwrite=True)
    manifest.write_text(manifest.read_text().replace("figures", "../elsewhere"))
    save("elsewhere/fit.png", "new")
    publish(tmp_path / "out", {"a": "1"}, overwrite=True)
    assert (tmp_path / "elsewhere/fit.png").exists()


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_failed_run_leaves_nothing_and_loses_nothing(tmp_path, fault):
    publish(tmp_path / "old", {"a": "old"})
    for name in ("old", "new"):
        with pytest.raises(type(fault)) as error, new_directory(tmp_path / name, overwrite=True) as folder:
            (folder / "a").write_text("half")
            raise fault
    assert isinstance(fault, KeyboardInterrupt) or error.value.filename == str(tmp_path / "new")
    with pytest.raises(type(fault)), whole_file(tmp_path / "old/a") as partial:
        partial.write_text("half")
        raise fault
    assert contents(tmp_path) == {"old/a": "old"}
    assert [path.name for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("after", [False, True])
def test_an_interrupt_at_any_step_of_publishing_restores_the_folder(tmp_path, monkeypatch, save, after):
    publish(tmp_path / "out", {"a": "old", "maps/b": "old"})
    save("out/c", "mine")
    before, rename = contents(tmp_path), Path.rename
    for step in itertools.count():
        calls = itertools.count(-step)

        def interrupted(source, destination, calls=calls):
            is_due = next(calls) == 0
            if after or not is_due:
                rename(source, destination)
            if is_due:
                raise KeyboardInterrupt

        monkeypatch.setattr(Path, "rename", interrupted)
        with suppress(KeyboardInterrupt):
            publish(tmp_path / "out", {"a": "new", "c": "new", "figures/d": "new"}, overwrite=True)
            break
        assert contents(tmp_path) == before
    assert step == 8
    assert contents(tmp_path / "out") == {"a": "new", "c": "new", "figures/d": "new", "kept-1-c": "mine"}


def test_a_run_that_finishes_second_does_not_replace_the_first(tmp_path):
    with pytest.raises(InputError, match="not empty"), new_directory(tmp_path / "out") as folder:
        (folder / "a").write_text("second")
        publish(tmp_path / "out", {"a": "first"})
    assert contents(tmp_path) == {"out/a": "first"}


def test_curves_of_unknown_unit_read_back(tmp_path):
    names, path = ("LV", "Mid", "End"), tmp_path / "c.tsv"
    write_curves(
        path, Curves(frames=parse_frames("2x5"), unit="unknown", regions=names, values=np.ones((3, 2)))
    )
    assert (read_scan(path).regions, read_scan(path).unit) == (names, "unknown")
    assert read_scan(path, unit="kBq/cc").unit == "kBq/mL"


def test_the_time_of_decay_correction_reads_back(save_nifti, tmp_path):
    dosed = {"InjectedRadioactivity": 10, "InjectedRadioactivityUnits": "MBq", "BodyWeight": 0.025}
    fields = {"InjectionStart": -600, "ImageDecayCorrected": True, "ImageDecayCorrectionTime": -600}
    write_image(tmp_path / "again.nii", read_scan(save_nifti(**dosed, **fields)))
    again = read_scan(tmp_path / "again.nii")
    assert (again.decay_reference, again.to_suv) == (-600, pytest.approx(25 / 10e6 / 2 ** (600 / 6586.2)))
