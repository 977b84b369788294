"""The page that lists a study's scans."""

from collections import Counter
from collections.abc import Mapping, Sequence

import pandas as pd

from petif_jax.quantify.agreement import by_region
from petif_jax.quantify.tissue_models import main_results
from petif_jax.report.page import records, render


def study_page(
    table: pd.DataFrame,
    failures: dict[str, str],
    comparison: pd.DataFrame,
    warned: Counter[str],
    findings: Sequence[Mapping[str, str]],
    *,
    title: str,
) -> str:
    """One line for each tissue of each scan, linked to the scan's report. `findings` are as stored."""
    results = main_results(table)
    rows = table[table[results].notna().any(axis="columns")]
    statuses = {f["message"]: f["advice"] for f in findings if f["level"] == "status"}
    shown = {status for cell in rows["status"] for status in cell.split("; ")}
    return render(
        "study.html",
        title=title,
        rows=records(rows),
        columns=[*results, *rows.filter(["MRGlu", "SUV"]).dropna(axis="columns", how="all")],
        failures=failures,
        warnings=warned.most_common(),
        agreement=records(by_region(comparison)) if len(comparison) else None,
        meanings={status: advice for status, advice in statuses.items() if status in shown},
    )
