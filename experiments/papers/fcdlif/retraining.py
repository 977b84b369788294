"""The paper's proposed next step: keep the spatial extractor, and retrain the rest on a few new scans."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from experiments.papers import plots
from experiments.papers.command import Request
from experiments.papers.fcdlif.mice import Mice
from experiments.papers.fcdlif.scoring import scan_errors
from experiments.papers.fcdlif.voxels import ki_agreement
from experiments.papers.page import Claim, Section
from experiments.papers.validation import compare, for_model, forecast, population_like
from petif_jax import training

_TITLE = "Retraining for a new tracer"
_TAUGHT, _FEWEST_TAUGHT = 4, 3  # animals; one of them chooses the epoch
AS_TRAINED, FROZEN, MEAN = "as trained", "spatial frozen", "their mean"
# Each arm's frozen parts, and whether it starts from the trained weights.
_ARMS = {FROZEN: (("spatial",), True), "all retrained": ((), True), "from scratch": ((), False)}


def few_and_rest(cohort: training.Dataset) -> tuple[training.Dataset, training.Dataset] | None:
    """The first animals to retrain on and the others to test on, or `None` if there are too few for both."""
    animals = list(dict.fromkeys(item.subject for item in cohort.items))
    taught = animals[:-1][:_TAUGHT]
    if len(taught) < _FEWEST_TAUGHT:
        return None
    few = tuple(item for item in cohort.items if item.subject in taught)
    rest = tuple(item for item in cohort.items if item.subject not in taught)
    return replace(cohort, items=few), replace(cohort, items=rest)


def retraining_section(start: training.TrainedModel, mice: Mice, request: Request) -> Section:
    splits = {tracer: split for tracer, cohort in mice.others.items() if (split := few_and_rest(cohort))}
    if not splits:
        reason = f"no other tracer has {_FEWEST_TAUGHT + 1} animals"
        claim = Claim("Retraining the temporal part alone adapts it to a new tracer", reason, None)
        return Section(_TITLE, f"In this study, {reason}.", [claim])
    figure, cells = plots.panels(2, len(splits))
    claims, tables = [], []
    for (left, right), (tracer, (few, rest)) in zip(cells.reshape(-1, 2), splits.items(), strict=True):
        models = dict(_models(start, few, request))
        forecasts = {name: [forecast(model, item) for item in rest.items] for name, model in models.items()}
        mse = pd.DataFrame({name: scan_errors(own)["mse"] for name, own in forecasts.items()})
        _, ki_table, ki = ki_agreement(forecasts, mice.voxels, rest.network.domain)
        gain = compare(mse[FROZEN], mse[AS_TRAINED])
        before, after = ki[[AS_TRAINED, FROZEN]].median()
        claims.append(
            Claim(
                f"Retraining the temporal part alone on {len(few.items)} scans adapts it to {tracer}",
                f"MSE {gain} in {len(rest.items)} other scans; "
                f"median Ki error {after:.0%} against {before:.0%}",
                None if np.isnan(gain.p) else gain.lower,
            )
        )
        columns = {"tracer": tracer, "mse": mse.mean(), "median_mse": mse.median()}
        tables.append(pd.DataFrame(columns).join(ki_table[["median_ki_error", "scans_with_no_ki"]]))
        plots.boxes(left, dict(mse.items()), "MSE [SUV\u00b2]")
        plots.boxes(right, dict((100 * ki).items()), "Relative error in Ki [%]")
        for axes in (left, right):
            axes.set_title(f"{tracer}: retrained on {len(few.items)} scans, tested on {len(rest.items)}")
    text = (
        "The first fold's FC-DLIF is retrained on the first few animals of each tracer, one of which "
        "chooses the epoch, and tested on the others. This is the same as petif train --init=CHECKPOINT "
        "--freeze=spatial with these settings. Their mean is the mean blood curve of the retraining scans, "
        "with no network."
    )
    table = pd.concat(tables).rename_axis("model").reset_index()
    return Section(_TITLE, text, claims, {"retraining": table}, {"retraining": figure})


def _models(
    start: training.TrainedModel, few: training.Dataset, request: Request
) -> Iterator[tuple[str, training.TrainedModel]]:
    config = start.config.changed(**request.settings["retraining"])
    yield AS_TRAINED, start
    for name in request.settings["arms"]:
        freeze, warm = _ARMS[name]
        model = training.train(
            for_model(few, config.changed(freeze=freeze)),
            request.folder(name, few.network.domain.tracer),
            init=start if warm else None,
            overwrite=request.overwrite,
        )
        yield name, replace(model, network=start.network)  # the same layers, and already compiled
    yield MEAN, training.train(for_model(few, population_like(config)))
