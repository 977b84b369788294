"""Reading and writing a compressed 4D image, beside nibabel."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import nibabel
import numpy as np

from experiments.benchmarks.case import Case, Size
from petif_jax import io
from petif_jax.frames import MOUSE_SCHEDULE, parse_frames

_SHAPES = {"small": (96, 48, 48), "large": (192, 96, 96)}


def cases(size: Size) -> Iterator[Case]:
    frames = parse_frames(MOUSE_SCHEDULE)
    shape = (*_SHAPES[size], frames.start.size)
    data = np.random.default_rng(0).standard_gamma(2, shape[::-1], np.float32).T
    data[:, : shape[1] // 4] = 0  # reconstructions are empty outside the field of view
    label = "x".join(map(str, shape))
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours.nii.gz"), Path(folder, "theirs.nii.gz")

        def write_ours() -> Path:
            io.write_map(ours, data, np.eye(4))
            return ours

        def write_theirs() -> Path:
            nibabel.save(nibabel.Nifti1Image(data, np.eye(4)), theirs)
            return theirs

        write_theirs()
        yield Case(
            f"read .nii.gz, {label}",
            "nibabel",
            lambda: vars(io.read_scan(theirs, frames=frames))["data"],
            lambda: _voxels(theirs),
            _identical,
        )
        yield Case(
            f"write .nii.gz, {label}",
            "nibabel",
            write_ours,
            write_theirs,
            lambda first, second: _identical(_voxels(first), _voxels(second)),
        )


def _voxels(path: Path) -> np.ndarray:
    return np.asarray(nibabel.Nifti1Image.from_filename(path).dataobj)


def _identical(ours: np.ndarray, theirs: np.ndarray) -> str:
    np.testing.assert_array_equal(ours, theirs)
    return "identical voxels"
