"""What a format's reader hands over: the file's own statements, not yet checked against each other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from petif_jax.scan import Acquisition

_LEAST_DOSE = 1e3  # Bq
_INJECTION_WINDOW = (-4 * 3600, 1800)  # seconds around the start of the scan


@dataclass(frozen=True, kw_only=True)
class Header:
    """Times are seconds from the start of the scan. `None` means that the file does not say."""

    start: np.ndarray | None = None
    end: np.ndarray | None = None
    middles: np.ndarray | None = None  # where the file has no edges
    why_no_times: str = "has no frame times"
    unit: str | None = None  # as spelled in the file
    acquisition: Acquisition = field(default_factory=Acquisition)
    half_life: float | None = None
    decay_reference: float = 0.0  # the time that activity is corrected to, or is to be
    notes: tuple[str, ...] = ()
    companions: tuple[Path, ...] = ()  # the other files that were read


class StoredCurves(NamedTuple):
    header: Header
    regions: tuple[str, ...]
    values: np.ndarray  # (regions, frames)


class StoredImage(NamedTuple):
    header: Header
    shape: tuple[int, ...]  # (x, y, z, frames)
    affine: np.ndarray
    load: Callable[[], np.ndarray]  # called only once the header has been accepted


def dose_from_becquerels(dose: float | None) -> float | None:
    """MBq. Some scanners put MBq or mCi in a field for Bq; such a dose is left unknown, not guessed."""
    return dose / 1e6 if dose and dose >= _LEAST_DOSE else None


def injection_by_clock(delay: float | None) -> tuple[float | None, tuple[str, ...]]:
    """An injection time worked out from two clock readings, unless one was never filled in; and a note."""
    if delay is None or _INJECTION_WINDOW[0] <= delay <= _INJECTION_WINDOW[1]:
        return None if delay is None else round(float(delay), 3), ()
    return None, (
        f"The file puts the injection {delay / 3600:+.3g} h from the scan's start; this is ignored.",
    )
