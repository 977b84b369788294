"""Compares the groups of a study from its stored results, and writes the tables and the report."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from petif_jax import io
from petif_jax.cohort.comparison import Comparison, Tables, compare
from petif_jax.cohort.design import label, make_design
from petif_jax.cohort.protocol import protocol_of
from petif_jax.cohort.stored import ScanFolder, StoredStudy
from petif_jax.cohort.wide import wide_rows
from petif_jax.errors import InputError, naming
from petif_jax.pipeline.folders import read_folder
from petif_jax.quantify.tissue_models import main_results, table_columns
from petif_jax.quantify.uptake import ENDS

_OF_A_STUDY = ("scan", "subject", "region", "status")
_MEASURES = [
    name + end
    for name in ("Ki_patlak", "Ki_corrected", "Ki", "FUR", "VT_logan", "VT", "MRGlu", "SUV")
    for end in ENDS
]
_WANTED = "give the folder that quantifying a `study` wrote"


def open_study(results: Path) -> StoredStudy:
    """From the folder of a study's results, or from its kinetics.tsv."""
    file = results / "kinetics.tsv" if results.is_dir() else results
    if not file.is_file():
        raise InputError(
            f"{results}: {'holds no kinetics.tsv' if results.exists() else 'not found'}; {_WANTED}"
        )
    with naming(file):
        table = _checked(io.read_results(file))
    folders = {scan: file.parent / scan for scan in table["scan"].unique()}
    return StoredStudy(
        table, {scan: _open_scan(folder) for scan, folder in folders.items() if _is_whole(folder)}
    )


def _checked(table: pd.DataFrame) -> pd.DataFrame:
    """A study's kinetics.tsv, which a user may have edited."""
    if not set(_OF_A_STUDY) <= set(table.columns):
        raise InputError(f"holds no results of a study; {_WANTED}")
    # An earlier release let a study's own column have a name that is now a result's.
    own = table.columns[table.columns.get_loc("status") + 1 :]
    table = table.rename(columns={name: f"study_{name}" for name in own if name in table_columns(_MEASURES)})
    if texts := list(table.filter(_MEASURES).select_dtypes(exclude="number")):
        raise InputError(
            f"the column {texts[0]} holds text; a missing value is n/a, and a decimal mark a point"
        )
    if not main_results(table):
        raise InputError("no scan has a Ki or a VT")
    if len(twice := table[table.duplicated(["scan", "region"])]):
        raise InputError(f"{twice['region'].iloc[0]} of the scan {twice['scan'].iloc[0]} stands twice")
    return table


def _is_whole(folder: Path) -> bool:
    return all(
        (folder / name).is_file() for name in ("provenance.json", "input_function.tsv", "kinetics.tsv")
    )


def _open_scan(folder: Path) -> ScanFolder:
    scan = ScanFolder(folder, read_folder(folder).provenance)
    try:
        protocol_of(scan)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{folder}: its files are not as they were written; quantify the scan again"
        ) from error
    return scan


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
