"""The input of the published dual-output model."""

import numpy as np

from petif_jax.findings.input_function import Fit
from petif_jax.kinetics.inputs import Feng, feng_curve
from petif_jax.mcif.published.fit import fit_paper
from petif_jax.quantify.estimate import Estimate, Evidence
from petif_jax.quantify.inputs.curves import with_plasma
from petif_jax.scan import require_fdg

TITLE = "the published 15-parameter model"


def estimate(evidence: Evidence) -> Estimate:
    curves, settings = evidence.curves, evidence.settings
    require_fdg(curves)
    fit = fit_paper(curves, settings.species, bounds=settings.bounds, organs=evidence.organ_names)
    feng = Feng(*(fit.parameters[name] for name in Feng._fields))
    time = feng.tau + np.append(0, np.geomspace(0.2, curves.frames.end[-1] - feng.tau, 383))
    warnings = [Fit.SCALE_UNKNOWN()]
    if fit.at_bounds:
        warnings.append(Fit.INPUT_AT_BOUNDS(names=", ".join(fit.at_bounds)))
    if not fit.converged:
        warnings.append(Fit.NOT_CONVERGED())
    return Estimate(
        input=with_plasma(time, np.asarray(feng_curve(feng, time)), evidence.plasma_ratio, float(feng.tau)),
        recovery=np.array([[fit.parameters["r_m"], fit.parameters["S_bm"]]]),
        fitted=fit.fitted,
        parameters=fit.parameters,
        warnings=tuple(warnings),
    )
