"""What many inputs with the same times do in each frame: an estimate and its draws."""

from functools import lru_cache

import jax
import numpy as np

from petif_jax.arrays import Values
from petif_jax.frames import Frames
from petif_jax.kinetics.padding import pad, pad_times
from petif_jax.kinetics.sampled import Input, Responses, plasma_and_area, responses
from petif_jax.programs import stored_jit

_FEW_KNOTS = 96  # up to here, one table of the responses to single knots serves every input


def draw_rows(rows: int, draws: int) -> np.ndarray:
    """Indices of row 0, the estimate, and then of `draws` of the other `rows`, which may repeat."""
    return np.append(0, np.resize(np.arange(1, rows), draws))


def unit_responses(time: np.ndarray, frames: Frames) -> Responses:
    """To one knot each, on a leading axis, in padded frames. A scan's fit and all its draws share them."""
    return _unit_responses(*(tuple(np.asarray(part, np.float32).tolist()) for part in (time, *frames)))


def responses_by_row(inputs: Input, frames: Frames) -> Responses:
    """In padded frames."""
    time, blood, plasma = map(np.asarray, inputs)
    if time.size > _FEW_KNOTS:
        return _by_row(pad_times(inputs), pad_times(frames))
    values = blood, plasma, plasma, plasma
    return Responses(*map(_combined, values, unit_responses(time, frames)))


def means_by_row(inputs: Input, frames: Frames) -> tuple[np.ndarray, ...]:
    """The first three fields of `responses_by_row`, which cost far less than the last."""
    time, blood, plasma = map(np.asarray, inputs)
    if time.size <= _FEW_KNOTS:
        return tuple(map(_combined, (blood, plasma, plasma), unit_responses(time, frames)))
    both = pad(np.vstack([blood, plasma]), repeat=True)
    means, areas = _means_by_row(pad(time, repeat=True), both, pad_times(frames))
    return means[: len(blood)], means[len(blood) :], areas[len(blood) :]


def _combined(values: np.ndarray, unit: Values) -> np.ndarray:
    return np.tensordot(values.astype(np.float32), unit, 1)


@lru_cache(16)
def _unit_responses(time: tuple[float, ...], *edges: tuple[float, ...]) -> Responses:
    eye = np.eye(-(-len(time) // 16) * 16, len(time), dtype=np.float32)
    table = _by_row(pad_times(Input(np.array(time), eye, eye)), pad_times(Frames(*map(np.array, edges))))
    return jax.tree.map(lambda part: part[: len(time)], table)


@stored_jit
def _by_row(inputs: Input, frames: Frames) -> Responses:
    return jax.vmap(responses, (Input._make((None, 0, 0)), None))(inputs, frames)


@stored_jit
def _means_by_row(time: np.ndarray, values: np.ndarray, frames: Frames) -> tuple[jax.Array, jax.Array]:
    return jax.vmap(plasma_and_area, (None, 0, None))(time, values, frames)
