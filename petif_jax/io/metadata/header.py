"""What a format's reader hands over: the file's own statements, not yet checked against each other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from petif_jax.scan import Acquisition

_LEAST_DOSE = 1e3  # Bq


@dataclass(frozen=True, kw_only=True)
class Header:
    """Times are seconds from the start of the scan. `None` means that the file does not say."""

    start: np.ndarray | None = None
    end: np.ndarray | None = None
    mid_times: np.ndarray | None = None  # where the file has no edges
    why_no_times: str = "has no frame times"
    unit: str | None = None  # as spelled in the file
    acquisition: Acquisition = field(default_factory=Acquisition)
    half_life: float | None = None
    # The time that activity is corrected to, or is to be: one for all frames, or one for each.
    decay_reference: float | np.ndarray = 0.0
    decay_factors: np.ndarray | None = None  # as applied to each frame, where that time is only implied
    decay_conflict: str = ""  # how the file contradicts itself about decay correction
    notes: tuple[str, ...] = ()
    companions: tuple[Path, ...] = ()  # the other files that were read

    @property
    def frame_centres(self) -> np.ndarray | None:
        """The mid-frame times, from the edges or as stated."""
        return self.mid_times if self.start is None or self.end is None else (self.start + self.end) / 2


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
