"""Fits the ellipsoids around a place in the image: from many poses, and following its motion."""

from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from petif_jax.compute import in_threads
from petif_jax.imaging.blur import FWHM_PER_SIGMA
from petif_jax.imaging.heart import model
from petif_jax.imaging.heart.descent import descend
from petif_jax.imaging.heart.model import EVIDENCE, GRID, STEP, Box, Shape
from petif_jax.imaging.heart.motion import follow
from petif_jax.imaging.heart.poses import search_poses, turned_poses
from petif_jax.imaging.heart.scene import BALL_WINDOW, Scene, ellipsoid_window

# Rounds of a search: the evaluations of each start, and how many starts are kept.
_WIDE, _HASTY, _CLOSE = ((40, 4), (70, 1)), ((20, 4), (45, 1)), ((30, 2), (40, 1))


class Ellipsoids(NamedTuple):
    origin: np.ndarray  # mm; the shape's positions are from here
    size: float  # mm in the image for each unit of the shape's lengths
    vector: np.ndarray  # see `Shape`
    covariance: np.ndarray
    axes: np.ndarray  # rows: apex to base, towards the right ventricle, and the third
    activity: np.ndarray  # (PARTS and then the surroundings, periods)
    shifts: np.ndarray  # (frames, 3): mm from its mean position

    @property
    def shape(self) -> Shape:
        return model.as_shape(self.vector)

    @property
    def centre(self) -> np.ndarray:
        return self.origin + self.size * np.asarray(self.shape.centre)

    @property
    def rv_centre(self) -> np.ndarray:
        return self.centre + self.radius * np.asarray(self.shape.rv_centre) @ self.axes

    @property
    def radius(self) -> float:
        """Of the cavity, in mm."""
        return float(self.size * np.exp(self.shape.log_radius))

    @property
    def wall_thickness(self) -> float:
        """In mm, averaged over the beat."""
        return float(self.radius * np.exp(self.shape.log_wall))

    @property
    def half_axes(self) -> np.ndarray:
        """Of the wall's outer surface, in mm."""
        return self.radius * np.exp(self.shape.log_length * np.eye(3)[0]) + self.wall_thickness

    @property
    def volume(self) -> float:
        """Of the cavity, in microlitres."""
        return float(4 / 3 * np.pi * self.radius**3 * np.exp(self.shape.log_length))

    @property
    def fwhm(self) -> float:
        """The blur of scanner and motion together, in mm."""
        return float(FWHM_PER_SIGMA * self.size * np.exp(self.shape.log_blur))


class _Trial(NamedTuple):
    box: Box
    vector: np.ndarray
    cost: float = np.inf


def fit_ellipsoids(scene: Scene, *, centred: bool = False, hasty: bool = False) -> Ellipsoids:
    """The left ventricle within a few radii of the scene's origin, or about there if it is `centred`.

    A `hasty` fit tells whether there is a heart, but may miss the outline of a sick or fasted one.
    """
    trials = [_Trial(box, box.expected) for box in search_poses(scene.box(), centred=centred)]
    rough = _best(trials, _HASTY if hasty else _WIDE)
    scene, trials = _closer(_followed(scene, rough), rough)
    best = _best(trials, _CLOSE)
    scene = _followed(scene, best)
    best = _improved(best._replace(box=best.box._replace(values=scene.box().values)), evaluations=30)
    return _heart(scene, best)


def _closer(scene: Scene, trial: _Trial) -> tuple[Scene, list[_Trial]]:
    """A scene that is cut to the ventricle of `trial`, in units nearer its size, and trials for it."""
    heart = _heart(scene, trial)
    old = heart.shape
    scale = float(np.exp(0.5 * (Shape().log_radius - old.log_radius)))  # of a length, from old to new units
    size, outer = scene.size / scale, heart.radius + heart.wall_thickness
    half_axes = heart.half_axes + 1.2 * heart.fwhm
    cell = half_axes[0] / (GRID / 2 - 1)
    window = BALL_WINDOW * ellipsoid_window(GRID, heart.axes, half_axes / cell)
    scene = scene._replace(
        origin=heart.centre, size=size, cell=cell / size, shifts=heart.shifts, window=window
    )

    box, liver = scene.box(), old.liver_centre - old.centre
    expected = model.as_shape(box.expected)._replace(
        liver_centre=liver * (scale + (1 - scale) * model.LIVER_RADIUS / np.linalg.norm(liver)),
        vein_end=scale * (old.vein_end - old.centre),
        vein_direction=old.vein_direction,
    )
    start = expected._replace(
        log_radius=old.log_radius + np.log(scale),
        log_length=old.log_length,
        log_wall=old.log_wall,
        log_blur=old.log_blur + np.log(scale),
    )
    poses = turned_poses(box._replace(expected=expected.vector()), heart.axes, outer / size)
    return scene, [_Trial(pose, start.vector()) for pose in poses]


def _improved(trial: _Trial, evaluations: int) -> _Trial:
    box, limits = jax.device_put(trial.box), trial.box.expected + np.outer((-3.5, 3.5), trial.box.spread)
    found = descend(partial(model.cost_and_gradient, box=box), trial.vector, 3 * STEP, evaluations, limits)
    return _Trial(trial.box, *found)


def _best(trials: list[_Trial], rounds: tuple[tuple[int, int], ...]) -> _Trial:
    for evaluations, kept in rounds:
        improved = in_threads(partial(_improved, evaluations=evaluations), trials)
        trials = sorted(improved, key=lambda trial: trial.cost)[:kept]
    return trials[0]


def _followed(scene: Scene, trial: _Trial) -> Scene:
    return follow(scene, model.explain(trial.vector, trial.box).basis, trial.box.weights)


def _heart(scene: Scene, trial: _Trial) -> Ellipsoids:
    found, steps = model.explain(trial.vector, trial.box), STEP / 3
    # The Gauss-Newton covariance, by finite differences.
    whiten = np.linalg.inv(np.linalg.cholesky(found.misfit @ found.misfit.T + np.eye(len(found.misfit))))
    jacobian = np.array([
        np.append(EVIDENCE**0.5 * whiten @ (near.misfit - found.misfit), near.priors - found.priors)
        for near in (model.explain(trial.vector + step, trial.box) for step in np.diag(steps))
    ]) / steps[:, None]  # fmt: skip
    mean = np.average(scene.shifts, axis=0, weights=scene.image.frames.duration)
    origin, shifts, covariance = (
        scene.origin + mean,
        scene.shifts - mean,
        np.linalg.inv(jacobian @ jacobian.T),
    )
    return Ellipsoids(origin, scene.size, trial.vector, covariance, found.axes, found.activity, shifts)
