import json

import nibabel
import numpy as np
import pytest


@pytest.fixture
def save(tmp_path):
    """Writes text, bytes or JSON under a name and returns the path."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def voxels():
    """A 6 x 5 x 4 image of three frames in which no two voxels are alike."""
    return np.random.default_rng(0).uniform(100, 1000, (6, 5, 4, 3)).astype(np.float32)


@pytest.fixture
def save_nifti(save, voxels):
    """Writes `voxels` with nibabel, and a sidecar. A field set to None is left out."""

    def save_nifti(name="a_pet.nii.gz", data=voxels, **fields):
        fields = {
            "Units": "Bq/mL",
            "FrameTimesStart": [0, 60, 600],
            "FrameDuration": [60, 540, 3000],
        } | fields
        sidecar = save(name.split(".")[0] + ".json", {k: v for k, v in fields.items() if v is not None})
        path = sidecar.with_name(name.rpartition("/")[2])
        nibabel.save(nibabel.Nifti1Image(data, np.diag([0.5, 0.6, 0.8, 1])), path)
        return path

    return save_nifti


@pytest.fixture
def save_micropet(save, voxels):
    """Writes `voxels` as an Inveon pair whose activity is `voxels` x (frame + 1) x 1000 / 0.967."""

    def save_micropet(frames=((0, 10), (10, 20), (32, 60)), stored="<f4", **keys):
        keys = {
            "version": "001.910",
            "modality": 0,
            "file_name": "u.img",
            "file_type": 5,
            "acquisition_mode": 3,
            "total_frames": 3,
            "time_frames": 3,
            "isotope": "F-18",
            "isotope_half_life": 6586.2,
            "isotope_branching_fraction": 0.967,
            "data_type": 4,
            "number_of_dimensions": 3,
            **dict(zip(("x_dimension", "y_dimension", "z_dimension"), voxels.shape, strict=False)),
            "decay_correction_applied": 1,
            "pixel_size": 0.0776,
            "axial_plane_size": 0.0796,
            "axial_crystal_pitch": 0.1592,
            "calibration_units": 2,
            "calibration_factor": 1000,
            "scan_time": "Wed Jun  3 10:00:00 2020",
            "injected_compound": "FDG",
            "dose_units": 1,
            "dose": 0.25,
            "injection_time": "Wed Jun 03 10:00:20 2020",
            "subject_orientation": 4,
            "subject_weight_units": 1,
            "subject_weight": 25,
        } | keys
        lines = ["#", "# Header file for data file u.img", "#", *(f"{k} {v}" for k, v in keys.items())]
        lines.append("end_of_header")
        data = voxels.astype(stored)
        for index, (start, duration) in enumerate(frames):
            lines += [f"frame {index}", f"data_file_pointer 0 {index * data[..., 0].nbytes}"]
            lines += [f"frame_start {start}", f"frame_duration {duration}", f"scale_factor {index + 1}"]
            lines.append("end_of_header")
        save("u.img.hdr", "\n".join(lines) + "\n")
        return save("u.img", data.tobytes("F"))

    return save_micropet


@pytest.fixture
def save_dicom(tmp_path, voxels):
    """Writes `voxels` as a PET series: a slope a slice, and names and instance numbers in no order."""
    from pydicom import Dataset, FileMetaDataset, uid

    def save_dicom(folder="dicom", clock=("235930", "235940", "000002"), **tags):
        (tmp_path / folder).mkdir(exist_ok=True)
        series, numbers = uid.generate_uid(), np.random.default_rng(1).permutation(12).reshape(4, 3)
        drug = Dataset()
        drug.update(
            {
                "Radiopharmaceutical": "FDG -- fluorodeoxyglucose",
                "RadiopharmaceuticalStartTime": "235900",
                "RadionuclideTotalDose": 1e7,
                "RadionuclideHalfLife": 6586.2,
            }
        )
        for (z, frame), number in np.ndenumerate(numbers):
            slope = round(float(voxels[:, :, z, frame].max()) / 32000, 9)
            dataset = Dataset()
            dataset.update(
                {
                    "SOPClassUID": uid.PositronEmissionTomographyImageStorage,
                    "SOPInstanceUID": uid.generate_uid(),
                    "SeriesInstanceUID": series,
                    "Modality": "PT",
                    "ImageType": ["ORIGINAL", "PRIMARY"],
                    "InstanceNumber": int(number) + 1,
                    "SeriesDate": "20200603",
                    "SeriesTime": "235930",
                    "AcquisitionDate": "20200603" if clock[frame] > "12" else "20200604",
                    "AcquisitionTime": clock[frame],
                    "FrameReferenceTime": (5000, 20000, 62000)[frame],
                    "ActualFrameDuration": (10000, 20000, 60000)[frame],
                    "NumberOfSlices": 4,
                    "NumberOfTimeSlices": 3,
                    "ImagePositionPatient": [-3, 2, round(0.8 * z, 1)],
                    "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
                    "PixelSpacing": [0.6, 0.5],
                    "SliceThickness": 0.8,
                    "Rows": 5,
                    "Columns": 6,
                    "SamplesPerPixel": 1,
                    "PhotometricInterpretation": "MONOCHROME2",
                    **{"BitsAllocated": 16, "BitsStored": 16, "HighBit": 15, "PixelRepresentation": 1},
                    "RescaleSlope": slope,
                    "RescaleIntercept": 0,
                    "Units": "BQML",
                    "DecayCorrection": "START",
                    "PatientWeight": 0.025,
                    "RadiopharmaceuticalInformationSequence": [drug],
                    "PixelData": np.rint(voxels[:, :, z, frame] / slope).astype("<i2").tobytes("F"),
                }
                | tags
            )
            dataset.file_meta = FileMetaDataset()
            dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
            dataset.save_as(tmp_path / folder / f"{number:02}.dcm", enforce_file_format=True)
        return tmp_path / folder

    return save_dicom


@pytest.fixture
def medcon(tmp_path):
    """Converts a file with medcon, calibration applied, and returns the new file."""
    import shutil
    import subprocess

    if not shutil.which("medcon"):
        pytest.skip("medcon is not installed")

    def medcon(source, kind):
        folder = tmp_path / f"medcon-{kind}"
        folder.mkdir()
        command = ["medcon", "-f", str(source), "-qc", "-n", "-c", kind, "-o", "m"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return min(folder.iterdir())

    return medcon
