"""Patlak's graphical analysis and the metabolic rate of glucose."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from petif_jax.arrays import Values
from petif_jax.errors import InputError
from petif_jax.frames import Frames
from petif_jax.kinetics.sampled import Input, plasma_and_area

T_STAR = 600.0  # seconds; where the line starts unless the user chooses
MIN_LATE_FRAMES = 3


class Patlak(NamedTuple):
    Ki: Array  # mL/min/mL
    intercept: Array  # mL/mL
    Ki_error: Array  # the slope's standard error from the scatter about the line


def late_frames(frames: Frames, t_star: float, least: int = MIN_LATE_FRAMES) -> np.ndarray:
    """Marks the frames whose middle is at or past `t_star` seconds, and refuses too few."""
    late = frames.middle >= t_star
    if late.sum() < least:
        hint = '; if the times are minutes, write "[min]" after their titles' if frames.end[-1] <= 180 else ""
        raise InputError(
            f"too few late frames: {late.sum()} at or past t* = {t_star:g} s, and the analysis needs "
            f"{least} (the scan ends at {frames.end[-1]:g} s){hint}"
        )
    return late


def check_plasma(plasma: ArrayLike, late: np.ndarray) -> None:
    if not np.all(np.asarray(plasma)[late] > 0):
        raise InputError("the input function is not positive in every frame past t*, so Patlak cannot use it")


def patlak_weights(plasma: Values, area: Values, late: Values) -> Any:
    """The matrix, shape (..., frames, 2), that turns a tissue curve into Ki and the intercept.

    `plasma` and `area` are frame means, as in `Responses`. Rows of frames that are not `late` are zero.
    """
    xp = _namespace(plasma, area, late)
    per_plasma = xp.where(late, 1 / xp.where(late, plasma, 1), 0)
    x, count = area * per_plasma, late.sum()
    mean = x.sum(-1, keepdims=True) / count
    centred = xp.where(late, x - mean, 0)
    slope = centred / (centred**2).sum(-1, keepdims=True)
    return xp.stack([slope * per_plasma, (1 / count - mean * slope) * per_plasma], -1)


def patlak(tissue: ArrayLike, plasma: Values, area: Values, late: Values) -> Patlak:
    """The line through tissue / plasma against area / plasma, by frames. NumPy in gives NumPy out."""
    xp, weights = _namespace(tissue, plasma, area, late), patlak_weights(plasma, area, late)
    tissue, plasma = xp.where(late, tissue, 0), xp.where(late, plasma, 1)
    slope, intercept = ((tissue * weights[..., column]).sum(-1) for column in (0, 1))
    scatter = xp.where(late, (tissue - slope[..., None] * area) / plasma - intercept[..., None], 0)
    variance = (scatter**2).sum(-1) / (late.sum() - 2) * ((weights[..., 0] * plasma) ** 2).sum(-1)
    return Patlak(slope, intercept, xp.sqrt(variance + 1e-30))  # the offset keeps a perfect line's gradient


def _namespace(*arrays: ArrayLike) -> Any:
    return np if all(isinstance(array, np.ndarray) for array in arrays) else jnp


def patlak_ki(tissue: ArrayLike, blood: Input, frames: Frames, *, t_star: float = T_STAR) -> Array:
    """Ki [mL/min/mL] of curves of shape (..., frames); differentiable in them and in `blood`."""
    return patlak(tissue, *plasma_and_area(blood.time, blood.plasma, frames), late_frames(frames, t_star)).Ki


def glucose_rate(ki: np.ndarray, *, glucose: float, lumped_constant: float) -> np.ndarray:
    """MRGlu in umol/min/100 g, from plasma glucose in mmol/L, for tissue of 1 g/mL."""
    return 100 * ki * glucose / lumped_constant
