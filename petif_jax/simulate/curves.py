"""Region curves as a scanner would show them: mixed with their neighbours, drifting and noisy."""

from typing import NamedTuple

import numpy as np

from petif_jax.frames import Frames
from petif_jax.scan import Curves
from petif_jax.simulate.animals import Animal, scan_fields
from petif_jax.simulate.physiology import Physiology, draw_physiology
from petif_jax.tracer import F18_HALF_LIFE

REGIONS = ("LV", "Myocardium", "Brain", "Liver")
# Relative counts: a region's size times the scanner's sensitivity.
_REGION_SIZE = np.array([1.0, 6.0, 20.0, 12.0])
_SENSITIVITY = {"LabPET8": 1.0, "microPET": 1.0, "Albira": 0.6}


class SimulatedCurves(NamedTuple):
    animal: Animal
    scan: Curves
    physiology: Physiology
    mixing: dict[str, float]  # r_b, S_mb, r_m, S_bm


def simulate_curves(
    rng: np.random.Generator, animal: Animal, *, tracer: str = "FDG", frames: Frames | None = None
) -> SimulatedCurves:
    """One scan's curves in SUV, on the species' usual frames unless others are given."""
    frames = frames or animal.frames
    physiology = draw_physiology(rng, animal, frames, tracer=tracer)
    true = {name: physiology.frame_means(name, frames) for name in physiology.curves}
    vb = physiology.rates["myocardium"][4]
    true["wall"] = (true["myocardium"] - vb * true["blood"]) / (1 - vb)

    pool, wall = _draw_pool(rng, animal), _draw_wall(rng, animal)
    # The heart creeps against its regions, which trades blood for wall.
    creep = np.clip(rng.normal(0, 0.04) * frames.middle / frames.end[-1], -0.12, 0.12)
    recovery = rng.uniform((0.75, 0.85), 1.0)
    clean = np.array([
        sum(share * true[name] for name, share in pool.items())
        + creep * pool["wall"] * (true["wall"] - true["blood"]),
        sum(share * true[name] for name, share in wall.items()) - 0.5 * creep * wall["wall"] * true["wall"],
        recovery[0] * true["brain"] + (1 - recovery[0]) * true["muscle"],
        recovery[1] * true["liver"] + (1 - recovery[1]) * true["lung"],
    ])  # fmt: skip

    counts_per_suv = 40 * rng.lognormal(0, 0.6) * _SENSITIVITY[animal.scanner] * _REGION_SIZE[:, None]
    counts_per_suv = counts_per_suv * frames.duration / 5 * 0.5 ** (frames.middle / F18_HALF_LIFE)
    noisy = rng.poisson(counts_per_suv * np.maximum(clean, 0)) / counts_per_suv
    noisy *= 1 + rng.normal(
        0, 0.007, clean.shape
    )  # reconstruction and motion, which counts do not average out
    scan = Curves(frames=frames, regions=REGIONS, values=noisy, **scan_fields(animal, tracer))
    mixing = {"r_b": pool["blood"], "S_mb": pool["wall"], "r_m": wall["wall"], "S_bm": wall["blood"]}
    return SimulatedCurves(animal, scan, physiology, mixing)


def _draw_pool(rng: np.random.Generator, animal: Animal) -> dict[str, float]:
    """What the LV region sees. A small heart loses more of its blood to the wall around it."""
    smallness = rng.beta(*((1.6, 1.0) if animal.weight < 150 else (1.0, 1.6)))
    from_wall = 0.03 + 0.42 * smallness
    beyond = rng.uniform(0.015, 0.05 + 0.12 * smallness)
    blood = float(np.clip(1 - from_wall - beyond, 0.45, 0.95))
    outside = (1 - blood - from_wall) * rng.dirichlet((1.5, 1.0, 2.0))
    return {"blood": blood, "wall": from_wall, **dict(zip(("rv", "liver", "lung"), outside, strict=True))}


def _draw_wall(rng: np.random.Generator, animal: Animal) -> dict[str, float]:
    """What the myocardial region sees: the cavity and its own vessels inside, other organs outside."""
    wall = rng.uniform(0.3, 0.7) if animal.species == "mouse" else rng.uniform(0.45, 0.85)
    blood = (1 - wall) * rng.uniform(0.4, 0.85)
    outside = (1 - wall - blood) * rng.dirichlet((1.5, 1.0, 3.0, 1.0))
    return {
        "wall": wall,
        "blood": blood,
        **dict(zip(("rv", "liver", "lung", "muscle"), outside, strict=True)),
    }
