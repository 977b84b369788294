"""Inveon, microPET and Albira images: raw voxels in `.img`, described by the text in `.img.hdr`."""

import math
import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from petif_jax.errors import InputError, naming
from petif_jax.findings.reading import ScanReading
from petif_jax.io.formats.voxels import check_size, read_into
from petif_jax.io.limits import check_shape
from petif_jax.io.metadata.clocks import injection_by_clock
from petif_jax.io.metadata.header import Header, StoredImage
from petif_jax.io.metadata.tracers import half_life_of
from petif_jax.io.reading import read_text, reading
from petif_jax.io.text.numerals import parse_number
from petif_jax.scan import Acquisition

_Block = dict[str, str]
# What the header's codes stand for.
_DATA_TYPES = {1: "u1", 2: "<i2", 3: "<i4", 4: "<f4", 5: ">f4", 6: ">i2", 7: ">i4"}
_ACTIVITY_UNITS = {1: "nCi/mL", 2: "Bq/mL"}
_MEGABECQUERELS = {1: 37.0, 2: 1.0}
_GRAMS = {1: 1.0, 2: 28.3495, 3: 1000.0, 4: 453.592}
_GATED = 4
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def open_micropet(path: Path) -> StoredImage:
    """`path` is either file of the pair."""
    is_header = path.suffix.lower() == ".hdr"
    image, text = (path.with_suffix(""), path) if is_header else (path, Path(f"{path}.hdr"))
    if path.exists() and not (text.exists() and image.suffix.lower() == ".img"):
        raise InputError("needs the pair NAME.img and NAME.img.hdr; convert an Analyze image to NIfTI")
    with reading(text):
        main, *blocks = _blocks(read_text(text))
    if _number(main, "modality", 0) > 0 or _number(main, "file_type", 5) not in (0, 5):
        raise InputError("not a PET image: its header describes a CT, a sinogram or the like")
    if _number(main, "data_type") not in _DATA_TYPES:
        raise InputError(f"unknown data_type {main['data_type']}")
    dtype = np.dtype(_DATA_TYPES[int(_number(main, "data_type"))])
    grid = [int(_number(main, f"{axis}_dimension")) for axis in "xyz"]
    count = int(_number(main, "total_frames", len(blocks)))
    check_shape([*grid, count])
    if len(blocks) != count:
        raise InputError(f"its header announces {count} frames and describes {len(blocks)}; is it truncated?")

    if _number(main, "acquisition_mode", 0) == _GATED or len({b.get("gate", "0") for b in blocks}) > 1:
        raise InputError("a gated image, and not a dynamic one; reconstruct it in time frames")
    if len({block.get("bed", "0") for block in blocks}) > 1:
        raise InputError("its frames are bed positions, and not times; reconstruct it in time frames")

    frame_bytes = math.prod(grid) * dtype.itemsize
    offsets = _offsets(blocks, frame_bytes)
    start, duration = (
        np.array([_number(b, key, 0) for b in blocks]) for key in ("frame_start", "frame_duration")
    )
    kept = np.flatnonzero(duration != 0) if duration.any() else np.arange(count)
    check_size(image, max(offsets[index] for index in kept) + frame_bytes)
    calibration = _number(main, "calibration_factor", 0)
    factor = (calibration or 1.0) / (_number(main, "isotope_branching_fraction", 0) or 1.0)
    scales = [factor * _number(block, "scale_factor", 1) for block in blocks]

    def load() -> np.ndarray:
        data = np.empty((*grid, kept.size), np.float32, order="F")
        with image.open("rb") as file:
            for position, index in enumerate(kept):
                file.seek(offsets[index])
                read_into(data[..., position], file, dtype, scales[index])
        return data

    acquisition, notes = _acquisition(main)
    if kept.size < count:
        empty = ", ".join(map(str, np.flatnonzero(duration == 0) + 1))
        notes += (ScanReading.FRAME_WITHOUT_LENGTH(frames=empty),)
    header = Header(
        start=start[kept] if duration.any() else None,
        end=(start + duration)[kept],
        unit=_ACTIVITY_UNITS.get(int(_number(main, "calibration_units", 0))) if calibration else None,
        acquisition=acquisition,
        half_life=half_life_of(main.get("isotope")) or max(_number(main, "isotope_half_life", 0), 0) or None,
        decay_factors=np.array([_number(blocks[index], "decay_correction", 1) for index in kept])
        if acquisition.decay_corrected
        else None,
        notes=notes,
        companions=(image if is_header else text,),
    )
    return StoredImage(header, (*grid, kept.size), np.diag([*_voxel_size(main), 1.0]), load)


def _blocks(text: str) -> list[_Block]:
    """The main block, then one a frame."""
    blocks: list[_Block] = [{}]
    for line in text.splitlines():
        key, *value = line.split(maxsplit=1) or ["#"]
        if key == "end_of_header":
            blocks.append({})
        elif value and not key.startswith("#"):
            blocks[-1][key] = value[0].strip()
    if len(blocks) < 3:
        raise InputError("truncated, or not a microPET header: no frame is closed by end_of_header")
    return [blocks[0], *filter(None, blocks[1:-1])]


def _number(block: _Block, key: str, default: float | None = None) -> float:
    if key not in block and default is not None:
        return default
    with naming(key):
        return parse_number(block.get(key, "").partition("#")[0].replace(",", "."))


def _offsets(blocks: list[_Block], frame_bytes: int) -> list[int]:
    """Where each frame begins. A pointer is two 32-bit halves; some writers leave all of them at zero."""
    offsets = []
    for block in blocks:
        halves = re.fullmatch(r"(\d{1,10})\s+(-?\d{1,19})", block.get("data_file_pointer", ""), re.ASCII)
        high, low = map(int, halves.groups()) if halves else (0, 0)
        offsets.append((high << 32) + (low % 2**32 if low < 0 else low))
    return offsets if any(offsets) else [index * frame_bytes for index in range(len(blocks))]


def _voxel_size(main: _Block) -> list[float]:
    """In mm. Older headers give it only in cm, and the plane's thickness only by the crystals' pitch."""
    across = 10 * _number(main, "pixel_size", 0)
    along = 10 * (_number(main, "axial_plane_size", 0) or _number(main, "axial_crystal_pitch", 0) / 2)
    older = {"x": across, "y": across, "z": along}
    return [_number(main, f"pixel_size_{axis}", 0) or size for axis, size in older.items()]


def _acquisition(main: _Block) -> tuple[Acquisition, tuple[str, ...]]:
    def measure(key: str, units: dict[int, float]) -> float | None:
        return max(_number(main, key, 0), 0) * units.get(int(_number(main, f"{key}_units", 0)), 0) or None

    injected, started = _moment(main.get("injection_time", "")), _moment(main.get("scan_time", ""))
    injection, notes = injection_by_clock(injected, started, half_life=half_life_of(main.get("isotope")))
    if not _number(main, "attenuation_applied", 1):
        notes += (ScanReading.NO_ATTENUATION_CORRECTION(),)
    corrected = _number(main, "decay_correction_applied", -1)
    return Acquisition(
        tracer=main.get("injected_compound"),
        injection_time=injection,
        decay_corrected=None if corrected < 0 else bool(corrected),
        dose=measure("dose", _MEGABECQUERELS),
        weight=measure("subject_weight", _GRAMS),
    ), notes


def _moment(text: str) -> float | None:
    """Reads `Wed Jun  3 10:00:00 2020` as seconds, whatever the locale."""
    try:
        _, month, day, clock, year = text.split()
        moment = datetime.strptime(f"{year} {_MONTHS.index(month) + 1} {day} {clock}", "%Y %m %d %H:%M:%S")
    except ValueError:
        return None
    return moment.replace(tzinfo=UTC).timestamp()
