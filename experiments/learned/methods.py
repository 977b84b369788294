"""Every input method through `quantify`, on the same scans."""

import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments import accuracy
from experiments.learned.common import QUIET, SETTINGS, Places, left_out
from petif_jax import io, training
from petif_jax.errors import InputError
from petif_jax.quantify import quantify
from petif_jax.scan import Blood, Scan
from petif_jax.training.examples import blood_on_frames

_FITTED = {"mcif": {}, "mcif-paper": {"method": "mcif-paper"}, "idif": {"method": "idif"}}
_ANIMALS, _SEED = 100, 2027
_COLUMNS = [
    "MSE",
    "Ki_patlak error",
    "Ki_patlak covered",
    "Ki_corrected error",
    "Ki_corrected covered",
    "refused",
]


def simulated(places: Places, species: str) -> pd.DataFrame:
    """The myocardium's Ki. A refused scan counts as an infinite error and as not covered."""
    animals, rows = accuracy.simulate(species, _ANIMALS, _SEED), {}
    for name, settings in _arms(places, species).items():
        arm = partial(lambda settings, scan, _: {"scan": scan, **settings}, settings)
        accuracy.score(arm, animals[:1])  # compiles
        start = time.process_time()
        row = accuracy.score(arm, animals)
        rows[name] = {n: row[n] for n in _COLUMNS} | {"CPU s": (time.process_time() - start) / _ANIMALS}
    return pd.DataFrame(rows).T


def real_mouse(places: Places) -> pd.DataFrame:
    assert places.data
    scan = io.read_scan(places.data / "mouse-m3/VOIdata_M3.voistat")
    blood = io.read_blood(places.data / "mouse-m3/AIF_shift_SUV_M3.txt", scan)
    arms = _arms(places, "mouse").items()
    return pd.DataFrame({name: _against(scan, blood, "mouse", "Myocardium", **own) for name, own in arms}).T


def people(places: Places) -> pd.DataFrame:
    """The brain's Ki against that from the aorta, each person by the fold that left them out."""
    assert places.data
    pairs = {}
    for entry in io.read_study(places.data / "human-fdg/study.csv"):
        scan = io.read_scan(entry.path)
        pairs[entry.scan] = scan, io.read_blood(entry.options["blood"], scan)
    score = partial(_against, species="human", region="Brain")
    rows = {"idif": [score(*pair, method="idif", organs={"lv": "Heart"}) for pair in pairs.values()]}
    for model in SETTINGS["people"]:
        folds = left_out(places, "people", model)
        rows[model] = [score(*pairs[item.name], checkpoint=fold) for fold, items in folds for item in items]
    tables = {name: pd.DataFrame(own) for name, own in rows.items()}
    return pd.DataFrame({
        name: {"MSE": table["MSE"].median(), "Ki error": table["Ki error"].abs().median()}
        | table[["covered", "refused"]].mean().to_dict()
        for name, table in tables.items()
    }).T  # fmt: skip


def _against(scan: Scan, blood: Blood, species: str, region: str, **settings: Any) -> dict[str, float]:
    try:
        result = quantify(scan, blood=blood, species=species, **settings)
    except InputError:
        return {"MSE": np.nan, "Ki error": np.inf, "covered": 0, "refused": 1}
    assert result.comparison is not None
    row = result.comparison.set_index("region").loc[region]
    error = result.input_function["whole_blood"] - blood_on_frames(blood, scan, species)
    covered = float(row["Ki_patlak_low"] <= row["Ki_measured"] <= row["Ki_patlak_high"])
    return {"MSE": (error**2).mean(), "Ki error": row["error"], "covered": covered, "refused": 0}


def _arms(places: Places, species: str) -> dict[str, dict[str, Any]]:
    """The fitted methods, models trained on 70 simulated animals, and the shipped model."""
    arms: dict[str, dict[str, Any]] = dict(_FITTED)
    examples = list(training.simulated_examples(species, 70))
    for model in ("population", "ridge", "curvenet"):
        folder = places.workdir / f"70_{species}" / model
        training.train(
            training.prepare(examples, training.configure(model), species=species), folder, execution=QUIET
        )
        arms[model] = {"checkpoint": folder}
    return arms | {"shipped curvenet": {"checkpoint": Path(f"curvenet-{species}")}}
