"""The wall's 17 segments (Cerqueira 2002, for the American Heart Association), and defects in its uptake."""

from typing import NamedTuple

import numpy as np

from petif_jax.imaging.blur import cube
from petif_jax.imaging.heart.calibration import signs
from petif_jax.imaging.heart.form import FINE
from petif_jax.imaging.heart.ventricle import Heart

_AROUND = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
NAMES = (
    *(f"{ring} {side}" for ring in ("basal", "mid") for side in _AROUND),
    *(f"apical {side}" for side in ("anterior", "septal", "inferior", "lateral")),
    "apex",
)
RINGS = np.array([0.13, 0.42, 0.71])  # of the wall's length from the apex: a cap, then three equal rings
_DEFECT = 0.7  # of the healthy wall's uptake; the blur leaves a scar's edge at about this level
_CORE = (0.55, 0.02)  # a defect has a core below that level, in that share of the wall; thin wall has none
_RAY_WIDTH = 0.1  # radians
_STANDS_OUT = 1.5  # the healthy wall's late activity over that of blood and surroundings


class WallMap(NamedTuple):
    """The wall as small cells."""

    height: np.ndarray  # from 0 at the apex to 1 at the base
    angle: np.ndarray  # radians, from the anterior wall towards the septum
    volume: np.ndarray
    uptake: np.ndarray  # over the wall's mean

    @property
    def segments(self) -> np.ndarray:
        """Each cell's segment, from 0 to 16."""
        sixth, quarter = (np.rint(self.angle / (2 * np.pi) * count).astype(int) % count for count in (6, 4))
        return np.choose(np.searchsorted(RINGS, self.height), [16, 12 + quarter, 6 + sixth, sixth])

    def by_segment(self, values: np.ndarray) -> np.ndarray:
        """The mean of `values` in each segment; NaN in one that has no wall."""
        total, volume = (np.bincount(self.segments, self.volume * each, len(NAMES)) for each in (values, 1))
        return total / np.where(volume > 0, volume, np.nan)

    @property
    def healthy_uptake(self) -> float:
        """The mean outside any defect."""
        high = np.quantile(self.uptake, 0.8, weights=self.volume, method="inverted_cdf")
        return float(np.average(self.uptake, weights=self.volume * (self.uptake > _DEFECT * high)))

    @property
    def defect(self) -> float:
        """The share of the wall's volume."""
        relative = self.uptake / self.healthy_uptake
        # Where the base is oblique, wall that is drawn past its end looks like scar.
        below_base = (relative < _CORE[0]) & (self.height < RINGS[-1])
        core, whole = (np.average(cells, weights=self.volume) for cells in (below_base, relative < _DEFECT))
        return float(whole * (core >= _CORE[1]))


def cardiac_axes(axes: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """Rows: to the base, the septum and the anterior wall. Only the affine tells left from right."""
    return np.array([*axes[:2], np.cross(*axes[:2]) * np.sign(np.linalg.det(affine[:3, :3]))])


def map_wall(points: np.ndarray, volume: np.ndarray, uptake: np.ndarray, axes: np.ndarray) -> WallMap:
    """`points`, shape (3, cells), are in any unit, and `axes` are `cardiac_axes`."""
    along, septal, anterior = axes @ (points - np.average(points, 1, volume)[:, None])
    apex, base = np.quantile(along, (0.002, 0.99), weights=volume, method="inverted_cdf")
    return WallMap(
        np.clip((along - apex) / (base - apex), 0, 1), np.arctan2(septal, anterior), volume, uptake
    )


def wall_map(heart: Heart, affine: np.ndarray) -> WallMap:
    inside = np.flatnonzero(heart.parts[1] > 0.05)
    volume, uptake = heart.parts[1].flat[inside], heart.uptake.flat[inside]
    points = cube(FINE)[:, inside]
    # No image resolves layers within the wall, so uptake is averaged along each ray from the cavity.
    rays = heart.axes @ (points - np.average(cube(FINE), 1, heart.parts[0].ravel())[:, None])
    rays[0] *= (heart.radius + heart.wall_thickness) / heart.half_length
    rays /= np.linalg.norm(rays, axis=0)
    near = volume * np.exp(np.maximum((rays.T @ rays - 1) / _RAY_WIDTH**2, -30))
    return map_wall(points, volume, near @ uptake / near.sum(axis=1), cardiac_axes(heart.axes, affine))


def stands_out(heart: Heart, wall: WallMap) -> bool:
    """Whether the wall keeps enough tracer for a defect to show."""
    return bool(np.exp(signs(heart).contrast) * wall.healthy_uptake > _STANDS_OUT)
