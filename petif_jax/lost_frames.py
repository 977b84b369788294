"""Frames that a scanner or a reconstruction has left empty."""

from dataclasses import replace

import numpy as np

from petif_jax.findings.input_function import Fit
from petif_jax.frames import Frames
from petif_jax.scan import Curves, Image, Scan

_ARRIVED = 0.3  # of the highest total; before that, a frame may well be empty
_LOST = 0.25  # of the frames on both sides; no tracer leaves all regions at once and comes back


def lost_frames(scan: Scan) -> np.ndarray:
    """Marks the frames that hold nothing, or far too little, after the tracer has arrived."""
    if isinstance(scan, Image):
        total = np.array([np.nansum(frame[::2, ::2, ::2]) for frame in np.moveaxis(scan.data, -1, 0)])
    else:
        assert isinstance(scan, Curves)
        total = scan.values.sum(0)
    arrived = np.arange(total.size) > np.argmax(total > _ARRIVED * total.max())
    beside = np.minimum(np.append(0, total[:-1]), np.append(total[1:], np.inf))
    return arrived & (total.max() > 0) & ((total == 0) | (total < _LOST * beside))


def frame_numbers(marked: np.ndarray) -> str:
    return ", ".join(str(index + 1) for index in np.flatnonzero(marked))


def without_lost_frames(scan: Scan) -> Scan:
    """The scan with a gap in place of each such frame, and a note that says so."""
    if not (lost := lost_frames(scan)).any():
        return scan
    name = "data" if isinstance(scan, Image) else "values"
    return replace(
        scan,
        frames=Frames(*(edge[~lost] for edge in scan.frames)),
        notes=(*scan.notes, Fit.EMPTY_FRAMES(frames=frame_numbers(lost))),
        **{name: getattr(scan, name)[..., ~lost]},
    )
