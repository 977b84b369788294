"""Whether intervals and stated errors hold in new labs, and which scans the check refuses."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from experiments.learned.common import SEED, Places, cases, fitted_arms, score, trained_once
from petif_jax import training
from petif_jax.metrics import ki_error
from petif_jax.pretrained import SPECIES_OF
from petif_jax.simulate.labs import draw_lab
from petif_jax.simulate.physiology import TRACERS
from petif_jax.training.data.dataset import Item
from petif_jax.training.inference import stated_error

_LABS, _CANNULATED, _NEW_ANIMALS = 20, 8, 40


def labs(places: Places) -> pd.DataFrame:
    """The shipped `curvenet` before and after fine-tuning, in labs that have mice and rats by turns."""
    rows = {}
    for number in range(_LABS):
        species, seed = ("mouse", "rat")[number % 2], SEED + 100 + number
        lab, shipped = draw_lab(np.random.default_rng([seed, 0, 1])), f"curvenet-{species}"
        animals = list(cases(species, _CANNULATED + _NEW_ANIMALS, seed, lab=lab))
        own, new = [case.example for case in animals[:_CANNULATED]], animals[_CANNULATED:]
        config = training.configure_tuning(training.restore(shipped))
        folder = trained_once(places.workdir / "labs" / str(number), own, config, species, shipped)
        stored = training.restore(folder).statistics
        low, high = stated_error.median_interval(np.abs(stored[stated_error.ERRORS]), _CANNULATED)
        tuned = score(new, checkpoint=folder)
        tuned |= {"stated low": low, "stated high": high, "holds": low <= tuned["Ki error"] <= high}
        arms = {"shipped": {"checkpoint": shipped}} | fitted_arms(animals[:_CANNULATED], folder)
        scores = {"fine-tuned": tuned} | {name: score(new, **own) for name, own in arms.items()}
        rows[species, number] = pd.concat({name: pd.Series(own) for name, own in scores.items()})
    table = pd.DataFrame(rows).T.astype(float).sort_index()
    return pd.concat([table, table.groupby(level=0).mean().assign(lab="mean").set_index("lab", append=True)])


def other_tracer(places: Places) -> pd.DataFrame:
    """A standard tissue's median Ki error in 100 animals given FDOPA, after fine-tuning on ten others."""
    rows = {}
    for species in ("mouse", "rat"):
        shipped = f"curvenet-{species}"
        animals = list(training.simulated_examples(species, 110, seed=SEED, tracer="FDOPA"))
        config = training.configure_tuning(training.restore(shipped))
        tuned = trained_once(places.workdir / "fdopa" / species, animals[:10], config, species, shipped)
        for name, model in {
            "shipped": training.restore(shipped),
            "fine-tuned": training.restore(tuned),
        }.items():
            items = _encoded(model, animals[10:])
            errors = [ki_error(model.curves(item.encoded).mean(0), item.blood, item.frames) for item in items]
            rows[species, name] = np.median(np.abs(errors))
    return pd.Series(rows).unstack()


def check(places: Places) -> pd.DataFrame:
    """The share of new scans that each shipped model refuses, with no tracer declared."""
    rows = {}
    for name, species in SPECIES_OF.items():
        model = training.restore(name)
        scanner: dict[str, Any] = {"images": True, "shape": (48, 24, 24)} if model.domain.grid else {}
        count = 40 if scanner else 100
        for tracer in TRACERS:
            scans = training.simulated_examples(species, count, seed=SEED, tracer=tracer, **scanner)
            items = _encoded(model, scans)
            rows[name, tracer] = _refused(model, items)
            if tracer == "FDG":
                rows[name, "SUV doubled"] = _refused(model, map(_doubled, items))
    return pd.Series(rows).unstack()


def _encoded(model: training.TrainedModel, examples: Iterable[training.Example]) -> tuple[Item, ...]:
    """As the model sees them, whatever tracer they declare."""
    return training.prepare(examples, model.config, species=model.domain.species, like=model.domain).items


def _refused(model: training.TrainedModel, items: Iterable[Item]) -> float:
    doubts = [model.doubt(item.tacs, model.curves(item.encoded).mean(0)) for item in items]
    return 1 - doubts.count(None) / len(doubts)


def _doubled(item: Item) -> Item:
    tacs = item.tacs._replace(curves={name: 2 * curve for name, curve in item.tacs.curves.items()})
    return item._replace(tacs=tacs, encoded=item.encoded._replace(values=2 * item.encoded.values))
