"""DICOM series: classic PET with a file a slice, enhanced PET, and dynamic NM as medcon writes it."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from petif_jax.errors import InputError, check_limit, naming
from petif_jax.findings.reading import ScanReading
from petif_jax.io.formats.dicom.header import header_of
from petif_jax.io.formats.dicom.tags import Plane, first_item, planes_of
from petif_jax.io.limits import MAX_SLICES, check_shape
from petif_jax.io.metadata.clocks import DAY
from petif_jax.io.metadata.header import StoredImage
from petif_jax.io.reading import damaged_as

_SAME_SCAN = ("StudyInstanceUID", "PatientID", "PatientName", "DecayCorrection", "CorrectedImage")
_SAME_INJECTION = ("RadiopharmaceuticalStartTime", "RadiopharmaceuticalStartDateTime")


def is_dicom(head: bytes) -> bool:
    """By its preamble, or else by its first tag, which is one of the lowest in group 2 or 8."""
    return head[128:132] == b"DICM" or bool(re.match(rb"[\x02\x08]\x00[\x00-\x18]\x00", head))


def open_dicom(path: Path) -> StoredImage:
    """The one PET series in a folder, or the series of one file. Instance numbers play no part."""
    dataset, planes, count = _series(path)
    with _parsing():
        stack, affine = _stacked(_past_midnight(planes))
        shape = (*planes[0].shape, len(stack), len(stack[0]))
        check_shape(shape)
        announced = (dataset.get("NumberOfSlices") or 0) * (dataset.get("NumberOfTimeSlices") or 1)
        if announced > len(planes):
            raise InputError(
                f"the series announces {announced} slices and has {len(planes)}; some are missing"
            )
        _check_syntax(dataset)
        header = header_of(dataset, stack)
    if count > 1:
        header = replace(header, notes=(*header.notes, ScanReading.SERIES_JOINED(count=count)))
    places: dict[Path, dict[int, tuple[Plane, int, int]]] = defaultdict(dict)
    for z, column in enumerate(stack):
        for frame, plane in enumerate(column):
            places[plane.path][plane.number] = (plane, z, frame)

    def load() -> np.ndarray:
        data = np.empty(shape, np.float32, order="F")
        for file, own in places.items():
            with naming(file.name), _parsing():
                for number, pixels in zip(range(len(own)), _pixels(file, dataset), strict=True):
                    plane, z, frame = own[number]
                    data[:, :, z, frame] = pixels.T * plane.slope + plane.intercept
        return data

    return StoredImage(replace(header, companions=tuple(sorted(set(places) - {path}))), shape, affine, load)


@contextmanager
def _parsing() -> Iterator[None]:
    with damaged_as("a DICOM image that pydicom can decode"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # scanners break the standard's rules on values that are never used
        yield


def _check_syntax(dataset: Any) -> None:
    from pydicom.pixels import get_decoder

    syntax = dataset.file_meta.TransferSyntaxUID
    if not get_decoder(syntax).is_available:
        raise InputError(
            f"its images are compressed ({syntax.name.partition(',')[0]}); "
            "export them uncompressed, or convert them with dcm2niix"
        )


def _read(file: Path, *, stop_before_pixels: bool) -> Any:
    """A file with no preamble names no transfer syntax, so it is given the one that it was read in."""
    from pydicom import dcmread, uid

    dataset = dcmread(file, stop_before_pixels=stop_before_pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        is_implicit = dataset.original_encoding[0]
        syntax = uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def _pixels(file: Path, series: Any) -> Iterator[np.ndarray]:
    from pydicom.pixels import iter_pixels

    # pydicom reads a plane at a time, unless the file is deflated or has no preamble.
    is_whole = series.file_meta.TransferSyntaxUID.is_deflated or not series.preamble
    return iter_pixels(_read(file, stop_before_pixels=False) if is_whole else file)


def _series(path: Path) -> tuple[Any, list[Plane], int]:
    """The earliest dataset, for what all of them share; every plane; and how many series they came in."""

    def read(file: Path) -> Any:
        with file.open("rb") as stream:
            if not is_dicom(stream.read(132)):
                if file.suffix.lower() in (".dcm", ".ima"):
                    raise InputError("truncated, or not a DICOM file")
                return {}
        dataset = _read(file, stop_before_pixels=True)
        # A classic series converted to one file keeps its unit and decay correction there.
        shared = first_item(dataset, "SharedFunctionalGroupsSequence")
        dataset.update(first_item(shared, "UnassignedSharedConvertedAttributesSequence"))
        return dataset

    wanted = None
    if not path.is_dir():
        with _parsing():
            wanted = read(path).get("SeriesInstanceUID")
    found = path.rglob("[!.]*") if path.is_dir() else path.parent.glob("[!.]*") if wanted else [path]
    series: dict[str, tuple[Any, list[Plane]]] = {}
    for file in filter(Path.is_file, found):
        with naming(file.name), _parsing():
            dataset = read(file)
            uid = dataset.get("SeriesInstanceUID", "")
            if dataset.get("Modality") in ("PT", "NM") and wanted in (None, uid):
                planes = series.setdefault(uid, (dataset, []))[1]
                planes += planes_of(dataset, file)
                check_limit(len(planes), MAX_SLICES, "slices or more")
    if not series:
        raise InputError("holds no DICOM PET image" + " and no .voistat file" * path.is_dir())
    parts = sorted(series.values(), key=lambda part: part[1][0].clock)
    if len(series) > 1 and not _are_frames(parts):
        examples = " or ".join(str(planes[0].path) for _, planes in list(series.values())[:2])
        raise InputError(
            f"holds {len(series)} PET series; name a file of the one you mean, such as {examples}"
        )
    return parts[0][0], [plane for _, planes in parts for plane in planes], len(parts)


def _are_frames(parts: list[tuple[Any, list[Plane]]]) -> bool:
    """Whether each series is one frame of the same scan, as Molecubes writes them."""

    def identity(dataset: Any, planes: list[Plane]) -> str:
        drug = first_item(dataset, "RadiopharmaceuticalInformationSequence")
        shared = [dataset.get(tag) for tag in _SAME_SCAN] + [drug.get(tag) for tag in _SAME_INJECTION]
        return str([*shared, planes[0].unit, len(planes)])

    frames = [planes[0] for _, planes in parts]
    return (
        len({identity(*part) for part in parts}) == 1
        and all(len({tuple(plane.position) for plane in planes}) == len(planes) for _, planes in parts)
        and all(0 < 0.5 * one.duration < after.clock - one.clock for one, after in pairwise(frames))
    )


def _past_midnight(planes: list[Plane]) -> list[Plane]:
    """Moves planes to the next day where the clock passed midnight and the date is missing or stood still."""
    latest = max(plane.clock for plane in planes)
    return [p._replace(clock=p.clock + DAY) if DAY / 2 < latest - p.clock < DAY else p for p in planes]


def _moment(plane: Plane) -> tuple[float, float, int]:
    return plane.clock, plane.reference_time, plane.rank


def _stacked(planes: list[Plane]) -> tuple[list[list[Plane]], np.ndarray]:
    """The planes by position and then by time, and the affine of that stack."""
    first = planes[0]
    if any(p.shape != first.shape or not np.allclose(p.steps, first.steps, atol=1e-3) for p in planes):
        raise InputError("its slices differ in size or orientation")
    normal = np.cross(*first.steps)
    normal /= np.linalg.norm(normal)
    by_depth = sorted(planes, key=lambda plane: plane.position @ normal)
    depths = np.array([plane.position @ normal for plane in by_depth])
    bounds = [0, *np.flatnonzero(np.diff(depths) > 0.01) + 1, len(planes)]
    stack = [sorted(by_depth[a:b], key=_moment) for a, b in pairwise(bounds)]
    spacings = np.diff(depths[bounds[:-1]])
    if len({len(column) for column in stack}) > 1 or (
        spacings.size and np.ptp(spacings) > 0.1 * spacings.min()
    ):
        raise InputError("slices are missing from the series, or stand in it twice")
    for column in stack:
        if len(set(map(_moment, column))) < len(column):
            raise InputError("several slices have the same time and position, so their order is unknown")
        if [plane.duration for plane in column] != [plane.duration for plane in stack[0]]:
            raise InputError("the slices of one frame differ in duration")
    origin = stack[0][0].position
    step = (stack[-1][0].position - origin) / spacings.size if spacings.size else normal * first.thickness
    affine = np.eye(4)
    affine[:3] = np.column_stack([*first.steps, step, origin]) * [[-1], [-1], [1]]  # DICOM is LPS, NIfTI RAS
    return stack, affine
