"""Every model, trained on the same 70 simulated animals and tested on the same new ones."""

from pathlib import Path
from typing import Any

import pandas as pd

from experiments.learned.common import SEED, Places, cases, fitted_arms, score, trained_once
from experiments.papers import fcdlif
from experiments.papers.command import read_sizes
from petif_jax import training

_TRAINING_ANIMALS, _NEW_ANIMALS, _NEW_IMAGES = 70, 500, 60
# With 70 scans, the published rate gives too few steps to beat `population`.
_LSTM = {"epochs": 100, "batch_size": 16, "learning_rate": 1e-3, "patience": 0}
_OF_CURVES: dict[str, dict[str, Any]] = {"population": {}, "ridge": {}, "lstm": _LSTM, "curvenet": {}}
_FEW_EPOCHS = 40


def on_curves(places: Places, species: str) -> pd.DataFrame:
    animals = list(cases(species, _NEW_ANIMALS, SEED))
    return pd.DataFrame({name: score(animals, **own) for name, own in arms(places, species).items()}).T


def arms(places: Places, species: str) -> dict[str, dict[str, Any]]:
    """Each method's arguments for `quantify`."""
    animals = list(cases(species, _TRAINING_ANIMALS, SEED + 1))
    examples = [case.example for case in animals]
    folder, shipped = places.workdir / f"70_{species}", f"curvenet-{species}"
    models = {
        model: trained_once(folder / model, examples, training.configure(model, **settings), species)
        for model, settings in _OF_CURVES.items()
    }
    tuning = training.configure_tuning(training.restore(shipped))
    models["fine-tuned"] = trained_once(folder / "fine-tuned", examples, tuning, species, shipped)
    alone = {name: {"checkpoint": own} for name, own in (models | {shipped: Path(shipped)}).items()}
    return alone | fitted_arms(animals, models["fine-tuned"])


def shipped_on_images(places: Places) -> pd.DataFrame:
    rows = {
        species: score(
            cases(species, _NEW_IMAGES, SEED, images=True), checkpoint=Path(f"volumenet-{species}")
        )
        for species in ("mouse", "rat")
    }
    return pd.DataFrame(rows).T


def grids(places: Places) -> pd.DataFrame:
    """One short run of FC-DLIF at the size `medium`, and with other voxels or no noise."""
    medium = read_sizes(fcdlif.PAPER)["medium"]
    fine = training.configure("fcdlif", **medium["network"], **medium["augmentation"]).changed(
        epochs=_FEW_EPOCHS
    )
    coarse = fine.changed(grid=[size // 2 for size in fine.options["grid"]], voxel=2 * fine.options["voxel"])
    configs = {
        "population": training.configure("population", validation=fine.validation),
        "medium": fine,
        "coarse": coarse,
        "coarse, no noise": coarse.changed(noise=False),
    }
    examples = [case.example for case in cases("mouse", _TRAINING_ANIMALS, SEED + 1, images=True)]
    animals, rows = list(cases("mouse", _NEW_IMAGES, SEED, images=True)), {}
    for name, config in configs.items():
        folder = trained_once(places.workdir / "grids" / name, examples, config, "mouse")
        rows[name] = score(animals, checkpoint=folder, insist=True)
    return pd.DataFrame(rows).T
