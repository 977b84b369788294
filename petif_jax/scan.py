"""What a scan and its blood hold once they have been read."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from petif_jax.errors import InputError
from petif_jax.frames import Frames
from petif_jax.tracer import Tracer, find_tracer

SIMULATED = "This scan is simulated."  # one of its `notes`
Labels = tuple[np.ndarray, dict[int, str]]  # a number in each voxel, 0 for none, and each number's name


@dataclass(frozen=True)
class Acquisition:
    """What a file or its user says about a scan. `None` means that neither does."""

    tracer: str | None = None  # every spelling of FDG is stored as "FDG"
    injection_time: float | None = None  # seconds after the scan's start; negative if before it
    decay_corrected: bool | None = None  # as stored in the file; a `Scan` is always corrected
    dose: float | None = None  # MBq
    weight: float | None = None  # g


@dataclass(frozen=True, kw_only=True, eq=False)
class Scan:
    """Decay-corrected activity over frames, in the file's own unit."""

    frames: Frames
    unit: str  # "SUV", "Bq/mL", "kBq/mL", ...
    to_suv: float | None = None  # activity times this is SUV; None where dose or weight is unknown
    acquisition: Acquisition = field(default_factory=Acquisition)
    decay_reference: float = 0.0  # the time that activity is corrected to, in seconds like the frames
    notes: tuple[str, ...] = ()  # assumptions made in reading, as sentences for the report
    sources: tuple[Path, ...] = ()  # every file that was read, the main one first

    @property
    def tracer(self) -> Tracer:
        return find_tracer(self.acquisition.tracer)

    @property
    def source(self) -> str:
        """What error messages call this scan."""
        return str(self.sources[0]) if self.sources else ""


@dataclass(frozen=True, kw_only=True, eq=False)
class Curves(Scan):
    """The mean activity of named regions."""

    regions: tuple[str, ...]
    values: np.ndarray  # (regions, frames)
    heart_is_fitted: bool = False  # to an image, which gave its mixing and followed its motion


@dataclass(frozen=True, kw_only=True, eq=False)
class Image(Scan):
    """A dynamic image."""

    data: np.ndarray  # (x, y, z, frames), float32; Fortran order where it comes from a file
    affine: np.ndarray  # voxel indices to mm

    @property
    def voxel_size(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)


@dataclass(frozen=True, kw_only=True, eq=False)
class Blood:
    """Measured blood on its scan's clock. At least one of `whole_blood` and `plasma` is given."""

    start: np.ndarray  # seconds, increasing
    end: np.ndarray  # equal to `start` for samples taken at an instant
    unit: str
    whole_blood: np.ndarray | None = None
    plasma: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()

    @property
    def time(self) -> np.ndarray:
        return (self.start + self.end) / 2

    @property
    def values(self) -> np.ndarray:
        """Whole blood, or plasma where only that was measured."""
        return np.asarray(self.plasma if self.whole_blood is None else self.whole_blood)


def as_image(scan: Scan) -> Image:
    """For what needs voxels; of a user's choices, only labels do."""
    if not isinstance(scan, Image):
        raise InputError("`labels` is for an image, and this file holds region curves")
    return scan


def require_fdg(scan: Scan) -> None:
    """Refuses a scan that is declared to be of another tracer."""
    if not scan.tracer.traces_glucose:
        raise InputError(
            f"the tracer is {scan.tracer.name}, and the fitted models are for FDG; "
            "use `method=measured` or a model trained on that tracer"
        )
