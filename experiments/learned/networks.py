"""The new networks beside the papers', and fine-tuning."""

from itertools import product

import numpy as np
import pandas as pd

from experiments.learned.common import (
    SEED,
    SETTINGS,
    SMALL_STUDY_LSTM,
    Places,
    encode_for,
    judge,
    left_out,
    scores,
    trained_once,
)
from petif_jax import training
from petif_jax.findings import has
from petif_jax.findings.learned import Learned
from petif_jax.metrics import ki_error

_LABS = 4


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


def fine_tuning(places: Places) -> pd.DataFrame:
    """On rats given FDOPA, which pretraining never saw. Counts include the validation animals."""
    rats = list(training.simulated_examples("rat", 160, seed=SEED, tracer="FDOPA"))
    shipped = training.restore("curvenet-rat")
    arms = {
        "population": (60, training.configure("population"), None),
        "ridge": (60, training.configure("ridge"), None),
        "lstm": (60, training.configure("lstm", **SMALL_STUDY_LSTM), None),
        "curvenet from scratch": (10, training.configure("curvenet", **shipped.config.options, runs=3), None),
        "curvenet fine-tuned": (10, training.configure_tuning(shipped), "curvenet-rat"),
    }
    rows = {}
    for name, (count, config, init) in arms.items():
        folder = places.workdir / "tuning" / name.replace(" ", "_")
        model = training.restore(trained_once(folder, rats[:count], config, "rat", init))
        rows[f"{name}, {count} rats"] = _errors(model, rats[60:])
    return pd.DataFrame(rows | {"curvenet-rat as shipped": _errors(shipped, rats[60:])}).T


def tuning_by_lab(places: Places) -> pd.DataFrame:
    """Labs with ten animals each, of the tracer that pretraining saw and of another, on 100 new animals."""
    rows: dict[tuple[str, str, int], dict[str, float]] = {}
    for species, tracer in product(("mouse", "rat"), ("FDG", "FDOPA")):
        init, kind = f"curvenet-{species}", f"{species}, {tracer}"
        shipped = training.restore(init)
        config = training.configure_tuning(shipped)
        unseen = list(training.simulated_examples(species, 160, seed=SEED, tracer=tracer))[60:]
        rows[kind, "as shipped", 0] = _errors(shipped, unseen)
        for lab in range(_LABS):
            own = training.simulated_examples(species, 10, seed=SEED + 20 + lab, tracer=tracer)
            folder = places.workdir / "tuning" / f"{species}_{tracer}_{lab}"
            model = training.restore(trained_once(folder, own, config, species, init))
            rows[kind, "fine-tuned", lab] = _errors(model, unseen) | {
                "kept": has(model.notes, Learned.KEPT_START_WEIGHTS)
            }
    table = pd.DataFrame(rows).T[["MSE", "Ki error", "kept"]].astype(float)
    return table.groupby(level=[0, 1]).agg(["mean", "min", "max"])


def _errors(model: training.TrainedModel, examples: list[training.Example]) -> dict[str, float]:
    items = encode_for(model, examples)
    ki = [ki_error(model.curves(item.encoded).mean(0), item.blood, item.frames) for item in items]
    judged = judge(model, items)
    return judged.mean().to_dict() | {
        "median MSE": judged["MSE"].median(),
        "Ki error": np.nanmedian(np.abs(ki)),
    }
