"""The shared files that an earlier release misread or refused, each with its right value."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from petif_jax import io
from petif_jax.errors import InputError
from petif_jax.frames import parse_frames
from petif_jax.quantify import quantify
from petif_jax.scan import Image

STARTS = [0, 10, 20, 60, 300, 900]
LV = np.array([1, 900, 400, 200, 100, 80])


@pytest.fixture
def cases(public_data):
    return public_data / "cases"


@pytest.mark.parametrize(
    "name", ["contradicting-times", "series-per-frame", "no-preamble", "enhanced-reference-datetime/a.dcm"]
)
def test_the_frames_of_images(cases, name):
    scan = io.read_scan(cases / name)
    assert_allclose(scan.frames.start, STARTS)
    assert_allclose(scan.data[0, 0, 0] / scan.data[0, 0, 0, 0], LV, rtol=1e-5)


@pytest.mark.parametrize("name", ["mid-time-and-duration/t.csv", "amide-roi/roi.tsv", "long-table/t.csv"])
def test_the_frames_and_values_of_tables(cases, name):
    scan = io.read_scan(cases / name, unit="kBq/mL")
    assert_allclose([scan.frames.start, *scan.values], [STARTS, LV, LV / 2])


def test_units_doses_and_clocks(cases):
    assert io.read_scan(cases / "bids-dose-at-timezero/a_pet.nii").to_suv == pytest.approx(2.5e-6)
    assert io.read_scan(cases / "dose-per-kg/a_pet.nii").acquisition.dose == pytest.approx(10)
    zoned = io.read_scan(cases / "timezone-offset/a.dcm")
    assert (zoned.acquisition.injection_time, zoned.to_suv) == (5, pytest.approx(2.499e-6, rel=2e-4))
    curves = io.read_scan(cases / "pmod-crv-mid-times/mid.crv")
    assert (curves.regions, curves.unit) == (("LV", "Myocardium"), "kBq/mL")
    assert not io.read_scan(cases / "zero-frame/zero_frame.csv").values[:, 1:].any(axis=0).all()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("rescaletype-suv", "CNTS"),
        ("micropet-gated/u.img", "gated"),
        ("enhanced-gated/a.dcm", "gated"),
        ("interfile/a.hv", "Interfile is not read"),
        ("interfile/a.v", "Interfile is not read"),
    ],
)
def test_refusals(cases, name, cause):
    for frames in (None, parse_frames("6x60")):
        with pytest.raises(InputError, match=cause):
            io.read_scan(cases / name, frames=frames)


def test_one_time_column(cases):
    assert io.read_scan(cases / "one-time-column/time_is_middle.csv").frames.end[0] == 30
    with pytest.raises(InputError, match="middle, end or start"):
        io.read_scan(cases / "one-time-column/time_is_frame_end.csv")


def test_windows_text(cases):
    folder = cases / "windows-text"
    clean = io.read_scan(folder / "uci_utf-8.csv")
    for name, unit in (("uci_cp1252.csv", "uCi/mL"), ("excel_unicode.txt", "SUV")):
        assert io.read_scan(folder / name).unit == unit
        assert_array_equal(io.read_scan(folder / name).values, clean.values)
    assert io.read_study(folder / "study_cp1252.csv") == io.read_study(folder / "study_utf8.csv")
    assert io.read_blood(folder / "blood_cp1252.csv").unit == "uCi/mL"


def test_stated_decay(cases, caplog):
    assert io.read_scan(cases / "stated-decay/title_not_decay.csv").acquisition.decay_corrected is False
    (entry,) = io.read_study(cases / "stated-decay/study_sample.csv")
    assert entry.options["decay_corrected"] == "no" and entry.options["samples"].endswith("s.csv")
    assert "injection delay" in caplog.text


@pytest.mark.parametrize("table", ["s.csv", "s.txt"])
def test_colour_tables(cases, tmp_path, table):
    for name in ("s.nii.gz", table):
        shutil.copy(cases / "slicer-colour-csv" / name, tmp_path)
    image = Image(frames=parse_frames("1x1"), unit="SUV", data=np.ones((2, 2, 2, 1)), affine=np.eye(4))
    assert io.read_labels(tmp_path / "s.nii.gz", image)[1] == {1: "LV", 2: "Myocardium"}


@pytest.mark.parametrize(
    ("curves", "blood", "species", "t_star", "ki"),
    [
        ("tracer-free-text/full.csv", "wb.csv", "mouse", 600, 0.0414),
        ("late-start-patlak/late.csv", "b.csv", "human", 600, 0.05),
    ],
)
def test_ki(cases, curves, blood, species, t_star, ki):
    scan = io.read_scan_with(cases / curves, {"tracer": "FDG 10MBq"})
    measured = io.read_blood((cases / curves).with_name(blood), scan)
    result = quantify(scan, species=species, method="measured", blood=measured, t_star=t_star)
    assert result.kinetics["Ki_patlak"].item() == pytest.approx(ki, rel=0.01)


def test_parent_plasma_is_used(public_data):
    for path in (public_data / "human-pbr28").glob("*_blood.tsv"):
        blood = io.read_blood(path, io.read_scan(str(path).replace("_blood", "_tacs")))
        assert_allclose([blood.whole_blood, blood.plasma], np.loadtxt(path, skiprows=1).T[1:])
