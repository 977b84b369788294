"""Types of the arrays that cross `jit`. Shapes are written as in `Float[Values, "regions frames"]`."""

from typing import TypeAlias

import jax
import numpy as np

Values: TypeAlias = jax.Array | np.ndarray  # NumPy on the host; JAX arrays or tracers on the device
Scalar: TypeAlias = Values | float
