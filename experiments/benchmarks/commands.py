"""`petif quantify` from the shell, beside release 0.2.0 from this repository's history."""

import subprocess
import tempfile
import zipfile
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np

from experiments.benchmarks.case import Case, Size
from experiments.benchmarks.shell import ROOT, petif
from petif_jax import io

_RELEASE = "6a1df5e"


def cases(size: Size) -> Iterator[Case]:
    """Small: one table and one image, each on its first run and later. Large: a study of 364 scans."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", "--format=zip", _RELEASE, "petif_jax"], cwd=ROOT)
        zipfile.ZipFile(BytesIO(archive)).extractall(folder / "release")
        run = partial(petif, folder=folder)

        def case(path: str, *arguments: object, cache: str, calls: int = 1) -> Case:
            ours = partial(run, "quantify", *arguments, cache=cache)
            theirs = partial(ours, source=folder / "release", cache=f"{cache}-release")
            return Case(path, "release 0.2.0", ours, theirs, _agreement, calls=calls)

        if size == "small":
            table = next(run("simulate", "--species=mouse", "--subjects=1", "--seed=4300").glob("*_tacs.tsv"))
            images = run("simulate", "--species=mouse", "--subjects=1", "--seed=4300", "--images")
            for kind, scan in (("table", table), ("image", next(images.rglob("*_pet.nii.gz")))):
                yield case(f"one {kind}, first run", scan, "--species=mouse", cache=kind)
                yield case(f"one {kind}", scan, "--species=mouse", cache=kind, calls=2)
        else:
            scans = run("simulate", "--species=rat", "--subjects=52", "--longitudinal", "--seed=4300")
            study = f"--study={scans / 'study.csv'}", "--species=rat"
            compiling = case("", next(scans.glob("*_tacs.tsv")), "--species=rat", cache="study")
            compiling.ours(), compiling.theirs()
            # The first call still compiles what only a study needs.
            yield case("364 scans, no reports", *study, "--noreport", cache="study", calls=2)
            yield case("364 scans with reports", *study, cache="study")


def _agreement(*folders: Path) -> str:
    """The two differ in their priors and their regions, so this only guards against a gross fault."""
    tables = (io.read_results(folder / "kinetics.tsv") for folder in folders)
    ours, theirs = (table["Ki_patlak"][table["region"] == "Myocardium"].to_numpy() for table in tables)
    change = np.nanmedian(np.abs(ours / theirs - 1))
    assert change < 0.3, change
    return f"myocardial Ki_patlak differs by {change:.0%}"
