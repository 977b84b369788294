"""DICOM, microPET and ECAT, against medcon, dcm2niix and nibabel."""

import gzip
import io
import subprocess

import nibabel
import numpy as np
import pydicom
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from petif_jax.errors import InputError
from petif_jax.frames import parse_frames
from petif_jax.io import read_scan
from petif_jax.scan import Acquisition

FRAMES = [[0, 10, 32], [10, 30, 92]]
CALIBRATION = np.array([1, 2, 3]) * 1000 / 0.967


def nibabel_ecat(content):
    holder = nibabel.FileHolder(fileobj=io.BytesIO(content))
    return nibabel.ecat.EcatImage.from_file_map({"image": holder, "header": holder})


@pytest.mark.parametrize(("code", "stored"), [(4, "<f4"), (5, ">f4"), (2, "<i2"), (7, ">i4")])
def test_micropet_is_calibrated(save_micropet, voxels, code, stored):
    path = save_micropet(data_type=code, stored=stored)
    scan = read_scan(path)
    assert_allclose(scan.data, voxels.astype(stored) * CALIBRATION, rtol=1e-6)
    assert_array_equal(read_scan(f"{path}.hdr").data, scan.data)
    assert_array_equal(scan.frames, FRAMES)
    assert_allclose(scan.voxel_size, [0.776, 0.776, 0.796])
    assert (scan.unit, scan.acquisition) == ("Bq/mL", Acquisition("FDG", 20, True, 9.25, 25))


def test_a_micropet_header_as_scanners_really_write_it(save_micropet, voxels):
    faults = {"isotope_half_life": 0, "decay_correction_applied": 0, "isotope_branching_fraction": "0,967"}
    scan = read_scan(save_micropet(((0, "0,5"), ("0,5", 0), ("6586,2", "0,1")), **faults))
    assert_allclose(scan.data, (voxels * CALIBRATION)[..., ::2] * [1, 2], rtol=1e-4)
    assert "Frame 2 has no length" in scan.notes[0]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"z_dimension": 5}, "truncated"),
        ({"total_frames": 4}, "announces 4 frames"),
        ({"x_dimension": 10**9}, "the limit is"),
        ({"modality": 1}, "not a PET image"),
        ({"pixel_size": 0}, "no valid voxel size"),
    ],
)
def test_a_faulty_micropet_pair_is_refused(save_micropet, keys, cause):
    with pytest.raises(InputError, match=cause):
        read_scan(save_micropet(**keys))


def test_medcon_reads_our_micropet_pair_as_we_do(save_micropet, medcon):
    path = save_micropet()
    assert_allclose(
        read_scan(path).data, nibabel.load(medcon(f"{path}.hdr", "nifti")).get_fdata()[..., 0], rtol=1e-6
    )


@pytest.mark.parametrize("kind", ["conc", "dicom", "ecat7"])
def test_files_written_by_medcon(save_micropet, voxels, medcon, kind):
    scan = read_scan(medcon(f"{save_micropet(((0, 10), (10, 20), (30, 60)))}.hdr", kind))
    expected = voxels * CALIBRATION
    expected = expected[::-1, ::-1, ::-1] if kind == "ecat7" else expected  # as nibabel turns it
    assert_allclose(scan.data, expected, atol=expected.max() / 16000)  # 16 bits
    assert_array_equal(scan.frames, [[0, 10, 30], [10, 30, 90]])
    assert_allclose(scan.voxel_size, [0.776, 0.776, 0.796], rtol=1e-6)


@pytest.mark.parametrize("kind", ["conc", "dicom", "ecat7"])
def test_files_that_medcon_makes_from_nifti_take_their_frames_from_the_flag(save_nifti, voxels, medcon, kind):
    path, frames = medcon(save_nifti("a.nii"), kind), parse_frames("3x10")
    scan = read_scan(path, frames=frames, acquisition=Acquisition(decay_corrected=True))
    assert_allclose(scan.data.sum(axis=(0, 1, 2)), voxels.sum(axis=(0, 1, 2)), rtol=1e-4)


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


def test_dicom_agrees_with_dcm2niix(save_dicom, tmp_path):
    program = pytest.importorskip("dcm2niix").bin
    folder = save_dicom(clock=("235930", "235940", "235959"), ActualFrameDuration=10000)
    for path in folder.iterdir():  # dcm2niix needs instance numbers in order
        dataset = pydicom.dcmread(path)
        dataset.InstanceNumber = int(dataset.FrameReferenceTime + 10 * dataset.ImagePositionPatient[2])
        dataset.save_as(path)
    subprocess.run([program, "-o", tmp_path, "-f", "theirs", folder], check=True, capture_output=True)
    ours, theirs = read_scan(folder), read_scan(tmp_path / "theirs.nii")
    first, second = (
        nibabel.as_closest_canonical(nibabel.Nifti1Image(s.data, s.affine)) for s in (ours, theirs)
    )
    assert_allclose(first.get_fdata(), second.get_fdata(), rtol=1e-5)
    assert_allclose(first.affine, second.affine, atol=1e-5)
    assert_allclose(ours.frames, theirs.frames)
    assert (ours.unit, ours.acquisition.dose) == (theirs.unit, theirs.acquisition.dose)


def test_enhanced_pet_equals_the_classic_series(save_dicom, tmp_path):
    def item(**tags):
        dataset = pydicom.Dataset()
        dataset.update(tags)
        return [dataset]

    folder = save_dicom()
    slices = [pydicom.dcmread(path) for path in sorted(folder.iterdir())]
    enhanced = pydicom.dcmread(folder / "00.dcm")
    for name in ("ImagePositionPatient", "PixelSpacing", "RescaleSlope", "Units", "AcquisitionTime"):
        delattr(enhanced, name)
    enhanced.NumberOfFrames, enhanced.PixelData = 12, b"".join(one.PixelData for one in slices)
    enhanced.SharedFunctionalGroupsSequence = item(
        PixelMeasuresSequence=item(PixelSpacing=[0.6, 0.5]),
        RealWorldValueMappingSequence=item(MeasurementUnitsCodeSequence=item(CodeValue="Bq/ml")),
    )
    enhanced.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=one.ImagePositionPatient),
            PixelValueTransformationSequence=item(RescaleSlope=one.RescaleSlope),
            FrameContentSequence=item(
                FrameAcquisitionDateTime=one.AcquisitionDate + one.AcquisitionTime,
                FrameAcquisitionDuration=float(one.ActualFrameDuration),
            ),
        )[0]
        for one in slices
    ]
    enhanced.save_as(tmp_path / "enhanced.dcm")
    scan, classic = read_scan(tmp_path / "enhanced.dcm"), read_scan(folder)
    assert_array_equal(scan.data, classic.data)
    assert_array_equal(scan.frames, FRAMES)
    assert scan.unit == "Bq/mL"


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


@pytest.mark.parametrize("name", ["tinypet.v", "synthetic_ecat_integer_16x16x16x4.v.gz"])
def test_ecat_is_calibrated_once_as_nibabel_does(public_data, save, name):
    path = public_data / "formats/ecat" / name
    content = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    scan, reference = read_scan(path), nibabel_ecat(content)
    assert_allclose(scan.data, reference.get_fdata(), rtol=1e-6)
    assert_allclose(scan.affine, reference.affine, rtol=1e-6)
    assert (scan.unit, scan.acquisition.decay_corrected) == ("Bq/mL", True)
    assert_allclose(scan.frames.duration, 300 if name == "tinypet.v" else [10] * 4)
    with pytest.raises(InputError, match="truncated"):
        read_scan(save("cut.v", content[:-520]))


def test_ecat_from_medcon_is_turned_as_nibabel_turns_it(save_micropet, medcon):
    path = medcon(f"{save_micropet()}.hdr", "ecat7")
    assert_allclose(read_scan(path).data, nibabel_ecat(path.read_bytes()).get_fdata(), rtol=1e-6)
