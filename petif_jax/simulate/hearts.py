"""Hearts as they really are: flattened, uneven, resting on the liver, and sometimes sick."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from petif_jax.errors import InputError
from petif_jax.simulate.anatomy import Anatomy

FORMS = ("ellipsoid", "deformed", "enclosed", "bent")
DISEASES = ("infarct", "hypertrophy", "dilatation", "hot-rv")
_WAVES = 12
_BORDER = 0.05  # radians, from an infarct's edge to its core


class Waves(NamedTuple):
    """A smooth random field with a variance of one."""

    numbers: np.ndarray  # (..., waves, 3), radians per mm
    phases: np.ndarray  # (..., waves, 1)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return (
            np.cos(np.float32(self.numbers) @ points + np.float32(self.phases)).sum(-2) * (2 / _WAVES) ** 0.5
        )


class Variant(NamedTuple):
    """How one heart departs from the regular one that `Anatomy` describes."""

    squeeze: np.ndarray  # (3, 3), from the body to the regular heart
    bumps: Waves  # three fields, one for each axis
    bend: np.ndarray  # of the long axis, per mm
    taper: float  # the narrowing towards the apex, per mm
    patches: Waves  # of higher and lower uptake
    unevenness: float = 0.0  # their SD
    infarct: float = 0.0  # its share of the wall
    infarct_direction: np.ndarray = np.zeros(3)
    scar_uptake: float = 1.0  # over the healthy wall's
    rv_uptake: float = 1.0


def draw_variant(
    rng: np.random.Generator, anatomy: Anatomy, form: str, disease: str | None, infarct: float | None = None
) -> tuple[Anatomy, Variant]:
    """A heart of one of `FORMS`, with one of `DISEASES` or none. `infarct` is a share of the wall."""
    if form not in FORMS or disease not in (*DISEASES, None):
        raise InputError(f"a heart is one of {', '.join(FORMS)}, and may have one of {', '.join(DISEASES)}")
    size, axes, free = anatomy.size, anatomy.heart_axes, form != "ellipsoid"
    across = Rotation.from_rotvec(rng.uniform(0, np.pi) * axes[0]).apply(axes)
    flat = rng.uniform(0.82, 0.97) if form in ("deformed", "bent") else 1.0
    bumps = Waves(rng.normal(0, 0.4 / size, (3, _WAVES, 3)), rng.uniform(0, 2 * np.pi, (3, _WAVES, 1)))
    variant = Variant(
        squeeze=across.T @ np.diag([1, flat, 1 / flat]) @ across,
        bumps=bumps._replace(numbers=bumps.numbers * free),
        bend=(form == "bent") * rng.uniform(0.04, 0.08) / size * across[rng.integers(1, 3)],
        taper=(form == "bent") * rng.uniform(0.04, 0.08) / size,
        patches=Waves(rng.normal(0, 0.4 / size, (_WAVES, 3)), rng.uniform(0, 2 * np.pi, (_WAVES, 1))),
        unevenness=free * rng.uniform(0.03, 0.12),
        rv_uptake=rng.uniform(0.4, 1.0) if free else 1.0,
    )
    if free:
        lift = np.array([rng.uniform(1.5, 3.5) * size, 0, 0])
        anatomy = anatomy._replace(
            organs=tuple(o._replace(centre=o.centre + lift * (o.tissue == "liver")) for o in anatomy.organs),
            cavity=anatomy.cavity * [rng.uniform(0.8, 1), 1, 1],
            eccentricity=rng.normal(0, 0.1, 3),
            sac_angle=rng.normal(0, 0.4) if form == "enclosed" else None,
        )
    if disease == "infarct":
        # The left coronary artery feeds the apex and the free wall; the septum is mostly spared.
        direction = rng.normal((-0.6, -0.6, 0), (0.5, 0.4, 0.7)) @ axes
        variant = variant._replace(
            infarct=rng.uniform(0.1, 0.5) if infarct is None else infarct,
            infarct_direction=direction / np.linalg.norm(direction),
            scar_uptake=rng.uniform(0.05, 0.3),
        )
    elif disease == "hypertrophy":
        anatomy = anatomy._replace(wall_thickness=anatomy.wall_thickness * rng.uniform(1.3, 1.6))
    elif disease == "dilatation":
        anatomy = anatomy._replace(
            cavity=anatomy.cavity * rng.uniform(1.2, 1.4) ** np.array([0.4, 1, 1]),
            wall_thickness=0.9 * anatomy.wall_thickness,
            shortening=0.4 * anatomy.shortening,
        )
    elif disease == "hot-rv":
        variant = variant._replace(rv_uptake=rng.uniform(1.5, 3))
    return anatomy, variant


def warped(anatomy: Anatomy, variant: Variant, points: np.ndarray) -> np.ndarray:
    """Where each of `points` lies in the regular anatomy. Far from the heart, nothing moves."""
    distance = np.linalg.norm(points, axis=0) / anatomy.size
    near = np.flatnonzero(distance < 14)
    local, long_axis = points[:, near], anatomy.heart_axes[0][:, None]
    along = np.clip(np.sum(long_axis * local, 0), -7 * anatomy.size, 7 * anatomy.size)
    moved = variant.squeeze @ local + 0.22 * anatomy.size * (
        variant.bumps(local) - variant.bumps(0 * local[:, :1])
    )
    moved += variant.bend[:, None] * along**2 - variant.taper * along * (local - long_axis * along)
    points = points.copy()
    points[:, near] += np.clip((14 - distance[near]) / 7, 0, 1) * (moved - local)
    return points


def relative_uptake(
    anatomy: Anatomy, variant: Variant, points: np.ndarray, wall: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The uptake at `points` of the regular anatomy, and how far each is scar. `wall` weights the points.

    The healthy wall's mean is one.
    """
    scar = np.zeros_like(wall)
    if variant.infarct:
        axes = anatomy.heart_axes
        rays = axes.T @ (axes @ points / (anatomy.cavity + anatomy.wall_thickness)[:, None])
        angle = np.arccos(variant.infarct_direction @ rays / (np.linalg.norm(rays, axis=0) + 1e-6))
        edge = np.quantile(angle, variant.infarct, weights=wall, method="inverted_cdf")
        scar = np.clip(0.5 + (edge - angle) / (2 * _BORDER), 0, 1)
    uptake = np.exp(variant.unevenness * variant.patches(points))
    uptake /= np.average(uptake, weights=wall * (1 - scar))
    return uptake * (1 - scar * (1 - variant.scar_uptake)), scar
