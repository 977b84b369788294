"""From a scan to its input function and kinetics."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from petif_jax.calibration import Calibration
from petif_jax.errors import InputError, naming
from petif_jax.findings import has
from petif_jax.findings.study import Analysis
from petif_jax.mcif.priors import PriorChanges
from petif_jax.quantify.estimate import Estimate, Evidence
from petif_jax.quantify.evidence import gather_evidence
from petif_jax.quantify.inputs import estimate_input
from petif_jax.quantify.inputs.measured import measured_input
from petif_jax.quantify.settings import Settings
from petif_jax.quantify.tables import Kinetics, fit_kinetics, input_table
from petif_jax.quantify.tissue_models import choose_models, main_results
from petif_jax.quantify.uptake import lumped_constant
from petif_jax.scan import Blood, Labels, Scan
from petif_jax.tracer import PlasmaRatio

if TYPE_CHECKING:
    from petif_jax.imaging.extract import ImageRegions
    from petif_jax.quantify.image_maps import Map
    from petif_jax.quantify.segments import Regional


@dataclass(frozen=True, eq=False)
class Result:
    evidence: Evidence
    estimate: Estimate
    fits: Kinetics
    assumptions: tuple[str, ...]
    warnings: tuple[str, ...]
    reference: Kinetics | None = None  # from `blood`, where that was only given to compare with
    regions: "ImageRegions | None" = None
    maps: "dict[str, Map]" = field(default_factory=dict)
    regional: "Regional | None" = None  # its `segments` and `heart` are the rows of those two files

    @property
    def kinetics(self) -> pd.DataFrame:
        """The rows of kinetics.tsv."""
        return self.fits.table

    @property
    def input_function(self) -> pd.DataFrame:
        """The rows of input_function.tsv."""
        return input_table(self.evidence.curves.frames, self.fits.means)

    @property
    def comparison(self) -> pd.DataFrame | None:
        """Each tissue's Patlak Ki beside the one that the measured blood gives."""
        if self.reference is None or "patlak" not in self.fits.models:
            return None
        names = "region", "Ki_patlak", "Ki_patlak_low", "Ki_patlak_high"
        columns = {name: self.kinetics[name].to_numpy() for name in names}
        measured = self.reference.table["Ki_patlak"].to_numpy()
        with np.errstate(divide="ignore"):
            columns |= {"Ki_measured": measured, "error": columns["Ki_patlak"] / measured - 1}
        rows = np.flatnonzero(~np.isnan(measured))
        return pd.DataFrame({name: values[rows] for name, values in columns.items()}, rows)

    @property
    def summary(self) -> pd.DataFrame:
        """The columns of `kinetics` that a reader wants first."""
        main, *others = main_results(self.kinetics) or ["SUV"]
        shown = ["region", main, f"{main}_low", f"{main}_high", *others, "MRGlu", "SUV", "status"]
        return self.kinetics.filter(dict.fromkeys(shown)).dropna(axis="columns", how="all")

    def __repr__(self) -> str:
        return "\n".join([self.summary.to_string(index=False, float_format="{:.4g}".format), *self.warnings])

    def _repr_html_(self) -> str:
        warnings = pd.DataFrame({"Warnings": self.warnings})
        tables = [self.summary, warnings] if self.warnings else [self.summary]
        with pd.option_context("display.max_colwidth", None):
            return "".join(t.to_html(index=False, na_rep="n/a", float_format="{:.3g}".format) for t in tables)


def quantify(
    scan: Scan,
    *,
    blood: Blood | None = None,
    samples: Blood | None = None,
    labels: Labels | None = None,
    calibration: Calibration | Path | str | None = None,
    priors: PriorChanges | None = None,
    **settings: Any,
) -> Result:
    """The input function and kinetics of region curves or an image. Keywords are the fields of `Settings`."""
    evidence, regions = gather_evidence(
        scan,
        Settings(**settings),
        blood=blood,
        samples=samples,
        labels=labels,
        calibration=calibration,
        priors=priors,
    )
    scan, chosen = evidence.scan, evidence.settings
    with naming(scan.source):
        curves, doubts = evidence.curves, evidence.warnings
        lumped_constant(evidence, "myocardium")  # a misspelt organ is found before the fit
        models, choice = choose_models(evidence)
        estimate = estimate_input(evidence)
        plasma = _plasma_note(evidence)
        if (
            scan.tracer.reversible
            and chosen.plasma_ratio == "species"
            and has([plasma], Analysis.PLASMA_AS_BLOOD)
        ):
            doubts = (*doubts, Analysis.METABOLITES_IN_INPUT(tracer=scan.tracer.name))
        estimate = replace(estimate, warnings=(*doubts, *estimate.warnings))
        notes = (*curves.notes, plasma, *estimate.notes, *choice)
        result = Result(
            evidence,
            estimate,
            fit_kinetics(evidence, estimate, models),
            notes,
            estimate.warnings,
            regions=regions,
        )
        if blood is not None and chosen.method != "measured":
            result = _compared(result)
        if regions:
            from petif_jax.quantify.image_results import with_image_results

            result = with_image_results(result, regions, models)
    return result


def _plasma_note(evidence: Evidence) -> str:
    if evidence.settings.method == "measured" and evidence.blood and evidence.blood.plasma is not None:
        return Analysis.PLASMA_MEASURED()
    if evidence.plasma_ratio == PlasmaRatio():
        return Analysis.PLASMA_AS_BLOOD()
    return Analysis.PLASMA_BY_RATIO(tracer=evidence.scan.tracer.name, species=evidence.settings.species)


def _compared(result: Result) -> Result:
    """A fault in blood that is only compared with does not cost the user the result."""
    try:
        reference = measured_input(result.evidence)
        notes = (*result.assumptions, *reference.notes, *reference.warnings)
        fits = fit_kinetics(result.evidence, reference, ["patlak"])
        return replace(result, reference=fits, assumptions=notes)
    except InputError as error:
        return replace(result, warnings=(*result.warnings, Analysis.BLOOD_NOT_COMPARED(cause=error)))
