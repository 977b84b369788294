"""Every input method through `quantify`, on the same scans."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from experiments.learned.common import (
    COARSE,
    SEED,
    SETTINGS,
    SMALL_STUDY_LSTM,
    Places,
    left_out,
    trained_once,
)
from petif_jax import io, training
from petif_jax.errors import InputError
from petif_jax.quantify import quantify
from petif_jax.quantify.inputs import estimate_input
from petif_jax.quantify.tables import fit_kinetics
from petif_jax.scan import Blood, Curves, Image, Scan
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.curves import simulate_curves
from petif_jax.simulate.images import simulate_image
from petif_jax.simulate.truth import true_blood, true_ki
from petif_jax.training.data.examples import blood_on_frames

_FITTED = {"mcif": {}, "mcif-paper": {"method": "mcif-paper"}, "idif": {"method": "idif"}}
_OF_CURVES = {"population": {}, "ridge": {}, "lstm": SMALL_STUDY_LSTM, "curvenet": {}}
_COARSE_DLIF = SETTINGS["images"]["fcdlif"]
_OF_IMAGES = {"fcdlif": _COARSE_DLIF, "dlif-baseline": _COARSE_DLIF, "volumenet": {}}
_ANIMALS, _TRAINING_ANIMALS = 300, 70


class Case(NamedTuple):
    """One simulated animal."""

    species: str
    curves: Curves
    image: Image | None
    blood: Blood
    frame_means: np.ndarray
    ki: dict[str, float]


def simulated(places: Places, species: str, *, images: bool = False) -> pd.DataFrame:
    """The myocardium's Ki. A model of images gives the input, and the animal's curves give the tissue."""
    animals, rows = list(cases(species, _ANIMALS, SEED, images=images)), {}
    chosen = arms(places, species, images=images) | ({} if images else {"measured": {"method": "measured"}})
    for name, settings in chosen.items():
        score(animals[:1], settings)  # compiles
        start = time.process_time()
        rows[name] = score(animals, settings) | {"CPU s": (time.process_time() - start) / _ANIMALS}
    return pd.DataFrame(rows).T


def cases(species: str, count: int, seed: int, *, images: bool = False) -> Iterator[Case]:
    for index, animal in enumerate(draw_animals(np.random.default_rng(seed), species, count)):
        # Both simulators draw the physiology first, so one seed gives them the same blood.
        stream = partial(np.random.default_rng, [seed, index + 1])
        _, scan, physiology, _ = simulate_curves(stream(), animal)
        image = simulate_image(stream(), animal, shape=COARSE).scan if images else None
        means = physiology.frame_means("blood", scan.frames)
        yield Case(species, scan, image, true_blood(physiology), means, true_ki(physiology, scan))


def score(animals: list[Case], settings: dict[str, Any]) -> dict[str, float]:
    return _summary([_against_truth(case, settings) for case in animals])


def _against_truth(case: Case, settings: dict[str, Any]) -> dict[str, float]:
    blood = case.blood if settings.get("method") == "measured" else None
    try:
        if case.image is None:
            fits = quantify(case.curves, species=case.species, blood=blood, **settings).fits
        else:
            seen = quantify(case.curves, species=case.species, method="idif").evidence
            seen = seen._replace(scan=case.image, settings=replace(seen.settings, method="mcif", **settings))
            fits = fit_kinetics(seen, estimate_input(seen))
    except InputError:
        return {"refused": 1}
    row = fits.table.set_index("region").loc["Myocardium"]
    found = {"refused": 0, "MSE": np.mean((fits.means.whole_blood[0] - case.frame_means) ** 2)}
    return found | _slope(row, "Ki_patlak", case.ki) | _slope(row, "Ki_corrected", case.ki)


def _slope(row: pd.Series, name: str, truth: dict[str, float]) -> dict[str, float]:
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    covered = float(low <= truth[name] <= high) if np.isfinite(low) else np.nan
    return {f"{name} error": row[name] / truth[name] - 1, f"{name} covered": covered}


def _summary(rows: list[dict[str, float]]) -> dict[str, float]:
    """A refused scan counts as an infinite error. Coverage is of the intervals that were given."""
    table = pd.DataFrame(rows)
    errors = table.filter(regex="MSE|error").abs().fillna(np.inf).median()
    return errors.to_dict() | table.filter(regex="covered|refused").mean().to_dict()


def real_mouse(places: Places) -> pd.DataFrame:
    assert places.data
    scan = io.read_scan(places.data / "mouse-m3/VOIdata_M3.voistat")
    blood = io.read_blood(places.data / "mouse-m3/AIF_shift_SUV_M3.txt", scan)
    chosen = arms(places, "mouse").items()
    return pd.DataFrame({name: _against(scan, blood, "mouse", "Myocardium", **own) for name, own in chosen}).T


def people(places: Places) -> pd.DataFrame:
    """The brain's Ki against that from the aorta, each person by the fold that left them out."""
    assert places.data
    pairs = {}
    for entry in io.read_study(places.data / "human-fdg/study.csv"):
        scan = io.read_scan(entry.path)
        pairs[entry.scan] = scan, io.read_blood(entry.options["blood"], scan)
    brain = partial(_against, species="human", region="Brain")
    rows = {"idif": [brain(*pair, method="idif", organs={"lv": "Heart"}) for pair in pairs.values()]}
    for model in SETTINGS["people"]:
        folds = left_out(places, "people", model)
        rows[model] = [brain(*pairs[item.name], checkpoint=fold) for fold, items in folds for item in items]
    return pd.DataFrame({name: _summary(own) for name, own in rows.items()}).T


def _against(scan: Scan, blood: Blood, species: str, region: str, **settings: Any) -> dict[str, float]:
    try:
        result = quantify(scan, blood=blood, species=species, **settings)
    except InputError:
        return {"refused": 1}
    assert result.comparison is not None
    row = result.comparison.set_index("region").loc[region]
    error = result.input_function["whole_blood"] - blood_on_frames(blood, scan, species)
    return {"refused": 0, "MSE": (error**2).mean()} | _slope(
        row, "Ki_patlak", {"Ki_patlak": row["Ki_measured"]}
    )


def arms(places: Places, species: str, *, images: bool = False) -> dict[str, dict[str, Any]]:
    """The fitted methods, models trained on 70 simulated animals, and the shipped model."""
    chosen: dict[str, dict[str, Any]] = {} if images else dict(_FITTED)
    scanner: dict[str, Any] = {"images": True, "shape": COARSE} if images else {}
    for model, settings in (_OF_IMAGES if images else _OF_CURVES).items():
        examples = training.simulated_examples(species, _TRAINING_ANIMALS, seed=SEED + 1, **scanner)
        folder, config = places.workdir / f"70_{species}" / model, training.configure(model, **settings)
        chosen[model] = {"checkpoint": trained_once(folder, examples, config, species)}
    shipped = f"{'volumenet' if images else 'curvenet'}-{species}"
    return chosen | {shipped: {"checkpoint": Path(shipped)}}
