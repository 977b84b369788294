"""microPET and ECAT, against medcon and nibabel."""

import gzip
import io

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from petif_jax.errors import InputError
from petif_jax.frames import parse_frames
from petif_jax.io import read_scan
from petif_jax.io.metadata.decay import correction_factors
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


@pytest.mark.parametrize(
    ("calibrated", "label", "factor", "unit"),
    [(1, 1, 25007614, "Bq/mL"), (1, 2, 1, "Bq/mL"), (1, 4, 1, "uCi/mL"), (0, 2, 25007614, "unknown")],
)
def test_ecat_that_is_already_in_its_unit_gets_no_second_factor(
    public_data, save, calibrated, label, factor, unit
):
    content = bytearray((public_data / "formats/ecat/tinypet.v").read_bytes())
    stored = nibabel_ecat(content).get_fdata() / 25007614
    content[148:152], content[466:498] = np.array([calibrated, label], ">i2").tobytes(), bytes(32)
    scan = read_scan(save("a.v", bytes(content)))
    assert_allclose(scan.data, stored * factor, rtol=1e-6)
    assert scan.unit == unit


def test_a_real_ecat_decay_factor_is_ours(public_data):
    path = public_data / "formats/ecat/tinypet.v"
    stated = nibabel_ecat(path.read_bytes()).get_subheaders().subheaders[0]["decay_corr_fctr"]
    assert correction_factors(read_scan(path).frames, 0, 6586.2)[0] == pytest.approx(stated, rel=1e-6)


def test_micropet_decay_factors_show_the_time_it_is_corrected_to(save_micropet):
    path = save_micropet(injection_time="Wed Jun 03 09:50:00 2020", attenuation_applied=0)
    at_start, header = read_scan(path), path.with_name("u.img.hdr")
    text = header.read_text()
    for index, middle in enumerate((5, 20, 62)):
        line = f"frame {index}\n"
        text = text.replace(line, f"{line}decay_correction {2 ** ((middle + 600) / 6586.2):f}\n")
    header.write_text(text)
    at_injection = read_scan(path)
    assert at_injection.to_suv == pytest.approx(25 / 9.25e6)
    assert at_start.to_suv == pytest.approx(25 / 9.25e6 * 2 ** (600 / 6586.2))
    assert "not corrected for attenuation" in at_start.notes[0]


@pytest.mark.parametrize(("key", "cause"), [("gate", "gated"), ("bed", "bed positions")])
def test_gates_and_bed_positions_are_not_time_frames(save_micropet, key, cause):
    path = save_micropet()
    header = path.with_name("u.img.hdr")
    header.write_text(header.read_text().replace("\nframe 1\n", f"\nframe 1\n{key} 1\n"))
    with pytest.raises(InputError, match=cause):
        read_scan(path, frames=parse_frames("3x10"))


def test_interfile_is_named_with_its_converter(save):
    header = save("scan/a.h33", "!INTERFILE :=\n!name of data file := a.i33\n")
    for path in (header, save("scan/a.i33", bytes(64)), header.parent):
        with pytest.raises(InputError, match=r"Interfile is not read.*medcon -f a\.h33"):
            read_scan(path)
