"""Fixed spans of time, in which scans with different frames can be compared."""

import numpy as np

from petif_jax.frames import Frames

PHASES = np.array([-10, 60, 180, 480, 1000, 1700, 2600.0])  # seconds from the tracer's arrival
_LEAST_COVERED = 0.7  # of a phase


def phase_weights(frames: Frames, onset: float) -> tuple[np.ndarray, np.ndarray]:
    """The matrix (phases, frames) of means, with the last frame held, and the phases that are covered."""
    edges = onset + PHASES[:, None]
    end = np.append(frames.start[1:], np.inf)
    weights = np.maximum(np.minimum(edges[1:], end) - np.maximum(edges[:-1], frames.start), 0)
    lengths = np.diff(PHASES)
    return weights / lengths[:, None], frames.end[-1] - edges[:-1, 0] >= _LEAST_COVERED * lengths
