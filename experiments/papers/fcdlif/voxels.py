"""Voxel-wise Patlak Ki from predicted blood, against that from the reference."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from experiments.papers.fcdlif.mice import BASELINE, FCDLIF, Mice
from experiments.papers.fcdlif.scoring import Forecasts, Pairs, agreement, scatter_figure
from experiments.papers.page import Claim, Section
from experiments.papers.validation import Forecast, compare
from petif_jax.errors import InputError
from petif_jax.frames import Frames
from petif_jax.kinetics.maps import patlak_map
from petif_jax.kinetics.padding import pad
from petif_jax.kinetics.patlak import T_STAR, late_frames
from petif_jax.metrics.agreement import known_pairs
from petif_jax.metrics.agreement import ratio as quotient
from petif_jax.metrics.curves import responses_to
from petif_jax.tracer import PlasmaRatio, find_tracer
from petif_jax.training.domain import Domain

KI = "Ki [mL/min/mL]"
OUTLYING = 0.005  # the share of voxels beyond each end of an axis; the bladder would dwarf all others


def voxel_ki(voxels: np.ndarray, blood: np.ndarray, frames: Frames, ratio: PlasmaRatio) -> np.ndarray:
    """Leaves out frames with no blood. NaN where too few are late, or late blood is not positive."""
    known = ~np.isnan(blood)
    frames = Frames(frames.start[known], frames.end[known])
    table = responses_to(blood[known], frames, ratio)
    try:
        return patlak_map(pad(voxels[:, known]), table, pad(late_frames(frames, T_STAR)))[0]
    except InputError:
        return np.full(len(voxels), np.nan)


def relative_error(predicted: np.ndarray, reference: np.ndarray) -> float:
    """Summed over voxels before dividing, since many have a Ki near zero."""
    ours, theirs = known_pairs(predicted, reference)
    return quotient(np.abs(ours - theirs).sum(), np.abs(theirs).sum())


def ki_agreement(
    forecasts: Forecasts, voxels: Mapping[str, np.ndarray], domain: Domain
) -> tuple[Pairs, pd.DataFrame, pd.DataFrame]:
    """All voxels' Ki, a summary by model, and each scan's `relative_error`."""
    ratio = find_tracer(domain.tracer).plasma_ratio(domain.species)

    def both(one: Forecast) -> np.ndarray:
        curves = one.predicted, one.reference
        return np.array([voxel_ki(voxels[one.scan], blood, one.frames, ratio) for blood in curves])

    slopes = {model: [both(one) for one in own] for model, own in forecasts.items()}
    pairs = {model: tuple(np.hstack(own)) for model, own in slopes.items()}
    errors = pd.DataFrame({model: [relative_error(*pair) for pair in own] for model, own in slopes.items()})
    table = agreement(pairs).assign(median_ki_error=errors.median(), scans_with_no_ki=errors.isna().sum())
    return pairs, table, errors


def patlak_section(forecasts: Forecasts, mice: Mice) -> Section:
    pairs, table, errors = ki_agreement(forecasts, mice.voxels, mice.main.network.domain)
    closer = compare(errors[FCDLIF], errors[BASELINE])
    ours, theirs = table.loc[[FCDLIF, BASELINE], "r_squared"]
    measured = f"relative error {closer}; R\u00b2 {ours:.3f} against {theirs:.3f}"
    text = (
        f"{len(pairs[FCDLIF][0]):,} random voxels of the body, from the images as they were read, with t* at "
        f"{T_STAR:g} s. Voxels differ far more than input functions do, which makes r high for any model; a "
        "scan's relative error, its summed absolute error in Ki over its summed Ki, tells them apart. The "
        "axes leave out the highest and lowest 0.5% of the voxels."
    )
    claim = Claim("Its voxel-wise Ki agrees better than the baseline's", measured, closer.lower)
    return Section(
        "Patlak Ki",
        text,
        [claim],
        {"ki": table.reset_index()},
        {"ki": scatter_figure(pairs, KI, hidden=OUTLYING)},
    )
