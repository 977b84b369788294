"""An example of the paper's two-threshold segmentation."""

import numpy as np
import pandas as pd

from experiments.papers.command import Request
from experiments.papers.page import Claim, Section
from petif_jax import io
from petif_jax.errors import InputError
from petif_jax.imaging.extract import extract_regions
from petif_jax.report.figures.images import regions_figure
from petif_jax.scan import Image
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.images import simulate_image
from petif_jax.species import find_species

_TITLE = "Segmentation"
_CLAIM = "Two thresholds find the LV's pool and its wall"
_TISSUES = {"LV": "lv", "Myocardium": "myocardium"}


def segmentation_section(request: Request) -> Section:
    """Of the study's first scan if that is an image, and else of a simulated rat."""
    if request.study:
        entry = io.read_study(request.study)[0]
        if isinstance(scan := io.read_scan_with(entry.path, entry.options), Image):
            return _of_study(scan, entry.scan, request.species)
    rng = np.random.default_rng(0)
    made = simulate_image(rng, draw_animals(rng, "rat", 4)[-1])
    regions = extract_regions(made.scan, find_species("rat"), segmentation="thresholds")
    rows = []
    for number, name in regions.names.items():
        if name in _TISSUES:
            found, true = regions.labels == number, made.mask(_TISSUES[name])
            rows.append((name, found.sum(), true[found].mean(), found[true].mean()))
    table = pd.DataFrame(rows, columns=["region", "voxels", "share_in_true_tissue", "share_of_tissue_found"])
    inside = table.set_index("region")["share_in_true_tissue"]
    measured = (
        f"in one simulated rat, {inside['LV']:.0%} of the pool's voxels and {inside['Myocardium']:.0%} of "
        "the wall's lie in the true tissue"
    )
    figure = regions_figure(made.scan, regions)
    figure.suptitle("Simulated data")
    text = (
        f"One simulated rat of {made.animal.age} months, as an example: the network's curves do not come "
        "from this image. The claim holds if most of each region lies in its true tissue."
    )
    claim = Claim(_CLAIM, measured, bool((inside > 0.5).all()))
    return Section(_TITLE, text, [claim], {"segmentation": table}, {"segmentation": figure})


def _of_study(image: Image, name: str, species: str) -> Section:
    try:
        regions = extract_regions(image, find_species(species), segmentation="thresholds")
    except InputError as error:
        return Section(_TITLE, f"The thresholds fail on {name}.", [Claim(_CLAIM, str(error), False)])
    text = f"The thresholds on {name}. The network's curves are found as by petif quantify."
    claim = Claim(_CLAIM, "the true regions are not known; see the figure", None)
    return Section(_TITLE, text, [claim], {}, {"segmentation": regions_figure(image, regions)})
