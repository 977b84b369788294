"""DICOM series: classic PET with a file a slice, enhanced PET, and dynamic NM as medcon writes it."""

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
from petif_jax.io.formats.dicom.header import header_of
from petif_jax.io.formats.dicom.tags import Plane, first_item, planes_of
from petif_jax.io.limits import MAX_SLICES, check_shape
from petif_jax.io.metadata.clocks import DAY
from petif_jax.io.metadata.header import StoredImage
from petif_jax.io.reading import damaged_as


def is_dicom(head: bytes) -> bool:
    return head[128:132] == b"DICM"


def open_dicom(path: Path) -> StoredImage:
    """The one PET series in a folder, or the series of one file. Instance numbers play no part."""
    dataset, planes = _series(path)
    with _parsing():
        stack, affine = _stacked(_past_midnight(planes))
        shape = (*planes[0].shape, len(stack), len(stack[0]))
        check_shape(shape)
        announced = (dataset.get("NumberOfSlices") or 0) * (dataset.get("NumberOfTimeSlices") or 1)
        if announced > len(planes):
            raise InputError(
                f"the series announces {announced} slices and has {len(planes)}; some are missing"
            )
        syntax = _syntax(dataset)
        header = header_of(dataset, stack)
    places: dict[Path, dict[int, tuple[Plane, int, int]]] = defaultdict(dict)
    for z, column in enumerate(stack):
        for frame, plane in enumerate(column):
            places[plane.path][plane.number] = (plane, z, frame)

    def load() -> np.ndarray:
        data = np.empty(shape, np.float32, order="F")
        for file, own in places.items():
            with naming(file.name), _parsing():
                for number, pixels in zip(range(len(own)), _pixels(file, syntax), strict=True):
                    plane, z, frame = own[number]
                    data[:, :, z, frame] = pixels.T * plane.slope + plane.intercept
        return data

    return StoredImage(replace(header, companions=tuple(sorted(set(places) - {path}))), shape, affine, load)


@contextmanager
def _parsing() -> Iterator[None]:
    with damaged_as("a DICOM image that pydicom can decode"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # scanners break the standard's rules on values that are never used
        yield


def _syntax(dataset: Any) -> Any:
    """The series' transfer syntax, if pydicom can decode it."""
    from pydicom.pixels import get_decoder

    syntax = dataset.file_meta.TransferSyntaxUID
    if not get_decoder(syntax).is_available:
        raise InputError(
            f"its images are compressed ({syntax.name.partition(',')[0]}); "
            "export them uncompressed, or convert them with dcm2niix"
        )
    return syntax


def _pixels(file: Path, syntax: Any) -> Iterator[np.ndarray]:
    import pydicom

    # Only a whole deflated file can be inflated; any other is read a plane at a time.
    return pydicom.pixels.iter_pixels(pydicom.dcmread(file) if syntax.is_deflated else file)


def _series(path: Path) -> tuple[Any, list[Plane]]:
    """One dataset of the series, for what all of them share, and every plane."""
    import pydicom

    def read(file: Path) -> Any:
        with file.open("rb") as stream:
            if not is_dicom(stream.read(132)):
                if file.suffix.lower() in (".dcm", ".ima"):
                    raise InputError("truncated, or not a DICOM file")
                return {}
        dataset = pydicom.dcmread(file, stop_before_pixels=True)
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
    if len(series) > 1:
        examples = " or ".join(str(planes[0].path) for _, planes in list(series.values())[:2])
        raise InputError(
            f"holds {len(series)} PET series; name a file of the one you mean, such as {examples}"
        )
    return next(iter(series.values()))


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
