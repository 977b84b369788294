"""What DICOM's tags say about each plane and about the scan."""

import math
from datetime import UTC
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from petif_jax.errors import InputError
from petif_jax.io.header import Header, dose_from_becquerels, injection_by_clock
from petif_jax.io.limits import MAX_SLICES, check_limit
from petif_jax.io.tracers import half_life_of
from petif_jax.io.units import is_activity
from petif_jax.scan import Acquisition

_DAY = 86_400
_CLOCK_ROUNDING = 1.0  # seconds; many scanners record a frame's start in whole seconds


class Plane(NamedTuple):
    """One 2D image. Lengths are in mm and times in seconds."""

    path: Path
    number: int  # within its file
    shape: tuple[int, int]  # columns, rows
    position: np.ndarray
    steps: np.ndarray  # (2, 3): from one column to the next, and from one row to the next
    thickness: float
    time: tuple[float, float]  # the start by the clock, and the frame's reference time
    duration: float
    slope: float
    intercept: float


def planes_of(dataset: Any, path: Path) -> list[Plane]:
    count = int(dataset.get("NumberOfFrames") or 1)
    check_limit(count, MAX_SLICES, "slices")
    if "PerFrameFunctionalGroupsSequence" in dataset:
        shared = _flattened(_first(dataset, "SharedFunctionalGroupsSequence"))
        tags = [shared | _flattened(groups) for groups in dataset.PerFrameFunctionalGroupsSequence]
    elif dataset.Modality == "NM":
        tags = _nuclear_medicine_tags(dataset, count)
    else:
        tags = [{}]
    if len(tags) != count:
        raise InputError(f"holds {count} images and says where {len(tags)} of them lie")
    return [_plane(dataset, own, path, number) for number, own in enumerate(tags)]


def header_of(dataset: Any, frames: list[Plane]) -> Header:
    """`frames` are the planes at one position, in order of time."""
    began = frames[0].time[0]
    drug = _first(dataset, "RadiopharmaceuticalInformationSequence")
    injected = _clock(drug.get("RadiopharmaceuticalStartDateTime") or None)
    injected = injected or _clock("19700101", drug.get("RadiopharmaceuticalStartTime"))
    is_timed = began and injected % _DAY  # midnight stands for unknown
    # By time of day, because anonymizers shift some dates and not others.
    injection, notes = injection_by_clock(math.remainder(injected - began, _DAY) if is_timed else None)
    series = math.remainder((_clock("19700101", dataset.get("SeriesTime")) or began) - began, _DAY)
    to_injection = dataset.get("DecayCorrection") == "ADMIN"
    # START means the series' time, unless a workstation has since put a later one there.
    reference = (injection or 0.0) if to_injection else series if -3600 < series < 0 else 0.0
    dose, weight = float(drug.get("RadionuclideTotalDose") or 0), float(dataset.get("PatientWeight") or 0)
    is_classic = dataset.Modality == "PT" and "PerFrameFunctionalGroupsSequence" not in dataset
    isotope = _first(drug, "RadionuclideCodeSequence").get("CodeMeaning")
    start, end = _edges(frames)
    return Header(
        start=start,
        end=end,
        unit=_unit(dataset),
        acquisition=Acquisition(
            tracer=_first(drug, "RadiopharmaceuticalCodeSequence").get("CodeMeaning")
            or str(drug.get("Radiopharmaceutical") or ""),
            injection_time=injection,
            decay_corrected=_is_corrected(dataset),
            dose=dose_from_becquerels(dose if is_classic or dose > 1e5 else dose * 1e6),  # others state MBq
            weight=1000 * weight if weight > 0 else None,
        ),
        half_life=half_life_of(isotope) or max(float(drug.get("RadionuclideHalfLife") or 0), 0) or None,
        decay_reference=reference,
        notes=notes,
    )


def _plane(dataset: Any, own: dict[str, Any], path: Path, number: int) -> Plane:
    def tag(name: str, default: Any = None) -> Any:
        value = own[name] if name in own else dataset.get(name)
        if value in (None, "") and default is None:
            raise InputError(f"has no {name}")
        return default if value in (None, "") else value

    mapping = _first(dataset, "RealWorldValueMappingSequence")
    directions = np.array(tag("ImageOrientationPatient"), float).reshape(2, 3)
    clock = _clock(tag("FrameAcquisitionDateTime", "") or tag("AcquisitionDateTime", ""))
    return Plane(
        path=path,
        number=number,
        shape=(int(tag("Columns")), int(tag("Rows"))),
        position=np.array(tag("ImagePositionPatient"), float),
        steps=directions * np.array(tag("PixelSpacing"), float)[::-1, None],
        thickness=float(tag("SliceThickness", 0)),
        time=(
            clock
            or _clock(
                tag("AcquisitionDate", "") or tag("SeriesDate", "19700101"), tag("AcquisitionTime", "")
            ),
            float(tag("FrameReferenceTime", 0)) / 1000,
        ),
        duration=float(tag("FrameAcquisitionDuration", 0) or tag("ActualFrameDuration", 0)) / 1000,
        slope=float(tag("RescaleSlope", mapping.get("RealWorldValueSlope", 1))),
        intercept=float(tag("RescaleIntercept", 0)),
    )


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


def _edges(frames: list[Plane]) -> tuple[np.ndarray | None, np.ndarray | None]:
    clock, reference = np.array([plane.time for plane in frames]).T
    duration = np.array([plane.duration for plane in frames])
    if not duration.all():
        return None, None
    if (np.diff(clock) > 0).all():
        start = np.round(clock - clock[0], 3)
    else:
        # One clock time for all frames. The reference time is a frame's start, middle or end by vendor;
        # the right reading leaves no overlap and the least time between frames.
        readings = [reference - fraction * duration for fraction in (0, 0.5, 1)]
        start = min(readings, key=lambda s: abs(s[0]) + np.abs(np.diff(s) - duration[:-1]).sum())
        start = start - start[0]
    end, following = start + duration, np.append(start[1:], np.inf)
    rounding = np.maximum(_CLOCK_ROUNDING, 0.01 * np.append(duration[1:], 0))
    return start, np.where(end - following <= rounding, np.minimum(end, following), end)


def _is_corrected(dataset: Any) -> bool | None:
    if stated := dataset.get("DecayCorrection") or dataset.get("DecayCorrected"):
        return stated not in ("NONE", "NO")
    return "DECY" in dataset.CorrectedImage if dataset.get("CorrectedImage") else None


def _unit(dataset: Any) -> str | None:
    groups = (_first(dataset, f"{kind}FunctionalGroupsSequence") for kind in ("Shared", "PerFrame"))
    codes = (_flattened(own).get("MeasurementUnitsCodeSequence") for own in groups)
    names = [dataset.get("Units"), *(code[0].get("CodeValue") for code in codes if code)]
    return next((str(name) for name in names if is_activity(str(name))), None)


def _first(dataset: Any, sequence: str) -> Any:
    return (dataset.get(sequence) or [{}])[0]


def _flattened(groups: Any) -> dict[str, Any]:
    """The tags inside an enhanced image's functional groups."""
    items = [group.value[0] for group in groups if group.VR == "SQ" and group.value]
    return {element.keyword: element.value for item in items for element in item}


def _clock(date: Any, time: Any = "") -> float:
    """Seconds since 1970 from a date and a time, or both in one; 0 if the time is missing."""
    from pydicom.valuerep import DT

    text = f"{date or ''}{time or ''}".replace(":", "")
    return DT(text).replace(tzinfo=UTC).timestamp() if text[8:].strip() else 0.0
