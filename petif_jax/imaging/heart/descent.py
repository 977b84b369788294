"""The heart's optimiser. Over thousands of cells, a gradient is far cheaper than a Jacobian."""

from collections.abc import Callable

import numpy as np
from scipy import optimize


def descend(
    cost_and_gradient: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    start: np.ndarray,
    units: np.ndarray,
    evaluations: int,
    limits: np.ndarray | None = None,
) -> tuple[np.ndarray, float]:
    """The lowest point that L-BFGS finds, and its cost. `limits` has shape (2, parameters).

    It needs far fewer steps if each of `units` is about what the image leaves unknown of its parameter.
    """

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        cost, gradient = cost_and_gradient((point * units).astype(np.float32))
        return float(cost), gradient.astype(float) * units

    found = optimize.minimize(
        evaluate,
        start / units.astype(float),
        jac=True,
        method="L-BFGS-B",
        bounds=None if limits is None else optimize.Bounds(*limits / units),
        options={"maxfun": evaluations, "maxcor": 25, "maxls": 6, "ftol": 1e-6},
    )
    return (found.x * units).astype(np.float32), float(found.fun)
