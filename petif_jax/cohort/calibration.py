"""Learns a lab's priors from its scans that have blood.

The lab's offsets on the priors' centres have a normal prior (`lab_offsets`). Each scan's own parameters are
integrated out by its normal approximation, so the offsets follow from the sum of the scans' scores. The scans
are then fitted again under the new priors, until nothing moves.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from petif_jax.calibration import Calibration
from petif_jax.compute import in_threads
from petif_jax.errors import InputError
from petif_jax.findings import Finding
from petif_jax.findings.input_function import Fit, Lab
from petif_jax.mcif import Mcif, prepare
from petif_jax.mcif.checks import check_fit
from petif_jax.mcif.departures import Score
from petif_jax.mcif.lab_offsets import lab_prior
from petif_jax.mcif.posterior import solve_on_host
from petif_jax.mcif.problem import fitted_rows
from petif_jax.mcif.samples import SHARED_FAULTS
from petif_jax.quantify.estimate import Estimate, Evidence
from petif_jax.quantify.inputs import mcif
from petif_jax.quantify.inputs.measured import measured_input
from petif_jax.quantify.lab_traits import traits_of
from petif_jax.quantify.recovery import as_samples, heart_priors
from petif_jax.quantify.tables import fit_kinetics
from petif_jax.scan import Blood, Image

LEAST_ANIMALS = 3
_ROUNDS = 4
_OUTLIER = 3.5  # SDs of a left-out scan's Ki
_MOST_RECOVERY = 1.15  # r_b + S_mb; a sharpening reconstruction can pass 1, but not by more
_SPOILED = (Fit.STARTED_LATE, Fit.CIRCULATION_STOPPED, Fit.REGIONS_SWAPPED, Fit.NOT_CONVERGED)


class Cannulated(NamedTuple):
    """A scan with a blood curve or samples in its evidence."""

    subject: str
    evidence: Evidence


class Calibrated(NamedTuple):
    calibration: Calibration
    # Each scan's and region's Ki_patlak with its blood, with the default priors ("before"), and with the
    # calibration from all other animals ("after"); as the rows of a comparison.tsv.
    validation: pd.DataFrame
    warnings: tuple[Finding, ...]


def calibrate(scans: Mapping[str, Cannulated], species: str, earlier: Sequence[Finding] = ()) -> Calibrated:
    """A scan that cannot be fitted or had a mishap is left out, with a warning after the `earlier` ones."""
    kinds = {isinstance(scan.evidence.scan, Image) for scan in scans.values()}
    if len(kinds) > 1:
        raise InputError("the study has both images and tables of curves; make a calibration for each")
    names, covariance = lab_prior(species)
    prior = Calibration(
        species=species,
        from_images=any(kinds),
        animals=0,
        names=names,
        mean=np.zeros(len(names)),
        covariance=covariance,
        traits={},
    )
    kept, warnings, current = dict(scans), list(earlier), prior
    for number in range(_ROUNDS):
        _check_count(kept, warnings)
        # Until the priors have moved, a sound scan of an unusual lab would fail the checks.
        anchor = partial(_anchored, calibration=current, checked=number >= 2)
        outcomes = in_threads(anchor, [scan.evidence for scan in kept.values()])
        fits = {}
        for name, outcome in zip(list(kept), list(outcomes), strict=True):
            if isinstance(outcome, str):
                warnings.append(Lab.LEFT_OUT_OF_CALIBRATION(scan=name, cause=outcome))
                del kept[name]
            else:
                fits[name] = outcome
        scores = {name: one.offset_score(names, np.eye(len(names))) for name, one in fits.items()}
        at, current = current.mean, _combined(prior, current.mean, list(scores.values()))
    _check_count(kept, warnings)

    traits = pd.DataFrame([traits_of(kept[name].evidence, fit) for name, fit in fits.items()])
    calibration = replace(
        current,
        animals=len({scan.subject for scan in kept.values()}),
        traits={name: traits[name].dropna().round(4).tolist() for name in traits},
    )
    total = np.median([fit.parameters["r_b"] + fit.parameters["S_mb"] for fit in fits.values()])
    if total > _MOST_RECOVERY:
        raise InputError(
            f"by this blood the LV region sees {total:.2f} times what is there, and more than 1 is not "
            "possible; check the counter against the scanner, and the blood's decay correction"
        )

    def validated(name: str) -> pd.DataFrame:
        others = [score for other, score in scores.items() if kept[other].subject != kept[name].subject]
        return _validation(kept[name].evidence, calibration, _combined(prior, at, others)).assign(scan=name)

    validation = pd.concat(in_threads(validated, kept), ignore_index=True)
    if outlier := _outlier(validation):
        warning = Lab.LEFT_OUT_OF_CALIBRATION(scan=outlier, cause="its blood contradicts the other animals'.")
        return calibrate(
            {name: kept[name] for name in kept if name != outlier}, species, [*warnings, warning]
        )
    return Calibrated(calibration, validation, tuple(warnings))


def _outlier(validation: pd.DataFrame) -> str | None:
    """The scan that the others' calibration misses by most, if by too much. Its hottest region decides."""
    rows = validation.query("priors == 'after' and Ki_patlak_low > 0 and Ki_measured > 0")
    rows = rows.loc[rows.groupby("scan")["Ki_measured"].idxmax()].set_index("scan")
    distance = abs(np.log1p(rows["error"])) / (np.log(rows["Ki_patlak_high"] / rows["Ki_patlak_low"]) / 3.92)
    return str(distance.idxmax()) if distance.max() > _OUTLIER else None


def _check_count(scans: Mapping[str, Cannulated], warnings: Sequence[str]) -> None:
    if (count := len({scan.subject for scan in scans.values()})) < LEAST_ANIMALS:
        cause = f". {warnings[0].rstrip('.')}" if warnings else ""
        raise InputError(
            f"{count} animal(s) have usable blood, and a calibration needs {LEAST_ANIMALS}{cause}"
        )


def _anchored(evidence: Evidence, calibration: Calibration, *, checked: bool) -> Mcif | str:
    """The fit to a scan and its blood, or why it is of no use."""
    curves, organs = evidence.cleared, evidence.organ_names
    try:
        problem = prepare(
            curves,
            calibration.species,
            samples=_blood_of(evidence),
            priors=heart_priors(evidence),
            organs=organs,
            calibration=calibration,
        )
        # A factor that all the blood shares is what is to be learned, so only single tubes may fail.
        faults = np.array(problem.samples.faults)
        faults[: SHARED_FAULTS if np.count_nonzero(problem.samples.precision) > 2 else None] = 0
        problem = problem._replace(samples=problem.samples._replace(faults=faults))
        posterior, rows = solve_on_host(problem), fitted_rows(curves, organs)
        if not np.isfinite(posterior.point_spread).all():
            raise InputError("its curves cannot be fitted")
        warnings = check_fit(curves, rows, problem, posterior, []) if checked else ()
    except InputError as error:
        return f"{error}."
    return next((warning for warning in warnings if warning.code in _SPOILED), None) or Mcif(
        curves, rows, problem, posterior, [], warnings
    )


def _blood_of(evidence: Evidence) -> Blood | None:
    return as_samples(evidence, measured_input(evidence)) if evidence.blood else evidence.samples


def _combined(prior: Calibration, at: np.ndarray, scores: Sequence[Score]) -> Calibration:
    """The offsets' posterior, from `scores` that were taken with the offsets `at`."""
    information = sum((score.information for score in scores), 0 * prior.covariance)
    gradient = sum((score.gradient for score in scores), 0 * at)
    covariance = np.linalg.solve(np.eye(at.size) + prior.covariance @ information, prior.covariance)
    return replace(
        prior, mean=covariance @ (gradient + information @ at), covariance=(covariance + covariance.T) / 2
    )


def _validation(evidence: Evidence, whole: Calibration, without: Calibration) -> pd.DataFrame:
    def patlak(estimate: Estimate) -> pd.DataFrame:
        table = fit_kinetics(evidence, estimate, ["patlak"]).table
        return table[["region", "Ki_patlak", "Ki_patlak_low", "Ki_patlak_high"]].dropna(subset="Ki_patlak")

    reference = (
        measured_input(evidence) if evidence.blood else mcif.estimate(evidence._replace(calibration=whole))
    )
    measured, tables = patlak(reference).set_index("region")["Ki_patlak"], []
    for priors, calibration in (("before", None), ("after", without)):
        try:
            table = patlak(mcif.estimate(evidence._replace(samples=None, calibration=calibration)))
        except InputError:  # the default priors may refuse what the lab's accept
            continue
        table["Ki_measured"] = table["region"].map(measured)
        tables.append(table.assign(error=table["Ki_patlak"] / table["Ki_measured"] - 1, priors=priors))
    return pd.concat(tables) if tables else pd.DataFrame()
