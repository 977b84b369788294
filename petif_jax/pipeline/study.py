"""Quantifies every scan of a study. A bad scan is reported and the others finish."""

import threading
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from tqdm import tqdm

from petif_jax import io
from petif_jax.errors import InputError
from petif_jax.kinetics.batches import in_threads
from petif_jax.pipeline.scan import is_done, read_job, run_job
from petif_jax.quantify import Settings
from petif_jax.quantify.tables import COLUMNS, NUMBERS

_LARGE_FILE = 2**20  # bytes; an image, of which one at a time is held in memory
_SUMMARIES = ("kinetics.tsv", "report.html")


class StudyResult(NamedTuple):
    table: pd.DataFrame  # the rows of kinetics.tsv
    failures: dict[str, str]  # the cause for each scan that gave no result


def run_study(
    study: Path,
    out: Path,
    options: Mapping[str, str],
    settings: Settings,
    *,
    report: bool = True,
    overwrite: bool = False,
) -> StudyResult:
    """Writes `out/<scan>/` and `out/kinetics.tsv`. The study's columns outrank `options`.

    A study that was stopped, and so has no kinetics.tsv yet, keeps the scans that it had finished.
    """
    entries = io.read_study(study)
    _clear_summaries(out, overwrite)
    one_image = threading.Lock()

    def run(entry: io.StudyEntry) -> pd.DataFrame | str:
        folder = out / entry.scan
        try:
            with one_image if entry.path.is_dir() or _size(entry.path) > _LARGE_FILE else nullcontext():
                job = read_job([entry.path], {**options, **entry.options}, settings)
                if not overwrite and is_done(job, folder, report=report):
                    return _read_kinetics(folder / "kinetics.tsv")
                io.output.check_target(folder, overwrite=overwrite)
                return run_job(job, folder, title=entry.scan, report=report, overwrite=overwrite).kinetics
        except InputError as error:
            return str(error)

    tables, failures = [], {}
    progress = tqdm(in_threads(run, entries), total=len(entries), unit="scan", disable=None)
    for entry, outcome in zip(entries, progress, strict=True):
        if isinstance(outcome, str):
            failures[entry.scan] = outcome
            outcome = pd.DataFrame([{"status": f"failed: {outcome}"}], columns=COLUMNS)
        groups = {name: value for name, value in entry.groups.items() if name not in COLUMNS}
        tables += [
            {"scan": entry.scan, "subject": entry.subject, **row, **groups}
            for row in outcome.to_dict("records")
        ]
    table = pd.DataFrame(tables)

    if report:
        from petif_jax.report.scan_report import study_page

        with io.whole_file(out / "report.html") as page:
            page.write_text(study_page(table, failures, title=study.name), encoding="utf-8")
    io.write_table(out / "kinetics.tsv", table)
    for name in _SUMMARIES:
        (out / f"previous-{name}").unlink(missing_ok=True)
    return StudyResult(table, failures)


def _clear_summaries(out: Path, overwrite: bool) -> None:
    """Sets an earlier run's summaries aside: they must not vouch for folders that are being replaced."""
    if out.is_file():
        raise InputError(f"{out}: is a file; results need a folder")
    for name in _SUMMARIES:
        if (out / name).exists():
            if not overwrite:
                raise InputError(f"{out}: holds earlier results; choose another folder or pass --overwrite")
            (out / name).replace(out / f"previous-{name}")


def _size(path: Path) -> int:
    """Of a scan's data, which lie beside a header that is named in their place."""
    data = path.with_suffix("") if path.suffix == ".hdr" else path
    return data.stat().st_size if data.is_file() else 0


def _read_kinetics(path: Path) -> pd.DataFrame:
    text = dict.fromkeys(("region", "status"), str)
    return pd.read_csv(
        path, sep="\t", dtype=text, keep_default_na=False, na_values=dict.fromkeys(NUMBERS, ("n/a",))
    )
