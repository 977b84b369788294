"""The fields of a PET sidecar, as PET-BIDS defines them and dcm2niix writes them."""

import re
from pathlib import Path

import numpy as np

from petif_jax.errors import naming
from petif_jax.findings.reading import ScanReading
from petif_jax.io.metadata.clocks import injection_by_clock
from petif_jax.io.metadata.decay import decay_between
from petif_jax.io.metadata.header import Header, dose_from_becquerels
from petif_jax.io.metadata.sidecar import Fields, read_fields
from petif_jax.io.metadata.tracers import half_life_of
from petif_jax.io.text.numerals import parse_number
from petif_jax.io.text.options import parse_dose, parse_switch, parse_weight, per_kilogram
from petif_jax.io.units import UNKNOWN_UNIT
from petif_jax.scan import SIMULATED, Acquisition, Scan
from petif_jax.tracer import FDG

_SIMULATOR = "petif-jax simulator"


def read_header(sidecars: tuple[Path, ...]) -> Header:
    fields = read_fields(sidecars)
    with naming(sidecars[-1].name if sidecars else ""):
        return header_from(fields, sidecars)


def scan_start(fields: Fields) -> float:
    """When the scan starts on the sidecar's clock, which counts from `TimeZero`."""
    return _number(fields, "ScanStart") or 0.0


def header_from(fields: Fields, sidecars: tuple[Path, ...] = ()) -> Header:
    origin, notes = scan_start(fields), [SIMULATED] if fields.get("Manufacturer") == _SIMULATOR else []
    start, duration = _numbers(fields, "FrameTimesStart"), _numbers(fields, "FrameDuration")
    if start is None and duration is not None and duration.size == 1:
        start = np.array([origin])
    why_no_times = Header.why_no_times
    if start is None or duration is None:
        start = end = None
    elif start.size != duration.size:
        why_no_times = (
            f"its sidecar's FrameTimesStart lists {start.size} frames and FrameDuration {duration.size}"
        )
        start = end = None
    else:
        if start[0] == 0 < origin:
            notes.append(ScanReading.FRAMES_FROM_SCAN_START())
        else:
            start = start - origin
        end = start + duration
    if origin:
        notes.append(ScanReading.CLOCK_FROM_SCAN_START(origin=origin))

    injection = _number(fields, "InjectionStart")
    if injection is None:
        injection, clock_notes = injection_by_clock(
            _time_of_day(fields, "RadiopharmaceuticalStartTime"),
            _time_of_day(fields, "TimeZero", "SeriesTime", "AcquisitionTime"),
            dated=False,
        )
        notes += clock_notes
    if injection is None and fields.get("DecayCorrection") == "ADMIN":  # dcm2niix states it only this way
        injection = _number(fields, "ImageDecayCorrectionTime")
    corrected, conflict = _is_corrected(fields)
    reference, factors = _decay_reference(fields, injection) if corrected else (0.0, None)
    isotope, half_life = str(fields.get("TracerRadionuclide", "")), _number(fields, "RadionuclideHalfLife")
    tracer = fields.get("TracerName", fields.get("Radiopharmaceutical"))
    dose, dose_per_kilogram = _dose(fields)
    # PET-BIDS gives the dose at TimeZero; dcm2niix copies DICOM's, which is at the injection.
    is_at_time_zero = {"InjectedRadioactivity", "InjectionStart"} <= set(fields) and (
        fields.get("ConversionSoftware") != "dcm2niix"
    )
    return Header(
        start=start,
        end=end,
        why_no_times=why_no_times,
        unit=str(fields["Units"]) if fields.get("Units", UNKNOWN_UNIT) != UNKNOWN_UNIT else None,
        acquisition=Acquisition(
            tracer=None if tracer is None else str(tracer),
            injection_time=None if injection is None else injection - origin,
            decay_corrected=corrected,
            dose=dose,
            weight=_weight(fields),
        ),
        dose_time=-origin if is_at_time_zero else None,
        dose_per_kilogram=dose_per_kilogram,
        half_life=half_life_of(isotope) or (half_life if half_life and half_life > 0 else None),
        decay_reference=reference - origin,
        decay_factors=factors,
        decay_conflict=conflict,
        notes=(*notes, *_cautions(fields)),
        companions=sidecars,
    )


def fields_of(scan: Scan) -> Fields:
    """The sidecar that gives `scan` back."""
    acquisition, half_life = scan.acquisition, half_life_of(scan.tracer.name)
    dose, injection = acquisition.dose, acquisition.injection_time
    if dose and injection and half_life:
        dose *= float(decay_between(0, injection, half_life))  # as it was at TimeZero
    fields = {
        "Manufacturer": _SIMULATOR if SIMULATED in scan.notes else None,
        "Units": "g/mL" if scan.unit == "SUV" else scan.unit,
        "TracerName": acquisition.tracer,
        "TracerRadionuclide": "F18" if acquisition.tracer == FDG.name else None,
        "InjectedRadioactivity": dose,
        "InjectedRadioactivityUnits": acquisition.dose and "MBq",
        "BodyWeight": acquisition.weight and acquisition.weight / 1000,
        "BodyWeightUnits": acquisition.weight and "kg",
        "ScanStart": 0,
        "InjectionStart": acquisition.injection_time,
        "FrameTimesStart": scan.frames.start.tolist(),
        "FrameDuration": scan.frames.duration.tolist(),
        "ImageDecayCorrected": True,
        "ImageDecayCorrectionTime": scan.decay_reference,
    }
    return {key: value for key, value in fields.items() if value is not None}


def _numbers(fields: Fields, key: str) -> np.ndarray | None:
    if key not in fields or fields[key] == []:
        return None
    values = fields[key] if isinstance(fields[key], list) else [fields[key]]
    with naming(key):
        return np.array([parse_number(str(value)) for value in values])


def _number(fields: Fields, key: str) -> float | None:
    values = _numbers(fields, key)
    return None if values is None else float(values[0])


def _time_of_day(fields: Fields, *keys: str) -> float | None:
    """Seconds since midnight, from the first of `keys` that is there."""
    text = next((str(fields[key]) for key in keys if key in fields), "")
    clock = re.fullmatch(r"(\d\d):?(\d\d):?(\d\d(?:\.\d*)?)", text)
    return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]) if clock else None


def _cautions(fields: Fields) -> list[str]:
    notes: list[str] = []
    if re.match("no(ne|t)?\\b", str(fields.get("AttenuationCorrection", "")), re.IGNORECASE):
        notes.append(ScanReading.NO_ATTENUATION_CORRECTION())
    if "infusion" in str(fields.get("ModeOfAdministration", "")).casefold():
        notes.append(ScanReading.TRACER_INFUSED())
    return notes


def _is_corrected(fields: Fields) -> tuple[bool | None, str]:
    """Whether the image is decay-corrected, or else how the fields disagree."""
    answers = {}
    for key in ("ImageDecayCorrected", "DecayCorrected", "DecayCorrection"):
        if key in fields:
            with naming(key):
                answers[key] = str(fields[key]).upper() in ("START", "ADMIN") or parse_switch(
                    str(fields[key])
                )
    if len(set(answers.values())) > 1:
        return None, f"its sidecar's {' and '.join(answers)} disagree"
    return next(iter(answers.values()), None), ""


def _decay_reference(fields: Fields, injection: float | None) -> tuple[float, np.ndarray | None]:
    """The time on the sidecar's clock that a corrected image is corrected to, and by what factors."""
    dicom = str(fields.get("DecayCorrection", "")).upper()
    if dicom == "ADMIN":
        return injection or 0.0, None
    reference = _number(fields, "ImageDecayCorrectionTime")
    if reference is not None and dicom != "START":
        return reference, None
    if reference is None:
        reference = scan_start(fields) if dicom == "START" else 0.0
    # Converters fill in the time for START without looking at the factors.
    key = "DecayCorrectionFactor" if "DecayCorrectionFactor" in fields else "DecayFactor"
    return reference, _numbers(fields, key)


def _dose(fields: Fields) -> tuple[float | None, float | None]:
    """In MBq, or else in MBq/kg."""
    dose = _number(fields, "InjectedRadioactivity")
    # The second spelling is that of the specification's own example.
    unit = fields.get("InjectedRadioactivityUnits", fields.get("InjectedRadioActivityUnits"))
    if not dose or not unit:
        return dose_from_becquerels(_number(fields, "RadionuclideTotalDose")), None
    if by_weight := per_kilogram(f"{dose} {unit}"):
        return None, parse_dose(by_weight)
    return dose_from_becquerels(1e6 * parse_dose(f"{dose} {unit}")), None


def _weight(fields: Fields) -> float | None:
    for key in ("BodyWeight", "PatientWeight", "SubjectWeight"):
        if weight := _number(fields, key):
            return parse_weight(f"{weight} {fields.get(f'{key}Units', 'kg')}")
    return None
