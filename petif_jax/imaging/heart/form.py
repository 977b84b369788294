"""A heart of free form under a blur that may ring, and how well it explains a dynamic image.

The ellipsoids of `model` are warped, and the wall's thickness and uptake vary over it. Each of these is a
smooth random field with a normal prior. Lengths are in mm for a 25 g mouse.
"""

from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from petif_jax.arrays import Scalar, Values
from petif_jax.compute import product
from petif_jax.imaging.blur import centred_axis, cube
from petif_jax.imaging.heart import model
from petif_jax.imaging.heart.model import EDGE, FLOOR, LATE, PEAK, Box
from petif_jax.programs import stored_jit

FINE = 28  # cells along each side of the box; with 32, the volumes would collide in a CPU's cache
WALL_BLOOD = 0.1  # the myocardium's blood volume, which a blurred image cannot tell from spill-in
# Each has a curve of its own. "lead" is what the right heart and the lungs see of the bolus before the left.
SOURCES = ("blood", "wall", "scar", "lead", "vein", "liver", "surroundings")
BLOOD, WALL, SCAR, LEAD, VEIN, LIVER, SURROUNDINGS = range(len(SOURCES))
_RIDGE = np.array([0.01, 0.01, 1, 0.3, 0.1, 0.05, 0.01] + [0.3] * 9)  # for `SOURCES`, then smooth trends
# Periods, and the sources that are empty then. Scar is the wall that has no late uptake.
_ABSENT = ((slice(3), [SCAR]), (slice(3, LATE), [LEAD, VEIN]), (slice(LATE, None), [SCAR, LEAD, VEIN]))
_EVIDENCE = 400.0  # independent samples that the box is worth
# The SDs of the priors.
_WARP = 0.3
_THICKNESS = 0.18  # of its logarithm, over the wall
_UPTAKE = 0.15  # the same
_MOVE = 0.3  # of a period, beyond the motion that has been followed
_BLUR = np.array([0.1, 0.1, 0.1, 0.3, 0.15])  # log sigma along each axis, log power, and overshoot
# The next two set the wall's thickness. They are narrower than what is true, because the cells are many and
# the model's small faults would outvote them.
_BLOOD_BLUR = np.array([0.005, 0.03, 0.02])  # over the wall's: OSEM is not linear, so they differ
_VESSELS = 0.007  # of `WALL_BLOOD`
_BEAT = (0.2, 0.05)  # mean and SD of the blur that the beat adds to the cavity's edge
_RV_VOLUME = (0.65, 0.1)  # over the left ventricle's: the median, and the SD of the logarithm
_CELLS = cube(FINE)
_WAVENUMBERS = np.pi * np.arange(FINE) / FINE  # radians per cell


def cosines(positions: np.ndarray) -> np.ndarray:
    """(positions, FINE): the cosine transform's basis, at positions in cells from the box's middle."""
    basis = np.cos(np.outer(positions + FINE / 2, _WAVENUMBERS)) * (2 / FINE) ** 0.5
    return (basis / np.where(_WAVENUMBERS, 1, 2**0.5)).astype(np.float32)


def _modes(count: int, length: float) -> np.ndarray:
    """(FINE, count): the leading modes of a field of unit variance that is correlated over `length` cells."""
    line = centred_axis(FINE)
    variances, modes = np.linalg.eigh(np.exp(-0.5 * (np.subtract.outer(line, line) / length) ** 2))
    return (modes[:, -count:] * np.sqrt(variances[-count:])).astype(np.float32)


COSINES = cosines(centred_axis(FINE))
BROAD, NARROW = _modes(7, 0.17 * FINE), _modes(11, 0.103 * FINE)


class Form(NamedTuple):
    """The parameters, each in SDs of its prior from what is expected."""

    shape: Float[Values, " shape"]  # see `model.Shape`
    blur: Float[Values, " 9"]  # as `_BLUR`, `_BLOOD_BLUR` and `_BEAT`
    beside: Float[Values, " 3"]  # blood in the atrium and the right ventricle, and uptake in that one's wall
    moves: Float[Values, "periods 3"]
    broad: Float[Values, "4 x y z"]  # modes of the warp along each axis, and of the wall's thickness
    narrow: Float[Values, "4 u v w"]  # of uptake, of scar, and of blood and other tissue outside the heart

    def vector(self) -> np.ndarray:
        return np.concatenate(self, axis=None, dtype=np.float32)


SIZES = (model.STEP.shape, (9,), (3,), (LATE + 1, 3), *((4, *[m.shape[1]] * 3) for m in (BROAD, NARROW)))


def as_form(vector: Array | np.ndarray) -> Form:
    ends = np.cumsum([np.prod(size) for size in SIZES])
    return Form(*(vector[end - np.prod(s) : end].reshape(s) for end, s in zip(ends, SIZES, strict=True)))


class Blur(NamedTuple):
    """A blur by its modulation transfer function, (1 + q)^overshoot exp(-q^power), with q = |sigma k|^2 / 2.

    A power of one with no overshoot is a Gaussian. Resolution modelling keeps more of the middle frequencies
    and then cuts off, which makes a negative lobe (Gibbs ringing). A power below one gives long tails.
    """

    sigma: Float[Values, " 3"]  # in cells
    power: Scalar = 1.0
    overshoot: Scalar = 0.0

    def transfer(self, added_variance: Float[Values, " 3"]) -> Float[Array, "x y z"]:
        """At the frequencies of `cosines`, with a Gaussian added, less the blur of the parts' own edges."""

        def exponent(variance: Values) -> Values:
            x, y, z = variance[:, None] * _WAVENUMBERS**2 / 2
            return x[:, None, None] + y[:, None] + z

        xp: Any = self.sigma.__array_namespace__()  # NumPy on the host, where JAX would compile each step
        q = exponent(self.sigma**2) + 1e-6
        loss = (
            xp.exp(self.power * xp.log(q))
            - self.overshoot * xp.log(1 + q)
            + exponent(added_variance - EDGE**2)
        )
        return xp.exp(-xp.minimum(loss, 20))  # denormal numbers are slow


class Target(NamedTuple):
    box: Box
    slopes: Float[Values, "periods 3 cells"]  # of the box's values
    # Weights on the wall's activity in each period, whose sum is zero if all of it was taken up from blood.
    early_uptake: Float[Values, " periods"]


class Drawn(NamedTuple):
    parts: Float[Array, "parts cells"]  # the share of each of `model.PARTS`, with no blur
    sources: Float[Array, "sources cells"]
    uptake: Float[Array, " cells"]  # about one in healthy wall
    closed: Float[Array, " 2"]  # the volumes of cavity and wall if the base were closed
    wall_blur: Blur
    blood_blur: Blur
    beat: Scalar
    axes: Float[Array, "3 3"]


class Explained(NamedTuple):
    drawn: Drawn
    basis: Float[Array, "rows cells"]  # the blurred sources, and trends in the surroundings
    activity: Float[Array, "rows periods"]


def as_shape(form: Form, box: Box) -> model.Shape:
    return model.as_shape(box.expected + box.spread * form.shape)


def draw(form: Form, box: Box) -> Drawn:
    shape, edge = as_shape(form, box), EDGE * box.cell
    warp, thickness = (
        _along_axes(BROAD, modes).reshape(len(modes), -1) for modes in jnp.split(form.broad, [3])
    )
    patches, health, vessels, other = _along_axes(NARROW, form.narrow).reshape(4, -1)
    points, thickening = _CELLS * box.cell + _WARP * warp, jnp.exp(_THICKNESS * thickness[0])
    beat = _BEAT[0] + _BEAT[1] * form.blur[8]
    parts = model.shares(shape, box.axes, points, edge, thickening, beat)
    closed = model.shares(shape._replace(base=2.0), box.axes, points, edge, thickening)[:2].sum(1)

    # Where a field or a share is zero, the wall is viable, the right ventricle there, and vessels are few.
    cavity, wall, rv, rv_wall, atrium, liver, vein = parts
    viable = jax.nn.sigmoid(4 + 2.5 * health)
    uptake = viable * jnp.exp(_UPTAKE * patches)
    atrium *= jax.nn.sigmoid(2 * form.beside[0])
    rv, rv_wall = parts[2:4] * jax.nn.sigmoid(3 + 1.5 * form.beside[1])
    outside = 1 - cavity - wall - rv - rv_wall - atrium
    vessels = outside * jax.nn.sigmoid(2 * vessels - 3.5)
    sources = [
        cavity + rv + atrium + vessels + WALL_BLOOD * (wall + rv_wall),
        wall * uptake + rv_wall * 0.6 * jnp.exp(0.7 * form.beside[2]),
        wall * (1 - viable),
        rv + vessels,
        vein,
        liver,
        (outside - vessels) * (1 - liver) * jnp.exp(jnp.tanh(0.4 * other)),
    ]
    ours, own = form.blur[:5] * _BLUR, form.blur[5:8] * _BLOOD_BLUR
    blur = Blur(jnp.exp(shape.log_blur + ours[:3]) / box.cell, jnp.exp(0.15 + ours[3]), ours[4])
    in_blood = Blur(blur.sigma * jnp.exp(own[0]), blur.power * jnp.exp(own[1]), blur.overshoot + own[2])
    axes = model.turned(box.axes, shape.turn)
    return Drawn(parts, jnp.stack(sources), uptake, closed * box.cell**3, blur, in_blood, beat, axes)


def cost(form: Form, target: Target) -> tuple[Array, Explained]:
    """The negative log posterior. As in `model`, its data term is the misfit's log determinant."""
    box = target.box
    chex.assert_shape([box.values, box.weights[None]], (None, FINE**3))
    drawn = draw(form, box)
    wall, blood = (b.transfer(box.added_variance / box.cell**2) for b in (drawn.wall_blur, drawn.blood_blur))
    transfers = jnp.where(np.isin(range(len(SOURCES)), (WALL, SCAR))[:, None, None, None], wall, blood)
    spectra = _along_axes(COSINES.T, drawn.sources.reshape(transfers.shape))
    blurred = _along_axes(COSINES, spectra * transfers).reshape(drawn.sources.shape)
    *rows, around = (blurred + model.NO_DENORMALS) * box.weights
    weighted = jnp.stack(rows + [around * trend for trend in model.trends(_CELLS / (FINE / 2))])

    values = (box.values + _MOVE * product(form.moves[:, None], target.slopes)[:, 0]) * box.weights
    gram, seen = product(weighted, weighted.T), product(weighted, values.T)
    activity = jnp.hstack([
        jnp.linalg.solve(gram + np.diag(_RIDGE + 1e5 * np.isin(range(len(gram)), absent)), seen[:, periods])
        for periods, absent in _ABSENT
    ])  # fmt: skip
    misfit = (product(activity.T, weighted) - values) / (FLOOR * jnp.linalg.norm(box.weights))
    priors = sum(jnp.sum(z**2) for z in (*form, *_implausibility(form, target, drawn, activity)))
    basis = jnp.concatenate([blurred[:-1], blurred[-1] * model.trends(_CELLS / (FINE / 2))])
    return (_EVIDENCE * model.log_determinant(misfit) + priors) / 2, Explained(drawn, basis, activity)


def _implausibility(form: Form, target: Target, drawn: Drawn, activity: Array) -> list[Array]:
    """How far the parts are from behaving as a heart, in standard deviations."""
    cavity, wall, rv = drawn.parts[:3].sum(1)
    uptake = product(drawn.parts[1], drawn.uptake) / wall
    # Blood that shows in the wall during the bolus means that the cavity is drawn too small.
    misplaced_blood = uptake * product(activity[WALL], target.early_uptake) / activity[BLOOD, PEAK]
    # A gap in the wall with no atrium behind it is an infarct, and not the base.
    shape = as_shape(form, target.box)
    opening = jnp.maximum(0.9 - shape.base, 0)
    return [
        misplaced_blood / _VESSELS,
        opening * jnp.maximum(0.5 - form.beside[0], 0) / 0.02,
        jnp.maximum(0.55 - shape.log_length, 0) / 0.015,  # even a dilated ventricle is no ball
        jnp.log(rv / cavity / _RV_VOLUME[0] + 1e-3) / _RV_VOLUME[1],
        jnp.minimum(activity[np.array([BLOOD, WALL, LIVER, SURROUNDINGS])], 0) / 0.05,
    ]


def _along_axes(matrix: Values, volumes: Values) -> Array:
    """Applies `matrix` along each of the last three axes of (count, x, y, z)."""
    for _ in range(3):  # each product moves its axis to the end
        volumes = jnp.tensordot(volumes, matrix, (1, 1), precision="highest")
    return jnp.asarray(volumes)


@stored_jit
def cost_and_gradient(vector: Array, target: Target) -> tuple[Array, Array]:
    return jax.value_and_grad(lambda x: cost(as_form(x), target)[0])(vector)


@stored_jit
def explain(vector: Array, target: Target) -> Explained:
    return cost(as_form(vector), target)[1]
