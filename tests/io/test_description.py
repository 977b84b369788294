import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad

from petif_jax import io
from petif_jax.errors import InputError
from petif_jax.findings import has
from petif_jax.findings.reading import ScanReading
from petif_jax.io import read_scan, read_scan_with
from petif_jax.io.metadata.tracers import half_life_of, tracer_name

EDGES = [(0, 60), (60, 600), (600, 3600)]
F18, C11 = 6586.2, 1221.8


def mean_decay(half_life):
    return np.array([quad(lambda t: 0.5 ** (t / half_life), a, b)[0] / (b - a) for a, b in EDGES])


@pytest.mark.parametrize(
    ("fields", "options", "half_life"),
    [
        ({"ImageDecayCorrected": False}, {}, F18),
        ({"ImageDecayCorrected": "false", "TracerRadionuclide": "[11C]", "TracerName": "MC1"}, {}, C11),
        ({"DecayCorrection": "NONE", "RadionuclideHalfLife": 0, "TracerName": "FDOPA"}, {}, F18),
        ({"ImageDecayCorrected": False}, {"decay_corrected": "false"}, F18),
        ({}, {"decay_corrected": "false", "tracer": "[11C]raclopride"}, C11),
    ],
)
def test_an_uncorrected_scan_is_corrected_once(save_nifti, voxels, tmp_path, fields, options, half_life):
    scan = read_scan_with(save_nifti(data=voxels * mean_decay(half_life), **fields), options)
    assert_allclose(scan.data, voxels, rtol=1e-6)
    assert any("has been corrected" in note for note in scan.notes)
    io.write_image(tmp_path / "again.nii", scan)
    assert_array_equal(read_scan(tmp_path / "again.nii").data, scan.data)


def test_a_corrected_scan_is_never_corrected_again(save_nifti, voxels):
    path = save_nifti(ImageDecayCorrected=True, DecayCorrectionFactor=[1.0, 1.03, 1.25])
    assert_array_equal(read_scan(path).data, voxels)
    with pytest.raises(InputError, match="twice"):
        read_scan_with(path, {"decay_corrected": "false"})


def test_an_unknown_isotope_is_not_corrected_as_fluorine(save_nifti):
    with pytest.raises(InputError, match=r"isotope of 'PSMA-11' is unknown"):
        read_scan(save_nifti(ImageDecayCorrected=False, TracerName="PSMA-11"))


def test_another_isotope_is_not_taken_for_fdg(save_nifti):
    assert "C-11" in read_scan(save_nifti(TracerRadionuclide="C11")).acquisition.tracer


def test_suv_takes_the_dose_to_the_time_that_activity_is_corrected_to(save_nifti):
    dosed = {"InjectedRadioactivity": 10_000, "InjectedRadioactivityUnits": "kBq", "BodyWeight": 0.025}
    assert read_scan(save_nifti(**dosed)).to_suv == pytest.approx(25 / 1e7)
    earlier = dosed | {"InjectionStart": -F18, "ImageDecayCorrected": True}
    # PET-BIDS gives the dose at TimeZero, and dcm2niix at the injection.
    for software, at_injection in ((None, 20), ("dcm2niix", 10)):
        fields = earlier | {"ConversionSoftware": software}
        scan = read_scan(save_nifti(**fields, ImageDecayCorrectionTime=0))
        assert (scan.acquisition.dose, scan.to_suv) == pytest.approx((at_injection, 50e-6 / at_injection))
        assert read_scan(save_nifti(**fields, DecayCorrection="ADMIN")).to_suv == pytest.approx(
            25e-6 / at_injection
        )
    overruled = read_scan_with(save_nifti(**dosed), {"weight": "0.05kg"})
    assert overruled.to_suv == pytest.approx(50 / 1e7)
    assert any("replaces the file's 25" in note for note in overruled.notes)


@pytest.mark.parametrize(
    ("unit", "options", "to_suv"),
    [
        ("g/mL", {}, 1),
        ("%ID/g", {"weight": "25"}, 0.25),
        ("%ID/g", {}, None),
        ("kBq/cc", {"dose": "10", "weight": "25"}, 0.0025),
        ("nCi/cc", {"dose": "1 mCi", "weight": "25"}, 25e-6),
        ("MBq/mL", {"dose": "10"}, None),
    ],
)
def test_suv_from_each_unit(save_nifti, unit, options, to_suv):
    assert read_scan_with(save_nifti(Units=unit), options).to_suv == pytest.approx(to_suv)


def test_an_injection_before_the_scan_is_on_the_scans_clock(save_nifti):
    scan = read_scan(save_nifti(ScanStart=30, InjectionStart=0, FrameTimesStart=[30, 90, 630]))
    assert_array_equal(scan.frames.start, [0, 60, 600])
    assert scan.acquisition.injection_time == -30


def test_the_injection_comes_from_the_clock_where_dcm2niix_gives_no_start(save_nifti):
    by_clock = save_nifti(TimeZero="00:00:10", RadiopharmaceuticalStartTime="23:59:50.000")
    assert read_scan(by_clock).acquisition.injection_time == -20
    assert read_scan(save_nifti()).acquisition.injection_time is None


@pytest.mark.parametrize(
    "name",
    ["FDG", "[18F]FDG", "18F-FDG", "F-18 fdg", "FDG -- fluorodeoxyglucose", "Fluorodeoxyglucose F^18^",
     "2-deoxy-2-[18F]fluoro-D-glucose", "2-[18F]fluoro-2-deoxy-D-glucose", "Fludeoxyglucose (18F)"],
)  # fmt: skip
def test_every_spelling_of_fdg(name):
    assert tracer_name(name) == "FDG"


@pytest.mark.parametrize(
    "name", ["FDOPA", "[11C]glucose", "Me-4FDG", "FDGal", "PSMA-1007", "NaF", "18F-fluoride"]
)
def test_other_tracers_keep_their_names(name):
    assert tracer_name(name) == name


def test_half_lives_from_names():
    names = ["^18^Fluorine", "\xb9\u2078F", "[11C]MC1", "C-11", "68Ga-PSMA-11", "PSMA-11", "CIMBI-36", "MC11"]
    assert [half_life_of(name) for name in names] == [F18, F18, C11, C11, 4062.6, None, None, None]


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (io.parse_dose, "12,5", 12.5),
        (io.parse_dose, "300 \xb5Ci", 11.1),
        (io.parse_dose, "1e7Bq", 10),
        (io.parse_weight, "0.025 KG", 25),
        (io.parse_glucose, "180.156 mg/dL", 10),
        (io.parse_seconds, "-1.5min", -90),
        (io.parse_length, "0.15cm", 1.5),
        (io.parse_switch, "FALSE", False),
    ],
)
def test_options_take_units(parse, text, value):
    assert parse(text) == pytest.approx(value)


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (io.parse_dose, "0"),
        (io.parse_dose, "nan"),
        (io.parse_dose, "1,250"),
        (io.parse_weight, "25 MBq"),
        (io.parse_glucose, "135 mg"),
        (io.parse_seconds, "10:05:00"),
        (io.parse_switch, "maybe"),
    ],
)
def test_doubtful_options_are_refused(parse, text):
    with pytest.raises(InputError):
        parse(text)


def test_a_glucose_in_mg_per_dl_with_no_unit_is_refused_by_the_settings():
    from petif_jax.quantify import Settings

    with pytest.raises(InputError, match="mg/dL"):
        Settings(species="mouse", glucose=io.parse_glucose("135"))


@pytest.mark.parametrize(
    "text", ["FDG 10MBq", "18F-FDG-0.3 mCi", "FDG in saline, lot 12", "FDG-PET", "iv_[18F]FDG"]
)
def test_fdg_is_known_among_other_words(text):
    assert tracer_name(text) == "FDG"


@pytest.mark.parametrize(
    "text", ["Me-4-FDG", "6-FDG", "FDGal 10 MBq", "FDG + FLT", "FDG-labelled leukocytes", "not FDG"]
)
def test_a_name_that_holds_fdg_may_be_another_tracer(text):
    assert tracer_name(text) == text


def test_a_dose_by_weight(save_nifti):
    path = save_nifti(InjectedRadioactivity=400, InjectedRadioactivityUnits="MBq/kg")
    assert read_scan(path).acquisition.dose is None
    assert read_scan_with(path, {"weight": "25"}).acquisition.dose == pytest.approx(10)
    assert read_scan_with(path, {"weight": "0.3kg", "dose": "1 mCi/kg"}).acquisition.dose == pytest.approx(
        11.1
    )
    with pytest.raises(InputError, match="`weight`"):
        read_scan_with(path, {"dose": "400MBq/kg"})


@pytest.mark.parametrize(("stated", "dose"), [("10:03:28", 9.25), ("09:50:06", 9.25 * 0.5 ** (600 / F18))])
def test_an_arrival_that_can_be_seen_overrides_the_header(save_micropet, voxels, stated, dose):
    voxels[..., 0] = 0
    path = save_micropet(((0, 5), (5, 5), (10, 600)), injection_time=f"Wed Jun 03 {stated} 2020")
    scan = read_scan(path)
    assert has(scan.notes, ScanReading.INJECTION_TIME_SEEN)
    assert scan.acquisition.injection_time == pytest.approx(6, abs=1)
    assert scan.to_suv == pytest.approx(25e-6 / dose * 0.5 ** (6 / F18), rel=1e-3)
    assert read_scan_with(path, {"injection_time": "208"}).acquisition.injection_time == 208


def test_what_is_left_of_an_earlier_dose_is_no_arrival(save):
    save("c.json", {"InjectionStart": 200})
    path = save("c.csv", "start,end,LV [SUV]\n0,100,2\n100,200,2\n200,300,9\n300,400,5\n")
    assert read_scan(path).acquisition.injection_time == 200


def test_a_sidecar_may_speak_of_decay_in_other_fields(save_nifti):
    for fields in ({"DecayCorrected": False}, {"DecayCorrection": "no"}):
        assert read_scan(save_nifti(**fields)).acquisition.decay_corrected is False
    with pytest.raises(InputError, match="disagree"):
        read_scan(save_nifti(ImageDecayCorrected=True, DecayCorrection="NONE"))
