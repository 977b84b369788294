"""One LSTM layer and a time-distributed dense layer, initialised as in Keras."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.nn import initializers

from petif_jax.nets.inputs import Inputs


class LSTM(nnx.Module):
    """Gates are stored in the order input, forget, cell, output, with one bias each."""

    def __init__(self, regions: int = 2, units: int = 1000, *, rngs: nnx.Rngs) -> None:
        glorot = initializers.glorot_uniform()
        self.input = nnx.Param(glorot(rngs.params(), (regions, 4 * units)))
        self.recurrent = nnx.Param(initializers.orthogonal()(rngs.params(), (units, 4 * units)))
        self.bias = nnx.Param(jnp.repeat(jnp.array([0.0, 1.0, 0.0, 0.0]), units))
        self.dense = nnx.Linear(units, 1, kernel_init=glorot, rngs=rngs)

    def __call__(self, inputs: Inputs) -> Array:
        drive = jnp.swapaxes(inputs.values, 0, 1) @ self.input[...] + self.bias[...]
        return self.dense(_hidden_states(drive, self.recurrent[...]))[..., 0].T


def _cell(gates: Array, cell: Array) -> tuple[Array, Array]:
    enter, forget, candidate, output = jnp.split(gates, 4, axis=-1)
    cell = jax.nn.sigmoid(forget) * cell + jax.nn.sigmoid(enter) * jnp.tanh(candidate)
    return jax.nn.sigmoid(output) * jnp.tanh(cell), cell


def _unroll(drive: Array, recurrent: Array) -> Array:
    def step(state: tuple[Array, Array], gates: Array) -> tuple[tuple[Array, Array], Array]:
        state = _cell(gates + state[0] @ recurrent, state[1])
        return state, state[0]

    first = _cell(drive[0], jnp.zeros(()))
    return jnp.concatenate([first[0][None], jax.lax.scan(step, first, drive[1:])[1]])


def _forward(drive: Array, recurrent: Array) -> tuple[Array, tuple]:
    hidden, pull_back = jax.vjp(lambda drive: _unroll(drive, recurrent), drive)
    return hidden, (hidden, pull_back)


def _backward(saved: tuple, cotangent: Array) -> tuple[Array, Array]:
    """Takes the recurrent weights' gradient as one product, where autodiff would add 16 MB at each step."""
    hidden, pull_back = saved
    (gates,) = pull_back(cotangent)
    return gates, jnp.einsum("tbh,tbg->hg", hidden[:-1], gates[1:])


_hidden_states = jax.custom_vjp(_unroll)
_hidden_states.defvjp(_forward, _backward)
