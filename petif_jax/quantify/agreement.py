"""How a study's Ki agrees with that from its measured blood."""

import math

import pandas as pd


def by_region(comparison: pd.DataFrame) -> pd.DataFrame:
    """From rows of comparison.tsv: the count, the median error and absolute error, and the share covered."""
    rows = comparison.dropna(subset="error")
    covered = rows["Ki_measured"].between(rows["Ki_patlak_low"], rows["Ki_patlak_high"])
    rows = rows.assign(
        size=rows["error"].abs(), covered=covered.astype(float).where(rows["Ki_patlak_low"].notna())
    )
    summary = rows.groupby("region", sort=False).agg(
        scans=("error", "size"),
        bias=("error", "median"),
        error=("size", "median"),
        covered=("covered", "mean"),
    )
    return summary.reset_index()


def percent(share: float | None) -> str:
    """A relative difference with its sign; one that rounds to zero has none."""
    if share is None or not math.isfinite(share):
        return "n/a"
    return f"{round(100 * share):+d}%" if round(100 * share) else "0%"
