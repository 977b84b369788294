"""Chooses the reader for a scan and makes a `Curves` or an `Image` of what it finds."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from petif_jax.errors import InputError, check_limit, naming
from petif_jax.findings.reading import ScanReading
from petif_jax.frames import Frames, parse_frames
from petif_jax.io.formats import curve_table, kmdata, pmod
from petif_jax.io.formats.dft import is_dft, read_dft
from petif_jax.io.formats.dicom.series import is_dicom, open_dicom
from petif_jax.io.formats.ecat import open_ecat
from petif_jax.io.formats.micropet import open_micropet
from petif_jax.io.formats.nifti import open_nifti
from petif_jax.io.limits import MAX_REGIONS
from petif_jax.io.metadata.description import describe_scan
from petif_jax.io.metadata.header import Header, StoredCurves, StoredImage
from petif_jax.io.metadata.pet_fields import read_header
from petif_jax.io.metadata.sidecar import find_sidecars
from petif_jax.io.reading import PathLike, reading
from petif_jax.io.text.options import parse_acquisition
from petif_jax.io.text.table import read_table
from petif_jax.io.text.time_columns import lie_in
from petif_jax.io.units import factor_between
from petif_jax.scan import Acquisition, Curves, Image

_NOTHING_SAID = Acquisition()


def read_scan(
    path: PathLike | Sequence[PathLike],
    *,
    frames: Frames | None = None,
    acquisition: Acquisition = _NOTHING_SAID,
    unit: str | None = None,
) -> Curves | Image:
    """Region curves or a dynamic image, decay-corrected. What is given here overrides the file.

    Several files of curves, or a folder of them, are read as one scan.
    """
    paths = _files(path)
    parts = []
    for file in paths:
        with reading(file):
            parts.append(_open(file, unit))
    with reading(paths[0]):
        stored = parts[0] if len(parts) == 1 else _joined([file.name for file in paths], parts)
        count = stored.shape[3] if isinstance(stored, StoredImage) else stored.values.shape[1]
        scan, factors = describe_scan(stored.header, count, frames=frames, given=acquisition, unit=unit)
        described = vars(replace(scan, sources=(*filter(Path.is_file, paths), *stored.header.companions)))
        if isinstance(stored, StoredCurves):
            _check_regions(stored.regions)
            return Curves(**described, regions=stored.regions, values=stored.values * factors)
        if not np.isfinite(stored.affine).all() or np.linalg.matrix_rank(stored.affine[:3, :3]) < 3:
            raise InputError("its header gives no valid voxel size")
        data = stored.load()
        if (factors != 1).any():
            with np.errstate(over="ignore", invalid="ignore"):
                data *= factors.astype(np.float32)
        return Image(**described, data=data, affine=stored.affine)


def read_scan_with(path: PathLike | Sequence[PathLike], options: Mapping[str, str]) -> Curves | Image:
    """`read_scan` with the text of flags or of a study's row. Options that describe no scan are ignored."""
    with naming(_files(path)[0]):
        frames = read_frames(options["frames"]) if "frames" in options else None
        return read_scan(
            path, frames=frames, acquisition=parse_acquisition(options), unit=options.get("units")
        )


def read_frames(text: str) -> Frames:
    """Frames from a schedule such as `1x30,24x5`, or from the `.acqtimes` file that `text` names."""
    if not names_a_file(text):
        return parse_frames(text)
    with reading(Path(text)):
        return pmod.read_acqtimes(Path(text))


def names_a_file(frames: str) -> bool:
    return bool(re.search(r"\.[A-Za-z]{3,}$", frames))


def _files(path: PathLike | Sequence[PathLike]) -> list[Path]:
    paths = [Path(path)] if isinstance(path, str | os.PathLike) else [Path(each) for each in path]
    if not paths:
        raise InputError("no scan was given")
    with reading(paths[0]):
        if len(paths) == 1 and paths[0].is_dir():
            files = sorted(paths[0].glob("[!.]*"))
            return [file for file in files if file.suffix.lower() == ".voistat"] or paths
    return paths


def _open(path: Path, unit: str | None) -> StoredCurves | StoredImage:
    name = path.name.lower()
    if name.endswith((".nii", ".nii.gz")):
        return open_nifti(path, read_header(find_sidecars(path)))
    if name.endswith((".img", ".hdr")):
        return open_micropet(path)
    if path.is_dir():
        return open_dicom(path)
    with path.open("rb") as file:
        head = file.read(132)
    if is_dicom(head) or name.endswith((".dcm", ".ima")):
        return open_dicom(path)
    if head.startswith(b"MATRIX7") or name.endswith((".v", ".v.gz")):
        return open_ecat(path)
    if kmdata.is_kmdata(path):
        parts = [curve_table.parse_curve_table(t, default_unit=unit) for t in kmdata.tissue_tables(path)]
        return _joined([f"section {number}" for number in range(1, len(parts) + 1)], parts)
    return read_dft(path) if is_dft(path) else _open_table(path, unit)


def _open_table(path: Path, unit: str | None) -> StoredCurves:
    table = read_table(path, curve_table.is_header, curve_table.HEADER)
    if pmod.is_voistat(table.columns):
        return pmod.parse_voistat(table)
    described = read_header(find_sidecars(path))
    stored = curve_table.parse_curve_table(table, default_unit=unit or described.unit)
    own = stored.header
    header = _with_times(described, own)
    return stored._replace(
        header=replace(header, unit=own.unit or header.unit, notes=header.notes + own.notes)
    )


def _with_times(sidecar: Header, table: Header) -> Header:
    """The table's frames, else the sidecar's. A table's single times must lie in the sidecar's frames."""
    own = replace(sidecar, start=table.start, end=table.end, mid_times=table.mid_times)
    times = table.frame_centres
    if times is None:
        return sidecar
    if sidecar.start is None or sidecar.end is None:
        return own
    if lie_in(times, sidecar.start, sidecar.end):
        return own if table.mid_times is None else sidecar
    if table.mid_times is None:
        return replace(own, notes=(*own.notes, ScanReading.FRAMES_OF_TABLE()))
    why = f"its times do not lie in the frames of {sidecar.companions[-1].name}, so one of the two is wrong"
    return replace(own, mid_times=None, why_no_times=why)  # refused unless `frames` settles it


def _joined(names: list[str], parts: Sequence[StoredCurves | StoredImage]) -> StoredCurves:
    """Files with one or a few regions each, as one scan."""
    curves = [part for part in parts if isinstance(part, StoredCurves)]
    if len(curves) < len(parts):
        raise InputError("only files of region curves can be joined into one scan")
    first, values = curves[0], []
    for name, (header, _, own) in zip(names, curves, strict=True):
        times = [(getattr(header, key), getattr(first.header, key)) for key in ("start", "end", "mid_times")]
        if own.shape[1] != first.values.shape[1] or not all(np.array_equal(*pair) for pair in times):
            raise InputError(f"{name} has other frames, so it is not part of the same scan")
        if header.acquisition != first.header.acquisition:
            raise InputError(f"{name} describes another animal or tracer, so it is not part of the same scan")
        values.append(own * factor_between(header.unit or "", first.header.unit or ""))
    regions = tuple(region for part in curves for region in part.regions)
    header = replace(
        first.header,
        notes=tuple(dict.fromkeys(note for part in curves for note in part.header.notes)),
        companions=tuple(dict.fromkeys(file for part in curves for file in part.header.companions)),
    )
    return StoredCurves(header, regions, np.concatenate(values))


def _check_regions(regions: Sequence[str]) -> None:
    check_limit(len(regions), MAX_REGIONS, "regions")
    name, count = Counter(region.casefold() for region in regions).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} regions are named {name!r}; give each its own name")
    if not all(regions):
        raise InputError("a region has no name")
