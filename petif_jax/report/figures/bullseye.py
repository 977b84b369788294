"""The 17 AHA segments in the unit circle, seen from the apex with the anterior wall at the top."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.patches import Wedge

_RINGS = (6, 6, 4, 1)  # segments, from the base to the apex; each ring starts at the anterior wall
DEPTH = 1 / len(_RINGS)
_SEGMENTS = [  # the outer radius, and the angles of the middle and of the width
    (1 - ring * DEPTH, 90 + 360 * index / count, 360 / count)
    for ring, count in enumerate(_RINGS)
    for index in range(count)
]


def draw_bullseye(axes: Axes, labels: Iterable[str], *, fills: Any = "none", size: float) -> None:
    """Outlines and labels each segment, and names the walls."""
    wedges = [
        Wedge((0, 0), outer, angle - width / 2, angle + width / 2, width=DEPTH if outer > DEPTH else None)
        for outer, angle, width in _SEGMENTS
    ]
    axes.add_collection(PatchCollection(wedges, facecolors=fills, edgecolors="0.45", linewidths=0.8))
    box = {"boxstyle": "square,pad=0.12", "facecolor": "white", "linewidth": 0, "alpha": 0.75}
    for (outer, angle, _), label in zip(_SEGMENTS, labels, strict=True):
        at = (outer - DEPTH / 2) * (outer > DEPTH) * np.exp(1j * np.radians(angle))
        axes.text(at.real, at.imag, label, ha="center", va="center", fontsize=size, bbox=box)
    for wall, x, y in (("anterior", 0, 1), ("septal", -1, 0), ("inferior", 0, -1), ("lateral", 1, 0)):
        axes.text(1.08 * x, 1.08 * y, wall, ha="center", va="center", rotation=-90 * x, fontsize=size + 1)
    axes.set(xlim=(-1.16, 1.16), ylim=(-1.16, 1.16), aspect="equal")
    axes.set_axis_off()
