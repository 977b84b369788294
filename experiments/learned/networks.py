"""The new networks beside the papers', fine-tuning, and the check."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from experiments.learned.common import QUIET, SETTINGS, Places, encode_for, judge, left_out, scores
from petif_jax import training
from petif_jax.metrics import ki_error
from petif_jax.pretrained import SPECIES_OF
from petif_jax.scan import Curves
from petif_jax.simulate.physiology import TRACERS
from petif_jax.training.pretraining import varied_examples

_SEED = 2027  # seeds below 100 were used to choose settings and limits


def compare(places: Places, study: str) -> pd.DataFrame:
    """Every model of a study on the same folds. Ratios are the last model's MSE over each one's."""
    tables = {model: scores(places, study, model) for model in SETTINGS[study]}
    ours = list(tables)[-1]
    rows = {
        model: {
            "mean MSE": table["mse"].mean(),
            "median MSE": table["mse"].median(),
            "ratio of means": tables[ours]["mse"].mean() / table["mse"].mean(),
            "median ratio": (tables[ours]["mse"] / table["mse"]).median(),
            "Ki error": table["ki_error"].abs().median(),
        }
        for model, table in tables.items()
    }
    judged = pd.concat(judge(training.restore(fold), items) for fold, items in left_out(places, study, ours))
    rows[ours] |= judged[["refused", "covered"]].mean().to_dict()
    return pd.DataFrame(rows).T


def fine_tuning(places: Places, seed: int = _SEED) -> pd.DataFrame:
    """On rats given FDOPA, which pretraining never saw. Counts include the validation animals."""
    rats = list(training.simulated_examples("rat", 160, seed=seed, tracer="FDOPA"))
    shipped = training.restore("curvenet-rat")
    arms = {
        "population": (60, training.configure("population"), None),
        "ridge": (60, training.configure("ridge"), None),
        # At the published rate, 60 scans give too few steps to beat `population`.
        "lstm": (
            60,
            training.configure("lstm", epochs=100, batch_size=16, learning_rate=1e-3, patience=0),
            None,
        ),
        "curvenet from scratch": (10, training.configure("curvenet", **shipped.config.options, runs=3), None),
        "curvenet fine-tuned": (10, training.config_from_flags(None, {}, [], shipped), shipped),
    }
    rows = {}
    for name, (count, config, init) in arms.items():
        dataset = training.prepare(rats[:count], config, species="rat")
        folder = places.workdir / "tuning" / name.replace(" ", "_")
        rows[f"{name}, {count} rats"] = _errors(
            training.train(dataset, folder, init=init, execution=QUIET), rats[60:]
        )
    return pd.DataFrame(rows | {"curvenet-rat as shipped": _errors(shipped, rats[60:])}).T


def _errors(model: training.TrainedModel, examples: list[training.Example]) -> dict[str, float]:
    items = encode_for(model, examples)
    ki = [ki_error(model.curves(item.encoded).mean(0), item.blood, item.frames) for item in items]
    return judge(model, items).mean().to_dict() | {"Ki error": np.nanmedian(np.abs(ki))}


def check(places: Places) -> pd.DataFrame:
    """The share of new scans that each model refuses, with no tracer declared."""
    rows: dict[str, dict[str, float]] = {}
    for name, species in SPECIES_OF.items():
        models = {name: training.restore(name)}
        if species == "rat":
            scores(places, "rats", "curvenet")
            models["curvenet, 41 rats"] = training.restore(places.workdir / "rats/curvenet/fold_0")
        for kind, examples in _kinds(species):
            for label, model in models.items():
                judged = judge(model, encode_for(model, examples))
                rows.setdefault(label, {})[kind] = judged["refused"].mean()
                if kind in ("FDG", "other frames"):
                    rows[label] |= {f"{kind}, {n}": judged[n].mean() for n in ("covered", "MSE")}
    return pd.DataFrame(rows)


def check_images(places: Places) -> pd.DataFrame:
    scores(places, "images", "volumenet")
    model, rows = training.restore(places.workdir / "images/volumenet/fold_0"), {}
    for tracer in TRACERS:
        mice = training.simulated_examples(
            "mouse", 40, seed=_SEED, images=True, tracer=tracer, shape=(48, 24, 24)
        )
        rows[tracer] = judge(model, encode_for(model, mice)).mean()
    return pd.DataFrame(rows)


def _kinds(species: str) -> Iterator[tuple[str, list[training.Example]]]:
    # An animal's frames err together, so coverage needs many animals.
    usual = list(training.simulated_examples(species, 400, seed=_SEED))
    yield "FDG", usual
    for tracer in TRACERS[1:]:
        yield tracer, list(training.simulated_examples(species, 100, seed=_SEED, tracer=tracer))
    yield "other frames", list(varied_examples(species, 100, seed=_SEED))
    for factor in (2, 4):
        yield f"SUV x {factor}", [_scaled(example, factor) for example in usual[:100]]


def _scaled(example: training.Example, factor: float) -> training.Example:
    assert isinstance(example.scan, Curves)
    return example._replace(scan=replace(example.scan, values=factor * example.scan.values))
