"""The arithmetic of Ki's intervals and of Ki_corrected."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from petif_jax.frames import Frames
from petif_jax.kinetics.draws import means_by_row
from petif_jax.kinetics.patlak import Patlak, patlak
from petif_jax.kinetics.sampled import Input

_NORMAL = 1.96  # SDs in a 95% interval
_SURROUNDINGS_ERROR = 0.35  # what lies beside a wall is sampled a blur's width away from it


class FrameMeans(NamedTuple):
    """The input in each frame. Row 0 is the estimate, and any further rows are draws."""

    whole_blood: np.ndarray
    plasma: np.ndarray
    area: np.ndarray


class WallDrift(NamedTuple):
    """What changes the myocardium's curve from frame to frame, with rows as in `FrameMeans`."""

    filling: np.ndarray  # the relative change in the wall's share of it, at the blood's expense
    surroundings: np.ndarray  # what lung, liver and chest add to it


def with_draws(estimate: Input, draws: np.ndarray | None) -> Input:
    """The input in row 0 and, in further rows, each of the `draws` of whole blood with its plasma."""
    time, whole_blood, plasma = (np.asarray(part, np.float32) for part in estimate)
    blood = whole_blood[None] if draws is None else np.vstack([whole_blood, draws])
    known = whole_blood != 0
    ratio = np.interp(time, time[known], plasma[known] / whole_blood[known]) if known.any() else 1.0
    return Input(time, blood, plasma + (blood - whole_blood) * ratio)


def frame_means(inputs: Input, frames: Frames) -> FrameMeans:
    """Of what `with_draws` gives."""
    return FrameMeans(*(part[:, : len(frames.start)].astype(float) for part in means_by_row(inputs, frames)))


def patlak_lines(curves: np.ndarray, means: FrameMeans, late: np.ndarray) -> Patlak:
    """Patlak for each row of `means`, or for each of `curves` where those are more."""
    with np.errstate(all="ignore"):  # a draw with no plasma has no slope
        return patlak(curves[..., late], means.plasma[:, late], means.area[:, late], late[late])


def corrected_ki(
    curve: np.ndarray,
    recovery: np.ndarray,
    drift: WallDrift | None,
    surroundings: np.ndarray,
    means: FrameMeans,
    late: np.ndarray,
) -> dict[str, float]:
    """Patlak for the wall itself: less what blood and surroundings spill in, and its recovery undone."""
    known = len(means.plasma) > 1
    if len(means.plasma) != len(recovery):  # the input's own draws are all alike, or it has none
        means = FrameMeans(*(part[:1] for part in means))
    errors = np.append(0, np.random.default_rng(1).normal(0, _SURROUNDINGS_ERROR, len(recovery) - 1))
    filling, modelled = drift or (0.0, 0.0)
    cleared = curve - (1 + errors[:, None]) * surroundings - modelled
    mixed = (cleared - recovery[:, 1:] * means.whole_blood) / recovery[:, :1]
    wall = (mixed + filling * means.whole_blood) / (1 + filling)
    return ki_interval("Ki_corrected", patlak_lines(wall, means, late), late.sum(), known=known)


def ki_interval(name: str, line: Patlak, count: int, *, known: bool) -> dict[str, float]:
    """The slope, within its spread over the draws and, in quadrature, the scatter about the line."""
    slope = float(line.Ki[0])
    if not known:
        return {name: slope}
    low, high = np.percentile(line.Ki[1:], [2.5, 97.5]) - slope
    scatter = _NORMAL * float(line.Ki_error[0])
    # Welch's degrees of freedom: the scatter is estimated from few frames, the input's spread is not.
    freedom = (count - 2) * min(1 + ((high - low) / 2 / scatter) ** 2, 100) ** 2
    widening = stdtrit(freedom, 0.975) / _NORMAL
    return {
        name: slope,
        f"{name}_low": slope - widening * np.hypot(min(low, 0), scatter),
        f"{name}_high": slope + widening * np.hypot(max(high, 0), scatter),
    }
