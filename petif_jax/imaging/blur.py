"""The scanner's blur."""

from collections.abc import Sequence

import numpy as np

FWHM_PER_SIGMA = 2.3548


def along_axes(matrices: Sequence[np.ndarray], volume: np.ndarray) -> np.ndarray:
    """Applies one matrix along each of a volume's three axes, in float32."""
    first, second, third = (matrix.astype(np.float32) for matrix in matrices)
    return second @ np.tensordot(first, volume, 1) @ third.T
