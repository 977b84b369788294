"""What one run does on its device. `rows` index the data, one line a step; -1 marks an empty place."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jaxtyping import Int

from petif_jax.training.model import Batch, Weights
from petif_jax.training.models.network import Network


class State(NamedTuple):
    weights: Weights
    moments: optax.OptState


def is_frozen(name: str, parts: tuple[str, ...]) -> bool:
    return any(f"{name}.".startswith(f"{part}.") for part in parts)


def trainable(network: Network, weights: Weights) -> Weights:
    return {name: value for name, value in weights.items() if not is_frozen(name, network.config.freeze)}


def fresh_state(network: Network, weights: Weights) -> State:
    moments = network.model.optimizer(network.config).init(trainable(network, weights))
    return State(weights, jax.device_get(moments))


def descend(
    network: Network,
    data: Batch,
    state: State,
    rows: Int[Array, "steps places"],
    seeds: Int[Array, "steps 2"],
    rate: Array,
) -> tuple[State, Array]:
    """Takes a gradient step on each line of `rows`. Also gives the sum of the scans' losses."""
    chex.assert_shape(seeds, (len(rows), 2))

    def update(state: State, rows: Array, seed: Array) -> tuple[State, Array]:
        loss, gradients = gradient(network, data, state.weights, rows, seed, jnp.arange(len(rows)))
        return advance(network, None, state, gradients, jnp.maximum(jnp.sum(rows >= 0), 1), rate), loss

    def step(state: State, line: tuple[Array, Array]) -> tuple[State, Array]:
        return jax.lax.cond(line[0][0] >= 0, update, lambda state, *_: (state, jnp.zeros(())), state, *line)

    state, losses = jax.lax.scan(step, state, (rows, seeds))
    return state, losses.sum()


def gradient(
    network: Network, data: Batch, weights: Weights, rows: Array, seed: Array, places: Array
) -> tuple[Array, Weights]:
    """The sum of the augmented scans' losses, and its gradient. `places` are theirs in the step's line."""
    batch = _take(data, rows)
    if augment := network.model.augment:
        keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.wrap_key_data(seed), places)
        batch = jax.vmap(lambda key, scan: augment(key, scan, network.config))(keys, batch)
    free = trainable(network, weights)
    return jax.value_and_grad(lambda free: _loss(network, weights | free, batch, rows))(free)


def advance(network: Network, _: None, state: State, gradients: Weights, count: Array, rate: Array) -> State:
    """The optimiser's step from `gradients` summed over `count` scans."""
    free, mean = trainable(network, state.weights), jax.tree.map(lambda total: total / count, gradients)
    change, moments = network.model.optimizer(network.config).update(mean, state.moments, free)
    return State(state.weights | optax.tree.add_scale(free, -rate, change), moments)


def measure(network: Network, data: Batch, weights: Weights, rows: Int[Array, "steps places"]) -> Array:
    """The sum of the scans' losses, with no augmentation."""
    return jax.lax.map(lambda line: _loss(network, weights, _take(data, line), line), rows).sum()


def keep_if(_: None, best: Weights, weights: Weights, better: Array) -> Weights:
    return optax.tree.where(better, weights, best)


def _take(data: Batch, rows: Array) -> Batch:
    return jax.tree.map(lambda array: array[jnp.maximum(rows, 0)], data)


def _loss(network: Network, weights: Weights, batch: Batch, rows: Array) -> Array:
    inputs = batch.inputs
    if network.config.mixed_precision and jax.default_backend() != "cpu":
        inputs = inputs._replace(values=inputs.values.astype(jnp.bfloat16))
    return jnp.where(rows >= 0, network.model.loss(network.apply(weights, inputs), batch), 0).sum()
