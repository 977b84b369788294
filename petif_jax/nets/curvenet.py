"""A small network from region curves to blood, which reads time in seconds and so takes any frames.

Each frame sees a window of all curves around it, and a summary of the whole scan. From them the network
chooses how to combine that window's values, as one would undo spill-over and delay by hand.
"""

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from petif_jax.arrays import Values
from petif_jax.nets.inputs import Inputs, arrival, window_means

# Window edges about a frame's middle, in steps of 2 s at the bolus that widen as the curves slow down.
_NEAR = np.array([-10.5, -6.5, -4.5, -3.5, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 4.5, 8.5])
_STEP, _WIDENING = 2.0, 1 / 14
# The other times are seconds from the tracer's arrival.
_WHOLE = np.array([-10, 8, 16, 28, 45, 75, 120, 200, 330, 540, 900, 1400, 2000, 2700, 3600.0])
_EARLY = np.array([0, 120.0])
_TIME_SCALES = np.array([5, 15, 45, 150, 500, 1500.0])


class CurveNet(nnx.Module):
    def __init__(self, regions: int, width: int, *, rngs: nnx.Rngs) -> None:
        taps = len(_NEAR) * regions  # the frame itself and its windows
        self.summary = nnx.List(
            [
                nnx.Linear(len(_WHOLE) * regions + 2, 2 * width, rngs=rngs),
                nnx.Linear(2 * width, 2 * width, rngs=rngs),
            ]
        )
        self.window = nnx.Linear(taps + regions + len(_TIME_SCALES) + 1, width, rngs=rngs)
        self.hidden = nnx.List([nnx.Linear(width, width, rngs=rngs) for _ in range(2)])
        self.head = nnx.Linear(width, taps + 1, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(self, inputs: Inputs) -> Array:
        chex.assert_shape(inputs.values, (*inputs.present.shape, None))
        return jax.vmap(self.blood)(inputs)

    def blood(self, scan: Inputs) -> Array:
        """One scan's blood, from its curves (frames, regions). The first region sets the clock and scale."""
        onset = jax.lax.stop_gradient(arrival(scan.values[:, 0], scan))
        level = window_means(scan.values, onset + _EARLY, scan)[0]
        level = jnp.maximum(level, 1e-3 * level.max() + 1e-12)
        curves = scan.values / level
        middle = scan.start + scan.duration / 2
        elapsed = jnp.where(scan.present, middle - onset, 0)

        step = jnp.maximum(_STEP, _WIDENING * elapsed)
        near = window_means(curves, middle[:, None] + step[:, None] * _NEAR, scan)
        taps = jnp.hstack([curves, near.reshape(len(curves), -1)])
        passed = jnp.cumsum(curves * scan.duration[:, None], 0) / (jnp.maximum(elapsed, 0) + 60)[:, None]
        clock = jnp.tanh(elapsed[:, None] / _TIME_SCALES) * 2 - 1
        length = jnp.log(jnp.maximum(scan.duration, 0.5) / step)[:, None]
        features = jnp.hstack([compress(taps), compress(passed), clock, length])

        whole = compress(window_means(curves, onset + _WHOLE, scan)).ravel()
        extent = jnp.log(jnp.maximum(elapsed.max(), 60) / 2400)
        resolution = window_means(length, onset + _EARLY / 4, scan)[0, 0]
        summary = jnp.hstack([whole, 2 * jnp.log(level / 3), extent, resolution - 1])
        gain, shift = jnp.split(self.summary[1](jax.nn.silu(self.summary[0](summary))), 2)

        state = self.window(features) * (1 + 0.3 * gain) + shift
        for layer in self.hidden:
            state += layer(jax.nn.silu(state))
        chosen = self.head(jax.nn.silu(state))
        mixed = curves[:, 0] + 0.2 * jnp.sum(chosen[:, 1:] * taps, -1)
        # Smoothly kept above zero, since Patlak divides by the result.
        return level[0] * jnp.exp(jnp.clip(chosen[:, 0], -8, 4)) * (mixed + jnp.hypot(mixed, 0.1)) / 2


def compress(ratio: Values) -> Array:
    """Near the logarithm of a ratio, but defined at zero and below."""
    return jnp.log(jnp.maximum(ratio, -0.05) + 0.15)
