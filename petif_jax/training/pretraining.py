"""The simulated scans and the settings from which the shipped models are made."""

from collections.abc import Iterator

import numpy as np

from petif_jax.frames import Frames
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.curves import simulate_curves
from petif_jax.training.config import Config
from petif_jax.training.examples import Example
from petif_jax.training.models import configure

SUBJECTS = 3000
_SEED = 7
_MOST_FRAMES = 48


def pretraining_config() -> Config:
    return configure(
        "curvenet", width=64, runs=3, epochs=60, batch_size=32, learning_rate=5e-3, validation=0.1
    )


def varied_examples(species: str, subjects: int = SUBJECTS, *, seed: int = _SEED) -> Iterator[Example]:
    """FDG animals, of which every fourth has the species' usual frames and the others a random schedule."""
    rng = np.random.default_rng([seed, 0, len(species)])
    for index, animal in enumerate(draw_animals(rng, species, subjects)):
        made = simulate_curves(rng, animal, frames=draw_frames(rng) if index % 4 else None)
        blood = made.physiology.frame_means("blood", made.scan.frames)
        yield Example(animal.scan, animal.subject, made.scan, blood, "simulated")


def draw_frames(rng: np.random.Generator) -> Frames:
    """A schedule as labs write them: frames of 2 to 15 s at the bolus, then longer ones, 30 to 90 min."""
    while True:
        baseline = [rng.uniform(20, 60)] if rng.random() < 0.3 else []
        lengths = [(2, 3, 4, 5, 6, 8, 10, 12, 15), (15, 20, 30, 60), (60, 120, 180), (180, 300, 400, 600)]
        spans = rng.uniform((50, 60, 0, 1500), (130, 300, 600, 4400))
        chosen = np.array([rng.choice(options) for options in lengths])
        edges = np.cumsum(
            [0, *baseline, *np.repeat(chosen, np.ceil(spans / chosen).astype(int))], dtype=float
        )
        if len(edges) <= _MOST_FRAMES + 1 and 1800 <= edges[-1] <= 5400:
            return Frames(edges[:-1], edges[1:])
