"""The report of one scan, and the page that lists a study's."""

import threading
import warnings
from collections import Counter
from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from petif_jax.frames import describe_frames
from petif_jax.quantify import Result
from petif_jax.quantify.agreement import by_region
from petif_jax.quantify.settings import METHOD_TITLES
from petif_jax.quantify.status import MEANINGS
from petif_jax.quantify.tables import organ_by_row
from petif_jax.report.curve_figures import MAX_REGIONS, fits_figure, input_figure, patlak_figure
from petif_jax.report.page import STYLE, render, save_figures
from petif_jax.scan import Image

_DRAWING = threading.Lock()  # Matplotlib's settings and fonts are shared by all threads


def result_figures(result: Result) -> dict[str, Figure]:
    """The report's figures by name."""
    scan = result.evidence.scan
    with matplotlib.rc_context(STYLE):
        figures = {
            "input_function": input_figure(result),
            "fits": fits_figure(result),
            "patlak": patlak_figure(result),
        }
        if isinstance(scan, Image) and result.regions:
            from petif_jax.report.image_figures import maps_figure, regions_figure

            main = result.evidence.organs.get("lv", 0)
            figures["regions"] = regions_figure(scan, result.regions, main)
            if result.maps:
                figures["maps"] = maps_figure(scan, result.regions, result.maps, main)
    return figures


def write_report(result: Result, directory: Path, *, title: str) -> None:
    """Writes report.html, and its figures under figures/."""
    with _DRAWING, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables and the SVG still show the name
        figures = save_figures(result_figures(result), directory / "figures")
    evidence, settings = result.evidence, result.evidence.settings
    rows = [
        row | {"organ": organ, "lumped": result.evidence.scan.tracer.lumped_constant(settings.species, organ)}
        for row, organ in zip(_records(result.kinetics), organ_by_row(evidence), strict=True)
    ]
    page = render(
        "scan.html",
        title=title,
        settings=settings,
        method="a trained model" if settings.checkpoint else METHOD_TITLES[settings.method],
        result=result,
        schedule=describe_frames(evidence.curves.frames),
        rows=[row for row in rows if row["Ki_patlak"] is not None],
        comparison=None if result.comparison is None else _records(result.comparison),
        meanings=_meanings(rows),
        figures=figures,
        max_regions=MAX_REGIONS,
    )
    (directory / "report.html").write_text(page, encoding="utf-8")


def study_page(
    table: pd.DataFrame,
    failures: dict[str, str],
    comparison: pd.DataFrame,
    warned: Counter[str],
    *,
    title: str,
) -> str:
    """One line for each tissue of each scan, linked to the scan's report."""
    rows = [row for row in _records(table) if row["Ki_patlak"] is not None]
    return render(
        "study.html",
        title=title,
        rows=rows,
        failures=failures,
        warnings=warned.most_common(),
        agreement=_records(by_region(comparison)) if len(comparison) else None,
        meanings=_meanings(rows),
    )


def _meanings(rows: list[dict]) -> dict[str, str]:
    return {word: text for word, text in MEANINGS.items() if any(word in str(row["status"]) for row in rows)}


def _records(table: pd.DataFrame) -> list[dict]:
    return table.astype(object).where(table.notna(), None).to_dict("records")
