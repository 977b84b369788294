"""What every network is given, and how to read one scan's curves by the second, whatever its frames."""

from typing import NamedTuple

import chex
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from petif_jax.arrays import Values
from petif_jax.compute import product


class Inputs(NamedTuple):
    """Scans padded at the end to one length. Under `vmap`, one scan has no axis of scans."""

    values: Float[Values, "scans frames ..."]  # then (regions,) for curves and (x, y, z) for images
    start: Float[Values, "scans frames"]  # seconds
    duration: Float[Values, "scans frames"]  # seconds
    present: Bool[Values, "scans frames"]  # false in the padding, which must change no other frame's output


def arrival(curve: Float[Values, " frames"], scan: Inputs) -> Array:
    """When activity reaches one curve, to within a frame. Stored weights depend on this very rule."""
    first = jnp.argmax(curve > 0.15 * curve.max())
    filled = curve[first] / jnp.maximum(curve[jnp.minimum(first + 1, len(curve) - 1)], 1e-20)
    return (1 - jnp.clip(filled, 0, 1)) * scan.duration[first] + scan.start[first]


def window_weights(edges: Array, scan: Inputs) -> Array:
    """Each frame's share in the windows between `edges` (..., windows + 1): (..., windows, frames).

    A frame reaches to the start of the next, and the first and last go on for ever, so no window is empty.
    """
    chex.assert_equal_shape([scan.start, scan.duration, scan.present])
    followed = jnp.append(scan.present[1:], False)
    start = jnp.where(scan.present, scan.start, jnp.inf).at[0].set(-jnp.inf)
    end = jnp.where(followed, jnp.roll(scan.start, -1), jnp.inf)
    low, high = edges[..., :-1, None], edges[..., 1:, None]
    return jnp.maximum(jnp.minimum(high, end) - jnp.maximum(low, start), 0) / (high - low)


def window_means(curves: Float[Values, "frames regions"], edges: Array, scan: Inputs) -> Array:
    """The mean of `curves` in each window: (..., windows, regions)."""
    return product(window_weights(edges, scan), curves)
