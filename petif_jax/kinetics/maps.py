"""Patlak and the irreversible two-tissue model in every voxel.

The two-tissue curve is  vB blood + trapped area + free (plasma * exp(-(k2 + k3) t)).  For a given k2 + k3
it is linear, and its best bounded fit has a closed form, so each voxel is a search along one number.

Where nearly all tracer is trapped, as in a fed heart, the curve says little about that number, and a very
slow one would imitate k4 and lose most of Ki. A wide prior decides there; it leaves an exact fit alone.
"""

from enum import IntEnum
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from petif_jax.compute import in_chunks, product
from petif_jax.frames import Frames
from petif_jax.kinetics.padding import pad
from petif_jax.kinetics.patlak import check_plasma, patlak_weights
from petif_jax.kinetics.sampled import Responses, series_weights
from petif_jax.programs import stored_jit

RATE_RANGE = (0.01, 8.0)  # k2 + k3, per minute; a faster tissue could not be told from blood
MOST_BLOOD = 0.95  # a voxel of pure blood has no tissue whose K1 could be told
RATE_PRIOR = (0.8, 0.7)  # the median of k2 + k3 in FDG's tissues, and the SD of its logarithm
INDEPENDENT_FRAMES = 16  # what a voxel's curve is worth, as its misfit is mostly not noise
_LOG_RATES = np.log(np.geomspace(*RATE_RANGE, 32))
_CHUNK = 2048


class Status(IntEnum):
    FITTED = 0
    MISSING = 1  # a frame holds no number, and neither do the maps
    NO_UPTAKE = 2  # the best fit has no tissue, and its rates are given as zero
    AT_BOUND = 3  # k2 or k3 is zero, their sum is at an end of `RATE_RANGE`, or vB is `MOST_BLOOD`


class TwoTissueMaps(NamedTuple):
    K1: np.ndarray
    k2: np.ndarray
    k3: np.ndarray
    vB: np.ndarray
    Ki: np.ndarray
    status: np.ndarray


class _Design(NamedTuple):
    """The weighted curves, in a frame whose first two axes span the area and whole blood."""

    weights: np.ndarray  # (frames,)
    axes: np.ndarray  # (frames, 2)
    area: np.ndarray  # along the first axis; it has no other part
    blood: np.ndarray  # (2,)
    series: np.ndarray  # (TERMS, 2)
    series_beyond: np.ndarray  # (TERMS, frames), what the two axes leave


def patlak_map(data: np.ndarray, table: Responses, late: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ki and the intercept of `data`, shape (..., frames). Only the `late` frames are read."""
    check_plasma(table.plasma, late)
    first = late.argmax()
    weights = np.asarray(_patlak_weights(table.plasma, table.area, late))[first:]
    curves, order = _as_rows(data)
    # One pass over memory, which is quicker than copying the image to a device.
    with np.errstate(invalid="ignore", over="ignore"):
        both = weights.T @ curves[:, first:].T
    both[~np.isfinite(both)] = np.nan
    slope, intercept = (row.reshape(data.shape[:-1], order=order) for row in both)
    return slope, intercept


def two_tissue_map(data: np.ndarray, table: Responses, frames: Frames) -> TwoTissueMaps:
    """The most probable fit to each curve in `data`, shape (..., frames), weighted by `frame_weights`."""
    weights = frame_weights(frames)
    unit = np.abs(table.whole_blood).max()  # squares of Bq/mL would strain float32
    area, blood, series = (
        np.float64(curve) * weights / unit for curve in (table.area, table.whole_blood, table.series)
    )
    axes, _ = np.linalg.qr(np.column_stack([area, blood]))
    along = series @ axes
    design = _Design(
        pad(weights / unit),
        pad(axes.T).T,
        area @ axes[:, 0],
        blood @ axes,
        along,
        pad(series - along @ axes.T),
    )
    design = jax.device_put(jax.tree.map(np.float32, design))
    curves, order = _as_rows(data)
    maps = in_chunks(
        lambda chunk: _fit(pad(chunk.astype(np.float32, copy=False)), design), curves, size=_CHUNK
    )
    return TwoTissueMaps(*(values.reshape(data.shape[:-1], order=order) for values in maps))


def frame_weights(frames: Frames) -> np.ndarray:
    """What each frame's residual is multiplied by: a long frame holds more counts."""
    return np.sqrt(frames.duration / frames.duration.sum())


_patlak_weights = stored_jit(patlak_weights)


def _as_rows(data: np.ndarray) -> tuple[np.ndarray, Literal["C", "F"]]:
    """A row for each voxel with no copy, and the order that they then come in."""
    order: Literal["C", "F"] = "F" if data.flags.f_contiguous else "C"
    return data.reshape(-1, data.shape[-1], order=order), order


@stored_jit
def _fit(curves: Array, design: _Design) -> tuple[Array, ...]:
    known = jnp.isfinite(curves).all(axis=1)
    curves = jnp.where(known[:, None], curves, 0) * design.weights
    along = product(curves, design.axes)
    beyond = curves - product(along, design.axes.T)

    def basis(log_rate: Array) -> tuple[Array, Array, Array]:
        weights = series_weights(jnp.exp(log_rate))
        rest = product(weights, design.series_beyond)
        length = jnp.linalg.norm(rest, axis=-1)
        return product(weights, design.series), length, rest / length[..., None]

    def with_prior(cost: Array, log_rate: Array) -> Array:
        """With the noise unknown, the posterior is the misfit to the power -frames / 2, times the prior."""
        z = (log_rate - np.log(RATE_PRIOR[0])) / RATE_PRIOR[1]
        return cost + jnp.maximum(cost + jnp.sum(beyond**2, -1), 0) * jnp.expm1(z**2 / INDEPENDENT_FRAMES)

    def best_at(log_rate: Array) -> tuple[Array, ...]:
        in_plane, length, direction = basis(log_rate)
        return _bounded_fit(
            (*along.T, jnp.sum(direction * beyond, -1)), (*jnp.moveaxis(in_plane, -1, 0), length), design
        )

    grid, step = jnp.asarray(_LOG_RATES), _LOG_RATES[1] - _LOG_RATES[0]
    in_plane, length, direction = basis(grid)
    costs = _bounded_fit(
        (*along.T, product(direction, beyond.T)), (*in_plane.T[..., None], length[:, None]), design
    )[0]
    costs = with_prior(costs, grid[:, None])
    middle = jnp.clip(jnp.argmin(costs, axis=0), 1, grid.size - 2)
    around = jnp.array([-1, 0, 1])[:, None]
    log_rate = grid[middle] + step * _vertex(jnp.take_along_axis(costs, middle + around, axis=0))
    for finer in (step / 3, step / 12):
        log_rate = jnp.clip(log_rate, grid[0] + finer, grid[-1] - finer)
        tried = log_rate + finer * around
        log_rate += finer * _vertex(with_prior(best_at(tried)[0], tried))
    _, trapped, blood, free = best_at(log_rate)

    uptake = trapped + free
    k3_share, rate = trapped / jnp.where(uptake > 0, uptake, 1), jnp.where(uptake > 0, jnp.exp(log_rate), 0)
    at_end = jnp.abs(log_rate - grid.mean()) > (grid[-1] - grid[0]) / 2 - 1e-4
    at_bound = at_end | (trapped == 0) | (free == 0) | (blood >= MOST_BLOOD)
    status = jnp.select(
        [~known, uptake == 0, at_bound],
        [Status.MISSING.value, Status.NO_UPTAKE.value, Status.AT_BOUND.value],
        Status.FITTED.value,
    )
    maps = (uptake / (1 - blood), rate * (1 - k3_share), rate * k3_share, blood, trapped / (1 - blood))
    return *(jnp.where(known, values, jnp.nan) for values in maps), status.astype(jnp.uint8)


def _vertex(costs: Array) -> Array:
    """Where the parabola through three evenly spaced costs is lowest, between -1 and 1."""
    before, middle, after = costs
    return jnp.clip((before - after) / (2 * jnp.maximum(before + after - 2 * middle, 1e-30)), -1, 1)


def _bounded_fit(curve: tuple[Array, ...], basis: tuple[Array, ...], design: _Design) -> tuple[Array, ...]:
    """The cost, less a constant, and the amounts of area, blood and `basis` that come closest to `curve`.

    Both are given by three coordinates: along the design's two axes, and along what `basis` has beyond them.
    The best fit is among four, which leave out neither, either or both of area and basis.
    """
    (y1, y2, y3), (e1, e2, e3), (b1, b2) = curve, basis, design.blood
    e_e, b_e = e1**2 + e2**2 + e3**2, b1 * e1 + b2 * e2
    p1, p2, p3 = (
        b1 - e1 * b_e / e_e,
        b2 - e2 * b_e / e_e,
        -e3 * b_e / e_e,
    )  # blood, less its part along `basis`

    def within(blood: Array) -> Array:
        return jnp.clip(blood, 0, MOST_BLOOD)

    def scored(blood: Array, free: Array | float, traps: bool) -> tuple[Array, ...]:
        free = jnp.maximum(free, 0)
        left = y1 - blood * b1 - free * e1
        trapped = jnp.maximum(left / design.area, 0) * traps
        cost = (
            (left - trapped * design.area) ** 2
            + (y2 - blood * b2 - free * e2) ** 2
            + free * e3 * (free * e3 - 2 * y3)
        )
        return cost, trapped, blood, free

    with_both = within((y2 - y3 * (e2 / e3)) / b2)
    with_basis = within((p1 * y1 + p2 * y2 + p3 * y3) * (1 / (p1**2 + p2**2 + p3**2)))
    best = scored(within((b1 * y1 + b2 * y2) / (b1**2 + b2**2)), 0.0, False)
    for other in (
        scored(within(y2 / b2), 0.0, True),
        scored(with_basis, (e1 * y1 + e2 * y2 + e3 * y3 - with_basis * b_e) * (1 / e_e), False),
        scored(with_both, ((y2 - with_both * b2) * e2 + y3 * e3) * (1 / (e2**2 + e3**2)), True),
    ):
        best = tuple(jnp.where(other[0] < best[0], new, old) for new, old in zip(other, best, strict=True))
    return best
