"""A heart as a few ellipsoids under a Gaussian blur, and how well it explains a dynamic image.

Only the shape has parameters. Each part's activity in each period is solved for by linear regression.
Lengths are in mm for a 25 g mouse; the caller scales them.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from petif_jax.arrays import Scalar, Values
from petif_jax.compute import product
from petif_jax.imaging.blur import centred_axis, cube, gaussian_matrix
from petif_jax.programs import stored_jit

GRID = 20  # cells along each side of the box around the heart
PARTS = ("cavity", "wall", "rv", "rv_wall", "atrium", "liver", "vein")
PEAK, MIXED, LATE = 1, 4, 6  # periods: of the bolus, of one to four minutes later, and the last
EDGE = 0.4  # the blur, in cells, of an ellipsoid's own edge, which keeps the model smooth
LIVER_RADIUS = 9.0
_VEIN_RADIUS = 0.9
CELLS = cube(GRID)
BALL = np.flatnonzero(np.linalg.norm(CELLS, axis=0) < GRID / 2 - 0.5)  # the cells that are compared
EVIDENCE = 150.0  # independent samples that the box is worth, given that no heart is an ellipsoid
NO_DENORMALS = 1e-9  # added to a basis, whose squares would else be so small that they are slow
_UNEVEN = 0.1  # scales the wall's slopes, so that the regression's ridge holds them a little
FLOOR = 0.01  # no period is trusted to less than this share of its activity


class Shape(NamedTuple):
    """The left ventricle's axes are: apex to base, towards the right ventricle, and the third."""

    centre: Float[Values, " 3"] = np.array([0.0, 0.0, 0.0])
    turn: Float[Values, " 3"] = np.array([0.0, 0.0, 0.0])  # radians, from the axes that the fit starts with
    log_radius: Scalar = np.log(1.55)  # of the cavity, averaged over the beat
    log_length: Scalar = np.log(2.1)  # over the radius
    flattening: Scalar = 0.0
    log_wall: Scalar = np.log(0.65)  # thickness over the radius
    log_apex: Scalar = np.log(0.85)  # the wall's thickness there over that at the side
    base: Scalar = 0.7  # where the wall ends, as a share of its outer length
    rv_centre: Float[Values, " 3"] = np.array([0.3, 1.6, 0.0])  # in radii
    rv_log_axes: Float[Values, " 3"] = np.log([1.9, 1.1, 1.3])  # in radii
    liver_centre: Float[Values, " 3"] = np.array([0.0, 0.0, 0.0])  # of a large ball, along the image's axes
    vein_end: Float[Values, " 3"] = np.array(
        [0.0, 0.0, 0.0]
    )  # a straight tube that brings the bolus, on the same axes
    vein_direction: Float[Values, " 3"] = np.array([1.0, 0.0, 0.0])
    log_blur: Scalar = np.log(0.65)  # the standard deviation, from scanner and motion together

    def vector(self) -> np.ndarray:
        return np.hstack(self).astype(np.float32)


SPREAD = Shape(  # the SD of each about what is expected
    centre=np.full(3, 1.3),
    turn=np.full(3, 1),
    log_radius=0.22,
    log_length=0.25,
    flattening=0.08,
    log_wall=0.32,
    log_apex=0.2,
    base=0.3,
    rv_centre=np.full(3, 0.4),
    rv_log_axes=np.full(3, 0.25),
    liver_centre=np.full(3, 3),
    vein_end=np.full(3, 3),
    vein_direction=np.full(3, 0.5),
    log_blur=0.3,
)
# About what an image leaves unknown of each.
STEP = Shape(
    centre=np.full(3, 0.03),
    turn=np.full(3, 0.03),
    log_radius=0.015,
    log_length=0.015,
    flattening=0.015,
    log_wall=0.04,
    log_apex=0.1,
    base=0.02,
    rv_centre=np.full(3, 0.05),
    rv_log_axes=np.full(3, 0.04),
    liver_centre=np.full(3, 0.2),
    vein_end=np.full(3, 0.3),
    vein_direction=np.full(3, 0.1),
    log_blur=0.02,
).vector()


class Box(NamedTuple):
    """The image around the heart, and what is expected of the shape."""

    values: Float[np.ndarray, "periods cells"]  # each period scaled to about one
    weights: Float[np.ndarray, " cells"]
    cell: Float[np.ndarray, ""]
    added_variance: Float[np.ndarray, " 3"]  # the blur from voxels and from resampling
    axes: Float[np.ndarray, "3 3"]  # rows
    expected: Float[np.ndarray, " shape"]  # as `Shape.vector`
    spread: Float[np.ndarray, " shape"]


class Explained(NamedTuple):
    activity: Float[Array, "rows periods"]  # of `PARTS`, and then of the surroundings
    axes: Float[Array, "3 3"]
    basis: Float[Array, "rows cells"]  # blurred
    misfit: Float[Array, "periods ball"]  # over what `FLOOR` allows
    priors: Float[Array, " priors"]  # z-scores


def as_shape(vector: Array | np.ndarray) -> Shape:
    ends = np.cumsum([np.size(field) for field in Shape()])
    parts = zip(ends, Shape(), strict=True)
    return Shape(*(vector[end - 3 : end] if np.size(field) == 3 else vector[end - 1] for end, field in parts))


def turned(axes: ArrayLike, turn: ArrayLike) -> Array:
    """The rows of `axes`, rotated about themselves by Cayley's formula."""
    half = jnp.asarray(turn) / 2
    cross = jnp.cross(half, jnp.eye(3))
    return product(jnp.eye(3) + 2 * (cross + product(cross, cross)) / (1 + jnp.sum(half**2)), axes)


def shares(
    shape: Shape,
    axes: Float[Values, "3 3"],
    points: Float[Values, "3 points"],
    edge: Scalar,
    thickening: Scalar = 1.0,
    beat: Scalar = 0.0,
) -> Float[Array, "parts points"]:
    """How much of each of `points` is in each of `PARTS`.

    Edges are blurred by `edge`, the cavity's by `beat` too, and the wall's outer one by half of that.
    `thickening` scales the wall at each point.
    """
    chex.assert_shape([axes, points], (3, None))

    def inside(depth: Array, edge: Scalar = edge) -> Array:
        return 0.5 + 0.5 * jax.lax.erf(depth / (2**0.5 * edge))

    def ellipsoid(centre: Array, half_axes: Array) -> Array:
        scaled = [((local[i] - centre[i]) / half_axes[i]) ** 2 + 1e-6 for i in range(3)]
        level = jnp.sqrt(sum(scaled))
        return (1 - level) * level * jax.lax.rsqrt(sum(scaled[i] / half_axes[i] ** 2 for i in range(3)))

    def from_point(point: Values) -> list[Array]:
        """A list, since XLA is slow at sums along a short axis."""
        return [points[i] - point[i] for i in range(3)]

    def length(offset: list[Array]) -> Array:
        return jnp.sqrt(sum(part**2 for part in offset) + 1e-6)

    rotation = turned(axes, shape.turn)
    local = product(rotation, points) - product(rotation, shape.centre)[:, None]
    radius, along = jnp.exp(shape.log_radius), jnp.array([1.0, 0, 0])
    inner = radius * jnp.exp(jnp.array([shape.log_length, shape.flattening, -shape.flattening]))
    thickness = radius * jnp.exp(shape.log_wall)
    outer = inner + thickness * jnp.exp(along * shape.log_apex)
    base = shape.base * outer[0]
    cavity = inside(ellipsoid(0 * along, inner), jnp.hypot(edge, beat))
    whole = inside(ellipsoid(0 * along, outer) + (thickening - 1) * thickness, jnp.hypot(edge, beat / 2))
    wall = jnp.maximum(whole - cavity, 0) * inside(base - local[0])
    outside = 1 - cavity - wall
    rv_depth = ellipsoid(radius * shape.rv_centre, radius * jnp.exp(shape.rv_log_axes))
    rv, whole_rv = inside(rv_depth), inside(rv_depth + 0.35 * thickness)
    atrium = inside(ellipsoid(along * (base + 0.7 * radius), radius * jnp.ones(3)))
    liver = inside(LIVER_RADIUS - length(from_point(shape.liver_centre)))
    direction = shape.vein_direction / jnp.linalg.norm(shape.vein_direction)
    from_end = from_point(shape.vein_end)
    upstream = jnp.maximum(sum(from_end[i] * direction[i] for i in range(3)), 0)
    vein = inside(_VEIN_RADIUS - length([from_end[i] - upstream * direction[i] for i in range(3)]))
    beside = (rv, whole_rv - rv, *((1 - whole_rv) * part for part in (atrium, liver, vein)))
    return jnp.stack([cavity, wall, *(outside * part for part in beside)])


def cost(vector: Array, box: Box) -> tuple[Array, Explained]:
    """The negative log posterior, whose data term is the log determinant of the misfit's covariance.

    That covariance over periods is unknown: it holds the noise, and organs that the model lacks. Its
    determinant gives little weight to the mixtures of periods that show those most (Box and Draper).
    """
    chex.assert_shape([box.values, box.weights[None]], (None, GRID**3))
    shape = as_shape(vector)
    parts, weights = _blurred_parts(shape, box), box.weights[BALL]
    weighted = _basis(parts[:, BALL], CELLS[:, BALL], shape, box) * weights
    values, basis = box.values[:, BALL] * weights, _basis(parts, CELLS, shape, box)
    gram = product(weighted, weighted.T) + 0.01 * jnp.eye(len(basis))  # one part may be hidden by another
    activity = jnp.linalg.solve(gram, product(weighted, values.T))
    misfit = (product(activity.T, weighted) - values) / (FLOOR * jnp.linalg.norm(box.weights))
    priors = jnp.append((vector - box.expected) / box.spread, _implausibility(activity))
    explained = Explained(activity, turned(box.axes, shape.turn), basis, misfit, priors)
    return (EVIDENCE * log_determinant(misfit) + jnp.sum(priors**2)) / 2, explained


def log_determinant(misfit: Float[Array, "periods cells"]) -> Array:
    return jnp.linalg.slogdet(product(misfit, misfit.T) + jnp.eye(len(misfit)))[1]


def _blurred_parts(shape: Shape, box: Box) -> Float[Array, "parts cells"]:
    line = jnp.asarray(centred_axis(GRID))
    parts = shares(shape, box.axes, CELLS * box.cell, EDGE * box.cell).reshape(-1, GRID, GRID, GRID)
    sigma = jnp.sqrt((jnp.exp(2 * shape.log_blur) + box.added_variance) / box.cell**2 - EDGE**2)
    for axis in range(3):  # each product moves its axis to the end
        parts = jnp.tensordot(parts, gaussian_matrix(line, line, sigma[axis]), (1, 1), precision="highest")
    return parts.reshape(len(PARTS), -1) + NO_DENORMALS


def _basis(parts: Array, cells: np.ndarray, shape: Shape, box: Box) -> Array:
    """The blurred parts, smooth trends for whatever else surrounds the heart, and slopes across the wall.

    Without those, the side that an infarct has spared is taken for a heart of its own.
    """
    slopes = (cells * box.cell - shape.centre[:, None]) * (parts[1] * _UNEVEN / jnp.exp(shape.log_radius))
    return jnp.concatenate([parts, (1 - sum(parts)) * trends(cells / (GRID / 2)), slopes])


def trends(position: np.ndarray) -> np.ndarray:
    """The ten polynomials in `position`, shape (3, cells), up to the second degree."""
    first, second = np.triu_indices(3)
    return np.concatenate([np.ones_like(position[:1]), position, position[first] * position[second]])


def _implausibility(activity: Array) -> Array:
    """How far cavity and wall are from behaving as blood and muscle, in standard deviations."""
    cavity, wall, rv = activity[:3]
    blood = jnp.abs(cavity) + 0.01
    in_bolus, after_mixing = wall[PEAK] / blood[PEAK], wall[MIXED] / blood[MIXED]
    sampled = jnp.abs(jnp.sign(wall[MIXED]))  # a period may have no frame
    excess = [
        1.4 - cavity[PEAK],
        -in_bolus,
        in_bolus - 0.8,
        (0.4 - after_mixing) * sampled,
        -0.2 * rv[PEAK] / blood[PEAK],
        -cavity[LATE] / (jnp.abs(wall[LATE]) + 1) - 0.1,  # a cavity that is drawn too small goes below zero
    ]
    return jnp.append(jnp.maximum(jnp.array(excess), 0) / 0.03, (in_bolus - 0.27) / 0.12)


@stored_jit
def cost_and_gradient(vector: Array, box: Box) -> tuple[Array, Array]:
    return jax.value_and_grad(lambda x: cost(x, box)[0])(vector)


@stored_jit
def explain(vector: Array, box: Box) -> Explained:
    return cost(vector, box)[1]
