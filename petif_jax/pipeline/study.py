"""Quantifies every scan of a study. A bad scan is reported and the others finish."""

import json
import logging
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from difflib import get_close_matches
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from tqdm import tqdm

from petif_jax import io
from petif_jax.compute import in_threads
from petif_jax.errors import InputError
from petif_jax.pipeline.scan import LoadedScan, is_done, load_scan, quantify_into
from petif_jax.quantify import Settings
from petif_jax.quantify.tables import COLUMNS, NUMBERS

_LARGE_FILE = 2**20  # bytes; an image, of which one at a time is held in memory
_FAILED = "failed: "


class StudyResult(NamedTuple):
    table: pd.DataFrame  # the rows of kinetics.tsv
    failures: dict[str, str]  # the cause for each scan that gave no result
    comparison: pd.DataFrame  # the rows of every scan's comparison.tsv; empty where none has blood
    warnings: Counter[str]  # how many scans each was given for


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

    Without `overwrite`, a study that was stopped or had failures keeps the scans that it had finished.
    """
    entries = io.read_study(study)
    _warn_of_misspelt_columns(entries[0].groups)
    if settings.checkpoint:  # a fault in it is the study's, and not each scan's
        from petif_jax.training import restore_once

        restore_once(settings.checkpoint)
    one_image = threading.Lock()

    def attempt(entry: io.StudyEntry, action: Callable[[LoadedScan], Any]) -> Any:
        """What `action` gives for the scan, or the message of its fault."""
        try:
            with one_image if entry.path.is_dir() or _size(entry.path) > _LARGE_FILE else nullcontext():
                return action(load_scan([entry.path], {**options, **entry.options}, settings))
        except InputError as error:
            return str(error)

    def run(entry: io.StudyEntry) -> pd.DataFrame | str:
        folder = out / entry.scan
        if entry in finished:
            return _read_table(folder / "kinetics.tsv")
        writing = partial(quantify_into, out=folder, title=entry.scan, report=report, overwrite=overwrite)
        return attempt(entry, lambda loaded: writing(loaded).kinetics)

    io.check_target(out, overwrite=True)
    finished = (
        [] if overwrite else [entry for entry in entries if (out / entry.scan / "kinetics.tsv").exists()]
    )
    if not overwrite and not _can_resume(out, entries):
        raise InputError(f"{out}: holds earlier results; choose another folder or pass `overwrite`")
    for entry in finished:
        if attempt(entry, partial(is_done, out=out / entry.scan, report=report)) is not True:
            raise InputError(
                f"{out / entry.scan}: holds a result of other inputs or settings; choose another folder "
                "or pass `overwrite`"
            )

    rows, failures = [], {}
    progress = tqdm(in_threads(run, entries), total=len(entries), unit="scan", disable=None)
    for entry, outcome in zip(entries, progress, strict=True):
        if isinstance(outcome, str):
            failures[entry.scan] = outcome
            outcome = pd.DataFrame([{"status": f"{_FAILED}{outcome}"}], columns=COLUMNS)
        groups = {f"study_{name}" if name in COLUMNS else name: value for name, value in entry.groups.items()}
        rows += [
            {"scan": entry.scan, "subject": entry.subject, **row, **groups}
            for row in outcome.to_dict("records")
        ]
    done = [out / entry.scan for entry in entries if entry.scan not in failures]
    result = StudyResult(pd.DataFrame(rows), failures, _comparisons(done), _warnings(done))
    if len(failures) < len(entries):  # a run that gave nothing must not replace one that did
        _publish(result, out, title=study.name if report else None)
    return result


def _publish(result: StudyResult, out: Path, title: str | None) -> None:
    for scan in result.failures:
        if (out / scan / "provenance.json").is_file():  # an earlier run's, which must not pass for this one's
            names = (out / f"previous-{number}-{scan}" for number in count(1))
            (out / scan).rename(next(name for name in names if not name.exists()))
    with io.new_directory(out, overwrite=True, kind="study") as folder:
        io.write_table(folder / "kinetics.tsv", result.table)
        if len(result.comparison):
            io.write_table(folder / "comparison.tsv", result.comparison)
        if title:
            from petif_jax.report.scan_report import study_page

            page = study_page(*result, title=title)
            (folder / "report.html").write_text(page, encoding="utf-8")


def _comparisons(folders: list[Path]) -> pd.DataFrame:
    files = {folder.name: folder / "comparison.tsv" for folder in folders}
    tables = {scan: _read_table(file) for scan, file in files.items() if file.is_file()}
    return pd.concat(tables, names=["scan"]).reset_index("scan") if tables else pd.DataFrame()


def _warnings(folders: list[Path]) -> Counter[str]:
    stored = (json.loads((folder / "provenance.json").read_text(encoding="utf-8")) for folder in folders)
    return Counter(warning for provenance in stored for warning in provenance["warnings"])


def _can_resume(out: Path, entries: list[io.StudyEntry]) -> bool:
    """True unless `out` holds the summary of another study, or of this one with nothing left to do."""
    if not (out / "kinetics.tsv").exists():
        return True
    try:
        earlier = pd.read_csv(
            out / "kinetics.tsv", sep="\t", usecols=["scan", "status"], dtype=str, na_filter=False
        )
    except ValueError:
        return False
    return earlier["status"].str.startswith(_FAILED).any() and set(earlier["scan"]) <= {
        e.scan for e in entries
    }


def _warn_of_misspelt_columns(groups: Mapping[str, str]) -> None:
    for name in groups:
        for meant in get_close_matches(name.casefold(), io.OPTIONS, 1, 0.85):
            logging.getLogger(__name__).warning("The column %r is only copied; was %r meant?", name, meant)


def _size(path: Path) -> int:
    """Of a scan's data, which lie beside a header that is named in their place."""
    data = path.with_suffix("") if path.suffix == ".hdr" else path
    return data.stat().st_size if data.is_file() else 0


def _read_table(path: Path) -> pd.DataFrame:
    text = dict.fromkeys(("region", "status"), str)
    return pd.read_csv(
        path,
        sep="\t",
        dtype=text,
        keep_default_na=False,
        na_values=dict.fromkeys([*NUMBERS, "Ki_measured", "error"], ("n/a",)),
    )
