"""NIfTI images. Timing comes from the sidecar, never from the NIfTI header."""

import math
from pathlib import Path

import numpy as np

from petif_jax.errors import InputError
from petif_jax.io.formats.voxels import check_size, open_binary, read_into
from petif_jax.io.limits import check_shape
from petif_jax.io.metadata.header import Header, StoredImage
from petif_jax.io.reading import damaged_as

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by NIfTI's code for metres and micrometres


def open_nifti(path: Path, header: Header) -> StoredImage:
    """The image that `header` describes. A 3D image has one frame."""
    import nibabel

    with damaged_as("a NIfTI image"), open_binary(path) as file:
        block = file.read(nibabel.Nifti2Header.sizeof_hdr)
        kinds = (nibabel.Nifti1Header, nibabel.Nifti2Header)
        kind = next((kind for kind in kinds if kind.may_contain_header(block)), None)
        if kind is None:
            raise InputError("truncated, or not a NIfTI image")
        stored = kind(block[: kind.sizeof_hdr], check=False)
        dtype, shape = stored.get_data_dtype(), _four_axes(stored.get_data_shape())
        offset = max(stored.get_data_offset(), kind.single_vox_offset)
        slope, intercept = stored.get_slope_inter()
        stored["pixdim"][0] = -1 if stored["pixdim"][0] < 0 else 1  # the standard reads 0 as 1
        with np.errstate(all="ignore"):
            affine = stored.get_best_affine()
    if dtype.kind not in "iuf":
        raise InputError(f"its voxels are {dtype}, not real numbers")
    check_shape(shape)
    check_size(path, offset + math.prod(shape) * dtype.itemsize)
    affine[:3] *= _MILLIMETRES.get(int(stored["xyzt_units"]) & 7, 1.0)

    def load() -> np.ndarray:
        data = np.empty(shape, np.float32, order="F")
        with damaged_as("a NIfTI image"), open_binary(path) as file:
            file.seek(offset)
            read_into(data, file, dtype, slope or 1.0, intercept or 0.0)
            file.read(1)  # gzip checks its checksum only at the end
        return data

    return StoredImage(header, shape, affine, load)


def _four_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    beyond = [size for size in shape[3:] if size != 1]
    if len(shape) < 3 or len(beyond) > 1:
        raise InputError(f"its shape is {shape}; a scan has three axes of space and one of time")
    return (*shape[:3], *(beyond or [1]))
