"""One LSTM layer and a time-distributed dense layer, initialised as in Keras."""

import chex
import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.nn import initializers

from petif_jax.nets.inputs import Inputs

Pair = tuple[Array, Array]


class LSTM(nnx.Module):
    """Gates are stored in the order input, forget, cell, output, with one bias each."""

    def __init__(self, regions: int = 2, units: int = 1000, *, rngs: nnx.Rngs) -> None:
        glorot = initializers.glorot_uniform()
        self.input = nnx.Param(glorot(rngs.params(), (regions, 4 * units)))
        self.recurrent = nnx.Param(initializers.orthogonal()(rngs.params(), (units, 4 * units)))
        self.bias = nnx.Param(jnp.repeat(jnp.array([0.0, 1.0, 0.0, 0.0]), units))
        self.dense = nnx.Linear(units, 1, kernel_init=glorot, rngs=rngs)

    def __call__(self, inputs: Inputs) -> Array:
        chex.assert_shape(inputs.values, (None, None, self.input.shape[0]))
        curves = jnp.swapaxes(inputs.values, 0, 1)
        drive = jnp.concatenate([curves, jnp.ones_like(curves[..., :1])], -1)
        hidden = _hidden_states(drive, jnp.vstack([self.input[...], self.bias[...]]), self.recurrent[...])
        return self.dense(hidden)[..., 0].T


def _cell(gates: Array, cell: Array) -> tuple[Array, Array]:
    enter, forget, candidate, output = jnp.split(gates, 4, axis=-1)
    cell = jax.nn.sigmoid(forget) * cell + jax.nn.sigmoid(enter) * jnp.tanh(candidate)
    return jax.nn.sigmoid(output) * jnp.tanh(cell), cell


def _forward(drive: Array, entry: Array, recurrent: Array) -> tuple[Array, tuple[Array, ...]]:
    """Hidden states (time, scans, units), and what their gradient needs."""

    def step(state: Pair, inputs: Array) -> tuple[Pair, tuple[Array, ...]]:
        hidden, cell = state
        gates = hidden @ recurrent + inputs @ entry
        state = _cell(gates, cell)
        return state, (state[0], gates, cell)

    zero = jnp.zeros((drive.shape[1], len(recurrent)))
    hidden, gates, cells = jax.lax.scan(step, (zero, zero), drive)[1]
    return hidden, (drive, entry, recurrent, hidden, gates, cells)


def _backward(saved: tuple[Array, ...], cotangent: Array) -> tuple[Array, Array, Array]:
    """The weights' gradient is one product; autodiff would add up 16 MB at every step."""
    drive, entry, recurrent, hidden, gates, cells = saved

    def step(done: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        time, (slopes, from_hidden, from_cell) = len(drive) - 1 - done, state
        own, from_cell = jax.vjp(_cell, slopes[time], cells[time])[1](
            (cotangent[time] + from_hidden, from_cell)
        )
        # With the weights on the left, a CPU need not repack them at each step.
        from_hidden = jax.lax.optimization_barrier(recurrent @ jax.lax.optimization_barrier(own.T)).T
        return slopes.at[time].set(own), from_hidden, from_cell

    zero = jnp.zeros_like(hidden[0])
    slopes = jax.lax.fori_loop(0, len(drive), step, (gates, zero, zero))[0]
    seen = jnp.concatenate([jnp.concatenate([zero[None], hidden[:-1]]), drive], -1)
    both = jnp.einsum("tbh,tbg->hg", seen, slopes)
    return (slopes @ entry.T).astype(drive.dtype), both[len(recurrent) :], both[: len(recurrent)]


@jax.custom_vjp
def _hidden_states(drive: Array, entry: Array, recurrent: Array) -> Array:
    return _forward(drive, entry, recurrent)[0]


_hidden_states.defvjp(_forward, _backward)
