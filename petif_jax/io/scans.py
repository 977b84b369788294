"""Chooses the reader for a scan and makes a `Curves` or an `Image` of what it finds."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from petif_jax.errors import InputError, check_limit, naming
from petif_jax.findings.reading import ScanReading
from petif_jax.frames import Frames, parse_frames
from petif_jax.io.formats import curve_table, kmdata, pmod
from petif_jax.io.formats.amide import amide_table, is_amide
from petif_jax.io.formats.dft import is_dft, read_dft
from petif_jax.io.formats.dicom.series import is_dicom, open_dicom
from petif_jax.io.formats.ecat import open_ecat
from petif_jax.io.formats.long_table import is_long, parse_long_table
from petif_jax.io.formats.micropet import open_micropet
from petif_jax.io.formats.nifti import open_nifti
from petif_jax.io.limits import MAX_REGIONS
from petif_jax.io.metadata.description import describe_scan
from petif_jax.io.metadata.header import Header, StoredCurves, StoredImage
from petif_jax.io.metadata.injection import overall_activity, with_seen_injection
from petif_jax.io.metadata.pet_fields import read_header
from petif_jax.io.metadata.sidecar import find_sidecars
from petif_jax.io.reading import PathLike, reading
from petif_jax.io.text.decay_statements import split_decay
from petif_jax.io.text.options import parse_acquisition
from petif_jax.io.text.table import Table, read_table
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
        stored = parts[0] if len(parts) == 1 else _joined([file.name for file in paths], _named(paths, parts))
        count = stored.shape[3] if isinstance(stored, StoredImage) else stored.values.shape[1]
        describe = partial(describe_scan, count=count, frames=frames, given=acquisition, unit=unit)
        scan, factors = describe(stored.header)  # refuses a faulty header before any voxel is read
        values = _values(stored)
        if acquisition.injection_time is None and scan.acquisition.injection_time is not None:
            scan, factors = describe(
                with_seen_injection(stored.header, scan.frames, overall_activity(values))
            )
        if (injection := scan.acquisition.injection_time or 0.0) >= scan.frames.end[-1]:
            raise InputError(
                f"the injection, at {injection:g} s, comes after the last frame; `injection_time` is "
                "negative for an injection before the scan"
            )
        described = vars(replace(scan, sources=(*filter(Path.is_file, paths), *stored.header.companions)))
        if isinstance(stored, StoredCurves):
            return Curves(**described, regions=stored.regions, values=values * factors)
        if (factors != 1).any():
            with np.errstate(over="ignore", invalid="ignore"):
                values *= factors.astype(np.float32)
        return Image(**described, data=values, affine=stored.affine)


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
    return bool(re.search(r"\.([A-Za-z]{3,}|gz)$", frames))


def _values(stored: StoredCurves | StoredImage) -> np.ndarray:
    if isinstance(stored, StoredCurves):
        _check_regions(stored.regions)
        return stored.values
    if not np.isfinite(stored.affine).all() or np.linalg.matrix_rank(stored.affine[:3, :3]) < 3:
        raise InputError("its header gives no valid voxel size")
    return stored.load()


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
    _refuse_interfile(path)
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
    if is_dft(path):
        return read_dft(path)
    if kmdata.is_kmdata(path):
        parts = [_curves(table, Header(), unit) for table in kmdata.tissue_tables(path)]
        return _joined([f"section {number}" for number in range(1, len(parts) + 1)], parts)
    table = (
        amide_table(path) if is_amide(head) else read_table(path, curve_table.is_header, curve_table.HEADER)
    )
    return _curves(table, read_header(find_sidecars(path)), unit)


def _refuse_interfile(path: Path) -> None:
    suffixes = (".hv", ".h33", ".hdr")
    headers = path.glob("[!.]*.h*") if path.is_dir() else [path, *map(path.with_suffix, suffixes)]
    for header in filter(Path.is_file, headers):
        with header.open("rb") as file:
            is_interfile = file.read(40).lstrip(b"! \r\n").upper().startswith(b"INTERFILE")
        if is_interfile and (header == path or path.is_dir() or path.suffix in (".v", ".i33", ".img")):
            raise InputError(
                f"Interfile is not read; convert it with (X)MedCon, as in "
                f"'medcon -f {header.name} -c nifti', and give `frames` and `units`"
            )


def _curves(table: Table, sidecar: Header, unit: str | None) -> StoredCurves:
    """A table of any layout, with what its sidecar adds."""
    table, decay = split_decay(table)
    if pmod.is_voistat(table.columns):
        stored = pmod.parse_voistat(table)
    else:
        parse = parse_long_table if is_long(table) else curve_table.parse_curve_table
        stored = parse(table, default_unit=unit or sidecar.unit)
    own = stored.header
    header = _with_times(sidecar, own).with_decay(decay)
    acquisition = replace(header.acquisition, weight=header.acquisition.weight or own.acquisition.weight)
    header = replace(header, unit=own.unit or header.unit, acquisition=acquisition)
    return stored._replace(header=replace(header, notes=header.notes + own.notes))


def _named(paths: list[Path], parts: list[StoredCurves | StoredImage]) -> list[StoredCurves | StoredImage]:
    """Old PMOD calls the one region of every file `1`, so such regions take their files' names."""
    counts = Counter(part.regions for part in parts if isinstance(part, StoredCurves))
    unnamed = {
        regions for regions, n in counts.items() if n > 1 and len(regions) == 1 and regions[0].isdigit()
    }
    return [
        part._replace(regions=(path.stem,))
        if isinstance(part, StoredCurves) and part.regions in unnamed
        else part
        for path, part in zip(paths, parts, strict=True)
    ]


def _with_times(sidecar: Header, table: Header) -> Header:
    """The table's frames, else the sidecar's. A table's single times must lie in the sidecar's frames."""
    own = replace(
        sidecar, start=table.start, end=table.end, mid_times=table.mid_times, may_be_edges=table.may_be_edges
    )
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
        if header.decay_conflict != first.header.decay_conflict:
            raise InputError(f"{name}: {header.decay_conflict or first.header.decay_conflict}")
        if header.acquisition != first.header.acquisition:
            raise InputError(
                f"{name} states another animal, tracer or decay correction, so it is another scan"
            )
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
