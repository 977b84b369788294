"""Puts blood in its scan's unit and on its clock, and refuses blood that cannot be that scan's."""

from dataclasses import replace

from petif_jax.errors import InputError
from petif_jax.findings.reading import BloodReading
from petif_jax.frames import Frames
from petif_jax.io.blood.recording import Recording
from petif_jax.io.metadata.decay import decay_between
from petif_jax.io.metadata.injection import LONGEST_DELAY, overall_activity
from petif_jax.io.metadata.pet_fields import header_from, scan_start
from petif_jax.io.metadata.sidecar import Fields, read_fields
from petif_jax.io.metadata.tracers import half_life_of
from petif_jax.io.units import PER_DOSE, UNKNOWN_UNIT, conversion, suv_factor
from petif_jax.kinetics.arrival import onset_window
from petif_jax.scan import Blood, Curves, Image, Scan


def half_life_in(scan: Scan) -> float | None:
    return header_from(_sidecar(scan)).half_life or half_life_of(scan.tracer.name)


def aligned(blood: Blood, scan: Scan, recording: Recording) -> Blood:
    factor, notes = _unit_factor(blood.unit, scan), list(blood.notes)
    if blood.unit != scan.unit:
        notes.append(BloodReading.BLOOD_UNIT_CONVERTED(unit=blood.unit, target=scan.unit))
    shift = scan_start(_sidecar(scan)) if recording.is_bids else 0.0  # PET-BIDS counts from TimeZero
    if (recording.is_bids or recording.corrected_to) and blood.unit not in PER_DOSE:
        injection = scan.acquisition.injection_time or 0.0
        own = injection if recording.corrected_to == "injection" else -shift
        wanted = injection if scan.unit in PER_DOSE else scan.decay_reference
        if own != wanted:
            if (half_life := half_life_in(scan)) is None:
                raise InputError(
                    "is decay-corrected to another time than the scan; name the isotope in `tracer`"
                )
            factor /= float(decay_between(own, wanted, half_life))
    if recording.is_bids:
        notes.append(BloodReading.BLOOD_FROM_TIME_ZERO())
    else:
        notes.append(
            BloodReading.BLOOD_FROM_SCAN_START() if recording.corrected_to else BloodReading.BLOOD_LIKE_SCAN()
        )
    blood = replace(
        blood,
        start=blood.start - shift,
        end=blood.end - shift,
        unit=scan.unit,
        whole_blood=None if blood.whole_blood is None else blood.whole_blood * factor,
        plasma=None if blood.plasma is None else blood.plasma * factor,
        notes=tuple(notes),
    )
    _check_span(blood, scan, recording.has_time_unit)
    _check_arrival(blood, scan)
    return blood


def _sidecar(scan: Scan) -> Fields:
    return read_fields(tuple(path for path in scan.sources if path.suffix == ".json"))


def _unit_factor(unit: str, scan: Scan) -> float:
    if factor := conversion(unit, scan.unit):
        return factor
    if scan.unit == UNKNOWN_UNIT:
        raise InputError(f"is in {unit}, and the scan states no unit; give the scan's with `units`")
    dose, weight = scan.acquisition.dose, scan.acquisition.weight
    if "SUV" not in (unit, scan.unit):
        weight = weight or 1.0  # it cancels between %ID/g and a concentration
    blood_to_suv, scan_to_suv = (
        suv_factor(unit, dose, weight),
        scan.to_suv or suv_factor(scan.unit, dose, weight),
    )
    if not blood_to_suv or not scan_to_suv:
        raise InputError(
            f"is in {unit} and the scan in {scan.unit}; give `dose` and `weight`, or use one unit"
        )
    return blood_to_suv / scan_to_suv


def _check_span(blood: Blood, scan: Scan, has_time_unit: bool) -> None:
    first, last, scan_end = blood.start[0], blood.end[-1], scan.frames.end[-1]
    span = f"its times run from {first:g} to {last:g} s and the scan ends at {scan_end:g} s"
    if not has_time_unit and last < scan_end / 30:
        raise InputError(f"{span}; name the column 'time [min]' if they are minutes, else 'time [s]'")
    # A scan that starts late is short beside the time since the injection, and a sample may come before it.
    origin = min(scan.acquisition.injection_time or 0, 0)
    length = scan_end - origin
    if (
        first - origin > 2 * length
        or last - origin > 30 * length
        or last - origin < (scan.frames.start[0] - origin) / 2
    ):
        raise InputError(f"{span}; check their unit, and count them from the start of the scan")


def _check_arrival(blood: Blood, scan: Scan) -> None:
    """The tracer reaches blood and tissue at about the same time, if both are on one clock."""
    if not isinstance(scan, Curves | Image):
        return
    curve, activity = blood.values, overall_activity(scan.data if isinstance(scan, Image) else scan.values)
    if curve.size < 5 or min(curve.max(), activity.max()) <= 0:
        return
    blood_after, blood_by = onset_window(Frames(blood.start, blood.end), curve)
    scan_after, scan_by = onset_window(scan.frames, activity)
    if blood_after > scan_by + LONGEST_DELAY or blood_by < scan_after - LONGEST_DELAY:
        raise InputError(
            f"the tracer arrives at about {blood_by:.0f} s in this blood and {scan_by:.0f} s in the scan; "
            "the blood is on another clock, so count its times from the start of the scan"
        )
