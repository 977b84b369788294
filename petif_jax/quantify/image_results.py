"""What an image adds to a scan's results: maps, and the heart's segments."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from petif_jax.findings.imaging import Imaging
from petif_jax.imaging.extract import ImageRegions
from petif_jax.quantify.image_maps import make_maps
from petif_jax.quantify.segments import regional_results
from petif_jax.quantify.uptake import lumped_constant
from petif_jax.scan import as_image

if TYPE_CHECKING:
    from petif_jax.quantify.analysis import Result


def with_image_results(result: "Result", regions: ImageRegions, models: Sequence[str]) -> "Result":
    evidence, settings = result.evidence, result.evidence.settings
    image, row = regions.image or as_image(evidence.scan), evidence.organs.get("myocardium")
    if regions.heart and row is not None and np.isfinite(result.kinetics["Ki_corrected"][row]):
        regional = regional_results(
            regions.heart, image.affine, result.kinetics.iloc[row], regions.wall_level
        )
        notes = *[Imaging.SURROUNDINGS_REMOVED()] * result.estimate.cleared, *regional.notes
        result = replace(result, regional=regional, assumptions=(*result.assumptions, *notes))
    if not settings.maps:
        return result
    maps = make_maps(
        image,
        result.estimate.input,
        t_star=settings.t_star,
        glucose=settings.glucose if image.tracer.traces_glucose else None,
        lumped_constant=lumped_constant(evidence, "myocardium"),
        models=models,
    )
    return replace(result, maps=maps)
