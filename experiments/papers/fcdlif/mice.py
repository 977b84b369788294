"""The mice's cropped images by tracer, and the models that are cross-validated on the commonest tracer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from experiments.papers.command import Request
from experiments.papers.validation import Validation, for_model, population_like, validate
from petif_jax import training
from petif_jax.cli.messages import complain
from petif_jax.scan import Image
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.images import simulate_image
from petif_jax.training.domain import mismatch

FCDLIF, BASELINE, POPULATION = "FC-DLIF", "baseline", "population"
VOLUME = "injected_volume"  # the study's column
_VOXELS = 715  # of each scan; 70 scans give the paper's 50,000
_AIR = 0.1  # of the activity that a twentieth of the voxels exceed


class Mice(NamedTuple):
    main: training.Dataset
    others: dict[str, training.Dataset]  # by tracer
    voxels: dict[str, np.ndarray]  # by scan: (voxels, frames) in SUV, from the image as it was read


def read_mice(request: Request) -> Mice:
    """Holds one whole image at a time. The baseline needs every scan to have the first one's frames."""
    if request.study:
        examples = training.study_examples(request.study, species=request.species, warn=complain)
    else:
        examples = _simulated(
            request.settings["mice"], request.settings["shape"], request.settings.get("imaging", {})
        )
    config = training.configure("dlif-baseline", **request.settings["network"])
    cohorts: list[training.Dataset] = []
    voxels, rng = {}, np.random.default_rng(0)
    for example in tqdm(examples, desc="reading", unit="scan", delay=2, mininterval=1, disable=None):
        like = cohorts[0].network.domain if cohorts else None
        one = training.prepare([example], config, species=request.species, like=like)
        assert isinstance(example.scan, Image)
        voxels[example.name] = body_voxels(rng, example.scan) * one.items[0].factor
        for index, cohort in enumerate(cohorts):
            if not mismatch(cohort.network.domain, example.scan, request.species):
                cohorts[index] = replace(cohort, items=cohort.items + one.items)
                break
        else:
            cohorts.append(one)
    main, *others = sorted(cohorts, key=lambda cohort: -len(cohort.items))
    return Mice(main, {cohort.network.domain.tracer: cohort for cohort in others}, voxels)


def body_voxels(rng: np.random.Generator, image: Image) -> np.ndarray:
    """The curves of random voxels that hold more than air."""
    total = np.nan_to_num(image.data @ image.frames.duration.astype(np.float32), posinf=0, neginf=0)
    inside = np.argwhere(total > _AIR * np.quantile(total, 0.95))
    return image.data[tuple(rng.permutation(inside)[:_VOXELS].T)]


def train_models(mice: Mice, request: Request) -> dict[str, Validation]:
    """All three share their splits."""
    fcdlif = training.configure("fcdlif", **request.settings["network"], **request.settings["augmentation"])
    configs = {POPULATION: population_like(fcdlif), FCDLIF: fcdlif, BASELINE: mice.main.network.config}
    return {
        name: validate(
            for_model(mice.main, config), request.folder(config.model), overwrite=request.overwrite
        )
        for name, config in configs.items()
    }


def _simulated(
    counts: Mapping[str, int], shape: Sequence[int], imaging: Mapping[str, Any]
) -> Iterator[training.Example]:
    for cohort, (tracer, count) in enumerate(counts.items()):
        for index, animal in enumerate(draw_animals(np.random.default_rng(cohort), "mouse", count)):
            made = simulate_image(
                np.random.default_rng([cohort, index + 1]), animal, tracer=tracer, shape=shape, **imaging
            )
            name, blood = f"{tracer}-{animal.scan}", made.physiology.frame_means("blood", made.scan.frames)
            groups = {"strain": animal.strain, VOLUME: f"{made.injected_volume:.0f}"}
            yield training.Example(name, name, made.scan, blood, "simulated", groups)
