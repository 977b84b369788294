"""ECAT 7 images, laid out as nibabel lays them out."""

import math
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from petif_jax.errors import InputError, check_limit
from petif_jax.findings.reading import ScanReading
from petif_jax.frames import MAX_FRAMES
from petif_jax.io.formats.voxels import check_size, open_binary, read_into
from petif_jax.io.limits import check_shape
from petif_jax.io.metadata.clocks import injection_by_clock
from petif_jax.io.metadata.header import Header, StoredImage, dose_from_becquerels
from petif_jax.io.metadata.tracers import half_life_of
from petif_jax.io.reading import damaged_as
from petif_jax.io.units import is_activity
from petif_jax.scan import Acquisition

_BLOCK = 512  # bytes; blocks are numbered from 1
_DATA_TYPES = {1: "u1", 2: "<i2", 3: "<i4", 5: ">f4", 6: ">i2", 7: ">i4"}  # nibabel reads 6 as unsigned
_IMAGE_FILE_TYPES = (2, 6, 7, 9, 10)
_ATTENUATION_CORRECTED, _DECAY_CORRECTED = 2 | 4, 512  # bits of the subheader's processing code
_GATE_AND_BED = 0x3F00F000  # bits of a matrix's number
# Label 1 is ECAT counts a second, which the calibration factor turns into Bq/mL. These need no factor.
_CALIBRATED_LABELS = {2: "Bq/mL", 4: "uCi/mL"}


def open_ecat(path: Path) -> StoredImage:
    from nibabel import ecat

    with damaged_as("an ECAT 7 image"), open_binary(path) as file:
        main = _record(file, 1, ecat.hdr_dtype)
        if not main["magic_number"].startswith(b"MATRIX7") or main["file_type"] not in _IMAGE_FILE_TYPES:
            raise InputError("not an ECAT 7 image")
        matrices = [(block, _record(file, block, ecat.subhdr_dtype)) for block in _matrix_blocks(file)]
    if len(matrices) < max(main["num_frames"], 1):
        raise InputError(f"announces {main['num_frames']} frames and holds {len(matrices)}; is it truncated?")
    blocks, frames = zip(*sorted(matrices, key=lambda matrix: matrix[1]["frame_start_time"]), strict=True)
    layouts = {(*(frame[f"{axis}_dimension"] for axis in "xyz"), frame["data_type"]) for frame in frames}
    *grid, code = layouts.pop()
    if layouts or code not in _DATA_TYPES:
        raise InputError("its frames differ in size, or their data type is unknown")
    dtype, shape = np.dtype(_DATA_TYPES[code]), (*grid, len(frames))
    check_shape(shape)
    check_size(path, max(blocks) * _BLOCK + math.prod(grid) * dtype.itemsize)
    scales = [frame["scale_factor"] * _calibration(main)[0] for frame in frames]
    if not np.isfinite(scales).all():
        raise InputError("a scale factor is not a number")
    orientation = main["patient_orientation"]
    flipped = (0, 1, 2) if orientation in (1, 3, 5, 7) else (1, 2) if orientation in (0, 2, 4, 6) else ()

    def load() -> np.ndarray:
        data, stored = np.empty(shape, np.float32, order="F"), np.empty(grid, np.float32, order="F")
        with damaged_as("an ECAT 7 image"), open_binary(path) as file:
            for index in np.argsort(blocks):  # a compressed file is read fastest from front to back
                file.seek(blocks[index] * _BLOCK)
                read_into(stored, file, dtype, scales[index])
                data[..., index] = np.flip(stored, flipped)
        return data

    affine = np.eye(4)
    for index, axis in enumerate("xyz"):
        affine[index, index] = size = 10 * frames[0][f"{axis}_pixel_size"]
        affine[index, 3] = frames[0][f"{axis}_offset"] - size * (grid[index] - 1) / 2
    return StoredImage(_header(main, frames), shape, affine, load)


def _record(file: BinaryIO, block: int, layout: np.dtype) -> dict[str, Any]:
    file.seek((block - 1) * _BLOCK)
    record = np.frombuffer(file.read(layout.itemsize), layout.newbyteorder(">"))[0]
    return dict(zip(layout.names or (), record.item(), strict=True))


def _matrix_blocks(file: BinaryIO) -> list[int]:
    """Each frame's first block, from the linked directory. A loop in it would hang nibabel's reader."""
    blocks: dict[int, int] = {}
    seen, directory = set(), 2
    while directory >= 2 and directory not in seen:
        seen.add(directory)
        file.seek((directory - 1) * _BLOCK)
        (_, directory, _, used), *entries = np.frombuffer(file.read(_BLOCK), ">i4").reshape(32, 4).tolist()
        blocks |= {first: n for n, first, _, status in entries[:used] if n > 0 and status in (1, 2)}
        check_limit(max(len(blocks), len(seen)), MAX_FRAMES, "frames or more")
    if len({number & _GATE_AND_BED for number in blocks.values()}) > 1:
        raise InputError("holds gates or bed positions, and not only time frames")
    return sorted(blocks)


def _calibration(main: dict[str, Any]) -> tuple[float, str | None]:
    """The factor that is still to be applied, and the unit that the header's codes imply."""
    factor, label = main["ecat_calibration_factor"] or 1.0, main["calibration_units_type"]
    if main["calibration_unitS"] == 0 or factor <= 1:  # the label means nothing then
        return factor, None
    if label in _CALIBRATED_LABELS:
        return 1.0, _CALIBRATED_LABELS[label]
    return factor, "Bq/mL" if label == 1 else None


def _header(main: dict[str, Any], frames: tuple[dict[str, Any], ...]) -> Header:
    def text(key: str) -> str:
        return main[key].partition(b"\0")[0].decode("ascii", "replace")

    def positive(key: str) -> float | None:
        return main[key] if 0 < main[key] < math.inf else None

    start, duration = (
        np.array([f[key] for f in frames]) / 1000 for key in ("frame_start_time", "frame_duration")
    )
    injection, notes = injection_by_clock(main["dose_start_time"], main["scan_start_time"] or None)
    processing, decay_factor = frames[-1]["corrections_applied"], frames[-1]["decay_corr_fctr"]
    corrected = bool(processing & _DECAY_CORRECTED or decay_factor > 1)
    if processing and not processing & _ATTENUATION_CORRECTED:
        notes += (ScanReading.NO_ATTENUATION_CORRECTION(),)
    weight = positive("patient_weight")
    return Header(
        start=start if duration.any() else None,
        end=start + duration,
        unit=text("data_units") if is_activity(text("data_units")) else _calibration(main)[1],
        acquisition=Acquisition(
            tracer=text("radiopharmaceutical"),
            injection_time=injection,
            decay_corrected=corrected if processing or corrected else None,  # converters leave both blank
            dose=dose_from_becquerels(positive("dosage")),
            weight=weight and 1000 * weight,
        ),
        half_life=half_life_of(text("isotope_name")) or positive("isotope_halflife"),
        decay_factors=np.array([frame["decay_corr_fctr"] for frame in frames]) if corrected else None,
        notes=notes,
    )
