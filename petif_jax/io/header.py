"""What a format's reader hands over: the file's own statements, not yet checked against each other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from petif_jax.scan import Acquisition


@dataclass(frozen=True, kw_only=True)
class Header:
    """Times are seconds from the start of the scan. `None` means that the file does not say."""

    start: np.ndarray | None = None
    end: np.ndarray | None = None
    middles: np.ndarray | None = None  # where the file has no edges
    unit: str | None = None  # as spelled in the file
    acquisition: Acquisition = field(default_factory=Acquisition)
    half_life: float | None = None
    decay_reference: float = 0.0  # the time that activity is corrected to, or is to be
    notes: tuple[str, ...] = ()
    sidecars: tuple[Path, ...] = ()


class StoredCurves(NamedTuple):
    header: Header
    regions: tuple[str, ...]
    values: np.ndarray  # (regions, frames)


class StoredImage(NamedTuple):
    header: Header
    shape: tuple[int, ...]  # (x, y, z, frames)
    affine: np.ndarray
    load: Callable[[], np.ndarray]  # called only once the header has been accepted
