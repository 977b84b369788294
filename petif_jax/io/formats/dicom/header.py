"""What DICOM's tags say about the scan: its frames, unit, injection and decay correction."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from petif_jax.findings.reading import ScanReading
from petif_jax.io.formats.dicom.tags import Plane, clock, first_item, time_zone
from petif_jax.io.metadata.clocks import DAY, injection_by_clock, is_long_lived
from petif_jax.io.metadata.decay import mean_activity_delay
from petif_jax.io.metadata.header import Header, dose_from_becquerels
from petif_jax.io.metadata.tracers import half_life_of
from petif_jax.io.units import activity_unit, is_activity
from petif_jax.scan import Acquisition
from petif_jax.tracer import F18_HALF_LIFE

_CLOCK_ROUNDING = 1.0  # seconds; many scanners record a frame's start in whole seconds
_AGREEMENT = 5.0  # seconds; a decay factor with four decimals gives a time to about one


def header_of(dataset: Any, stack: list[list[Plane]]) -> Header:
    """`stack` holds the planes by position and then by time. The first frame's clock is time zero."""
    frames = stack[0]
    began = frames[0].clock
    drug = first_item(dataset, "RadiopharmaceuticalInformationSequence")
    isotope = first_item(drug, "RadionuclideCodeSequence").get("CodeMeaning")
    half_life = half_life_of(isotope) or max(float(drug.get("RadionuclideHalfLife") or 0), 0) or None
    stamp = clock(drug.get("RadiopharmaceuticalStartDateTime"), zone=time_zone(dataset))
    # By time of day where that is enough, because anonymizers shift some dates and not others.
    dated = bool(stamp) and is_long_lived(half_life)
    injected = stamp if dated else stamp % DAY or clock("19700101", drug.get("RadiopharmaceuticalStartTime"))
    injection, notes = injection_by_clock(injected, began or None, dated=dated, half_life=half_life)
    series = math.remainder((clock("19700101", dataset.get("SeriesTime")) or began) - began, DAY)
    series = series if began and -3600 < series < 0 else 0.0  # a workstation may put a later time there

    timing = _timing(stack, series, half_life or F18_HALF_LIFE)
    corrected, conflict = _is_corrected(dataset)
    reference, factors = _decay_reference(dataset, frames, series, injection) if corrected else (0.0, None)
    dose, weight = float(drug.get("RadionuclideTotalDose") or 0), float(dataset.get("PatientWeight") or 0)
    is_classic = dataset.Modality == "PT" and "PerFrameFunctionalGroupsSequence" not in dataset
    return replace(
        timing,
        unit=_unit(dataset, frames),
        acquisition=Acquisition(
            tracer=first_item(drug, "RadiopharmaceuticalCodeSequence").get("CodeMeaning")
            or str(drug.get("Radiopharmaceutical") or ""),
            injection_time=injection,
            decay_corrected=corrected,
            dose=dose_from_becquerels(dose if is_classic or dose > 1e5 else dose * 1e6),  # others state MBq
            weight=1000 * weight if weight > 0 else None,
        ),
        half_life=half_life,
        decay_reference=reference,
        decay_factors=factors,
        decay_conflict=conflict,
        notes=timing.notes
        + notes
        + (ScanReading.NO_ATTENUATION_CORRECTION(),) * _lacks_attenuation_correction(dataset),
    )


def _is_staggered(stack: list[list[Plane]]) -> bool:
    spread = np.ptp([[plane.clock for plane in column] for column in stack], axis=0)
    return bool((spread > [max(2 * _CLOCK_ROUNDING, plane.duration / 4) for plane in stack[0]]).any())


def _timing(stack: list[list[Plane]], series: float, half_life: float) -> Header:
    """The frames, by the acquisition times unless the reference times are shown to be better.

    `series` is the series' time, which reference times count from.
    """
    if _is_staggered(stack):
        return Header(why_no_times="the slices of a frame start at different times, as on a moving bed")
    tags = [(plane.clock, plane.reference_time, plane.duration, plane.decay_factor) for plane in stack[0]]
    clocks, reference, duration, factors = np.array(tags).T
    if not (duration > 0).all():
        return Header()
    by_clock = np.round(clocks - clocks[0], 3) if (np.diff(clocks) > 0).all() else None
    by_reference = _starts(reference, duration, series, half_life) if (np.diff(reference) > 0).all() else None
    if by_clock is None or by_reference is None or _one_in_each(reference, by_clock, duration):
        return _edges(by_reference if by_clock is None else by_clock, duration)
    if factors.min() > 0 and np.ptp(factors) > 0:
        decayed = half_life * np.log2(factors)
        if _one_in_each(decayed, by_clock, duration):
            return _edges(by_clock, duration)
        if _one_in_each(decayed, by_reference, duration):
            return replace(_edges(by_reference, duration), notes=(ScanReading.FRAMES_FROM_REFERENCE_TIMES(),))
    if _misfit(by_reference, duration) <= _CLOCK_ROUNDING < _misfit(by_clock, duration) / duration.size:
        return Header(why_no_times="its AcquisitionTime and FrameReferenceTime give different frames")
    return _edges(by_clock, duration)


def _starts(reference: np.ndarray, duration: np.ndarray, series: float, half_life: float) -> np.ndarray:
    """By vendor, the reference time is a frame's start, middle, end or time of mean activity.

    The right reading leaves no overlap and the least time between frames.
    """
    delays = (0, duration / 2, duration, mean_activity_delay(duration, half_life))
    start = min((reference - delay for delay in delays), key=lambda s: abs(s[0]) + _misfit(s, duration))
    late = start[0] + series  # the first frame may begin after the acquisition does
    return np.round(start - start[0] + (late if late > _CLOCK_ROUNDING else 0), 3)


def _misfit(start: np.ndarray, duration: np.ndarray) -> float:
    """The seconds in gaps and overlaps."""
    return float(np.abs(np.diff(start) - duration[:-1]).sum())


def _one_in_each(times: np.ndarray, start: np.ndarray, duration: np.ndarray) -> bool:
    """Whether one shift of the clock puts each of `times` into its frame."""
    return bool((times - start - duration).max() <= (times - start).min() + _AGREEMENT)


def _edges(start: np.ndarray | None, duration: np.ndarray) -> Header:
    if start is None:
        return Header()
    end, following = start + duration, np.append(start[1:], np.inf)
    rounding = np.maximum(_CLOCK_ROUNDING, 0.01 * np.append(duration[1:], 0))
    return Header(start=start, end=np.where(end - following <= rounding, np.minimum(end, following), end))


def _is_corrected(dataset: Any) -> tuple[bool | None, str]:
    """Whether the images are decay-corrected, or else how the tags disagree."""
    listed = "DECY" in dataset.CorrectedImage if dataset.get("CorrectedImage") else None
    stated = dataset.get("DecayCorrection") or dataset.get("DecayCorrected")
    if stated in ("NONE", "NO") and listed:
        return None, f"its decay correction is {stated}, yet CorrectedImage lists DECY"
    return stated not in ("NONE", "NO") if stated else listed, ""


def _decay_reference(
    dataset: Any, frames: list[Plane], series: float, injection: float | None
) -> tuple[float | np.ndarray, np.ndarray | None]:
    """The time that corrected images are corrected to, and their decay factors where it is only implied."""
    if all(plane.decay_clock % DAY for plane in frames) and frames[0].clock:
        return np.array([math.remainder(plane.decay_clock - frames[0].clock, DAY) for plane in frames]), None
    if dataset.get("DecayCorrection") == "ADMIN":
        return injection or 0.0, None
    factors, own = np.array([(plane.decay_factor, plane.series_clock) for plane in frames]).T
    if np.ptp(own) > _CLOCK_ROUNDING:  # a series for each frame, and each corrected to its own time
        return np.array([math.remainder(time - frames[0].clock, DAY) for time in own]), factors
    return series, factors


def _unit(dataset: Any, frames: list[Plane]) -> str | None:
    unit = frames[0].unit
    if (
        is_activity(unit or "")
        and activity_unit(unit or "") == "SUV"
        and dataset.get("SUVType") not in (None, "", "BW")
    ):
        return None  # by body surface, or by lean or ideal weight
    # Counts grow with a frame's length, so they are handed on, to be refused unless `units` says better.
    are_counts = unit in ("CNTS", "PROPCNTS") and dataset.Modality == "PT"
    is_uneven = len({plane.duration for plane in frames}) > 1
    return unit if is_activity(unit or "") or (are_counts and is_uneven) else None


def _lacks_attenuation_correction(dataset: Any) -> bool:
    listed = dataset.get("CorrectedImage")
    return dataset.get("AttenuationCorrected") == "NO" or bool(listed and "ATTN" not in listed)
