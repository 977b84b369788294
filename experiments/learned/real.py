"""Models on the one real mouse, and cross-validated on real people."""

from functools import partial
from typing import Any

import pandas as pd

from experiments.learned.common import QUIET, Places, judged, summary
from experiments.learned.methods import arms
from petif_jax import io, training
from petif_jax.errors import InputError
from petif_jax.quantify import quantify
from petif_jax.scan import Blood, Scan
from petif_jax.training.data.examples import blood_on_frames
from petif_jax.training.optimise.trainer import fold_directory, folds_of


def mouse(places: Places) -> pd.DataFrame:
    assert places.data
    scan = io.read_scan(places.data / "mouse-m3/VOIdata_M3.voistat")
    blood = io.read_blood(places.data / "mouse-m3/AIF_shift_SUV_M3.txt", scan)
    chosen = arms(places, "mouse").items()
    return pd.DataFrame({name: _against(scan, blood, "mouse", "Myocardium", **own) for name, own in chosen}).T


def people(places: Places) -> pd.DataFrame:
    """The brain's Ki against that from the aorta, each person by the fold that left them out."""
    assert places.data
    study, pairs = places.data / "human-fdg/study.csv", {}
    for entry in io.read_study(study):
        scan = io.read_scan(entry.path)
        pairs[entry.scan] = scan, io.read_blood(entry.options["blood"], scan)
    brain = partial(_against, species="human", region="Brain")
    rows = {"idif": [brain(*pair, method="idif", organs={"lv": "Heart"}) for pair in pairs.values()]}
    for model in ("population", "ridge", "lstm", "curvenet"):
        config, folder = (
            training.configure(model, regions="Heart,Liver,Brain"),
            places.workdir / "people" / model,
        )
        dataset = training.prepare(training.study_examples(study, species="human"), config, species="human")
        training.cross_validate(dataset, folder, execution=QUIET)
        rows[model] = [
            brain(*pairs[dataset.items[row].name], checkpoint=fold_directory(folder, fold))
            for fold, split in enumerate(folds_of(dataset))
            for row in split.test
        ]
    return pd.DataFrame({name: summary(own) for name, own in rows.items()}).T


def _against(scan: Scan, blood: Blood, species: str, region: str, **settings: Any) -> dict[str, float]:
    try:
        result = quantify(scan, blood=blood, species=species, **settings)
    except InputError:
        return {"refused": 1}
    assert result.comparison is not None
    row = result.comparison.set_index("region").loc[region]
    error = result.input_function["whole_blood"].to_numpy() - blood_on_frames(blood, scan, species)
    return judged(row, row["Ki_measured"], error)
