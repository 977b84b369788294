"""The 17 AHA segments of the left ventricle, seen from the apex."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from petif_jax.cohort.design import Design, label
from petif_jax.cohort.stored import StoredStudy
from petif_jax.report.group_figures import axis_label, wrapped

_RINGS = (6, 6, 4, 1)  # segments, from the base to the apex; each ring starts at the anterior wall
_WIDTH = np.repeat(2 * np.pi / np.array(_RINGS), _RINGS)
_ANGLE = _WIDTH * np.concatenate([np.arange(count) for count in _RINGS])
_DEPTH = 1 / len(_RINGS)
_INNER = np.repeat(np.arange(len(_RINGS))[::-1], _RINGS) * _DEPTH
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
        panel = figure.add_subplot(rows, columns, index + 1, projection="polar")
        _draw_segments(panel, means.loc[group].to_numpy(), colours)
        panel.set_title(f"{wrapped(group, 28)} (n = {counts[group]})", fontsize="medium")
    figure.colorbar(colours, ax=figure.axes, label=axis_label("Ki_corrected"), shrink=0.8 / rows)
    return figure


def _draw_segments(panel: Axes, values: Sequence[float], colours: ScalarMappable) -> None:
    shades = colours.to_rgba(np.asarray(values))
    # The apex is a disc, which an outline would cut.
    panel.bar(_ANGLE, _DEPTH, _WIDTH, _INNER, color=shades, edgecolor="white", linewidth=0.8 * (_INNER > 0))
    for angle, inner, value, shade in zip(_ANGLE, _INNER, values, shades, strict=True):
        ink = "black" if shade[:3].mean() > 0.45 else "white"
        radius = (inner + _DEPTH / 2) * (inner > 0)
        panel.text(angle, radius, f"{value:.3f}", ha="center", va="center", fontsize=5.5, color=ink)
    panel.set(theta_offset=np.pi / 2, yticks=[], ylim=(0, 1))
    panel.set_xticks(np.arange(4) * np.pi / 2, ["anterior", "septal", "inferior", "lateral"], fontsize=7)
    panel.tick_params(pad=2)
    panel.grid(False)
