"""The shape of a virtual animal: which tissue lies where, averaged over the heartbeat.

Positions are in mm from the left ventricle's centre: towards the head, to the left, towards the belly.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation

from petif_jax.simulate.animals import Animal

TISSUES = (
    *("lv", "myocardium", "rv", "liver", "brain", "lung", "kidney", "bladder", "gut", "muscle", "rest"),
    *("glands", "arteries", "veins", "rv_wall"),
)
# Centre and half-axes in a 25 g mouse. A later organ covers an earlier one.
_ORGANS = (
    ("rest", (24, 0, -2), (16, 8, 7.5)),
    ("muscle", (-3, 0, -2.5), (23, 11.5, 10.5)),
    ("muscle", (-28, 0, -2.5), (26, 12.5, 10.5)),
    ("brain", (24, 0, -4.5), (7, 5, 3)),
    ("glands", (33, 3, -3), (1.8, 1.5, 1.5)),  # Harderian
    ("glands", (33, -3, -3), (1.8, 1.5, 1.5)),
    ("glands", (8, 0, -9.5), (3, 4, 1.3)),  # brown fat
    ("lung", (-0.5, 4, -3), (8.5, 4.8, 5.8)),
    ("lung", (-0.5, -4, -3), (8.5, 4.8, 5.8)),
    ("gut", (-27, 0, 1.5), (11, 8.5, 5)),
    ("kidney", (-24, 5.5, -6.5), (5, 3, 2.7)),
    ("kidney", (-21, -5.5, -6.5), (5, 3, 2.7)),
    ("liver", (-10.5, -0.5, -1.5), (5.5, 9.5, 7)),
    ("bladder", (-41, 0, 2), (4, 3.6, 3.6)),
    ("arteries", (-17, 1, -6.5), (28, 0.7, 0.7)),
    ("veins", (-24, -2.5, -3.5), (30, 0.85, 0.85)),
)
_CONTRACTION = (0.0, 0.15, 0.6, 1.0)  # in each quarter of a beat
_BASE = 0.6  # the ventricle is open beyond this share of its long half-axis
_APEX = 0.7  # the wall's thickness at the apex over that at the side


class Solid(NamedTuple):
    """An ellipsoid, cut off at `cut` mm along its first axis, and to what lies `within` another."""

    tissue: str
    centre: np.ndarray
    half_axes: np.ndarray
    axes: np.ndarray = np.eye(3)  # rows
    cut: float = np.inf
    within: "Solid | None" = None


class Anatomy(NamedTuple):
    size: float  # length over that of a 25 g mouse
    organs: tuple[Solid, ...]
    cavity: np.ndarray  # half-axes in diastole, the long one first
    wall_thickness: float  # in diastole
    shortening: np.ndarray  # of each half-axis in systole
    heart_axes: np.ndarray  # rows: apex to base, towards the right ventricle, and the third
    eccentricity: np.ndarray = np.zeros(3)  # of the cavity in its wall, in thicknesses along those axes
    sac_angle: float | None = None  # radians about the long axis; see `_enclosed_heart`


def draw_anatomy(rng: np.random.Generator, animal: Animal, *, wall_scale: float = 1.0) -> Anatomy:
    mass = animal.weight / 25
    size = mass ** (1 / 3)
    organs = tuple(
        Solid(
            tissue, size * (centre + rng.normal(0, 0.35, 3)), size * (half_axes * rng.lognormal(0, 0.05, 3))
        )
        for tissue, centre, half_axes in _ORGANS
    )
    cavity = mass**0.3 * rng.lognormal(0, 0.06) * (np.array([4.5, 1.75, 1.75]) * rng.lognormal(0, 0.05, 3))
    hypertrophy = 1.2 if animal.strain == "SHR" and animal.age >= 3 else 1.0
    wall = 0.85 * mass**0.24 * rng.lognormal(0, 0.1) * hypertrophy * wall_scale
    shortening = rng.uniform(0.26, 0.4) * np.array([0.35, 1, 1])
    # The apex points to the tail, the left and the belly; the right ventricle lies to the right and in front.
    turn = Rotation.from_euler("xyz", rng.normal((-25, 22, -30), (15, 8, 8)), degrees=True)
    return Anatomy(size, organs, cavity, float(wall), shortening, turn.apply(np.diag([1.0, -1, -1])))


def tissue_shares(anatomy: Anatomy, points: np.ndarray, spacing: float) -> np.ndarray:
    """The share of each of `TISSUES` in cells `spacing` mm wide around `points`: (tissues, points)."""
    shares = np.zeros((len(TISSUES), points.shape[1]), np.float32)
    for organ in anatomy.organs:
        _paint(shares, organ, points, spacing)
    reach = 1.6 * anatomy.cavity[0] + 2 * anatomy.wall_thickness + spacing
    near = np.flatnonzero(np.einsum("ij,ij->j", points, points) < reach**2)
    beating = anatomy.sac_angle is None
    phases = [_heart(anatomy, step) for step in _CONTRACTION] if beating else [_enclosed_heart(anatomy)]
    beat = np.repeat(shares[None, :, near], len(phases), axis=0)
    for phase, parts in zip(beat, phases, strict=True):
        for part in parts:
            _paint(phase, part, points[:, near], spacing)
    shares[:, near] = beat.mean(axis=0)
    return shares


def _heart(anatomy: Anatomy, contraction: float) -> Iterator[Solid]:
    def muscle(cavity: np.ndarray, wall: float) -> float:
        return np.prod(cavity + wall * taper) - np.prod(cavity)

    taper, axes, relaxed = np.array([_APEX, 1, 1]), anatomy.heart_axes, anatomy.cavity
    cavity = relaxed * (1 - contraction * anatomy.shortening)
    # Muscle keeps its volume, so the wall thickens as the cavity shrinks.
    volume = muscle(relaxed, anatomy.wall_thickness)
    wall = brentq(lambda wall: muscle(cavity, wall) - volume, 0, 5 * anatomy.wall_thickness)
    base, radius = _BASE * cavity[0], relaxed[1]
    right = np.array([0.85 * cavity[0], 0.55 * cavity[1] + 0.5 * radius, 1.1 * cavity[2] + 0.5 * wall])
    beside = np.array([0.15 * cavity[0], 0.85 * (cavity[1] + wall), 0]) @ axes
    yield Solid("rv_wall", beside, right + 0.3 * wall, axes, 0.8 * base)
    yield Solid("rv", beside, right, axes)
    yield Solid(
        "rv", np.array([base + 0.5 * radius, 1.3 * radius, -0.5 * radius]) @ axes, 0.7 * relaxed[[1] * 3]
    )
    yield Solid("arteries", np.array([base + 0.6 * radius, 0, 0]) @ axes, 0.75 * relaxed[[1] * 3])  # atrium
    yield Solid("myocardium", np.zeros(3), cavity + wall * taper, axes, base)
    yield Solid("lv", wall * anatomy.eccentricity @ axes, cavity, axes)
    for side in (-0.65, 0.65):  # papillary muscles
        foot = (np.array([-0.15, -0.6, side]) * cavity) @ axes
        yield Solid("myocardium", foot, np.array([0.4, 0.22, 0.22]) * relaxed, axes)


def _enclosed_heart(anatomy: Anatomy) -> Iterator[Solid]:
    """A still heart as atlases give it: one flat, closed sac, which a curved septum divides."""
    axes, wall, (length, radius, _) = anatomy.heart_axes, anatomy.wall_thickness, anatomy.cavity
    turned = Rotation.from_rotvec((anatomy.sac_angle or 0) * axes[0]).apply(axes)
    outer = np.array([1.1 * length, 1.7 * radius, 1.1 * radius]) + wall
    sac = Solid("rv_wall", 0.6 * radius * axes[1], outer, turned)
    left = Solid(
        "myocardium", -0.9 * radius * axes[1], np.array([2 * length, 1.8 * radius, 2 * radius]), axes
    )
    yield sac
    yield sac._replace(tissue="rv", half_axes=outer - 0.5 * wall)
    yield left._replace(half_axes=left.half_axes + wall, within=sac)
    inner = sac._replace(centre=sac.centre + wall * anatomy.eccentricity @ axes, half_axes=outer - wall)
    yield left._replace(tissue="lv", within=inner)


def _paint(shares: np.ndarray, solid: Solid, points: np.ndarray, spacing: float) -> None:
    """Lays `solid` over `shares`."""
    reach = solid.half_axes.max() + spacing
    near = np.flatnonzero(np.abs(points[0] - np.float32(solid.centre[0])) < reach)
    cover = _cover(solid, points[:, near], spacing)
    near, cover = near[cover > 0], cover[cover > 0]
    shares[:, near] *= 1 - cover
    shares[TISSUES.index(solid.tissue), near] += cover


def _cover(solid: Solid, points: np.ndarray, spacing: float) -> np.ndarray:
    """The edge fades over one cell, so that thin walls keep their volume."""
    offset = solid.axes.astype(np.float32) @ (points - solid.centre.astype(np.float32)[:, None])
    half_axes = solid.half_axes.astype(np.float32)[:, None]
    level = np.linalg.norm(offset / half_axes, axis=0) + 1e-6
    depth = (1 - level) * level / (np.linalg.norm(offset / half_axes**2, axis=0) + 1e-9)
    cover = np.clip(0.5 + depth / spacing, 0, 1) * np.clip(0.5 + (solid.cut - offset[0]) / spacing, 0, 1)
    return np.minimum(cover, _cover(solid.within, points, spacing)) if solid.within else cover
