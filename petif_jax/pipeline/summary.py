"""Joins the folders of a study's scans into its tables and its report."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from petif_jax import __version__, io
from petif_jax.cohort.checks import shared_mishaps
from petif_jax.cohort.stored import ScanFolder, StoredStudy
from petif_jax.findings import Finding, Level
from petif_jax.findings.records import as_record
from petif_jax.findings.regions import Region
from petif_jax.findings.study import Study
from petif_jax.organs import region_key
from petif_jax.pipeline.folders import StoredScan, read_folder
from petif_jax.pipeline.scan import FORMAT_VERSION
from petif_jax.quantify.tissue_models import table_columns


class StudyResult(NamedTuple):
    table: pd.DataFrame  # the rows of kinetics.tsv
    failures: dict[str, str]  # the cause for each scan that gave no result
    comparison: pd.DataFrame  # the rows of every scan's comparison.tsv; empty where none has blood
    scans: dict[str, StoredScan]  # those that gave a result
    shared: tuple[Finding, ...] = ()  # warnings about the study as a whole
    waiting: int = 0  # scans that other shards have yet to do; until then this holds one shard's

    @property
    def warnings(self) -> Counter[str]:
        """How many scans each was given for."""
        return Counter(warning for scan in self.scans.values() for warning in scan.provenance["warnings"])


def summarise(out: Path, entries: Sequence[io.StudyEntry], failures: Mapping[str, str]) -> StudyResult:
    scans = {entry.scan: read_folder(out / entry.scan) for entry in entries if entry.scan not in failures}
    columns = table_columns(name for scan in scans.values() for name in scan.kinetics)
    names = _common_names([scan.kinetics["region"].tolist() for scan in scans.values()])
    evidence = {
        name: found for name, scan in scans.items() if (found := scan.provenance.get("mishap_evidence"))
    }
    shared = shared_mishaps(list(evidence.values()))
    rows, compared = [], []
    for entry in entries:
        if entry.scan in failures:
            own: list[dict] = [{"status": Study.SCAN_FAILED(cause=failures[entry.scan])}]
        else:
            own = _renamed(scans[entry.scan].kinetics, names)
            if shared and entry.scan in evidence:
                own = [row | {"status": _doubted(row["status"])} for row in own]
            if (comparison := scans[entry.scan].comparison) is not None:
                compared += [{"scan": entry.scan, **row} for row in _renamed(comparison, names)]
        groups = {f"study_{name}" if name in columns else name: value for name, value in entry.groups.items()}
        blank = {"scan": entry.scan, "subject": entry.subject, **dict.fromkeys(columns, math.nan)}
        rows += [blank | {name: row[name] for name in columns if name in row} | groups for row in own]
    return StudyResult(pd.DataFrame(rows), dict(failures), pd.DataFrame(compared), scans, shared)


def publish(result: StudyResult, out: Path, title: str | None) -> None:
    """Writes the study's tables and, with a `title`, its report."""
    for scan in result.failures:
        if (out / scan / "provenance.json").is_file():  # an earlier run's, which must not pass for this one's
            names = (out / f"previous-{number}-{scan}" for number in count(1))
            (out / scan).rename(next(name for name in names if not name.exists()))
    with io.new_directory(out, overwrite=True, kind="study") as folder:
        io.write_table(folder / "kinetics.tsv", result.table)
        if len(result.comparison):
            io.write_table(folder / "comparison.tsv", result.comparison)
        about = {
            "format_version": FORMAT_VERSION,
            "version": __version__,
            "warnings": result.shared,
            "findings": [as_record(warning, Level.WARNING) for warning in result.shared],
        }
        (folder / "provenance.json").write_text(json.dumps(about, indent=1) + "\n", encoding="utf-8")
        if title:
            from petif_jax.report.study_report import study_page

            scans = {name: ScanFolder(out / name, scan.provenance) for name, scan in result.scans.items()}
            page = study_page(
                StoredStudy(result.table, scans),
                result.failures,
                result.comparison,
                title=title,
                warnings=result.shared,
            )
            (folder / "report.html").write_text(page, encoding="utf-8")


def _renamed(table: pd.DataFrame, names: Mapping[str, str]) -> list[dict]:
    """Plain rows, since each step of pandas on one scan's small table costs as much as reading it."""
    rows = (dict(zip(table.columns, cells, strict=True)) for cells in table.to_numpy(object).tolist())
    return [row | {"region": names[row["region"]]} for row in rows]


def _doubted(status: str) -> str:
    """A region's status once there is a warning about its input."""
    if status in (Region.BLOOD_POOL(), Region.NO_ACTIVITY()):
        return status
    return "; ".join(
        dict.fromkeys(part for part in (Region.CHECK_INPUT(), *status.split("; ")) if part != Region.OK())
    )


def _common_names(scans: list[list[str]]) -> dict[str, str]:
    """Each region's name in the study: the commonest of its spellings, so that those do not split it."""
    spellings = Counter(region for regions in scans for region in regions)
    common = {region_key(region): region for region, _ in reversed(spellings.most_common())}
    for regions in scans:  # two names that stand in one scan are two regions, however alike they are
        for key in Counter(map(region_key, regions)) - Counter({*map(region_key, regions)}):
            common.pop(key, None)
    return {region: common.get(region_key(region), region) for region in spellings}
