"""Cross-validates a model: `python -m experiments.cv --study=... --species=... --model=NAME --workdir=DIR`.

Without `--fold`, all folds and runs are spread over the devices. Whichever process finishes the last
fold writes the summary.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd
from absl import flags

from experiments.launching import run_experiment
from petif_jax import training
from petif_jax.cli.messages import complain
from petif_jax.cli.train import SETTINGS, read_config, read_dataset
from petif_jax.errors import InputError
from petif_jax.pipeline.cache import cache_compilations
from petif_jax.report.figures.training import draw_summary
from petif_jax.species import SPECIES
from petif_jax.training.config import Config
from petif_jax.training.inference.stated_error import LEAST_ANIMALS, median_interval
from petif_jax.training.optimise.devices import join_hosts

_SETTINGS = {**SETTINGS, "folds": "the number of folds"}
_PAPER_SUBJECTS = {"rat": 52, "mouse": 70}

FLAGS = flags.FLAGS
flags.DEFINE_string("study", None, "a study table or a PET-BIDS folder; simulated if not given")
flags.DEFINE_enum("species", None, list(SPECIES), "the animals' species", required=True)
flags.DEFINE_string("model", None, ", ".join(training.MODELS))
flags.DEFINE_string("workdir", None, "where folds and summary go; a stopped run resumes here", required=True)
flags.DEFINE_integer("fold", None, "run this fold alone, counted from 0")
flags.DEFINE_string("init", None, "a checkpoint whose weights every fold starts from")
for _name, _description in _SETTINGS.items():
    flags.DEFINE_string(_name, None, _description)
flags.DEFINE_multi_string("set", [], "any other setting as NAME=VALUE, as in grid=48,24,24")
flags.DEFINE_integer("subjects", None, "simulated animals; as many as in the paper by default", lower_bound=1)
flags.DEFINE_float("save_every", 60, "seconds between records of a run's progress", lower_bound=0)
flags.DEFINE_bool("overwrite", False, "replace earlier results")
flags.DEFINE_bool("distributed", False, "share the folds with the other tasks of a Slurm or MPI job")
flags.DEFINE_string("coordinator", None, "HOST:PORT of the first host, to share folds without Slurm or MPI")
flags.DEFINE_integer("hosts", None, "with --coordinator, the number of processes")
flags.DEFINE_integer("host", None, "with --coordinator, this process's index from 0")


def _examples(config: Config) -> Iterator[training.Example]:
    takes = training.MODELS[config.model].takes
    if FLAGS.study:
        return training.study_examples(
            FLAGS.study, species=FLAGS.species, curves=takes == "curves", warn=complain
        )
    if FLAGS.species not in _PAPER_SUBJECTS:
        raise InputError(f"a {FLAGS.species} cannot be simulated; give a --study")
    subjects = FLAGS.subjects or _PAPER_SUBJECTS[FLAGS.species]
    print(
        f"No --study: simulating {subjects} animals ({FLAGS.species}). Every figure is from simulated data."
    )
    if takes == "image":
        return training.simulated_examples(FLAGS.species, subjects, images=True)
    return training.simulated_examples(FLAGS.species, subjects, longitudinal=True)


def _ki_sentence(errors: pd.Series, subjects: Mapping[str, str]) -> str:
    known = errors.abs().dropna()
    if known.empty:
        return "No scan gives an error in Patlak Ki, which needs late frames with blood."
    median, worst = known.quantile([0.5, 0.9])
    animals, limits = len({subjects[scan] for scan in known.index}), "too few animals for an interval"
    if animals >= LEAST_ANIMALS:
        limits = "95% confidence interval {:.1%} to {:.1%}".format(
            *median_interval(known.to_numpy(), animals)
        )
    return (
        f"Error in Patlak Ki, over {len(known)} scans: median {median:.1%} ({limits}), "
        f"90th percentile {worst:.1%}."
    )


def _cross_validate() -> None:
    shared = FLAGS.distributed or FLAGS.coordinator
    host, hosts = join_hosts(FLAGS.coordinator, FLAGS.hosts, FLAGS.host) if shared else (0, 1)
    cache_compilations()
    init = training.restore(FLAGS.init) if FLAGS.init else None
    config = read_config(FLAGS.model, {name: FLAGS[name].value for name in _SETTINGS}, FLAGS.set, init)
    dataset = read_dataset(_examples(config), config, FLAGS.species, init)
    folds = range(config.folds) if FLAGS.fold is None else [FLAGS.fold]
    execution, workdir = training.Execution(save_every=FLAGS.save_every), Path(FLAGS.workdir)
    training.cross_validate(
        dataset, workdir, only=folds[host::hosts], init=init, overwrite=FLAGS.overwrite, execution=execution
    )
    summary = training.summarize(dataset, workdir, init=init)
    if summary is None:
        print(f"Done. The summary follows once all folds in {workdir} have run with these settings.")
        return
    source = FLAGS.study or "simulated animals"
    title = f"{config.model}, {config.folds} folds, {len(dataset.items)} scans of {source}"
    draw_summary(summary, workdir, title=title)
    table = summary.overall.to_string(index=False, float_format="{:.4g}".format, na_rep="")
    subjects = {item.name: item.subject for item in dataset.items}
    ki = _ki_sentence(summary.scans.set_index("scan")["ki_error"], subjects)
    print(f"{title}\n{ki}\n\nIn {summary.unit}:\n{table}")
    print(f"Tables and figures are in {workdir}.")


if __name__ == "__main__":
    run_experiment("cv", _cross_validate)
