"""Region curves as a scanner would show them: mixed with their neighbours, drifting and noisy."""

from typing import NamedTuple

import numpy as np

from petif_jax.frames import Frames
from petif_jax.scan import Curves
from petif_jax.simulate.anatomy import draw_anatomy
from petif_jax.simulate.animals import SCANNERS, Animal, scan_fields
from petif_jax.simulate.heart_regions import Habit, draw_regions
from petif_jax.simulate.physiology import Course, Physiology, draw_physiology
from petif_jax.tracer import F18_HALF_LIFE

REGIONS = ("LV", "Myocardium", "Brain", "Liver")
_REGION_SIZE = np.array([1.0, 6.0, 20.0, 12.0])  # relative counts
_CREEP = 0.04  # the SD of the change in the LV's spill-over by the end of the scan
_FILLING = 0.02  # the typical SD of the slow change in the wall's share of either region


class SimulatedCurves(NamedTuple):
    animal: Animal
    scan: Curves
    physiology: Physiology
    mixing: dict[str, float]  # r_b, S_mb, r_m and S_bm, and the wall_thickness and fwhm [mm] behind them


def simulate_curves(
    rng: np.random.Generator,
    animal: Animal,
    *,
    tracer: str = "FDG",
    frames: Frames | None = None,
    wall_scale: float = 1.0,
    course: Course | None = None,
    habit: Habit | None = None,
) -> SimulatedCurves:
    """One scan's curves in SUV, on the species' usual frames unless others are given."""
    frames, scanner = frames or animal.frames, SCANNERS[animal.scanner]
    physiology = draw_physiology(rng, animal, frames, tracer=tracer, course=course)
    true = {name: physiology.frame_means(name, frames) for name in physiology.curves}
    anatomy, fwhm = draw_anatomy(rng, animal, wall_scale=wall_scale), rng.uniform(*scanner.fwhm)
    pool, wall = draw_regions(rng, anatomy, fwhm, habit)

    # The heart creeps against its regions. As it fills less, both regions see more wall and less blood.
    creep = np.clip(rng.normal(0, _CREEP) * frames.middle / frames.end[-1], -3 * _CREEP, 3 * _CREEP)
    filling, contrast = _draw_filling(rng, frames), true["myocardium"] - true["blood"]
    recovery = rng.uniform((0.75, 0.85), 1.0)
    clean = np.array([
        sum(share * true[name] for name, share in pool.items())
        + pool["myocardium"] * (creep + filling) * contrast,
        sum(share * true[name] for name, share in wall.items())
        + wall["myocardium"] * (filling * contrast - 0.5 * creep * true["myocardium"]),
        recovery[0] * true["brain"] + (1 - recovery[0]) * true["muscle"],
        recovery[1] * true["liver"] + (1 - recovery[1]) * true["lung"],
    ])  # fmt: skip

    values = counted(rng, clean, _REGION_SIZE, animal, frames)
    scan = Curves(frames=frames, regions=REGIONS, values=values, **scan_fields(animal, tracer))

    vb = physiology.rates["myocardium"][4]  # the wall's own vessels count as blood
    (r_b, s_mb), (s_bm, r_m) = (
        (seen["blood"] + vb * seen["myocardium"], (1 - vb) * seen["myocardium"]) for seen in (pool, wall)
    )
    mixing = {"r_b": r_b, "S_mb": s_mb, "r_m": r_m, "S_bm": s_bm}
    return SimulatedCurves(
        animal, scan, physiology, mixing | {"wall_thickness": anatomy.wall_thickness, "fwhm": fwhm}
    )


def counted(
    rng: np.random.Generator, clean: np.ndarray, sizes: np.ndarray, animal: Animal, frames: Frames
) -> np.ndarray:
    """`clean` (regions, frames) with the noise of regions of these relative `sizes`."""
    counts_per_suv = 40 * rng.lognormal(0, 0.6) * SCANNERS[animal.scanner].sensitivity * sizes[:, None]
    counts_per_suv = counts_per_suv * frames.duration / 5 * 0.5 ** (frames.middle / F18_HALF_LIFE)
    # Reconstruction and motion add noise that counts do not average out.
    return (
        rng.normal(1, 0.007, clean.shape)
        * rng.poisson(counts_per_suv * np.maximum(clean, 0))
        / counts_per_suv
    )


def _draw_filling(rng: np.random.Generator, frames: Frames) -> np.ndarray:
    """Waves of 30 to 120 minutes, as anaesthesia and warmth change the heart's rate; none on average."""
    periods, phases = rng.uniform(1800, 7200, (3, 1)), rng.uniform(0, 2 * np.pi, (3, 1))
    waves = np.sqrt(2 / 3) * np.sin(2 * np.pi * frames.middle / periods + phases).sum(0)
    return _FILLING * rng.lognormal(0, 0.5) * (waves - np.average(waves, weights=frames.duration))
