"""Refines a fit of ellipsoids into the left ventricle's own form, uptake and blur."""

from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from scipy import optimize

from petif_jax.compute import in_threads
from petif_jax.imaging.blur import FWHM_PER_SIGMA
from petif_jax.imaging.heart import form as free
from petif_jax.imaging.heart import model
from petif_jax.imaging.heart.descent import descend
from petif_jax.imaging.heart.form import BLOOD, BROAD, FINE, NARROW, SURROUNDINGS, WALL, Blur, Form, Target
from petif_jax.imaging.heart.geometry import Ellipsoids
from petif_jax.imaging.heart.model import MIXED, PEAK, SPREAD, STEP, Box, Shape
from petif_jax.imaging.heart.motion import follow
from petif_jax.imaging.heart.poses import axes_towards_blood
from petif_jax.imaging.heart.scene import Scene, ellipsoid_window, period_weights

_ROUNDS = ((15, 2), (25, 1), (80, 1))  # evaluations of each start, and how many are kept
_LIVER_SIDE = 200.0  # the cost of a base that points at the liver; a closed wall has no other sign
_CLEAR_SIDE = 0.3  # a cosine; the liver lies obliquely below the apex
_RV = {"rv_centre": np.array([0.15, 1.15, 0]), "rv_log_axes": np.log([2.1, 1.3, 1.5])}
# The warp now takes what is irregular, so the ellipsoids are held nearer to the usual.
_SPREAD = SPREAD._replace(
    flattening=0.1,
    log_length=0.15,
    log_wall=0.15,
    base=0.2,
    rv_centre=np.array([0.15, 0.25, 0.15]),
    rv_log_axes=np.full(3, 0.15),
)
_ROUND = 0.6  # a cavity with a lower `log_length` may have been fitted sideways
_MARGIN = 1.2  # FWHMs around the wall that are compared with the image
_BEYOND_HEART = 6.5  # mm in a 25 g mouse
_WALL_GROWTH = 0.8  # a usual wall is 1 mm thick in that mouse, times the heart's size to this power
_STANDS_OUT = 1.3  # even a fasted wall takes up more FDG at first than the lungs around it
_WASHOUT = 90.0  # seconds that the tracer stays in the wall at first


def _mode_units(modes: np.ndarray, information: tuple[float, ...]) -> np.ndarray:
    """Broad modes are known far better than fine ones, since more cells bear on them."""
    x, y, z = np.ix_(*[np.mean(modes**2, axis=0)] * 3)
    return (1 + np.multiply.outer(information, x * y * z)) ** -0.5


_UNITS = Form(  # for `descend`
    np.minimum(STEP / _SPREAD.vector(), 1),
    np.array([0.3] * 5 + [0.7] * 4),
    np.full(3, 0.3),
    np.full(free.SIZES[3], 0.15),
    _mode_units(BROAD, (1000, 1000, 1000, 200)),
    _mode_units(NARROW, (300,) * 4),
)


class Heart(NamedTuple):
    """The heart on a cube of `FINE` cells along the image's axes, averaged over the beat, in mm."""

    centre: np.ndarray  # of the cube, from the image's first voxel
    cell: float
    axes: np.ndarray  # rows: apex to base, towards the right ventricle, and the third
    parts: np.ndarray  # (model.PARTS, x, y, z): the share of each cell
    sources: np.ndarray  # (form.SOURCES, x, y, z); the wall's has a mean of one in the left ventricle
    uptake: np.ndarray  # (x, y, z), over the wall's mean
    wall_blur: Blur  # of scanner and breathing together
    blood_blur: Blur
    beat: float  # the SD that it adds at the cavity's edge
    activity: np.ndarray  # (form.SOURCES, periods); each period has a scale of its own
    shifts: np.ndarray  # (frames, 3), from its mean position
    radius: float  # of the cavity
    wall_thickness: float
    half_length: float  # from the centre to the apex's outer surface
    sharper_blood: float  # the blood's blur against the wall's, in SDs of the prior
    misplaced_blood: float  # the wall's blood volume in the bolus, beyond `form.WALL_BLOOD`

    @property
    def fwhm(self) -> float:
        """The resolution at the wall's outer edge, with the beat."""
        return float(np.hypot(self.blur_fwhm, FWHM_PER_SIGMA * self.beat / 2))

    @property
    def blur_fwhm(self) -> float:
        """Of a Gaussian that halves the same frequency as the wall's blur does."""
        sigma, power, overshoot = self.wall_blur
        half = optimize.brentq(lambda q: q**power - overshoot * np.log1p(q) - np.log(2), 0, 1e3)
        return float(FWHM_PER_SIGMA * self.cell * np.prod(sigma) ** (1 / 3) * np.sqrt(np.log(2) / half))

    @property
    def has_wall(self) -> bool:
        """Whether the wall stands out from its surroundings at some time after the bolus."""
        wall, around = self.activity[[WALL, SURROUNDINGS], MIXED:]
        return bool(np.any(wall > _STANDS_OUT * np.abs(around)))


class _Trial(NamedTuple):
    scene: Scene
    target: Target
    form: Form
    cost: float = 0.0


def refine(scene: Scene, rough: Ellipsoids) -> Heart:
    """The heart that `rough` was fitted to in `scene`."""
    size, scene = scene.size, scene._replace(origin=rough.centre, shifts=rough.shifts)
    towards_liver = _towards_liver(scene)
    half_axes = rough.half_axes + _MARGIN * rough.fwhm
    cell = 1.1 * np.linalg.norm(rough.axes.T * half_axes, axis=1).max() / (FINE / 2 - 1)
    window = ellipsoid_window(FINE, rough.axes, half_axes / cell)
    scene = scene._replace(size=rough.size, cell=cell / rough.size, window=window)

    def doubt(trial: _Trial) -> float:
        side = np.clip(trial.target.box.axes[0] @ towards_liver / _CLEAR_SIDE, -1, 1)
        return trial.cost + _LIVER_SIDE * float(side)

    # Ellipsoids may pass off their misfit as motion, so the likeliest start is also tried with none.
    still = _starts(scene._replace(shifts=0 * rough.shifts), rough, size, towards_liver)
    trials = [*_starts(scene, rough, size, towards_liver), min(still, key=doubt)]
    for evaluations, kept in _ROUNDS:
        improved = sorted(in_threads(partial(_improved, evaluations=evaluations), trials), key=doubt)
        trials = [_followed(trial) for trial in improved[:kept]]
    return _heart(trials[0])


def _towards_liver(scene: Scene) -> np.ndarray:
    """The side that is most active just beyond the heart, once the bolus has mixed."""
    wide = scene._replace(cell=1.2)
    box, points = wide.box(), wide.cells
    side = points @ (box.weights * (np.linalg.norm(points, axis=0) > _BEYOND_HEART) * box.values[MIXED] ** 2)
    return side / (np.linalg.norm(side) + 1e-9)


def _starts(scene: Scene, rough: Ellipsoids, size: float, towards_liver: np.ndarray) -> list[_Trial]:
    """The ventricle either way up. Ellipsoids often take an atrium for the right one, so that starts anew."""
    box, old = scene.box(), rough.shape
    liver = old.liver_centre - old.centre
    if liver @ towards_liver < 0.7 * np.linalg.norm(liver):  # more than 45 degrees off
        liver = (model.LIVER_RADIUS + 3.5) * towards_liver
    around = {
        "liver_centre": liver,
        "vein_end": old.vein_end - old.centre,
        "vein_direction": old.vein_direction,
        **_RV,
    }
    box = box._replace(
        expected=model.as_shape(box.expected)._replace(**around).vector(),
        # A stated resolution is only a guide to what the reconstruction makes of it.
        spread=_SPREAD._replace(log_blur=0.15 if scene.fwhm else SPREAD.log_blur).vector(),
    )
    # The middle of the wall is well known, and its thickness is not.
    thickness = np.sqrt(rough.wall_thickness * size**_WALL_GROWTH)
    radius = rough.radius + (rough.wall_thickness - thickness) / 2
    log_length = old.log_length + np.log(rough.radius / radius)
    stretch = max(_ROUND - log_length, 0)
    start = Shape(
        log_radius=np.log(radius / rough.size) - stretch / 3,
        log_length=log_length + stretch,
        log_wall=np.log(thickness / radius) + stretch / 3,
        base=np.clip(old.base, 0.55, 1),
        log_blur=(2 * old.log_blur + model.as_shape(box.expected).log_blur) / 3,
        **around,
    )
    upright = [(rough.axes[0], start), (rough.axes[1], start._replace(base=0.6))][: 1 + int(stretch > 0.1)]
    outer = rough.half_axes[1] / rough.size
    poses = [
        (axes_towards_blood(box, scene.cells, way * up, outer), shape._replace(base=base))
        for up, shape in upright
        # What was the apex may be the base of a ventricle whose real apex is scar.
        for way, base in ((1, shape.base), (-1, max(shape.base, 0.85)))
    ]
    zeros, target = (
        [np.zeros(size, np.float32) for size in free.SIZES[1:]],
        _target(box, np.zeros(len(box.values))),
    )
    # Far from its threshold the field of scar has almost no gradient, so it starts nearer.
    zeros[-1][1, -1, -1, -1] = -0.9 / NARROW[FINE // 2, -1] ** 3
    return [
        _Trial(
            scene,
            target._replace(box=box._replace(axes=axes)),
            Form((shape.vector() - box.expected) / box.spread, *zeros),
        )
        for axes, shape in poses
    ]


def _target(box: Box, early_uptake: np.ndarray) -> Target:
    slopes = np.gradient(box.values.reshape(-1, FINE, FINE, FINE), box.cell, axis=(1, 2, 3))
    return Target(box, np.stack(slopes, 1).reshape(len(box.values), 3, -1), early_uptake.astype(np.float32))


def _followed(trial: _Trial) -> _Trial:
    """The trial with each frame registered to it, and with the periods of its cavity's own curve."""
    frames, box = trial.scene.image.frames, trial.target.box
    basis = free.explain(trial.form.vector(), trial.target).basis
    scene = follow(trial.scene, basis, box.weights)
    volumes, basis = scene.volumes() * box.weights, basis * box.weights
    blood = volumes @ basis.T @ np.linalg.inv(basis @ basis.T + 0.05 * np.eye(len(basis)))[BLOOD]
    near_peak = np.abs(frames.middle - scene.periods[PEAK] @ frames.middle) < 30 + frames.duration / 2
    scene = scene._replace(periods=period_weights(frames, blood, int(np.argmax(blood * near_peak))))

    # Within a minute, any muscle's uptake has about the same course, so later periods give the peak's.
    since = frames.middle[:, None] - frames.middle
    kept = np.heaviside(since, 0.5) * np.exp(-np.abs(since) / _WASHOUT)
    scale = np.maximum(np.linalg.norm(scene.periods @ volumes, axis=1), 1e-30)
    tissue, period = scene.periods @ kept @ (blood * frames.duration) / scale, np.arange(len(scale))
    later = np.isin(period, (PEAK + 1, PEAK + 2))
    early_uptake = (
        (period == PEAK) - later * tissue[PEAK] / (tissue @ later) if tissue @ later > 0 else 0 * period
    )
    target = _target(box._replace(values=scene.box().values), early_uptake)
    return _Trial(scene, target, trial.form._replace(moves=0 * trial.form.moves))


def _improved(trial: _Trial, evaluations: int) -> _Trial:
    evaluate = partial(free.cost_and_gradient, target=jax.device_put(trial.target))
    found, cost = descend(evaluate, trial.form.vector(), _UNITS.vector(), evaluations)
    return trial._replace(form=free.as_form(found), cost=cost)


def _heart(trial: _Trial) -> Heart:
    scene = trial.scene
    drawn, _, activity = free.explain(trial.form.vector(), trial.target)
    shape = free.as_shape(trial.form, trial.target.box)
    parts, sources, uptake = (np.maximum(v, 0).reshape(*v.shape[:-1], FINE, FINE, FINE) for v in drawn[:3])
    mean_uptake, activity = np.average(uptake, weights=parts[1]), np.array(activity[: len(sources)])
    sources[WALL] /= mean_uptake
    activity[WALL] *= mean_uptake
    # Sizes are those of regular ellipsoids with the same volumes.
    length, apex = np.exp(shape.log_length), np.exp(shape.log_apex)
    cavity, wall = drawn.closed * scene.size**3 / (4 / 3 * np.pi)
    radius = float(cavity / length) ** (1 / 3)
    roots = np.roots(np.polysub(apex * np.poly([-radius, -radius, -radius * length / apex]), [cavity + wall]))
    thickness = float(roots.real.max())
    axes = drawn.axes
    seen = axes_towards_blood(trial.target.box, scene.cells, axes[0], (radius + thickness) / scene.size)
    mean = np.average(scene.shifts, axis=0, weights=scene.image.frames.duration)
    return Heart(
        scene.origin + mean,
        scene.cell * scene.size,
        axes if seen[1] @ axes[1] > 0.5 else seen,  # a right ventricle that is barely resolved may go astray
        parts,
        sources,
        uptake / mean_uptake,
        drawn.wall_blur,
        drawn.blood_blur,
        float(drawn.beat * scene.size),
        activity,
        scene.shifts - mean,
        radius,
        thickness,
        float(radius * length + thickness),
        float(trial.form.blur[5:8] @ np.array([-1, 1, 1]) / 3),
        float(activity[WALL] @ trial.target.early_uptake / max(activity[BLOOD, PEAK], 1e-3)),
    )
