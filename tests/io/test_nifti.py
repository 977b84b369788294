import gzip
import shutil
import tracemalloc

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from petif_jax.errors import InputError
from petif_jax.frames import parse_frames
from petif_jax.io import UNKNOWN_UNIT, label_files, read_labels, read_scan, write_labels, write_map

THREE = parse_frames("3x10")


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize(("dtype", "order"), [("i2", "<"), ("u1", "<"), ("f8", ">"), ("i4", ">")])
def test_voxels_and_affine_agree_with_nibabel(tmp_path, voxels, kind, dtype, order):
    affine = np.array([[0, 0.6, 0, 1], [-0.5, 0, 0, 2], [0, 0, 0.8, 3], [0, 0, 0, 1]])
    nibabel.save(
        kind(voxels, affine, kind.header_class(endianness=order), dtype=dtype), tmp_path / "a.nii.gz"
    )
    scan, reference = read_scan(tmp_path / "a.nii.gz", frames=THREE), nibabel.load(tmp_path / "a.nii.gz")
    assert_allclose(scan.data, reference.get_fdata(), rtol=1e-6)
    assert_allclose(scan.affine, reference.affine)
    assert (scan.data.dtype, scan.data.flags.f_contiguous, scan.unit) == (np.float32, True, UNKNOWN_UNIT)


def test_timing_never_comes_from_the_nifti_header(tmp_path, voxels):
    image = nibabel.Nifti1Image(voxels, np.diag([500, 500, 500, 1]))
    image.header.set_xyzt_units("micron", "sec")
    image.header["pixdim"][4] = 60
    nibabel.save(image, tmp_path / "a.nii")
    with pytest.raises(InputError, match="no frame times"):
        read_scan(tmp_path / "a.nii")
    assert_allclose(read_scan(tmp_path / "a.nii", frames=THREE).voxel_size, 0.5)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (
            {"FrameTimesStart": [0, 1, 2, 3], "FrameDuration": [1, 1, 1, 1]},
            "has 3 frames, but its sidecar lists 4",
        ),
        ({"FrameDuration": [1, 1, 1, 1]}, "lists 3 frames and FrameDuration 4"),
        ({"FrameDuration": [60, 600, 3600]}, "overlaps"),
    ],
)
def test_faulty_timing_is_refused_and_yields_to_frames(save_nifti, fields, cause):
    with pytest.raises(InputError, match=cause):
        read_scan(save_nifti(**fields))
    assert_array_equal(read_scan(save_nifti(**fields), frames=THREE).frames, THREE)


def test_a_real_sidecar(public_data, tmp_path):
    shutil.copyfile(
        public_data / "formats/pet-bids/ds005605/sub-m01wt_ses-baseline_pet.json", tmp_path / "a.json"
    )
    write_map(tmp_path / "a.nii", np.ones((2, 2, 2, 24)), np.eye(4))
    scan = read_scan(tmp_path / "a.nii")
    assert (scan.unit, scan.frames.end[-1], scan.acquisition.tracer) == ("Bq/mL", 7200, "MC1")
    assert scan.acquisition.dose == pytest.approx(9.9568, abs=1e-4)


def test_a_sidecar_is_inherited_within_a_dataset(save, save_nifti):
    save("dataset_description.json", {})
    save("pet.json", {"TracerName": "FDOPA", "Units": "kBq/mL"})
    save("trc-other_pet.json", {"TracerName": "other"})
    scan = read_scan(save_nifti("sub-1/pet/sub-1_pet.nii"))
    assert (scan.acquisition.tracer, scan.unit) == ("FDOPA", "Bq/mL")


def test_a_nan_voxel_stays_alone(save_nifti, voxels):
    voxels[1, 2, 3, 0] = np.nan
    data = read_scan(save_nifti(data=voxels, ImageDecayCorrected=False)).data
    assert_array_equal(np.isnan(data), np.isnan(voxels))


@pytest.mark.parametrize("name", ["a_pet.nii", "a_pet.nii.gz"])
@pytest.mark.parametrize("kept", [0, 100, 800, -3])
def test_a_truncated_image_is_refused(save_nifti, name, kept):
    path = save_nifti(name)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=f"{name}: truncated"):
        read_scan(path)


def test_a_flipped_bit_in_a_compressed_image_is_noticed(save_nifti):
    path = save_nifti()
    content = bytearray(gzip.compress(gzip.decompress(path.read_bytes()), 0))
    content[1000] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_scan(path)


@pytest.mark.parametrize("shape", [(2, 2, 2, 2001), (1000, 1000, 1000, 3), (500, 500, 500, 100)])
def test_limits_are_applied_to_the_header_alone(save, shape):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    with pytest.raises(InputError, match="the limit is"):
        read_scan(save("a.nii.gz", gzip.compress(header.binaryblock)))


def test_reading_holds_one_copy_of_the_image(save_nifti):
    path = save_nifti(data=np.ones((128, 128, 64, 3), np.int16), ImageDecayCorrected=False)
    tracemalloc.start()
    size = read_scan(path).data.nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * size


def test_a_map_is_float32_on_the_scans_affine(save_nifti, voxels, tmp_path):
    scan = read_scan(save_nifti(data=voxels.astype(np.int16)))
    ki = scan.data[..., 0] * np.float32(1e-5)
    for folder in ("a", "b"):
        write_map(tmp_path / folder / "ki.nii.gz", ki, scan.affine)
    saved = nibabel.load(tmp_path / "a/ki.nii.gz")
    assert saved.get_data_dtype() == np.float32
    assert_array_equal(saved.get_fdata(), ki)
    assert_allclose([saved.get_sform(), saved.get_qform()], [scan.affine] * 2)
    assert (tmp_path / "a/ki.nii.gz").read_bytes() == (tmp_path / "b/ki.nii.gz").read_bytes()


def test_labels_keep_their_names_and_come_back_from_turned_axes(save_nifti, tmp_path):
    scan, labels = read_scan(save_nifti()), np.random.default_rng(0).integers(0, 4, (6, 5, 4), np.int32)
    path = tmp_path / "labels.nii.gz"
    write_labels(path, labels, scan.affine, {1: "LV", 2: "=wall", 7: "absent"})
    nibabel.save(nibabel.Nifti1Image(labels, scan.affine).as_reoriented([[2, -1], [0, 1], [1, -1]]), path)
    read, names = read_labels(path, scan)
    assert_array_equal(read, labels)
    assert names == {1: "LV", 2: "=wall", 3: "3"}
    assert label_files(path) == (path, tmp_path / "labels.tsv")
    (tmp_path / "labels.tsv").unlink()
    assert label_files(path) == (path,)


@pytest.mark.parametrize(
    ("labels", "shift", "cause"),
    [
        (np.ones((6, 5, 4)), 2, "elsewhere"),
        (np.full((6, 5, 4), 0.5), 0, "whole numbers"),
        (np.zeros((6, 5, 4)), 0, "no region"),
        (np.ones((6, 5, 4, 3)), 0, "one 3D image"),
    ],
)
def test_faulty_labels_are_refused(save_nifti, tmp_path, labels, shift, cause):
    scan = read_scan(save_nifti())
    write_map(tmp_path / "labels.nii", labels, scan.affine + shift * np.eye(4, k=3))
    with pytest.raises(InputError, match=cause):
        read_labels(tmp_path / "labels.nii", scan)


def test_a_sidecar_of_the_same_name_is_inherited_from_the_subjects_folder(save, save_nifti):
    save("dataset_description.json", {})
    save("sub-1/sub-1_pet.json", {"ImageDecayCorrected": False})
    scan = read_scan(save_nifti("sub-1/pet/sub-1_pet.nii"))
    assert (scan.acquisition.decay_corrected, len(scan.sources)) == (False, 3)


@pytest.mark.parametrize(
    ("field", "value", "word"),
    [("AttenuationCorrection", "none", "attenuation"), ("ModeOfAdministration", "bolus-infusion", "infused")],
)
def test_what_a_sidecar_warns_of_is_noted(save_nifti, field, value, word):
    assert word in read_scan(save_nifti(**{field: value})).notes[0]
    assert word not in read_scan(save_nifti(**{field: "nonlinear CT"})).notes[0]
