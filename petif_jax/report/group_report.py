"""The report on a study's groups, with its figures and its methods paragraph."""

import os
import re
from pathlib import Path

from matplotlib.figure import Figure

from petif_jax.cohort.comparison import SIGNIFICANCE, Comparison, beside_unflagged
from petif_jax.cohort.design import as_numbers, label
from petif_jax.cohort.stored import StoredStudy
from petif_jax.findings import Level
from petif_jax.report.figures.groups import UNITS, course_figure, dots_figure, inputs_figure
from petif_jax.report.figures.polar import polar_figure, segment_means
from petif_jax.report.methods_text import methods_paragraph
from petif_jax.report.page import drawing, records, render, save_figures

MAX_REGIONS = 20  # drawn; the tables hold all
_PRINT_DPI = 300


def group_figures(study: StoredStudy, comparison: Comparison) -> dict[str, Figure]:
    """The report's figures by the stems of their files."""
    design, values, figures = comparison.design, comparison.values, {}
    is_repeated = values.groupby("subject")["cell"].agg(lambda cells: cells.str[-1].nunique()).max() > 1
    is_course = is_repeated or (len(design.factors) == 2 and as_numbers(design.levels[-1]) is not None)
    for region, stem in list(_stems(comparison).items())[:MAX_REGIONS]:
        own = values[values["region"] == region]
        figures[f"dots_{stem}"] = dots_figure(own, design, region)
        if is_course:
            figures[f"course_{stem}"] = course_figure(own, design, region)
    if any(scan in study.scans for scan in design.cells):
        figures["input_functions"] = inputs_figure(study, design)
    if len(segments := segment_means(study, design)):
        figures["polar_maps"] = polar_figure(segments, design)
    return figures


def write_group_report(
    study: StoredStudy, comparison: Comparison, directory: Path, *, published: Path
) -> None:
    """Writes report.html, methods.txt and figures/. Links lead from where they are to be `published`."""
    with drawing():
        drawn = group_figures(study, comparison)
        urls = save_figures(drawn, directory / "figures", dpi=_PRINT_DPI)
    design, tables, values = comparison.design, comparison.tables, comparison.values
    contrasts = records(beside_unflagged(tables, comparison.unflagged))
    flagged = values[values["is_flagged"]].drop_duplicates(["scan", "region"])
    methods = methods_paragraph(study, comparison)
    page = render(
        "groups.html",
        title=f"Groups by {' and '.join(design.factors)}",
        design=design,
        scans=values["scan"].nunique(),
        subjects=values["subject"].nunique(),
        warnings=[finding for finding in comparison.findings if finding.code.level is Level.WARNING],
        notes=[finding for finding in comparison.findings if finding.code.level is Level.NOTE],
        stems=_stems(comparison),
        figures={name: (url, drawn[name].get_figwidth()) for name, url in urls.items()},
        contrasts=contrasts,
        contrast_notes=dict.fromkeys(note for row in contrasts for note in row["notes"]),
        groups=records(tables.groups),
        effects=records(tables.effects) if len(design.factors) > 1 or len(design.levels[0]) > 2 else [],
        flagged=records(flagged.assign(group=flagged["cell"].map(label))),
        links={
            name: Path(os.path.relpath(page.resolve(), published.resolve())).as_posix()
            for name, scan in study.scans.items()
            if (page := scan.path / "report.html").is_file()
        },
        methods=methods,
        units=UNITS,
        significance=SIGNIFICANCE,
    )
    (directory / "methods.txt").write_text(methods + "\n", encoding="utf-8")
    (directory / "report.html").write_text(page, encoding="utf-8")


def _stems(comparison: Comparison) -> dict[str, str]:
    """Each region's part of a file's name. The number keeps apart what the letters do not."""
    regions = comparison.values["region"].unique()
    return {
        region: "_".join([str(number), *re.findall(r"[a-z0-9]+", region[:40].casefold())])
        for number, region in enumerate(regions, 1)
    }
