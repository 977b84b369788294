"""What DICOM's tags say about each plane."""

import math
import re
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from petif_jax.errors import InputError, check_limit
from petif_jax.io.limits import MAX_SLICES
from petif_jax.io.metadata.clocks import DAY
from petif_jax.io.units import is_activity


class Plane(NamedTuple):
    """One 2D image. Lengths are in mm and times in seconds."""

    path: Path
    number: int  # within its file
    shape: tuple[int, int]  # columns, rows
    position: np.ndarray
    steps: np.ndarray  # (2, 3): from one column to the next, and from one row to the next
    thickness: float
    clock: float  # when it starts; 0 if unknown
    reference_time: float  # a moment within the frame, from the series' time
    rank: int  # grows with time at one position; 0 if unknown
    series_clock: float  # its series' time of day; 0 if unknown
    duration: float
    slope: float
    intercept: float
    unit: str | None  # as spelled in the file
    decay_clock: float  # the time that it is corrected to; 0 if unknown
    decay_factor: float


def planes_of(dataset: Any, path: Path) -> list[Plane]:
    count = int(dataset.get("NumberOfFrames") or 1)
    check_limit(count, MAX_SLICES, "slices")
    kinds = {str(kind) for tag in ("SeriesType", "ImageType") for kind in np.ravel(dataset.get(tag) or ())}
    if (dataset.get("NumberOfTimeSlots") or 1) > 1 or any("GATED" in kind.split() for kind in kinds):
        raise InputError("a gated series, and not a dynamic one; reconstruct it in time frames")
    if "REPROJECTION" in kinds:
        raise InputError("a reprojection series, and not a dynamic one")
    if "PerFrameFunctionalGroupsSequence" in dataset:
        shared = _flattened(first_item(dataset, "SharedFunctionalGroupsSequence"))
        tags = [shared | _flattened(groups) for groups in dataset.PerFrameFunctionalGroupsSequence]
    elif dataset.Modality == "NM":
        tags = _nuclear_medicine_tags(dataset, count)
    else:
        tags = [{}]
    if len(tags) != count:
        raise InputError(f"holds {count} images and says where {len(tags)} of them lie")
    return [_plane(dataset, own, path, number) for number, own in enumerate(tags)]


def _plane(dataset: Any, own: dict[str, Any], path: Path, number: int) -> Plane:
    def tag(name: str, default: Any = None) -> Any:
        value = own[name] if name in own else dataset.get(name)
        if value in (None, "") and default is None:
            raise InputError(f"has no {name}")
        return default if value in (None, "") else value

    directions = np.array(tag("ImageOrientationPatient"), float).reshape(2, 3)
    date = tag("AcquisitionDate", "") or tag("SeriesDate", "19700101")
    milliseconds = tag("FrameAcquisitionDuration", 0) or tag("ActualFrameDuration", 0)
    slope, intercept, unit = _scale(dataset, own)
    zone = time_zone(dataset)
    start = clock(tag("FrameAcquisitionDateTime", "") or tag("AcquisitionDateTime", ""), zone=zone)
    series_clock = clock("19700101", tag("SeriesTime", ""))
    reference_time = float(tag("FrameReferenceTime", 0)) / 1000
    if reference := clock(tag("FrameReferenceDateTime", ""), zone=zone):
        began = clock(dataset.get("AcquisitionDateTime"), zone=zone) or series_clock or start
        reference_time = math.remainder(reference - began, DAY)
    return Plane(
        path=path,
        number=number,
        shape=(int(tag("Columns")), int(tag("Rows"))),
        position=np.array(tag("ImagePositionPatient"), float),
        steps=directions * np.array(tag("PixelSpacing"), float)[::-1, None],
        thickness=float(tag("SliceThickness", 0)),
        clock=start or clock(date, tag("AcquisitionTime", "") or tag("SeriesTime", "")),
        reference_time=reference_time,
        series_clock=series_clock,
        rank=int(tag("TemporalPositionIndex", 0) or tag("ImageIndex", 0)),
        duration=float(milliseconds) / 1000 or float(tag("AcquisitionDuration", 0)),
        slope=slope,
        intercept=intercept,
        unit=unit,
        decay_clock=clock(tag("DecayCorrectionDateTime", ""), zone=zone),
        decay_factor=float(tag("DecayFactor", 1)),
    )


def _scale(dataset: Any, own: dict[str, Any]) -> tuple[float, float, str | None]:
    """Slope, intercept and unit. The rescale and the real-world mapping both start from stored values."""

    def line(tags: Any, prefix: str) -> tuple[float, float]:
        slope = tags.get(f"{prefix}Slope")
        return float(1 if slope in (None, "") else slope), float(tags.get(f"{prefix}Intercept") or 0)

    rescaling = own if "RescaleSlope" in own else dataset
    mapping = (
        own if "MeasurementUnitsCodeSequence" in own else first_item(dataset, "RealWorldValueMappingSequence")
    )
    rescale, mapped = line(rescaling, "Rescale"), line(mapping, "RealWorldValue")
    # Converters leave anything in RescaleType, so it counts only where there is no Units.
    unit = str(dataset.get("Units") or rescaling.get("RescaleType") or "") or None
    mapped_unit = str(first_item(mapping, "MeasurementUnitsCodeSequence").get("CodeValue"))
    if rescale == (1, 0) and not ("RescaleSlope" in rescaling and is_activity(unit or "")):
        return *mapped, mapped_unit if is_activity(mapped_unit) else unit
    # Some writers leave the mapping at one, to name the unit of the rescaled values.
    agrees = mapped == (1, 0) or np.allclose(mapped, rescale, rtol=1e-4, atol=0)
    return *rescale, mapped_unit if agrees and is_activity(mapped_unit) and not is_activity(
        unit or ""
    ) else unit


def _nuclear_medicine_tags(dataset: Any, count: int) -> list[dict[str, Any]]:
    """medcon stores each frame of a volume as a phase, and each of its slices as a time slice."""
    phases = dataset.get("PhaseInformationSequence") or []
    if (
        not phases
        or count % len(phases)
        or any(p.NumberOfFramesInPhase != count // len(phases) for p in phases)
    ):
        raise InputError(
            "an NM image that does not record its frames; export PET DICOM, or one multi-frame file"
        )
    spacing = float(dataset.get("SpacingBetweenSlices") or dataset.SliceThickness)
    durations = np.array([float(phase.ActualFrameDuration or 0) for phase in phases])
    starts = np.cumsum([float(phase.get("PhaseDelay") or 0) for phase in phases] + durations) - durations
    return [
        {
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            "ImagePositionPatient": [0, 0, spacing * index],
            "FrameReferenceTime": start if durations.all() else number,  # only their order is known then
            "ActualFrameDuration": duration,
        }
        for number, (start, duration) in enumerate(zip(starts, durations, strict=True))
        for index in range(count // len(phases))
    ]


def first_item(dataset: Any, sequence: str) -> Any:
    return (dataset.get(sequence) or [{}])[0]


def _flattened(groups: Any) -> dict[str, Any]:
    """The tags inside an enhanced image's functional groups."""
    items = [group.value[0] for group in groups if group.VR == "SQ" and group.value]
    return {element.keyword: element.value for item in items for element in item}


def time_zone(dataset: Any) -> tzinfo | None:
    """The zone of the dataset's times that state none of their own."""
    stated = (dataset.get(tag) for tag in ("TimezoneOffsetFromUTC", "AcquisitionDateTime"))
    offset = next(filter(None, (re.search(r"[-+]\d{4}$", str(text).strip()) for text in stated)), None)
    return datetime.strptime(offset[0], "%z").tzinfo if offset else None


def clock(date: Any, time: Any = "", *, zone: tzinfo | None = None) -> float:
    """Seconds since 1970 on `zone`'s wall clock, from a date and a time or both in one; 0 with no time."""
    from pydicom.valuerep import DT

    text = f"{date or ''}{time or ''}".replace(":", "")
    if not text[8:].strip():
        return 0.0
    parsed = DT(text)
    moment = datetime.combine(parsed.date(), parsed.timetz())
    return (moment.astimezone(zone) if zone and moment.tzinfo else moment).replace(tzinfo=UTC).timestamp()
