"""Checks a header's injection time against the tracer's arrival in the scan."""

from dataclasses import replace

import numpy as np

from petif_jax.findings.reading import ScanReading
from petif_jax.frames import Frames
from petif_jax.io.metadata.header import Header
from petif_jax.kinetics.arrival import find_onset, onset_window, shows_arrival

LONGEST_DELAY = 60.0  # seconds between a vein and any organ or sampling site, catheter included


def overall_activity(values: np.ndarray) -> np.ndarray:
    """From curves or an image, one curve that rises when the tracer first reaches anything."""
    if values.ndim == 2:
        return values.max(axis=0)
    return np.nan_to_num(values[::3, ::3, ::3], posinf=0, neginf=0).sum(axis=(0, 1, 2), dtype=float)


def with_seen_injection(header: Header, frames: Frames, activity: np.ndarray) -> Header:
    """`header`, with the arrival in place of an injection time that the scan rules out."""
    stated = header.acquisition.injection_time
    if stated is None or not activity.max() > 0:
        return header
    after, by = onset_window(frames, activity)
    # What is left of an earlier dose is no arrival, so a first frame with activity must be near the peak.
    is_full = activity[frames.end <= stated].max(initial=0) > activity.max() / 2
    is_late = stated > by + LONGEST_DELAY and (shows_arrival(activity) or is_full)
    if not is_late and stated >= after - LONGEST_DELAY:
        return header
    seen = round(find_onset(frames, activity)[0], 1)
    return replace(
        header,
        acquisition=replace(header.acquisition, injection_time=seen),
        # An earlier time is mostly that of the dose's assay, so the dose still belongs to it.
        dose_time=stated if header.dose_time is None and not is_late else header.dose_time,
        notes=(*header.notes, ScanReading.INJECTION_TIME_SEEN(stated=stated, seen=seen)),
    )
