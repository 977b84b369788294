"""A scan's parametric maps, each with its name and unit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from petif_jax.errors import naming
from petif_jax.kinetics.maps import Status, patlak_map, two_tissue_map
from petif_jax.kinetics.models import MODELS
from petif_jax.kinetics.models.logan import logan_map
from petif_jax.kinetics.padding import pad_times
from petif_jax.kinetics.patlak import glucose_rate, late_frames
from petif_jax.kinetics.sampled import Input, Responses, responses
from petif_jax.quantify.tissue_models import FOR_TRAPPED, least_late_frames
from petif_jax.scan import Image

STATUS_NAMES = {status.value: status.name.lower().replace("_", " ") for status in Status}


class Map(NamedTuple):
    values: np.ndarray  # on the scan's grid
    title: str
    unit: str  # empty for the status, whose numbers are in `STATUS_NAMES`


def make_maps(
    image: Image,
    blood: Input,
    *,
    t_star: float,
    glucose: float | None = None,
    lumped_constant: float | None = None,
    models: Sequence[str] = FOR_TRAPPED,
) -> dict[str, Map]:
    """The maps by the stems of their files. MRGlu needs `glucose` [mmol/L] and a lumped constant."""
    count = image.frames.start.size
    # Padded, so that other frame schedules share the compilation.
    padded = responses(pad_times(blood), pad_times(image.frames))
    table = Responses(*(np.asarray(part)[..., :count] for part in padded))
    maps = {}
    with naming(image.source):
        late = late_frames(image.frames, t_star, least_late_frames(models))
        if "patlak" in models:
            ki, intercept = patlak_map(image.data, table, late)
            maps["ki"] = Map(ki, "Ki_patlak, as imaged", "mL/min/mL")
            maps["intercept"] = Map(intercept, "Patlak intercept", "mL/mL")
    if "ki" in maps and glucose and lumped_constant:
        rate = glucose_rate(maps["ki"].values, glucose=glucose, lumped_constant=lumped_constant)
        title = f"MRGlu as imaged, lumped constant {lumped_constant:g}"
        maps["mrglu"] = Map(rate, title, "\u00b5mol/min/100 g")
    if "fur" in models:
        weights = image.frames.duration[late] / (image.frames.duration @ (late * table.area))
        maps["fur"] = Map(image.data[..., late] @ weights.astype(np.float32), "FUR", "mL/min/mL")
    if "logan" in models:
        maps["vt_logan"] = Map(
            logan_map(image.data, np.asarray(table.area), image.frames, late), "VT_logan", "mL/mL"
        )
    # A voxel is too noisy for k4, so only a trapped tracer gets compartment maps.
    if "two-tissue-irreversible" in models or set(FOR_TRAPPED) <= set(models):
        fits = two_tissue_map(image.data, table, image.frames)
        for name, unit in MODELS["two-tissue-irreversible"].UNITS.items():
            maps[f"two_tissue_{name}"] = Map(getattr(fits, name), f"Two-tissue {name} (k4 = 0)", unit)
        maps["status"] = Map(fits.status, "Two-tissue status", "")
    return maps
