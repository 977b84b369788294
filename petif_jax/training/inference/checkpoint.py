"""Checkpoints: `model.json` says what the model is and takes, and `weights/` holds its arrays."""

import json
import os
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from petif_jax import __version__
from petif_jax.errors import InputError, naming
from petif_jax.frames import checked_frames
from petif_jax.imaging.crop import Grid
from petif_jax.pretrained import locate
from petif_jax.training.config import Config
from petif_jax.training.domain import Domain
from petif_jax.training.inference.migration import migrate
from petif_jax.training.inference.prediction import TrainedModel
from petif_jax.training.inference.storage import read_arrays, write_arrays
from petif_jax.training.models import configure
from petif_jax.training.models.network import Network

FORMAT = 1
DESCRIPTION = "model.json"
_STATISTICS = "statistics:"  # no weight's name has a colon


def save(directory: Path, trained: TrainedModel) -> None:
    """Writes into a folder that holds no checkpoint yet. Each weight has a leading axis of runs."""
    weights = {name: np.stack([run[name] for run in trained.runs]) for name in trained.runs[0]}
    statistics = {_STATISTICS + name: array for name, array in trained.statistics.items()}
    write_arrays(directory / "weights", weights | statistics)
    fields = {
        "format": FORMAT,
        "version": __version__,
        **describe(trained.network),
        "targets": trained.targets,
    }
    (directory / DESCRIPTION).write_text(json.dumps(fields, indent=1) + "\n", encoding="utf-8")


def restore(directory: str | os.PathLike[str]) -> TrainedModel:
    """Opens what `petif train` wrote, one fold of a cross-validation, or a shipped model by its name."""
    directory = locate(directory)
    if not (directory / DESCRIPTION).is_file():
        hint = "; name one of its folds" if (directory / "fold_0").is_dir() else ""
        raise InputError(f"{directory}: holds no finished model ({DESCRIPTION} is missing){hint}")
    with naming(directory / DESCRIPTION):
        try:
            fields = json.loads((directory / DESCRIPTION).read_text(encoding="utf-8"))
            if fields["format"] != FORMAT:
                raise InputError(
                    f"has format {fields['format']}, and this release reads {FORMAT}; upgrade it"
                )
            network, targets = Network(_config(fields["config"]), _domain(fields)), dict(fields["targets"])
            shapes = {name: (network.config.runs, *shape) for name, shape in network.shapes.items()}
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"is damaged ({type(error).__name__}: {error})") from error
    arrays = read_arrays(directory / "weights")
    statistics = {
        n.removeprefix(_STATISTICS): arrays.pop(n) for n in list(arrays) if n.startswith(_STATISTICS)
    }
    if {name: array.shape for name, array in arrays.items()} != shapes:
        raise InputError(f"{directory}: its weights do not fit the model in {DESCRIPTION}")
    runs = tuple({name: array[run] for name, array in arrays.items()} for run in range(network.config.runs))
    return migrate(TrainedModel(network, runs, targets, statistics, directory))


def restore_once(directory: str | os.PathLike[str]) -> TrainedModel:
    """`restore`, which keeps the last model and its compiled code for a study's next scan."""
    description = locate(directory) / DESCRIPTION
    if not description.is_file():
        return restore(directory)
    status = description.stat()
    return _restore_version(description.parent, (status.st_ino, status.st_mtime_ns))


@lru_cache(maxsize=1)
def _restore_version(directory: Path, _version: tuple[int, int]) -> TrainedModel:
    return restore(directory)


def describe(network: Network) -> dict[str, Any]:
    domain = network.domain
    return {
        "config": asdict(network.config),
        "species": domain.species,
        "tracer": domain.tracer,
        "unit": domain.unit,
        "regions": domain.regions,
        "grid": domain.grid._asdict() if domain.grid else None,
        "frame_start": domain.frames.start.tolist(),
        "frame_end": domain.frames.end.tolist(),
    }


def _config(stored: dict[str, Any]) -> Config:
    settings = dict(stored)
    return configure(settings.pop("model"), **settings.pop("options"), **settings)


def _domain(fields: dict[str, Any]) -> Domain:
    frames = checked_frames(fields["frame_start"], fields["frame_end"])
    grid = fields["grid"] and Grid(tuple(fields["grid"]["shape"]), tuple(fields["grid"]["voxel_size"]))
    return Domain(fields["species"], fields["tracer"], fields["unit"], frames, tuple(fields["regions"]), grid)
