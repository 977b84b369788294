"""Train a model to predict the input function from a study's scans."""

import argparse
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from petif_jax.cli.messages import complain, with_flags
from petif_jax.cli.scan_flags import add_scan_flags, scan_options
from petif_jax.errors import InputError
from petif_jax.pretrained import SPECIES_OF
from petif_jax.species import SPECIES

if TYPE_CHECKING:
    from petif_jax.training import Dataset, Example, TrainedModel
    from petif_jax.training.config import Config

SETTINGS = {
    "regions": "the curves that the model takes, as in LV,Myocardium; the blood pool first",
    "epochs": "the most passes over the training scans",
    "runs": "how many networks are trained and averaged",
    "seed": "decides the split, the first weights and the order of batches",
    "freeze": "with --init, parts that keep their weights, as in spatial",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--study", type=Path, required=True, help="a study table or a PET-BIDS folder")
    parser.add_argument("--species", choices=SPECIES, required=True)
    parser.add_argument(
        "--model",
        metavar="NAME",
        help="curvenet, volumenet, lstm, fcdlif, dlif-baseline, population or ridge",
    )
    parser.add_argument(
        "--workdir", type=Path, required=True, metavar="DIR", help="a stopped run resumes here"
    )
    parser.add_argument(
        "--init",
        type=Path,
        metavar="CHECKPOINT",
        help=f"go on from this model: a folder, or one of {', '.join(SPECIES_OF)}",
    )
    for name, description in SETTINGS.items():
        parser.add_argument(f"--{name}", help=description)
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="any other setting, as in grid=48,24,24",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier model in DIR")
    add_scan_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    from petif_jax import training
    from petif_jax.pipeline.cache import cache_compilations
    from petif_jax.report.figures.training import draw_losses

    cache_compilations()
    init = training.restore(arguments.init) if arguments.init else None
    flags = {name: getattr(arguments, name) for name in SETTINGS}
    config = read_config(arguments.model, flags, arguments.set, init)
    examples = training.study_examples(
        arguments.study,
        species=arguments.species,
        curves=training.MODELS[config.model].takes == "curves",
        options=scan_options(arguments),
        warn=complain,
    )
    dataset = read_dataset(examples, config, arguments.species, init)
    trained = training.train(dataset, arguments.workdir, init=init, overwrite=arguments.overwrite)
    draw_losses(training.read_history(arguments.workdir), arguments.workdir / "loss.png")
    if trained.folder:
        print(f"Nothing to train: {arguments.workdir} already holds this model; --overwrite trains it anew.")
    print(
        f"{'It is' if trained.folder else 'Trained'} {trained.description}.", *map(with_flags, trained.notes)
    )
    command = f"petif quantify SCAN --species={arguments.species} --checkpoint={arguments.workdir} --out=DIR"
    print(f"Use it with: {command}")
    return 0


def read_config(
    model: str | None,
    flags: Mapping[str, str | None],
    assignments: Sequence[str],
    init: "TrainedModel | None",
) -> "Config":
    """The model's defaults or those for going on from `init`, then the flags and `NAME=VALUE` assignments."""
    from petif_jax import training

    changes = {name: value for name, value in flags.items() if value is not None}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"cannot read --set {assignment!r}; write NAME=VALUE")
        changes[name.strip()] = value
    if init is None:
        if model is None:
            raise InputError(f"choose a --model: {', '.join(training.MODELS)}")
        return training.configure(model, **changes)
    if model not in (None, init.config.model):
        raise InputError(f"--init holds {init.config.model}, and --model is {model}")
    return training.configure_tuning(init, **changes)


def read_dataset(
    examples: "Iterable[Example]", config: "Config", species: str, init: "TrainedModel | None"
) -> "Dataset":
    from tqdm import tqdm

    from petif_jax import training

    with tqdm(examples, desc="reading", unit="scan", delay=2, mininterval=1, disable=None) as shown:
        return training.prepare(shown, config, species=species, like=init.domain if init else None)
