"""Whole blood and plasma from what was recorded of them."""

from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from petif_jax.errors import InputError
from petif_jax.findings.reading import BloodReading
from petif_jax.io.blood.alignment import aligned, half_life_in
from petif_jax.io.blood.recording import Recording, read_recording
from petif_jax.io.metadata.tracers import half_life_of, tracer_name
from petif_jax.io.reading import PathLike, reading
from petif_jax.io.units import factor_between
from petif_jax.scan import Acquisition, Blood, Scan
from petif_jax.tracer import FDG

# Background, as a share of the peak. A late sample may be truly low; one before the peak is a blank or steep.
_BACKGROUND_BEFORE, _BACKGROUND_AFTER = 0.1, 0.001
_GREATEST_STEP = 2.0  # between two samples that a third is interpolated from


def read_blood(path: PathLike, scan: Scan | None = None, *, acquisition: Acquisition | None = None) -> Blood:
    """Blood in the scan's unit and on its clock; with no scan, as the file has it.

    For a scan, a PET-BIDS autosampler recording is continued by the manual one beside it. With no scan,
    `acquisition` may give the tracer and the injection time that a counter's sheet needs.
    """
    path = Path(path)
    known = scan.acquisition if scan else acquisition or Acquisition()
    half_life = half_life_in(scan) if scan else half_life_of(tracer_name(known.tracer or "") or FDG.name)
    read = partial(read_recording, half_life=half_life, injection=known.injection_time or 0.0)
    with reading(path):
        recording = read(path)
        if scan is None:
            return _blood(recording)
        manual = path.with_name(path.name.replace("_recording-autosampler_", "_recording-manual_"))
        if manual != path and manual.is_file():
            with reading(manual):
                recording = _continued(recording, read(manual))
        return aligned(_blood(recording), scan, recording)


def _continued(dense: Recording, manual: Recording) -> Recording:
    """The autosampler's whole blood while it runs, then the manual samples; plasma by their ratio."""
    samples = manual.activity * factor_between(manual.unit, dense.unit)
    later, time = manual.times[0] > dense.times[1, -1], manual.times.mean(axis=0)
    times = np.hstack([dense.times, manual.times[:, later]])
    activity = np.hstack([dense.activity, samples[:, later]])
    ratio = _interpolated(times.mean(axis=0), time, _plasma_ratio(manual))
    parent = _interpolated(times.mean(axis=0), time, manual.parent)
    note = BloodReading.BLOOD_CONTINUED(end=dense.times[1, -1])
    return dense._replace(
        times=times,
        activity=_completed(activity, ratio),
        ratio=np.full(ratio.size, np.nan),
        parent=parent,
        notes=(*dense.notes, note),
        sources=dense.sources + manual.sources,
    )


def _blood(recording: Recording) -> Blood:
    times, measured, parent, notes = recording.times, recording.activity, recording.parent, recording.notes
    time = times.mean(axis=0)
    activity = _completed(measured, _interpolated(time, time, _plasma_ratio(recording)))
    if np.isnan(activity).sum() < np.isnan(measured).sum():
        notes += (BloodReading.BLOOD_FILLED_BY_RATIO(),)
    present = ~np.isnan(activity).all(axis=1)
    if (parent < 1).any():
        if not present[1]:
            raise InputError("has a parent fraction but no plasma to apply it to; add a plasma column")
        activity[1] *= _interpolated(time, time, parent)
        notes += (BloodReading.PARENT_FRACTION_APPLIED(),)
    kept = ~np.isnan(activity[present]).any(axis=0)
    if present.all() and np.isnan(activity[0] + activity[1]).sum() > np.isnan(activity).all(axis=0).sum():
        raise InputError(
            "whole blood and plasma share no time above background, and lie too far apart to interpolate; "
            "keep one of the two columns"
        )
    if not kept.all():
        notes += (BloodReading.BLOOD_ROWS_EMPTY(count=np.count_nonzero(~kept)),)
    return Blood(
        start=times[0, kept],
        end=times[1, kept],
        unit=recording.unit,
        whole_blood=activity[0, kept] if present[0] else None,
        plasma=activity[1, kept] if present[1] else None,
        notes=notes,
        sources=recording.sources,
    )


def _plasma_ratio(recording: Recording) -> np.ndarray:
    """Plasma over whole blood: as measured above background, else as stated, else NaN."""
    highest = np.nan_to_num(recording.activity).max(axis=0)
    share = np.where(np.arange(highest.size) < highest.argmax(), _BACKGROUND_BEFORE, _BACKGROUND_AFTER)
    clear = np.where(recording.activity > share * highest.max(), recording.activity, np.nan)
    whole_blood, plasma = _paired(recording.times.mean(axis=0), clear)
    return np.where(np.isnan(whole_blood + plasma), recording.ratio, plasma / whole_blood)


def _paired(time: np.ndarray, activity: np.ndarray) -> np.ndarray:
    """Where the two curves mostly have their own times, the denser is interpolated along its slow fall."""
    known = ~np.isnan(activity)
    dense = known.sum(axis=1).argmax()
    if 2 * known.all(axis=0).sum() >= known[1 - dense].sum():
        return activity
    paired, logs = activity.copy(), np.log(activity[dense])
    falling = known[dense] & (np.arange(time.size) >= np.nanargmax(logs))
    for before, after in pairwise(np.flatnonzero(falling)):
        if abs(logs[after] - logs[before]) < np.log(_GREATEST_STEP) + 1e-9:
            ends, between = [before, after], slice(before + 1, after)
            paired[dense, between] = np.exp(np.interp(time[between], time[ends], logs[ends]))
    return paired


def _completed(activity: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """Whole blood and plasma, each filled in from the other."""
    return np.where(np.isnan(activity), [activity[1] / ratio, activity[0] * ratio], activity)


def _interpolated(at: np.ndarray, time: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Linear between the values that are not NaN; NaN if there is none."""
    known = ~np.isnan(values)
    return np.interp(at, time[known], values[known]) if known.any() else np.full(at.size, np.nan)
