"""The values that groups are compared on, a row for each."""

from collections.abc import Sequence

import pandas as pd

from petif_jax.cohort.design import Design
from petif_jax.cohort.stored import StoredStudy
from petif_jax.findings.groups import Groups

KEYS = ["region", "measure"]
_RECOVERED = ("Ki_corrected", "MRGlu")


def scan_values(study: StoredStudy, design: Design, measures: Sequence[str]) -> pd.DataFrame:
    """A row for each scan, region and measure that has a `value`, with its `cell` and its `notes`."""
    rows = study.tissues[study.tissues["scan"].isin(list(design.cells))]
    is_corrected = rows.filter(["Ki_corrected"]).notna().any(axis="columns")
    knows_thickness = rows["scan"].isin([name for name, scan in study.scans.items() if scan.knows_thickness])
    parts = []
    for _, region in rows.groupby("region", sort=False):
        for measure in dict.fromkeys(measures):
            own, notes = region.dropna(subset=measure), []
            if measure == "MRGlu" and is_corrected[own.index].nunique() > 1:
                own, notes = own[is_corrected[own.index]], [Groups.UNCORRECTED_WALLS_LEFT_OUT()]
            is_removed = measure in _RECOVERED and (knows_thickness & is_corrected)[own.index].all()
            if own["is_wall"].any() and not is_removed:
                notes.append(Groups.THICKNESS_NOT_REMOVED())
            parts.append(
                own[["scan", "subject", "region", "status", "is_flagged"]].assign(
                    measure=measure,
                    value=own[measure].astype(float),
                    cell=[design.cells[scan] for scan in own["scan"]],
                    notes=[tuple(notes)] * len(own),
                )
            )
    return pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)


def by_animal(rows: pd.DataFrame) -> pd.DataFrame:
    """One region's and measure's `scan_values`, with an animal's scans in one group averaged."""
    animals = rows.groupby(["cell", "subject"], sort=False)
    found = animals.agg(value=("value", "mean"), is_flagged=("is_flagged", "any"), scans=("scan", "size"))
    return found.reset_index()
