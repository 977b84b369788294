"""What the fitted blur gets wrong about a reconstruction, and what stays unknown about it.

OSEM with resolution modelling is not linear: it cannot go below zero, so it draws a hot wall thinner than it
is, and no single blur describes both that wall and the bolus. The numbers are a ridge regression on 76
simulated scans; `python -m experiments.image_calibration` repeats it on others.
"""

from typing import NamedTuple

import numpy as np

from petif_jax.imaging.heart.form import BLOOD, SURROUNDINGS, WALL
from petif_jax.imaging.heart.model import LATE
from petif_jax.imaging.heart.ventricle import Heart

RINGS = 0.8  # a `Signs.ringing` that few images reach without resolution modelling
# On `Signs.terms`, for what is added to log r_b, to log r_m, and to S_mb / r_m.
WEIGHTS = np.array([
    [-0.050, -0.042, 0.024, 0.074],
    [0.056, -0.079, 0.089, -0.108],
    [0.033, 0.007, -0.012, -0.037],
])  # fmt: skip


class Signs(NamedTuple):
    """Each is held to the range that was simulated."""

    ringing: float  # how much sharper the blood's blur is than the wall's, in SDs of the prior
    contrast: float  # the logarithm of the wall's late activity over that around it
    coarseness: float  # the FWHM over the cavity's radius

    @property
    def terms(self) -> np.ndarray:
        return np.array([1, self.ringing, self.ringing * self.contrast, self.coarseness])

    @property
    def errors(self) -> tuple[float, float, float]:
        """The SDs that `WEIGHTS` leave. A cold wall shows little of the blur."""
        faint = np.exp(-self.contrast)
        return (
            0.01 + (0.035 + 0.025 * self.ringing) * self.coarseness,
            0.06 + 0.035 * self.ringing,
            0.017 + 0.012 * self.ringing + 0.05 * faint,
        )


def signs(heart: Heart) -> Signs:
    late = heart.activity[:, LATE]
    contrast = late[WALL] / max(late[[BLOOD, SURROUNDINGS]].mean(), 1e-3)
    return Signs(
        float(np.clip(heart.sharper_blood, 0, 1.5)),
        float(np.log(np.clip(contrast, 1, 30))),
        float(np.clip(heart.fwhm / heart.radius, 0.4, 1.3)),
    )
