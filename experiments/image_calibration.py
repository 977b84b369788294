"""Fits the weights in imaging/heart/calibration.py again: python -m experiments.image_calibration

It prints the weights, and the errors that they leave over `Signs.errors`, which should be about one. The
defaults take about a quarter of an hour of one core.
"""

from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np
from absl import app, flags
from tqdm import tqdm

from experiments.image_accuracy import simulate, simulate_default
from petif_jax.imaging.extract import ImageRegions, extract_regions
from petif_jax.imaging.heart.calibration import WEIGHTS, Signs, signs
from petif_jax.pipeline.cache import cache_compilations
from petif_jax.simulate.images import SimulatedImage
from petif_jax.species import SPECIES

_ANIMALS = flags.DEFINE_integer("animals", 150, "How many scans to fit the weights to.")
_FIRST_PASS, _LATE = 90.0, 900.0  # seconds after the peak, and from the start
_RIDGE = 2.0  # on standardised terms


def remaining_errors(simulated: SimulatedImage, regions: ImageRegions) -> tuple[Signs, np.ndarray]:
    """A scan's signs, and what must be added to log r_b, log r_m and S_mb / r_m to make them true."""
    frames, physiology = simulated.scan.frames, simulated.physiology
    assert regions.mixing and regions.heart
    found, (pool, myocardium) = regions.mixing.mean, regions.cleared.values[:2]
    blood, vb = physiology.frame_means("blood", frames), physiology.rates["myocardium"][4]
    wall = (physiology.frame_means("myocardium", frames) - vb * blood) / (1 - vb)
    wall *= simulated.wall.mean(simulated.wall.uptake)
    early = frames.duration * (frames.middle < frames.middle[blood.argmax()] + _FIRST_PASS)
    late = frames.duration * (frames.middle > _LATE)
    r_b = (pool - found["S_mb"] * wall) @ early / (blood @ early)
    seen = (myocardium - found["S_bm"] * blood) @ late
    logs = np.log([r_b / found["r_b"], seen / (wall @ late) / found["r_m"]])
    return signs(regions.heart), np.append(logs, (pool - r_b * blood) @ late / seen - found["spill_ratio"])


def scans() -> Iterator[SimulatedImage]:
    """Healthy, infarcted and Gaussian in turn. Bent hearts and the blur with a tail are kept for testing."""
    for index in (index for index in count() if index % 5 in (1, 2, 4) and index % 20 != 1):
        yield simulate(1, index)[0]
        yield simulate(2, index, 0.1 + index % 7 / 15)[0]
        yield simulate_default(1, index)[0]


def main(_: Sequence[str]) -> None:
    cache_compilations()
    found = [
        remaining_errors(each, extract_regions(each.scan, SPECIES[each.animal.species]))
        for each in tqdm(islice(scans(), _ANIMALS.value), disable=None)
    ]
    terms, spreads = np.array([seen.terms for seen, _ in found]), np.array([seen.errors for seen, _ in found])
    errors = np.array([error for _, error in found]) + terms @ WEIGHTS.T
    for name, error, spread in zip(("r_b", "r_m", "S_mb / r_m"), errors.T, spreads.T, strict=True):
        weighted = terms.T * spread**-2 / np.mean(spread**-2)
        weights = np.linalg.solve(weighted @ terms + _RIDGE * np.diag(terms.var(axis=0)), weighted @ error)
        print(f"{name}: {weights.round(3)}, leaving {np.std((error - terms @ weights) / spread):.2f}")


if __name__ == "__main__":
    app.run(main)
