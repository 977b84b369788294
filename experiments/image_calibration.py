"""Fits the weights in imaging/heart/calibration.py again: python -m experiments.image_calibration

It prints the weights, and the errors that they leave. The defaults take about 20 minutes of one core.
"""

from collections.abc import Sequence

import numpy as np
from absl import app, flags
from tqdm import tqdm

from experiments.image_accuracy import simulate
from petif_jax.imaging.extract import extract_regions
from petif_jax.imaging.heart.calibration import WEIGHTS, signs
from petif_jax.pipeline.cache import cache_compilations
from petif_jax.simulate.images import SimulatedImage
from petif_jax.species import SPECIES

_ANIMALS = flags.DEFINE_integer("animals", 76, "How many scans to fit the weights to.")
_FIRST_PASS, _LATE = 90.0, 900.0  # seconds after the peak, and from the start
_RIDGE = 2.0  # on standardised terms


def remaining_errors(simulated: SimulatedImage) -> tuple[np.ndarray, np.ndarray]:
    """A scan's terms, and what must be added to log r_b, log r_m and S_mb / r_m to make them true."""
    frames, physiology = simulated.scan.frames, simulated.physiology
    regions = extract_regions(simulated.scan, SPECIES[simulated.animal.species])
    assert regions.mixing and regions.heart
    found, (pool, myocardium) = regions.mixing.mean, regions.cleared.values[:2]
    blood, vb = physiology.frame_means("blood", frames), physiology.rates["myocardium"][4]
    wall = (physiology.frame_means("myocardium", frames) - vb * blood) / (1 - vb)
    wall *= simulated.wall.mean(simulated.wall.uptake)
    early = frames.duration * (frames.middle < frames.middle[blood.argmax()] + _FIRST_PASS)
    late = frames.duration * (frames.middle > _LATE)
    r_b, seen = (
        (pool - found["S_mb"] * wall) @ early / (blood @ early),
        (myocardium - found["S_bm"] * blood) @ late,
    )
    logs = np.log([r_b / found["r_b"], seen / (wall @ late) / found["r_m"]])
    return signs(regions.heart).terms, np.append(
        logs, (pool - r_b * blood) @ late / seen - found["spill_ratio"]
    )


def main(_: Sequence[str]) -> None:
    cache_compilations()
    # The bent hearts and the blur with a tail are kept for testing.
    indices = [index for index in range(3 * _ANIMALS.value) if index % 5 in (1, 2, 4) and index % 20 != 1]
    scans = (simulate(1, index)[0] for index in tqdm(indices[: _ANIMALS.value], disable=None))
    terms, errors = map(np.array, zip(*map(remaining_errors, scans), strict=True))
    errors += terms @ WEIGHTS.T
    weights = np.linalg.solve(terms.T @ terms + _RIDGE * np.diag(terms.var(axis=0)), terms.T @ errors)
    print(weights.T.round(3), np.std(errors - terms @ weights, axis=0).round(3), sep="\n")


if __name__ == "__main__":
    app.run(main)
