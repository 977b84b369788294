"""Quantifies every scan of a study, or one shard's. A bad scan is reported and the others finish."""

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from itertools import chain
from pathlib import Path

from tqdm import tqdm

from petif_jax import __version__, io
from petif_jax.errors import InputError
from petif_jax.findings.study import Study
from petif_jax.pipeline.locking import WHOLE, Shard, claim, turn
from petif_jax.pipeline.scan import LoadedScan, is_done, load_scan, quantify_into
from petif_jax.pipeline.summary import StudyResult, publish, summarise
from petif_jax.pipeline.workers import in_processes
from petif_jax.quantify import Settings

_LARGE_FILE = 2**20  # bytes; an image, of which one at a time is held in memory
_SECONDS = {False: 0.04, True: 0.25}  # that a table of curves takes, without and with its report
_OUTCOMES = ".petif-shard"  # what became of a shard's scans, for the shard that finishes last


def run_study(
    study: Path,
    out: Path,
    options: Mapping[str, str],
    settings: Settings,
    *,
    report: bool = True,
    overwrite: bool = False,
    shard: Shard = WHOLE,
) -> StudyResult:
    """Writes `out/<scan>/` and `out/kinetics.tsv`. The study's columns override `options`.

    Without `overwrite`, a study that was stopped or had failures keeps the scans that it had finished.
    """
    entries = io.read_study(study)
    _warn_of_misspelt_columns(entries[0].groups)
    own = entries[shard.remainder :: shard.total]
    requests = {entry.scan: _request(entry, options, settings) for entry in entries}
    with claim(out, shard):
        if settings.checkpoint:  # a fault in it is the study's, and not each scan's
            from petif_jax.training import restore_once

            restore_once(settings.checkpoint)
        if "calibration" in options:
            io.read_calibration(options["calibration"])
        with turn(out):
            if not overwrite and not _can_resume(out, entries, is_shard=shard != WHOLE):
                raise InputError(f"{out}: holds earlier results; choose another folder or pass `overwrite`")
        pending = own if overwrite else _unfinished(own, out, options, settings, report=report)
        with turn(out):
            _forget_outcomes(out, shard)
        causes = _quantify_all(pending, out, options, settings, report=report, overwrite=overwrite)

        with turn(out):
            outcomes = {requests[entry.scan]: causes.get(entry.scan) for entry in own}
            if shard != WHOLE:
                outcomes = _share_outcomes(out, shard, outcomes)
            waiting = sum(request not in outcomes for request in requests.values())
            shown = own if waiting else entries
            failures = {e.scan: cause for e in shown if (cause := outcomes[requests[e.scan]])}
            result = summarise(out, shown, failures)._replace(waiting=waiting)
            if result.scans and not waiting:  # a run that gave nothing must not replace one that did
                publish(result, out, title=study.name if report else None)
    return result


def _unfinished(
    entries: Sequence[io.StudyEntry],
    out: Path,
    options: Mapping[str, str],
    settings: Settings,
    *,
    report: bool,
) -> list[io.StudyEntry]:
    """The scans with no result yet. A result of other inputs or settings stops the study."""
    finished = [entry for entry in entries if (out / entry.scan / "kinetics.tsv").exists()]
    for entry in finished:
        try:
            is_same = is_done(_load(entry, options, settings), out / entry.scan, report=report)
        except InputError:
            is_same = False
        if not is_same:
            raise InputError(
                f"{out / entry.scan}: holds a result of other inputs, settings or another release; choose "
                "another folder or pass `overwrite`"
            )
    return [entry for entry in entries if entry not in finished]


def _quantify_all(
    entries: Sequence[io.StudyEntry],
    out: Path,
    options: Mapping[str, str],
    settings: Settings,
    *,
    report: bool,
    overwrite: bool,
) -> dict[str, str | None]:
    """The cause of each scan's failure, or `None`."""
    attempt = partial(
        _attempt, out=out, options=options, settings=settings, report=report, overwrite=overwrite
    )
    is_image = {entry.scan: entry.path.is_dir() or _size(entry.path) > _LARGE_FILE for entry in entries}
    tables, images = ([entry for entry in entries if is_image[entry.scan] == kind] for kind in (False, True))
    causes = chain(in_processes(attempt, tables, _SECONDS[report]), map(attempt, images))
    progress = tqdm(causes, total=len(entries), unit="scan", disable=None)
    return {entry.scan: cause for entry, cause in zip([*tables, *images], progress, strict=True)}


def _attempt(
    entry: io.StudyEntry,
    out: Path,
    options: Mapping[str, str],
    settings: Settings,
    report: bool,
    overwrite: bool,
) -> str | None:
    try:
        loaded, about = _load(entry, options, settings), {"subject": entry.subject, **entry.groups}
        quantify_into(
            loaded, out / entry.scan, title=entry.scan, about=about, report=report, overwrite=overwrite
        )
    except (InputError, OSError) as error:
        return str(error)
    except Exception as error:
        return Study.UNEXPECTED_ERROR(error=" ".join(f"{type(error).__name__}: {error}".split())[:200])
    return None


def _load(entry: io.StudyEntry, options: Mapping[str, str], settings: Settings) -> LoadedScan:
    return load_scan([entry.path], {**options, **entry.options}, settings)


def _request(entry: io.StudyEntry, options: Mapping[str, str], settings: Settings) -> str:
    """What was asked for a scan, so that shards with other settings cannot end in one summary."""
    asked = __version__, entry.scan, entry.path, sorted({**options, **entry.options}.items()), settings
    return hashlib.sha256(repr(asked).encode()).hexdigest()


def _forget_outcomes(out: Path, shard: Shard) -> None:
    """Those of this shard's last run, and of a study that was divided in another way."""
    siblings = {*out.glob(f"{_OUTCOMES}-*-of-{shard.total}")} - {out / f"{_OUTCOMES}{shard.suffix}"}
    for file in {*out.glob(f"{_OUTCOMES}-*")} - siblings:
        file.unlink()


def _share_outcomes(out: Path, shard: Shard, own: dict[str, str | None]) -> dict[str, str | None]:
    """Stores this shard's outcomes, and gives those of all that have finished."""
    with io.whole_file(out / f"{_OUTCOMES}{shard.suffix}") as file:
        file.write_text(json.dumps(own), encoding="utf-8")
    stored = (json.loads(file.read_text(encoding="utf-8")) for file in out.glob(f"{_OUTCOMES}-*"))
    return {request: cause for outcomes in stored for request, cause in outcomes.items()}


def _can_resume(out: Path, entries: Sequence[io.StudyEntry], *, is_shard: bool) -> bool:
    """True unless `out` holds the summary of another study, or of this one with nothing left to do."""
    if not (out / "kinetics.tsv").exists():
        return True
    try:
        earlier = set(io.read_results(out / "kinetics.tsv")["scan"])
    except (InputError, KeyError):
        return False
    has_failures = any(not (out / scan / "kinetics.tsv").exists() for scan in earlier)
    # A shard may start after another has mended the last failure.
    return earlier <= {entry.scan for entry in entries} and (has_failures or is_shard)


def _warn_of_misspelt_columns(groups: Mapping[str, str]) -> None:
    for name in groups:
        for meant in get_close_matches(name.casefold(), io.OPTIONS, 1, 0.85):
            logging.getLogger(__name__).warning(Study.MISSPELT_COLUMN(name=name, meant=meant))


def _size(path: Path) -> int:
    """Of a scan's data, which lie beside a header that is named in their place."""
    data = path.with_suffix("") if path.suffix == ".hdr" else path
    return data.stat().st_size if data.is_file() else 0
