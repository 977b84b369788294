"""Pads frames and inputs to a few lengths, so that different schedules share a compilation."""

from typing import Any

import numpy as np

from petif_jax.frames import Frames
from petif_jax.kinetics.sampled import Input


def padded_length(count: int) -> int:
    return 24 * 2 ** (max(int(count) - 1, 0) // 24).bit_length()


def pad(values: np.ndarray, *, repeat: bool = False) -> np.ndarray:
    """Lengthens the last axis to `padded_length` with zeros, or by repeating its last entry."""
    count = values.shape[-1]
    padded = np.empty((*values.shape[:-1], padded_length(count)), values.dtype)
    padded[..., :count], padded[..., count:] = values, values[..., -1:] if repeat else 0
    return padded


def pad_times(timed: Frames | Input) -> Any:
    """Frames or an input with the last entry repeated up to `padded_length`."""
    return type(timed)(*(pad(np.asarray(values), repeat=True) for values in timed))
