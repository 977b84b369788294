"""What a format's reader hands over: the file's own statements, not yet checked against each other."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from petif_jax.io.text.decay_statements import StatedDecay
from petif_jax.scan import Acquisition

_LEAST_DOSE = 1e3  # Bq


@dataclass(frozen=True, kw_only=True)
class Header:
    """Times are seconds from the start of the scan. `None` means that the file does not say."""

    start: np.ndarray | None = None
    end: np.ndarray | None = None
    mid_times: np.ndarray | None = None  # where the file has no edges
    may_be_edges: bool = False  # `mid_times` are from a column whose title does not say that they are
    why_no_times: str = "has no frame times"
    unit: str | None = None  # as spelled in the file
    acquisition: Acquisition = field(default_factory=Acquisition)
    dose_time: float | None = None  # when the dose had its stated activity, if not at the injection
    dose_per_kilogram: float | None = None  # MBq/kg
    half_life: float | None = None
    # The time that activity is corrected to, or is to be: one for all frames, or one for each.
    decay_reference: float | np.ndarray = 0.0
    corrected_to_injection: bool = False  # in place of `decay_reference`
    decay_factors: np.ndarray | None = None  # as applied to each frame, where that time is only implied
    decay_conflict: str = ""  # how the file contradicts itself about decay correction
    notes: tuple[str, ...] = ()
    companions: tuple[Path, ...] = ()  # the other files that were read

    @property
    def frame_centres(self) -> np.ndarray | None:
        """The mid-frame times, from the edges or as stated."""
        return self.mid_times if self.start is None or self.end is None else (self.start + self.end) / 2

    def with_decay(self, stated: StatedDecay) -> "Header":
        """Adds what a table says about decay to what its sidecar does."""
        known = self.acquisition.decay_corrected
        if stated.corrected is None:
            return replace(self, decay_conflict=self.decay_conflict or stated.doubt)
        if known not in (None, stated.corrected):
            return replace(self, decay_conflict="the table and its sidecar disagree about decay correction")
        return replace(
            self,
            acquisition=replace(self.acquisition, decay_corrected=stated.corrected),
            decay_reference=0.0 if stated.reference == "start" else self.decay_reference,
            corrected_to_injection=stated.reference == "injection",
        )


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
