"""The type of the fields of tuples that cross `jit`."""

from typing import Any, TypeAlias

Values: TypeAlias = Any  # numbers or NumPy arrays on the host; JAX arrays or tracers on the device
