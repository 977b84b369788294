"""What both papers' commands share: their flags, their sizes, and a folder in which a stopped run resumes."""

import json
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import matplotlib
from absl import flags

from experiments.launching import run_experiment
from experiments.papers.page import Section, write_page
from petif_jax.errors import InputError
from petif_jax.io import MANIFEST, new_directory, read_study
from petif_jax.pipeline.cache import cache_compilations
from petif_jax.report.page import STYLE
from petif_jax.species import SPECIES

SIZES = {
    "smoke": "It only shows that the command works: the networks are barely trained, so ignore the verdicts.",
    "small": "It is cut down for a CPU, so a verdict may differ under the published protocol.",
    "medium": "It has the published layers and loss, with as much training as a CPU can afford.",
    "paper": "It is the published protocol.",
}
_RECORD = "experiment.json"


class Request(NamedTuple):
    workdir: Path
    size: str
    settings: Mapping[str, Any]  # the size's table in experiments/configs, and `Paper.choices`
    species: str
    study: str | None = None
    overwrite: bool = False

    @property
    def source(self) -> str:
        """What every figure is labelled with."""
        if not self.study:
            return "Simulated data"
        simulated = all(entry.groups.get("source") == "simulated" for entry in read_study(self.study))
        return f"{'Simulated data' if simulated else 'Data'} of {Path(self.study).name}"

    def folder(self, *names: str) -> Path:
        """Where a model is kept. A tracer's name may hold any character."""
        return self.workdir / "models" / quote("_".join(names).replace(" ", "_"), safe="")


class Paper(NamedTuple):
    name: str
    title: str
    species: str
    sections: Callable[[Request], Iterable[Section]]
    choices: Mapping[str, tuple[Sequence[str], str]] = {}  # flags that join the settings: values and help


def read_sizes(paper: Paper) -> dict[str, Any]:
    path = Path(__file__).parents[1] / "configs" / f"{paper.name}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))


def reproduce(paper: Paper, request: Request) -> list[Section]:
    """Trains what is not yet trained, then writes the tables, figures and page."""
    source = request.source  # reads the study, so that a mistyped path does not claim the folder
    if not request.study and request.species != paper.species:
        raise InputError(f"the simulated study is of the {paper.species}; give a --study")
    study = request.study and str(Path(request.study).resolve())
    about = {"experiment": paper.name, "size": request.size, "species": request.species, "study": study}
    record, stored = json.dumps(about | dict(request.settings), indent=1).encode(), request.workdir / _RECORD
    if not (stored.is_file() and stored.read_bytes() == record):
        # A request that was refused before any training has left nothing to protect.
        unused = {file.name for file in request.workdir.glob("*")} == {_RECORD, MANIFEST}
        with new_directory(request.workdir, overwrite=request.overwrite or unused, kind="paper") as folder:
            (folder / _RECORD).write_bytes(record)
    caveat = f"{source} ({request.species}), not the paper's. The size is {request.size}."
    print(caveat, SIZES[request.size], flush=True)
    with matplotlib.rc_context(STYLE):
        sections = list(paper.sections(request))
    with new_directory(request.workdir, overwrite=True, kind="paper") as folder:
        (folder / _RECORD).write_bytes(record)
        write_page(folder, paper.title, f"{caveat} {SIZES[request.size]}", source, sections)
    return sections


def launch(paper: Paper) -> None:
    given, sizes = flags.FLAGS, read_sizes(paper)
    flags.disclaim_key_flags()  # --help lists only the flags that count as the main module's
    flags.DEFINE_string("workdir", None, "where results go; a stopped run resumes here", required=True)
    flags.DEFINE_enum("size", "small", list(sizes), f"as set in experiments/configs/{paper.name}.toml")
    flags.DEFINE_string("study", None, "a study table or a PET-BIDS folder; simulated if not given")
    flags.DEFINE_enum("species", paper.species, list(SPECIES), "the study's species")
    flags.DEFINE_bool("overwrite", False, "train again and replace earlier results")
    for name, (values, description) in paper.choices.items():
        flags.DEFINE_enum(name, values[0], values, description)

    def experiment() -> None:
        cache_compilations()
        workdir = Path(given.workdir)
        settings = sizes[given.size] | {name: given[name].value for name in paper.choices}
        request = Request(workdir, given.size, settings, given.species, given.study, given.overwrite)
        sections = reproduce(paper, request)
        for claim in (claim for section in sections for claim in section.claims):
            print(f"{claim.verdict:>13}  {claim.text}: {claim.measured}")
        print(f"The page is {workdir / 'report.html'}")

    run_experiment(paper.name, experiment)
