"""Compares the groups of a study from its stored results, and writes the tables and the report."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from petif_jax import io
from petif_jax.cohort.comparison import Comparison, Tables, compare
from petif_jax.cohort.design import label, make_design
from petif_jax.cohort.stored import ScanFolder, StoredStudy
from petif_jax.cohort.wide import wide_rows
from petif_jax.errors import InputError, naming
from petif_jax.pipeline.folders import read_folder
from petif_jax.quantify.tissue_models import main_results

_OF_A_STUDY = ("scan", "subject", "region", "status")


def open_study(results: Path) -> StoredStudy:
    """From the folder of a study's results, or from its kinetics.tsv."""
    file = results / "kinetics.tsv" if results.is_dir() else results
    wanted = "give the folder that quantifying a `study` wrote"
    if not file.is_file():
        raise InputError(
            f"{results}: {'holds no kinetics.tsv' if results.exists() else 'not found'}; {wanted}"
        )
    table = io.read_results(file)
    if not set(_OF_A_STUDY) <= set(table.columns) or not main_results(table):
        raise InputError(f"{file}: holds no results of a study; {wanted}")
    results_first = table.iloc[:, : table.columns.get_loc("status")]
    for name in results_first.filter(regex="^(Ki|VT|MRGlu|SUV)").select_dtypes(exclude="number"):
        raise InputError(
            f"{file}: the column {name} holds text; a missing value is n/a, and a decimal mark a point"
        )
    if (twice := table[table.duplicated(["scan", "region"])]).size:
        raise InputError(
            f"{file}: {twice['region'].iloc[0]} of the scan {twice['scan'].iloc[0]} stands twice"
        )
    folders = {scan: file.parent / scan for scan in table["scan"].unique()}
    scans = {
        scan: ScanFolder(folder, read_folder(folder).provenance)
        for scan, folder in folders.items()
        if (folder / "input_function.tsv").is_file()
    }
    return StoredStudy(table, scans)


def run_comparison(
    results: Path,
    out: Path,
    by: Sequence[str],
    *,
    reference: str | None = None,
    measures: Sequence[str] = (),
    report: bool = True,
    overwrite: bool = False,
) -> Comparison:
    """Compares the groups that one or two of the study's columns name. `out` appears whole or not at all."""
    if (out / "kinetics.tsv").exists():
        raise InputError(f"{out}: holds results of scans, whose report would be lost; choose another folder")
    io.check_target(out, overwrite=overwrite)
    study = open_study(results)
    with naming(results):
        comparison = compare(study, make_design(study, by, reference), measures)
    tables = _as_files(comparison.tables) | _as_files(comparison.unflagged, "_unflagged")
    with io.new_directory(out, overwrite=overwrite, kind="compare") as folder:
        for name, table in tables.items():
            io.write_table(folder / f"{name}.tsv", table)
        values = comparison.values.assign(group=comparison.values["cell"].map(label))
        tables["scans"] = values[["scan", "subject", "group", "region", "measure", "value", "status"]]
        sheets = {name: [list(table), *table.itertuples(index=False)] for name, table in tables.items()}
        io.write_workbook(folder / "groups.xlsx", {"Prism": wide_rows(comparison), **sheets})
        if report:
            from petif_jax.report.group_report import write_group_report  # Matplotlib is slow to import

            write_group_report(study, comparison, folder, published=out)
    return comparison


def _as_files(tables: Tables, suffix: str = "") -> dict[str, pd.DataFrame]:
    notes = ["; ".join(found) or None for found in tables.contrasts["notes"]]
    written = tables._replace(contrasts=tables.contrasts.assign(notes=notes))
    return {name + suffix: table for name, table in written._asdict().items()}
