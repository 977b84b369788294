"""Keeps the priors on the blood's tail from making or hiding a difference between groups.

With a prior of SD S and a posterior of SD s, a scan's log late blood is moved a share w = s^2 / S^2 of the
way to the prior's centre. Over animals that are typical, this averages out. In a group that clears FDG
slowly it does not: late blood comes out too low in all of them, and Ki too high.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from petif_jax.cohort.cell_means import CellMeans, f_test, fit_cell_means
from petif_jax.cohort.stored import ScanFolder, StoredStudy
from petif_jax.findings import Finding
from petif_jax.findings.groups import Groups
from petif_jax.mcif.priors import BLOOD_CORRELATION, LANDMARKS, LEVEL_LANDMARK, default_priors

_FROM_PATLAK = ("Ki_patlak", "Ki_corrected", "MRGlu")  # they share the slope's relative error
_WITH_PRIORS = ("mcif", "population")
_WIDTH = 2 * 1.96  # SDs in a 95% interval
_MOST_SHRINKAGE = 0.6  # past this the scan says too little of its tail to undo the prior
# The priors on the blood's level and on the tissues pull the same way as the tail's. Set in simulation.
_ALL_PRIORS = 1.3
_CORRELATION = 0.95  # of the errors in Ki and in late blood, with its sign turned
_EVIDENCE = 0.2  # the p value below which the groups' blood is taken to differ
_NEGLIGIBLE = 0.1  # standard errors
_DOUBT = 0.4  # the relative SD of the correction, which rests on one number for the whole tail


class Pull(NamedTuple):
    excess: CellMeans  # of what the priors added to each value
    undone: CellMeans  # of the values less that


class Tail(NamedTuple):
    shrinkage: float = 0.0  # the share of its way to the prior's centre that log late blood was moved
    offset: float = 0.0  # how far above that centre it still lies, in SDs of its posterior


def tail_of(scan: ScanFolder) -> Tail:
    if scan.method not in _WITH_PRIORS:
        return Tail()
    blood = scan.input_function
    last, level = blood.iloc[-1], np.interp(LANDMARKS[LEVEL_LANDMARK], blood["time"], blood["whole_blood"])
    if not (last["whole_blood_high"] > last["whole_blood_low"] > 0 and level > 0):
        return Tail()
    centre, variance = _tail_prior(scan.settings["species"], last["time"])
    sd = np.log(last["whole_blood_high"] / last["whole_blood_low"]) / _WIDTH
    shows_level = blood["time"].iloc[0] <= LANDMARKS[LEVEL_LANDMARK] < last["time"]
    offset = (np.log(last["whole_blood"] / level) - centre) / sd if shows_level else 0.0
    return Tail(_ALL_PRIORS * sd**2 / variance, offset)


def tail_pull(scan: ScanFolder) -> float:
    """How far the priors lowered the scan's late blood, in SDs of its posterior."""
    shrinkage, offset = tail_of(scan)
    shrinkage = min(shrinkage, _MOST_SHRINKAGE)
    return shrinkage / (1 - shrinkage) * offset


def unseen_clearance(scans: Sequence[ScanFolder]) -> tuple[Finding, ...]:
    """A warning if most of the scans owe their late blood more to the priors than to their own data."""
    count = sum(tail_of(scan).shrinkage > _MOST_SHRINKAGE for scan in scans)
    return (Groups.CLEARANCE_UNSEEN(count=count),) if count > len(scans) / 2 else ()


def ki_excess(study: StoredStudy, values: pd.DataFrame) -> np.ndarray:
    """What `tail_pull` added to each of `scan_values`, as a share of it."""
    names = values["scan"].unique()
    if "Ki_patlak_low" not in study.table or any(name not in study.scans for name in names):
        return np.zeros(len(values))
    rows = values[["scan", "region"]].merge(study.table, "left")
    pulls = rows["scan"].map({name: tail_pull(study.scans[name]) for name in names})
    sd = (rows["Ki_patlak_high"] - rows["Ki_patlak_low"]) / _WIDTH
    excess = _CORRELATION * pulls * sd / np.maximum(rows["Ki_patlak"].abs(), sd)
    return np.where(values["measure"].isin(_FROM_PATLAK), excess.fillna(0), 0)


def fit_pull(values: np.ndarray, excess: np.ndarray, cells: np.ndarray, subjects: np.ndarray) -> Pull | None:
    """`excess` is on the scale of `values`."""
    if not excess.any():
        return None
    return Pull(*(fit_cell_means(own, cells, subjects) for own in (excess, values - excess)))


def without_pull(fit: CellMeans, pull: Pull | None, projection: np.ndarray) -> CellMeans:
    """`fit` less the groups' excess, as far as that differs along `projection` by more than chance.

    Chance differences are already part of the scatter between animals. The share that is taken out is the
    empirical Bayes estimate, 1 - 1 / F.
    """
    if pull is None or (test := f_test(pull.excess, projection)).p > _EVIDENCE:
        return fit
    share = 1 - 1 / test.F
    shift = share * (fit.means - pull.undone.means)
    if shift @ projection @ shift < _NEGLIGIBLE**2 * np.sum(projection * fit.covariance):
        return fit
    covariance = (1 - share) * fit.covariance + share * pull.undone.covariance
    return pull.undone._replace(
        means=fit.means - shift, covariance=covariance + _DOUBT**2 * np.outer(shift, shift)
    )


def _tail_prior(species: str, time: float) -> tuple[float, float]:
    """The centre and variance of log(blood at `time` / blood at the landmark of its level)."""
    decline = default_priors(species)["decline"]
    passed = np.clip((time - LANDMARKS[:-1]) / np.diff(LANDMARKS), 0, 1)
    weights = passed * (np.arange(len(passed)) >= LEVEL_LANDMARK)
    spread = weights * decline.spread
    return float(weights @ np.log(decline.centre)), max(
        float(spread @ BLOOD_CORRELATION[1:, 1:] @ spread), 1e-6
    )
