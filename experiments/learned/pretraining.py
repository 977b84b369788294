"""The simulated scans and the settings from which the shipped models are made."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from petif_jax import training
from petif_jax.frames import Frames
from petif_jax.pretrained import FOLDER
from petif_jax.simulate.animals import Animal, draw_animals
from petif_jax.simulate.curves import SimulatedCurves
from petif_jax.simulate.hearts import DISEASES, FORMS
from petif_jax.simulate.images import SimulatedImage, simulate_image
from petif_jax.simulate.labs import Lab, draw_lab, scan_in_lab
from petif_jax.simulate.scanner import RECONSTRUCTIONS
from petif_jax.training.config import Config
from petif_jax.training.data.examples import Example
from petif_jax.training.data.folds import Split
from petif_jax.training.optimise.statistics import statistics_of

SUBJECTS = {"curvenet": 3000, "volumenet": 1000}
_LEFT_OUT = {"curvenet": 300, "volumenet": 100}
_FOR_THE_CHECK = 200  # usual animals, where none are simulated for training
_SETTINGS: dict[str, dict[str, Any]] = {
    "curvenet": {"epochs": 120, "batch_size": 32, "runs": 5, "validation": 0.035},
    "volumenet": {"epochs": 40, "batch_size": 8, "runs": 3, "validation": 0.1},
}
_SEED = 7
_MOST_FRAMES = 48
_IN_OTHER_LABS = 0.5  # the share of animals whose lab departs from the usual one
_TRAINING_SCANNERS, _LEFT_OUT_SCANNER = ("LabPET8", "Albira"), "microPET"
_SCANNER_SHARES = {"mouse": (0.75, 0.25), "rat": (0.5, 0.5)}
_WALLS = (0.7, 1.4)  # times the usual thickness
_MOST_MISSED = 0.2  # of the dose, left beside the vein


def pretraining_config(model: str = "curvenet") -> Config:
    return training.configure(model, width=64, learning_rate=5e-3, **_SETTINGS[model])


def pretrain(model: str, species: str, *, keep_weights: bool = False) -> training.TrainedModel:
    """With `keep_weights`, the shipped model gets a new interval and check, and is not trained."""
    config, images = pretraining_config(model), training.MODELS[model].takes == "image"
    usual = varied_examples(species, _FOR_THE_CHECK if keep_weights else SUBJECTS[model], images=images)
    both = training.prepare(
        chain(usual, left_out_examples(species, _LEFT_OUT[model], images=images)), config, species=species
    )
    seen, unseen = np.split(np.arange(len(both.items)), [-_LEFT_OUT[model]])
    if keep_weights:
        trained = training.restore(FOLDER / f"{model}-{species}")
    else:
        trained = training.train(replace(both, items=both.items[: len(seen)]))
    return replace(trained, statistics=statistics_of(trained, both, [Split(seen, unseen, unseen[:0])]))


def varied_examples(
    species: str, subjects: int, *, seed: int = _SEED, images: bool = False, tracer: str = "FDG"
) -> Iterator[Example]:
    """Animals of which every fourth has the species' usual frames, and the others a random schedule."""
    rng = np.random.default_rng([seed, 0, len(species)])
    for index, animal in enumerate(draw_animals(rng, species, subjects)):
        frames = draw_frames(rng) if index % 4 else None
        if images:
            yield as_example(
                simulate_image(rng, animal, tracer=tracer, frames=frames, **_draw_scanner(rng, animal))
            )
        else:
            lab = draw_lab(rng) if rng.random() < _IN_OTHER_LABS else Lab()
            lab = lab._replace(scanner=str(rng.choice(_TRAINING_SCANNERS, p=_SCANNER_SHARES[species])))
            yield as_example(scan_in_lab(rng, animal, lab, tracer=tracer, frames=frames))


def left_out_examples(species: str, subjects: int, *, images: bool = False) -> Iterator[Example]:
    """Kinds of animal and scanner that training leaves out. They set the interval and the stated error."""
    rng = np.random.default_rng([_SEED, 1, len(species)])
    for index, drawn in enumerate(draw_animals(rng, species, subjects)):
        animal = drawn._replace(scan=f"left-out {drawn.scan}", subject=f"left-out {drawn.subject}")
        frames = draw_frames(rng) if index % 4 else None
        if images:
            yield as_example(simulate_image(rng, animal, frames=frames, **draw_imaging(rng)))
        else:
            lab, missed = draw_lab(rng)._replace(scanner=_LEFT_OUT_SCANNER), rng.uniform(0, _MOST_MISSED)
            yield as_example(
                scan_in_lab(rng, animal, lab, missed, frames=frames, wall_scale=rng.choice(_WALLS))
            )


def as_example(made: SimulatedCurves | SimulatedImage) -> Example:
    blood = made.physiology.frame_means("blood", made.scan.frames)
    return Example(made.animal.scan, made.animal.subject, made.scan, blood, "simulated")


def draw_imaging(rng: np.random.Generator) -> dict[str, Any]:
    """For `simulate_image`: a free-form heart, in health or disease, under any reconstruction."""
    return {
        "form": rng.choice(FORMS[1:]),
        "disease": (None, None, *DISEASES)[rng.integers(2 + len(DISEASES))],
        "reconstruction": rng.choice(RECONSTRUCTIONS),
        "tail": rng.uniform(0, 0.2),
        "shape": (48, 24, 24),
    }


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
