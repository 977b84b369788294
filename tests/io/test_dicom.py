"""DICOM series, against the standard's definitions and dcm2niix."""

import subprocess

import nibabel
import numpy as np
import pydicom
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad

from petif_jax.errors import InputError
from petif_jax.frames import parse_frames
from petif_jax.io import read_scan, read_scan_with
from petif_jax.scan import Acquisition

FRAMES = [[0, 10, 32], [10, 30, 92]]
F18 = 6586.2
HOUR_CLOCK = ("100000", "101000", "103000")
HOUR = np.array([[0, 600, 1800], [600, 1800, 3600]])


def item(**tags):
    dataset = pydicom.Dataset()
    dataset.update(tags)
    return [dataset]


def edit(folder, tags):
    """Sets `tags(frame, z)` in each file of a series that has the fixture's reference times."""
    for path in folder.iterdir():
        dataset = pydicom.dcmread(path)
        frame = (5000, 20000, 62000).index(dataset.FrameReferenceTime)
        dataset.update(tags(frame, round(dataset.ImagePositionPatient[2] / 0.8)))
        dataset.save_as(path)
    return folder


def mean_decay(start, end):
    return np.array(
        [quad(lambda t: 0.5 ** (t / F18), a, b)[0] / (b - a) for a, b in zip(start, end, strict=True)]
    )


def an_hour(save_dicom, factors=(1, 1, 1), **tags):
    """Three long frames, injected 10 min before the first."""
    start, end = HOUR
    drug = item(RadiopharmaceuticalStartTime="095000", RadionuclideTotalDose=1e7, RadionuclideHalfLife=F18)
    folder = save_dicom(
        clock=HOUR_CLOCK, SeriesTime="100000", RadiopharmaceuticalInformationSequence=drug, **tags
    )
    return edit(
        folder,
        lambda frame, z: {
            "ActualFrameDuration": 1000 * int(end[frame] - start[frame]),
            "FrameReferenceTime": 500 * int(end[frame] + start[frame]),
            "DecayFactor": round(float(factors[frame]), 5),
            "InstanceNumber": 4 * frame + z + 1,
        },
    )


@pytest.fixture
def dcm2niix(tmp_path):
    program = pytest.importorskip("dcm2niix").bin

    def convert(folder, **options):
        subprocess.run([program, "-o", tmp_path, "-f", "theirs", folder], check=True, capture_output=True)
        return read_scan_with(tmp_path / "theirs.nii", options)

    return convert


@pytest.fixture
def save_enhanced(save_dicom, tmp_path):
    """Writes the classic series as one enhanced file. `own(slice)` gives each plane's scaling groups."""

    def save_enhanced(own, shared, **tags):
        folder = save_dicom()
        slices = [pydicom.dcmread(path) for path in sorted(folder.iterdir())]
        enhanced = pydicom.dcmread(folder / "00.dcm")
        classic = "ImagePositionPatient PixelSpacing RescaleSlope Units AcquisitionTime DecayCorrection"
        for name in classic.split():
            delattr(enhanced, name)
        enhanced.update({"NumberOfFrames": 12, "PixelData": b"".join(one.PixelData for one in slices)} | tags)
        enhanced.SharedFunctionalGroupsSequence = item(
            PixelMeasuresSequence=item(PixelSpacing=[0.6, 0.5]), **shared
        )
        enhanced.PerFrameFunctionalGroupsSequence = [
            item(
                PlanePositionSequence=item(ImagePositionPatient=one.ImagePositionPatient),
                FrameContentSequence=item(
                    FrameAcquisitionDateTime=one.AcquisitionDate + one.AcquisitionTime,
                    FrameAcquisitionDuration=float(one.ActualFrameDuration),
                ),
                **own(one),
            )[0]
            for one in slices
        ]
        enhanced.save_as(tmp_path / "enhanced.dcm")
        return tmp_path / "enhanced.dcm"

    return save_enhanced


def rescale(one):
    return {"PixelValueTransformationSequence": item(RescaleSlope=one.RescaleSlope)}


def mapping(slope):
    unit = item(CodeValue="Bq/ml")
    return {
        "RealWorldValueMappingSequence": item(RealWorldValueSlope=slope, MeasurementUnitsCodeSequence=unit)
    }


def test_dicom_is_ordered_by_time_and_position(save_dicom, voxels):
    folder = save_dicom()
    (folder / "notes.txt").write_text("not DICOM")
    scan = read_scan(folder)
    assert_allclose(scan.data, voxels, atol=0.02)
    assert_array_equal(scan.frames, FRAMES)
    assert (scan.unit, scan.acquisition) == ("Bq/mL", Acquisition("FDG", -30, True, 10, 25))
    assert scan.to_suv == pytest.approx(25e-7 * 2 ** (30 / 6586.2))
    assert len(scan.sources) == 12
    assert_array_equal(read_scan(folder / "05.dcm").data, scan.data)


def test_a_dicom_frame_may_start_at_midnight(save_dicom):
    assert_array_equal(read_scan(save_dicom(clock=("235950", "000000", "000022"))).frames, FRAMES)


def test_dicom_with_one_acquisition_time_is_timed_by_its_reference_times(save_dicom):
    assert_array_equal(read_scan(save_dicom(clock=("235930",) * 3)).frames, FRAMES)


@pytest.mark.parametrize("date", ["", "20200603"])
def test_frames_past_midnight_keep_their_order_when_the_date_does_not_follow(save_dicom, voxels, date):
    scan = read_scan(save_dicom(AcquisitionDate=date))
    assert_array_equal(scan.frames, FRAMES)
    assert_allclose(scan.data, voxels, atol=0.02)


@pytest.mark.parametrize("moment", ["start", "middle", "end", "mean activity"])
@pytest.mark.parametrize("late", [0, 30])
def test_reference_times_count_from_the_series(save_dicom, moment, late):
    start, end = np.array([[0, 10, 600], [10, 600, 3600]]) + late
    times = {"start": start, "middle": (start + end) / 2, "end": end}
    reference = times.get(moment, -F18 * np.log2(mean_decay(start, end)))
    folder = edit(
        save_dicom(clock=("235930",) * 3),
        lambda frame, _: {
            "FrameReferenceTime": round(1000 * float(reference[frame]), 1),
            "ActualFrameDuration": 1000 * int(end[frame] - start[frame]),
        },
    )
    assert_allclose(read_scan(folder).frames, [start, end], atol=0.01)


def test_a_series_with_no_clock_is_ordered_by_its_image_index(save_dicom, voxels):
    folder = edit(
        save_dicom(clock=("",) * 3),
        lambda frame, z: {"FrameReferenceTime": 0, "ImageIndex": 4 * frame + z + 1},
    )
    with pytest.raises(InputError, match="no frame times; give `frames`"):
        read_scan(folder)
    assert_allclose(read_scan(folder, frames=parse_frames("3x10")).data, voxels, atol=0.02)


def test_slices_from_a_moving_bed_are_not_given_one_time(save_dicom):
    folder = edit(save_dicom(), lambda frame, z: {"AcquisitionTime": f"10{10 * frame + z // 2:02}00"})
    with pytest.raises(InputError, match="moving bed"):
        read_scan(folder)


@pytest.mark.parametrize(
    ("tags", "cause", "remedy"),
    [
        ({"Units": "CNTS"}, "unknown unit of activity 'CNTS'", {"units": "Bq/mL"}),
        (
            {"DecayCorrection": "NONE", "CorrectedImage": ["DECY", "ATTN"]},
            "lists DECY",
            {"decay_corrected": "1"},
        ),
        ({"SeriesType": ["GATED", "IMAGE"]}, "a gated series", None),
    ],
)
def test_a_series_that_would_mislead_is_refused(save_dicom, voxels, tags, cause, remedy):
    folder = save_dicom(**tags)
    with pytest.raises(InputError, match=cause):
        read_scan(folder)
    if remedy:
        assert_allclose(read_scan_with(folder, remedy).data, voxels, atol=0.02)


@pytest.mark.parametrize(
    ("tags", "unit"),
    [
        ({"Units": "GML"}, "SUV"),
        ({"Units": "GML", "SUVType": "LBM"}, "unknown"),
        ({"Units": "PROPCPS"}, "unknown"),
    ],
)
def test_only_suv_by_body_weight_is_suv(save_dicom, tags, unit):
    assert read_scan(save_dicom(**tags)).unit == unit


def test_a_missing_attenuation_correction_is_noted(save_dicom):
    assert "attenuation" in read_scan(save_dicom(CorrectedImage=["DECY", "NORM"])).notes[0]
    assert not any("attenuation" in note for note in read_scan(save_dicom(CorrectedImage=["ATTN"])).notes)


@pytest.mark.parametrize(
    "state", ["start", "admin", "factors from the injection", "each frame's start", "none"]
)
@pytest.mark.parametrize("converted", [False, True])
def test_every_state_of_decay_gives_one_suv(save_dicom, voxels, request, state, converted):
    start, end = HOUR
    applied = {
        "start": 1 / mean_decay(start, end),
        "each frame's start": 1 / mean_decay(0 * start, end - start),
        "none": np.ones(3),
    }.get(state, 1 / mean_decay(start + 600, end + 600))
    folder = an_hour(
        save_dicom, applied, DecayCorrection=state.upper() if state in ("admin", "none") else "START"
    )
    dropped = {"weight": "25"} | ({} if state == "admin" else {"injection_time": "-600"})  # by dcm2niix
    scan = request.getfixturevalue("dcm2niix")(folder, **dropped) if converted else read_scan(folder)
    suv = voxels / applied / mean_decay(start + 600, end + 600) * 25 / 1e7
    assert_allclose((scan.data * scan.to_suv).sum(axis=(0, 1, 2)), suv.sum(axis=(0, 1, 2)), rtol=1e-4)


def test_decay_factors_of_one_say_nothing_and_the_flag_overrides_any(save_dicom, voxels):
    assert_allclose(read_scan(an_hour(save_dicom)).data, voxels, atol=0.02)
    start, end = HOUR
    folder = an_hour(save_dicom, 1 / mean_decay(0 * start, end - start))
    assert_allclose(read_scan_with(folder, {"decay_corrected": "true"}).data, voxels, atol=0.02)


def test_files_that_each_state_their_own_decay_time(save_dicom, voxels):
    def stamped(times):
        folder = save_dicom(clock=HOUR_CLOCK)
        return edit(folder, lambda frame, _: {"DecayCorrectionDateTime": f"20200604{times[frame]}"})

    assert_allclose(
        read_scan(stamped(HOUR_CLOCK)).data, voxels * 2 ** (np.array([0, 600, 1800]) / F18), rtol=3e-4
    )
    with pytest.raises(InputError, match="different times"):
        read_scan(stamped(("120000", "120100", "120200")))


@pytest.mark.parametrize(
    "directions",
    [
        [1, 0, 0, 0, 1, 0],
        [-1, 0, 0, 0, -1, 0],
        [-1, 0, 0, 0, 1, 0],
        [0, 1, 0, 0, 0, -1],
        [0.8, 0, 0.6, 0, 1, 0],
    ],
    ids=["supine", "prone", "feet first", "sagittal", "oblique"],
)
def test_dicom_agrees_with_dcm2niix_in_any_pose(save_dicom, dcm2niix, directions):
    normal = np.cross(directions[:3], directions[3:])
    folder = edit(
        save_dicom(clock=("235930", "235940", "235959"), ActualFrameDuration=10000),
        lambda frame, z: {
            "InstanceNumber": 4 * frame + z + 1,  # dcm2niix needs them in order
            "ImageOrientationPatient": directions,
            "ImagePositionPatient": np.round([-3, 2, 1] + 0.8 * z * normal, 4).tolist(),
        },
    )
    ours, theirs = read_scan(folder), dcm2niix(folder)
    first, second = (
        nibabel.as_closest_canonical(nibabel.Nifti1Image(s.data, s.affine)) for s in (ours, theirs)
    )
    assert_allclose(first.get_fdata(), second.get_fdata(), rtol=1e-5)
    assert_allclose(first.affine, second.affine, atol=1e-5)
    assert_allclose(ours.frames, theirs.frames)
    assert (ours.unit, ours.acquisition.dose) == (theirs.unit, theirs.acquisition.dose)


@pytest.mark.parametrize(
    ("own", "shared", "unit"),
    [
        (rescale, mapping(1), "Bq/mL"),
        (
            lambda one: mapping(float(one.RescaleSlope)),
            {"PixelValueTransformationSequence": item(RescaleSlope=1)},
            "Bq/mL",
        ),
        (lambda one: rescale(one) | mapping(float(one.RescaleSlope)), {}, "Bq/mL"),
        (rescale, mapping(37), "unknown"),
        (rescale, {"UnassignedSharedConvertedAttributesSequence": item(Units="BQML")}, "Bq/mL"),
    ],
    ids=["rescale", "mapping", "both", "both at odds", "converted from classic"],
)
def test_enhanced_pet_equals_the_classic_series(save_enhanced, voxels, own, shared, unit):
    scan = read_scan(save_enhanced(own, shared))
    assert_allclose(scan.data, voxels, atol=0.02)
    assert_array_equal(scan.frames, FRAMES)
    assert scan.unit == unit


def test_enhanced_pet_states_megabecquerels_and_its_decay_time(save_enhanced):
    drug = item(RadiopharmaceuticalStartDateTime="20200603233000", RadionuclideTotalDose=10)
    tags = {"DecayCorrected": "YES", "DecayCorrectionDateTime": "20200603233000"}
    scan = read_scan(save_enhanced(rescale, mapping(1), RadiopharmaceuticalInformationSequence=drug, **tags))
    assert (scan.acquisition.injection_time, scan.to_suv) == (-1770, pytest.approx(25 / 1e7))
    assert "decay-corrected to -1770 s" in scan.notes[-1]


@pytest.mark.parametrize(
    "syntax", ["ImplicitVRLittleEndian", "DeflatedExplicitVRLittleEndian", "RLELossless"]
)
def test_other_transfer_syntaxes(save_dicom, voxels, syntax):
    folder, syntax = save_dicom(), getattr(pydicom.uid, syntax)
    for path in folder.iterdir():
        dataset = pydicom.dcmread(path)
        if syntax.is_compressed:
            dataset.compress(syntax)
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(path, enforce_file_format=True)
    assert_allclose(read_scan(folder).data, voxels, atol=0.02)


def test_a_compression_that_cannot_be_undone_is_named(save_dicom):
    folder, syntax = save_dicom(), pydicom.uid.JPEGLosslessSV1
    if pydicom.pixels.get_decoder(syntax).is_available:
        pytest.skip("a JPEG lossless decoder is installed")
    for path in folder.iterdir():
        dataset = pydicom.dcmread(path)
        dataset.compress(pydicom.uid.RLELossless)
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(path)
    with pytest.raises(InputError, match=r"compressed \(JPEG Lossless\).*dcm2niix"):
        read_scan(folder)


@pytest.mark.parametrize("fault", ["slice", "frame", "cut", "copy"])
def test_an_incomplete_dicom_series_is_refused(save_dicom, fault):
    folder = save_dicom()
    path = folder / "07.dcm"
    if fault == "cut":
        path.write_bytes(path.read_bytes()[:-10])
    elif fault == "copy":
        (folder / "copy.dcm").write_bytes(path.read_bytes())
    else:
        last = [path for path in folder.iterdir() if pydicom.dcmread(path).AcquisitionTime == "000002"]
        for gone in last if fault == "frame" else [path]:
            gone.unlink()
    with pytest.raises(InputError, match=r"missing|07\.dcm: truncated"):
        read_scan(folder)


def test_a_folder_of_several_series(save_dicom):
    folder = save_dicom()
    save_dicom("dicom/ct", Modality="CT")
    assert read_scan(folder).data.shape == (6, 5, 4, 3)
    save_dicom("dicom/other")
    with pytest.raises(InputError, match="holds 2 PET series"):
        read_scan(folder)


@pytest.mark.parametrize("units", ["CM2ML", "PROPCPS"])
def test_units_override_the_rescale_type(save_dicom, units):
    assert read_scan(save_dicom(Units=units, RescaleType="SUV")).unit == "unknown"


def test_a_wrong_acquisition_time_yields_to_reference_times_and_decay_factors(save_dicom):
    def series(factors):
        folder = an_hour(save_dicom, factors)
        for path in folder.iterdir():
            dataset = pydicom.dcmread(path)
            dataset.AcquisitionTime = ("100000", "102000", "110000")[
                HOUR_CLOCK.index(dataset.AcquisitionTime)
            ]
            dataset.save_as(path)
        return folder

    assert_allclose(read_scan(series(1 / mean_decay(*HOUR))).frames, HOUR)
    by_clock = HOUR + np.array([0, 600, 1800])
    assert_allclose(read_scan(series(1 / mean_decay(*by_clock))).frames, by_clock)
    with pytest.raises(InputError, match="different frames; give `frames`"):
        read_scan(series((1, 1, 1)))


@pytest.mark.parametrize(
    ("stamp", "half_life", "injection"),
    [("20200603215900+0000", F18, -30), ("20200603235900", F18, -30), ("20200601235900", 282_280, -172_830)],
)
def test_a_dicom_time_has_a_date_and_an_offset(save_dicom, stamp, half_life, injection):
    drug = item(RadiopharmaceuticalStartDateTime=stamp, RadionuclideHalfLife=half_life)
    folder = save_dicom(TimezoneOffsetFromUTC="+0200", RadiopharmaceuticalInformationSequence=drug)
    assert read_scan(folder).acquisition.injection_time == injection


def test_enhanced_pet_with_one_start_is_timed_by_its_reference_times_unless_gated(save_enhanced):
    path = save_enhanced(rescale, mapping(1))
    dataset, middles = pydicom.dcmread(path), {10: "03235935", 20: "03235950", 60: "04000032"}
    for groups in dataset.PerFrameFunctionalGroupsSequence:
        (content,) = groups.FrameContentSequence
        content.FrameAcquisitionDateTime = "20200603235930"
        content.FrameReferenceDateTime = "202006" + middles[content.FrameAcquisitionDuration / 1000]
    dataset.save_as(path)
    assert_array_equal(read_scan(path).frames, FRAMES)
    dataset.ImageType = ["ORIGINAL", "PRIMARY", "GATED", "NONE"]
    dataset.save_as(path)
    with pytest.raises(InputError, match="gated"):
        read_scan(path, frames=parse_frames("3x10"))


@pytest.mark.parametrize("own_time", [False, True])
def test_a_series_for_each_frame_is_one_scan(save_dicom, voxels, own_time):
    def tags(frame, _):
        time = HOUR_CLOCK[frame * own_time]
        return {"SeriesInstanceUID": f"1.2.{frame}", "NumberOfTimeSlices": 1, "SeriesTime": time}

    folder = edit(save_dicom(clock=HOUR_CLOCK), tags)
    assert_allclose(read_scan(folder).data, voxels * 2 ** (own_time * HOUR[0] / F18), rtol=3e-4)
    with pytest.raises(InputError, match="holds 3 PET series"):
        read_scan(edit(folder, lambda frame, _: {"PatientID": f"mouse{frame}"}))


@pytest.mark.parametrize("implicit", [False, True])
def test_files_with_no_preamble(save_dicom, voxels, implicit):
    folder = save_dicom()
    for path in list(folder.iterdir()):
        bare = pydicom.Dataset(dict(pydicom.dcmread(path).items()))
        bare.save_as(path.with_suffix(""), implicit_vr=implicit, little_endian=True)
        path.unlink()
    for path in (folder, folder / "05"):
        assert_allclose(read_scan(path).data, voxels, atol=0.02)
