"""Compares the groups of a study, in each region and measure."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from statsmodels.stats.multitest import multipletests

from petif_jax.cohort.cell_means import CellMeans, difference, f_test, fieller_ratio, fit_cell_means
from petif_jax.cohort.checks import shared_mishaps
from petif_jax.cohort.design import Contrast, Design, contrasts_among, effects_among, label, listed
from petif_jax.cohort.prior_pull import Pull, fit_pull, ki_excess, unseen_clearance, without_pull
from petif_jax.cohort.protocol import protocol_differences
from petif_jax.cohort.stored import StoredStudy
from petif_jax.cohort.values import KEYS, by_animal, scan_values
from petif_jax.errors import InputError
from petif_jax.findings import Finding
from petif_jax.findings.groups import Groups

SIGNIFICANCE = 0.05
_RATIO = ["ratio", "ratio_low", "ratio_high"]
_DIFFERENCE = ["difference", "difference_low", "difference_high"]
_GROUPS = [*KEYS, "group", "n", "mean", "sd", "scans"]
_CONTRASTS = [*KEYS, "group", "reference", *_RATIO, "p", "p_adjusted", "factor", "within", "model", "df"]
_CONTRASTS += ["scale", *_DIFFERENCE, "ratio_uncorrected", "p_uncorrected", "notes"]
_EFFECTS = [*KEYS, "effect", "F", "df_effect", "df_error", "p", "p_adjusted"]


class Tables(NamedTuple):
    groups: pd.DataFrame
    contrasts: pd.DataFrame  # its `notes` are tuples of findings
    effects: pd.DataFrame


class Comparison(NamedTuple):
    design: Design
    values: pd.DataFrame  # as `scan_values` gives them, with each one's `ki_excess`
    tables: Tables
    unflagged: Tables  # without the values of a region whose status is not ok
    findings: tuple[Finding, ...]


def compare(study: StoredStudy, design: Design, measures: Sequence[str] = ()) -> Comparison:
    """`measures` are columns of kinetics.tsv; by default the main results, MRGlu and SUV."""
    values = scan_values(study, design, [_measure(study, name) for name in measures] or study.measures)
    values["excess"] = ki_excess(study, values)
    found = {key: _analyse(rows, design) for key, rows in values.groupby(KEYS, sort=False)}
    tables = _joined(list(found.values()))
    if tables.contrasts.empty:
        raise InputError(
            f"no two groups of {' and '.join(design.factors)} can be compared: each needs two animals with a "
            "result, and must differ from the other in one column only"
        )
    unflagged = _joined([
        _analyse(rows[~rows["is_flagged"]], design) if rows["is_flagged"].any() else found[key]
        for key, rows in values.groupby(KEYS, sort=False)
    ])  # fmt: skip
    evidence = [scan.provenance.get("mishap_evidence", {}) for scan in study.scans.values()]
    findings = [
        *shared_mishaps([found for found in evidence if found]),
        *design.findings,
        *unseen_clearance(list(study.scans.values())),
        *protocol_differences(study, design.cells),
        *_reversals(tables, unflagged),
    ]
    return Comparison(design, values, tables, unflagged, tuple(findings))


def _analyse(rows: pd.DataFrame, design: Design) -> tuple[list[dict], list[dict], list[dict]]:
    """The records of `Tables` for one region and measure."""
    if rows.empty:
        return [], [], []
    key, animals = rows.iloc[0][KEYS].to_dict(), dict(list(by_animal(rows).groupby("cell")))
    groups = [
        key | {"group": label(cell), "n": len(own), "scans": own["scans"].sum()}
        | {"mean": own["value"].mean(), "sd": own["value"].std()}
        for cell in design.ordered(animals)
        for own in [animals[cell]]
    ]  # fmt: skip
    cells = [cell for cell in design.ordered(animals) if len(animals[cell]) > 1]
    if len(cells) < 2:
        return groups, [], []

    rows = rows[rows["cell"].isin(cells)]
    values, is_log = rows["value"].to_numpy(), bool(rows["value"].gt(0).all())
    index = np.array([cells.index(cell) for cell in rows["cell"]]), pd.factorize(rows["subject"])[0]
    values, unit = (np.log(values), 1) if is_log else (values, np.abs(values))
    fit, pull = fit_cell_means(values, *index), fit_pull(values, unit * rows["excess"].to_numpy(), *index)
    contrasts = [
        key | _contrast(contrast, fit, pull, rows["notes"].iloc[0], is_log=is_log)
        for contrast in contrasts_among(design, cells)
    ]
    effects = [
        key | {"effect": name} | f_test(without_pull(fit, pull, projection), projection)._asdict()
        for name, projection in effects_among(design, cells).items()
    ]
    return groups, contrasts, effects


def _contrast(
    contrast: Contrast, stored: CellMeans, pull: Pull | None, notes: tuple, *, is_log: bool
) -> dict[str, Any]:
    weights = contrast.weights[0] - contrast.weights[1]
    projection = np.outer(weights, weights)

    def ratio(fit: CellMeans) -> Sequence[float]:
        return tuple(np.exp(difference(fit, weights))) if is_log else fieller_ratio(fit, contrast.weights)

    fit = without_pull(stored, pull, projection)
    test = f_test(fit, projection)
    holds = {Groups.NOT_ON_LOG_SCALE: not is_log, Groups.BLOOD_DIFFERS: fit is not stored}
    return {
        **contrast._asdict(),
        **dict(zip(_RATIO, ratio(fit), strict=True)),
        **({} if is_log else dict(zip(_DIFFERENCE, difference(fit, weights), strict=True))),
        "p": test.p,
        "df": test.df_error,
        "model": "mixed" if fit.is_mixed else "Welch",
        "scale": "log" if is_log else "linear",
        "ratio_uncorrected": ratio(stored)[0],
        "p_uncorrected": f_test(stored, projection).p,
        "notes": (*notes, *(code() for code, found in holds.items() if found)),
    }


def _joined(parts: Sequence[tuple[list[dict], ...]]) -> Tables:
    """p is adjusted over the tests that ask one question of one measure. Measures repeat one another."""
    groups, contrasts, effects = (
        pd.DataFrame([record for part in parts for record in part[index]], columns=columns)
        for index, columns in enumerate((_GROUPS, _CONTRASTS, _EFFECTS))
    )
    for table, question in ((contrasts, ["factor", contrasts["within"].isna()]), (effects, ["effect"])):
        families = table.groupby(["measure", *question])["p"]
        with np.errstate(divide="ignore"):  # for a p of 1
            table["p_adjusted"] = families.transform(lambda p: multipletests(p, method="holm-sidak")[1])
    return Tables(groups, contrasts, effects)


def beside_unflagged(tables: Tables, unflagged: Tables) -> pd.DataFrame:
    """The contrasts, each with the columns of that without flagged scans, which end in `_unflagged`."""
    same = [*KEYS, "factor", "group", "reference"]
    return tables.contrasts.merge(unflagged.contrasts, "left", same, suffixes=("", "_unflagged"))


def _reversals(tables: Tables, unflagged: Tables) -> Iterator[Finding]:
    both = beside_unflagged(tables, unflagged).dropna(subset="p_unflagged")
    moved = both[both["p_adjusted"].lt(SIGNIFICANCE) != both["p_adjusted_unflagged"].lt(SIGNIFICANCE)]
    if names := [f"{row.region} {row.measure} ({row.group})" for row in moved.itertuples()]:
        yield Groups.FLAGGED_SCANS_DECIDE(contrasts=listed(names))


def _measure(study: StoredStudy, name: str) -> str:
    numbers = study.tissues.select_dtypes("number").dropna(axis="columns", how="all")
    known = [column for column in numbers if not column.endswith(("_low", "_high"))]
    for column in sorted(known, key=lambda column: column != name):
        if column.casefold() == name.casefold():
            return column
    raise InputError(f"the results hold no measure {name!r}; choose among {', '.join(known)}")
