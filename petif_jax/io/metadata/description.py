"""Joins what a file says with what its user says: frames, unit, decay correction and SUV."""

from dataclasses import asdict, replace

import numpy as np

from petif_jax.errors import InputError
from petif_jax.findings.reading import ScanReading
from petif_jax.frames import Frames, checked_frames
from petif_jax.io.metadata.decay import corrected_to, correction_factors, decay_between
from petif_jax.io.metadata.header import Header
from petif_jax.io.metadata.mid_times import frames_from_mid_times
from petif_jax.io.metadata.tracers import HALF_LIVES, half_life_of, tracer_name
from petif_jax.io.units import PER_DOSE, UNKNOWN_UNIT, activity_unit, suv_factor
from petif_jax.scan import Acquisition, Scan
from petif_jax.tracer import F18_HALF_LIFE, FDG, find_tracer


def describe_scan(
    header: Header, count: int, *, frames: Frames | None, given: Acquisition, unit: str | None
) -> tuple[Scan, np.ndarray]:
    """The description of a scan with `count` frames, and the factor that decay-corrects each frame."""
    frames, frame_notes = _frames(header, count, frames)
    unit, unit_notes = _unit(header.unit, unit)
    half_life = _half_life(header, given)
    acquisition, acquisition_notes = _acquisition(header, given, half_life)
    injection = acquisition.injection_time or 0.0
    references = _references(header, count, given, half_life)
    # A frame in SUV or %ID/g was divided by the dose as it was at that frame's own reference.
    if unit in PER_DOSE or header.corrected_to_injection:
        references = np.array([injection])
    to_suv, suv_notes = _suv(unit, acquisition, float(references[0]), half_life)
    factors, decay_notes = _decay_factors(frames, acquisition, references, half_life)
    if not decay_notes and abs(references[0]) > 1 and unit not in PER_DOSE:
        decay_notes = [ScanReading.DECAY_REFERENCE(reference=references[0])]
    notes = (*header.notes, *frame_notes, *unit_notes, *acquisition_notes, *suv_notes, *decay_notes)
    scan = Scan(
        frames=frames,
        unit=unit,
        to_suv=to_suv,
        acquisition=acquisition,
        decay_reference=float(references[0]),
        notes=notes,
    )
    return scan, factors


def _references(header: Header, count: int, given: Acquisition, half_life: float | None) -> np.ndarray:
    """The time that activity is corrected to, or is to be; one for each frame if they differ."""
    references = corrected_to(header, half_life)
    if given.decay_corrected or references.size != count:  # the user's word overrides the file's
        return references[:1]
    if count > 1 and header.end is not None and (references > header.end + 1).any():
        raise InputError(
            "its frames are decay-corrected to different times, some after the frame; "
            "give `decay_corrected` if they share one"
        )
    return references


def _suv(
    unit: str, acquisition: Acquisition, reference: float, half_life: float | None
) -> tuple[float | None, list[str]]:
    injection = acquisition.injection_time or 0.0
    to_suv = suv_factor(unit, acquisition.dose, acquisition.weight)
    if to_suv and reference != injection:
        to_suv = to_suv * float(decay_between(injection, reference, half_life)) if half_life else None
    if not to_suv or unit == "SUV":
        return to_suv, []
    if unit in PER_DOSE:
        return to_suv, [ScanReading.SUV_FROM_WEIGHT(weight=acquisition.weight)]
    moment = "the start of the scan" if acquisition.injection_time is None else "the injection"
    return to_suv, [
        ScanReading.SUV_FROM_DOSE(dose=acquisition.dose, moment=moment, weight=acquisition.weight)
    ]


def _decay_factors(
    frames: Frames, acquisition: Acquisition, references: np.ndarray, half_life: float | None
) -> tuple[np.ndarray, list[str]]:
    is_raw, reference = acquisition.decay_corrected is False, float(references[0])
    if not is_raw and references.size == 1:
        return np.ones(len(frames.start)), []
    state = "not decay-corrected" if is_raw else "decay-corrected to a different time in each frame"
    if half_life is None:
        raise InputError(
            f"{state}, and the isotope of {acquisition.tracer!r} is unknown; "
            "name it in `tracer`, as in [11C]raclopride"
        )
    note = ScanReading.DECAY_CORRECTED_ON_READING(state=state, reference=reference, minutes=half_life / 60)
    if is_raw:
        return correction_factors(frames, reference, half_life), [note]
    return decay_between(reference, references, half_life), [note]


def _frames(header: Header, count: int, given: Frames | None) -> tuple[Frames, list[str]]:
    if given is not None:
        if len(given.start) != count:
            raise InputError(f"has {count} frames, but `frames` gives {len(given.start)}")
        stated = header.frame_centres
        shift = np.abs(stated - given.middle).max() if stated is not None and len(stated) == count else 0
        code = ScanReading.FRAMES_REPLACED if shift > 1 else ScanReading.FRAMES_GIVEN
        return checked_frames(*given), [code(shift=shift)]
    if header.mid_times is not None:
        frames, note = frames_from_mid_times(header.mid_times, may_be_edges=header.may_be_edges)
        return frames, [note]
    if header.start is None or header.end is None:
        raise InputError(
            f"{header.why_no_times}; give `frames`, or a sidecar with FrameTimesStart and FrameDuration"
        )
    if len(header.start) != count:
        raise InputError(f"has {count} frames, but its sidecar lists {len(header.start)}")
    return checked_frames(header.start, header.end), []


def _unit(stated: str | None, given: str | None) -> tuple[str, list[str]]:
    if given:
        code = ScanReading.UNIT_REPLACED if stated else ScanReading.UNIT_GIVEN
        return activity_unit(given), [code(unit=activity_unit(given), stated=stated)]
    if stated:
        return activity_unit(stated), []
    return UNKNOWN_UNIT, [ScanReading.UNIT_NOT_STATED()]


def _half_life(header: Header, given: Acquisition) -> float | None:
    tracers = [
        tracer for tracer in (given.tracer, header.acquisition.tracer) if tracer and tracer_name(tracer)
    ]
    implied = [half_life_of(tracer) or half_life_of(tracer_name(tracer)) for tracer in tracers]
    if given.tracer and implied and implied[0]:
        return implied[0]
    return header.half_life or next(filter(None, implied), None if tracers else F18_HALF_LIFE)


def _acquisition(
    header: Header, given: Acquisition, half_life: float | None
) -> tuple[Acquisition, list[str]]:
    stated, given = (replace(a, tracer=tracer_name(a.tracer or "")) for a in (header.acquisition, given))
    if header.decay_conflict and given.decay_corrected is None:
        raise InputError(f"{header.decay_conflict}; give `decay_corrected=true` or `decay_corrected=false`")
    if stated.decay_corrected and given.decay_corrected is False:
        raise InputError("says that it is decay-corrected, so `decay_corrected=false` would correct it twice")
    chosen = {name: value for name, value in asdict(given).items() if value is not None}
    notes: list[str] = [
        ScanReading.HEADER_REPLACED(name=name, value=value, stated=getattr(stated, name))
        for name, value in chosen.items()
        if getattr(stated, name) not in (None, value)
    ]
    acquisition = replace(stated, **chosen)
    if (
        half_life
        and not np.isclose(half_life, F18_HALF_LIFE, rtol=0.02)
        and find_tracer(acquisition.tracer) is FDG
    ):
        isotope = next(
            (name for name, known in HALF_LIVES.items() if np.isclose(half_life, known, 0.02)), None
        )
        if acquisition.tracer or not isotope:
            raise InputError(f"states a half-life of {half_life:g} s, which is not FDG's; give `tracer`")
        acquisition = replace(acquisition, tracer=f"an unnamed {isotope} tracer")
    if acquisition.dose is None and header.dose_per_kilogram and acquisition.weight:
        acquisition = replace(acquisition, dose=header.dose_per_kilogram * acquisition.weight / 1000)
    dose, time, injection = acquisition.dose, header.dose_time, acquisition.injection_time
    if dose and not given.dose and half_life and time is not None and injection not in (None, time):
        injected = float(f"{dose / decay_between(time, injection or 0.0, half_life):.12g}")
        acquisition = replace(acquisition, dose=injected)
        if not np.isclose(injected, dose, rtol=0.01):
            notes.append(ScanReading.DOSE_DECAYED(stated=dose, time=time, dose=injected))
    if acquisition.tracer is None:
        notes.append(ScanReading.TRACER_NOT_STATED())
    if acquisition.decay_corrected is None:
        notes.append(ScanReading.DECAY_NOT_STATED())
    return acquisition, notes
