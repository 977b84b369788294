"""What the fitted blur gets wrong about a reconstruction, and what stays unknown about it.

OSEM with resolution modelling is not linear: it cannot go below zero, so it draws a hot wall thinner than it
is, and no single blur describes both that wall and the bolus. A scar, which only the bolus outlines, is drawn
too thin as well. The numbers are a ridge regression on 149 simulated scans, with a Gaussian blur or one of
three reconstructions; `python -m experiments.image_calibration` repeats it on others.
"""

from typing import NamedTuple

import numpy as np

from petif_jax.imaging.heart.form import BLOOD, SCAR, SURROUNDINGS, WALL
from petif_jax.imaging.heart.model import LATE
from petif_jax.imaging.heart.ventricle import Heart

RINGS = 0.4  # a `Signs.ringing` that few images reach without resolution modelling
MOSTLY_SCAR = 0.5  # a `Signs.scar` above which too little wall is left to show the ventricle's outline
_LINEAR = 0.2  # the blood looks about this much sharper than the wall even under one blur
# On `Signs.terms`, for what is added to log r_b, to log r_m, and to S_mb / r_m.
WEIGHTS = np.array([
    [-0.036, 0.034, 0.001, 0.027, 0.230, -0.002],
    [0.007, 0.291, -0.142, 0.030, 0.043, 0.023],
    [0.026, -0.037, 0.008, -0.017, -0.063, 0.000],
])  # fmt: skip


class Signs(NamedTuple):
    """Each is held to the range that was simulated."""

    ringing: float  # how much sharper the blood's blur is than the wall's, in SDs of the prior
    contrast: float  # the logarithm of the wall's late activity over that around it
    coarseness: float  # the FWHM over the cavity's radius
    scar: float  # the share of the wall that has no late uptake; ringing raises it too
    misplaced_blood: float  # see `Heart`

    @property
    def terms(self) -> np.ndarray:
        ringing, contrast, coarseness, scar, _ = self
        return np.array([1, scar, coarseness, coarseness * contrast, ringing * scar, ringing * contrast])

    @property
    def errors(self) -> tuple[float, float, float]:
        """The SDs that `WEIGHTS` leave. A cold wall shows little of the blur."""
        return (
            0.01 + (0.025 + 0.09 * self.ringing) * self.coarseness,
            np.hypot(0.04 + 0.03 * self.ringing + 0.1 * self.scar, 3 * self.misplaced_blood),
            0.012 + 0.018 * self.ringing + 0.06 * np.exp(-self.contrast),
        )


def signs(heart: Heart) -> Signs:
    late = heart.activity[:, LATE]
    contrast = late[WALL] / max(late[[BLOOD, SURROUNDINGS]].mean(), 1e-3)
    return Signs(
        float(np.clip(heart.sharper_blood - _LINEAR, 0, 1.2)),
        float(np.log(np.clip(contrast, 1, 30))),
        float(np.clip(heart.blur_fwhm / heart.radius, 0.4, 1.3)),
        float(min(heart.sources[SCAR].sum() / heart.parts[1].sum(), 0.65)),
        float(np.clip(heart.misplaced_blood, -0.1, 0.1)),
    )
