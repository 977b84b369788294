"""Each group's mean polar map."""

import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from petif_jax.cohort.design import Design, label
from petif_jax.cohort.stored import StoredStudy
from petif_jax.report.figures.bullseye import draw_bullseye
from petif_jax.report.figures.groups import axis_label, wrapped

_COLUMNS = 4


def segment_means(study: StoredStudy, design: Design) -> pd.DataFrame:
    """Ki_corrected in each segment: a row for each group and animal, of the scans that have segments."""
    rows = [
        segments.assign(group=label(cell), subject=study.subjects[name])
        for name, cell in design.cells.items()
        if name in study.scans and (segments := study.scans[name].segments) is not None
    ]
    if not rows:
        return pd.DataFrame()
    return (
        pd.concat(rows)
        .pivot_table("Ki_corrected", ["group", "subject"], "segment", dropna=False)
        .dropna(how="all")
    )


def polar_figure(animals: pd.DataFrame, design: Design) -> Figure:
    """Each group's mean of `segment_means`, on one colour scale."""
    means, counts = animals.groupby("group").mean(), animals.groupby("group").size()
    groups = [name for name in map(label, design.ordered(design.cells.values())) if name in means.index]
    columns = min(
        len(groups), _COLUMNS if len(design.factors) == 1 else min(len(design.levels[-1]), _COLUMNS)
    )
    rows = -(-len(groups) // columns)
    figure = Figure((2.6 * columns + 1, 2.9 * rows), layout="constrained")
    colours = ScalarMappable(Normalize(0, means.max(axis=None)), "inferno")
    for index, group in enumerate(groups):
        panel, ki = figure.add_subplot(rows, columns, index + 1), means.loc[group].to_numpy()
        draw_bullseye(panel, (f"{value:.3f}" for value in ki), fills=colours.to_rgba(ki), size=6)
        panel.set_title(f"{wrapped(group, 28)} (n = {counts[group]})", fontsize="medium")
    figure.colorbar(colours, ax=figure.axes, label=axis_label("Ki_corrected"), shrink=0.8 / rows)
    return figure
