"""The page on which a study's scans are checked."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from petif_jax.cohort.design import Design, groups_in
from petif_jax.cohort.stored import StoredStudy
from petif_jax.cohort.values import scan_values
from petif_jax.quantify.agreement import by_region
from petif_jax.report.figures.groups import dots_figure
from petif_jax.report.figures.thumbnails import HEIGHT, WIDTH, heart_picture, input_sketches
from petif_jax.report.page import drawing, figure_url, records, render

_MOST_GROUPS, _MOST_COLUMNS, _MOST_REGIONS = 12, 6, 4  # that are drawn
_MOST_NAMED = 20  # scans beside a warning


def study_page(
    study: StoredStudy,
    failures: Mapping[str, str],
    comparison: pd.DataFrame,
    *,
    title: str,
    warnings: Sequence[str] = (),
) -> str:
    """Dot plots, a picture of each scan and a table. `warnings` are about the study as a whole."""
    rows, provenances = study.tissues, [scan.provenance for scan in study.scans.values()]
    statuses = {
        f["message"]: f["advice"] for p in provenances for f in p["findings"] if f["level"] == "status"
    }
    shown = {status for cell in rows["status"] for status in cell.split("; ")}
    warned = defaultdict(list)
    for name, scan in study.scans.items():
        for warning in scan.provenance["warnings"]:
            warned[warning].append(name)
    headlines = _headlines(study)
    return render(
        "study.html",
        title=title,
        study_warnings=warnings,
        warnings=sorted(warned.items(), key=lambda item: -len(item[1])),
        advice={f["message"]: f["advice"] for p in provenances for f in p["findings"]},
        most_named=_MOST_NAMED,
        failures=failures,
        scans=study.scans,
        subjects=rows["subject"].nunique(),
        dots=_dot_plots(study, headlines) if headlines else {},
        flagged=set(rows["scan"][rows["is_flagged"] & rows["region"].isin(list(headlines)[:1])]),
        sketches=input_sketches(study.scans),
        sketch_size=(WIDTH, HEIGHT),
        hearts={name: url for name, scan in study.scans.items() if (url := heart_picture(scan))},
        rows=records(rows),
        columns=study.measures,
        groups=[column for column in study.columns if rows[column].nunique() > 1],
        agreement=records(by_region(comparison)) if len(comparison) else None,
        meanings={status: advice for status, advice in statuses.items() if status in shown},
    )


def _headlines(study: StoredStudy) -> dict[str, str]:
    """A few regions, the heart's wall first, each with the measure that a scan's report leads with."""
    rows = study.tissues.sort_values("is_wall", ascending=False, kind="stable")
    measures = sorted(study.measures, key=lambda measure: measure != "Ki_corrected")
    counts = rows.groupby("region", sort=False)[measures].count()
    return counts.head(_MOST_REGIONS).idxmax(axis="columns").to_dict() if len(rows) else {}


def _dot_plots(study: StoredStudy, headlines: Mapping[str, str]) -> dict[str, str]:
    """A figure for each of the study's columns that sorts its scans into a few groups."""
    scans = study.tissues.drop_duplicates("scan").set_index("scan")
    found = {column: groups_in(scans, column) for column in study.columns}
    found = {
        column: names
        for column, names in found.items()
        if 1 < names.nunique() <= min(_MOST_GROUPS, len(names) - 1)
    }
    urls = {}
    for column, names in list(found.items())[:_MOST_COLUMNS] or [("", pd.Series("all", scans.index))]:
        design = Design((column,), (tuple(names.unique()),), {scan: (name,) for scan, name in names.items()})
        values = scan_values(study, design, list(headlines.values()))
        values = values[values["measure"] == values["region"].map(headlines)]
        if len(values):
            with drawing():
                order = values["region"].map(list(headlines).index).sort_values(kind="stable").index
                urls[column] = figure_url(dots_figure(values.loc[order], design))
    return urls
