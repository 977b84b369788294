"""The simulated scans and the settings from which the shipped models are made."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from petif_jax.frames import Frames
from petif_jax.simulate.animals import Animal, draw_animals
from petif_jax.simulate.curves import simulate_curves
from petif_jax.simulate.images import simulate_image
from petif_jax.training.config import Config
from petif_jax.training.data.examples import Example
from petif_jax.training.models import configure

SUBJECTS = {"curvenet": 3000, "volumenet": 1000}
_SETTINGS = {
    "curvenet": {"epochs": 60, "batch_size": 32},
    "volumenet": {"epochs": 40, "batch_size": 8},
}
_SEED = 7
_MOST_FRAMES = 48


def pretraining_config(model: str = "curvenet") -> Config:
    return configure(model, width=64, runs=3, learning_rate=5e-3, validation=0.1, **_SETTINGS[model])


def varied_examples(
    species: str, subjects: int, *, seed: int = _SEED, images: bool = False, tracer: str = "FDG"
) -> Iterator[Example]:
    """Animals of which every fourth has the species' usual frames, and the others a random schedule."""
    rng = np.random.default_rng([seed, 0, len(species)])
    for index, animal in enumerate(draw_animals(rng, species, subjects)):
        frames = draw_frames(rng) if index % 4 else None
        made = (
            simulate_image(rng, animal, tracer=tracer, frames=frames, **_draw_scanner(rng, animal))
            if images
            else simulate_curves(rng, animal, tracer=tracer, frames=frames)
        )
        blood = made.physiology.frame_means("blood", made.scan.frames)
        yield Example(animal.scan, animal.subject, made.scan, blood, "simulated")


def _draw_scanner(rng: np.random.Generator, animal: Animal) -> dict[str, Any]:
    """A field of view from the chest alone to the whole body, and any pose, blur, motion and noise."""
    size = (animal.weight / 25) ** (1 / 3)
    # Fine voxels take longer to simulate, and differ little once they are on the network's grid.
    voxel = size * (rng.uniform(0.75, 0.85) if rng.random() < 0.25 else rng.uniform(1.3, 1.65))
    field = size * np.array([rng.uniform(40, 105), *[rng.uniform(26, 32)] * 2])
    return {
        "shape": np.ceil(field / voxel).astype(int),
        "voxel_size": (voxel,) * 3,
        "fwhm": rng.uniform(0.8, 2.5),
        "tilt": 6.0,
        "any_orientation": rng.random() < 0.5,
        "motion": rng.uniform(0.1, 0.6),
        "noise": rng.lognormal(0, 0.4),
    }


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
