"""The two baselines whose weights have a closed form."""

import jax.numpy as jnp
from flax import nnx
from jax import Array

from petif_jax.nets.inputs import Inputs


class MeanCurve(nnx.Module):
    """The same curve for every scan."""

    def __init__(self, frames: int) -> None:
        self.curve = nnx.Param(jnp.zeros(frames))

    def __call__(self, inputs: Inputs) -> Array:
        return jnp.broadcast_to(self.curve[...], inputs.present.shape)


class LinearMap(nnx.Module):
    """Each frame of blood as a weighted sum over all frames and regions."""

    def __init__(self, frames: int, regions: int) -> None:
        self.kernel = nnx.Param(jnp.zeros((frames * regions, frames)))
        self.bias = nnx.Param(jnp.zeros(frames))

    def __call__(self, inputs: Inputs) -> Array:
        return jnp.reshape(inputs.values, (len(inputs.values), -1)) @ self.kernel[...] + self.bias[...]
