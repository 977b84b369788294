"""The two networks beside PyTorch, from the same weights and data, and the cost of augmentation."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

from experiments.benchmarks.case import Case, Size
from petif_jax import training
from petif_jax.training.data.dataset import Dataset
from petif_jax.training.model import Weights
from petif_jax.training.optimise.devices import choose_layout
from petif_jax.training.optimise.epochs import EpochRunner, batch_table, in_batches, table_shape
from petif_jax.training.optimise.gradients import fresh_state
from petif_jax.training.optimise.trainer import folds_of

_GPU = jax.default_backend() == "gpu"
_DEVICE = "cuda" if _GPU else "cpu"


def cases(size: Size) -> Iterator[Case]:
    import torch

    torch.backends.cudnn.benchmark = True
    yield _lstm_folds(subjects=52 if size == "large" or _GPU else 15, epochs=20 if _GPU else 1)
    grid = (96, 48, 48) if size == "large" else (48, 24, 24)
    examples = list(training.simulated_examples("mouse", 8 if _GPU else 2, images=True, shape=grid))
    noisy, plain = (
        training.prepare(
            examples, training.configure("fcdlif", grid=grid, noise=on, flips=on), species="mouse"
        )
        for on in (True, False)
    )
    weights, shape = plain.network.initial_weights(jax.random.key(0)), "x".join(map(str, (*grid, 42)))
    yield _prediction(plain, weights, shape)
    step, batch = _our_step(plain, weights), f"{len(examples)} scans of {shape}"
    yield Case(f"FC-DLIF training step, {batch}", "PyTorch", step, _their_step(plain, weights), _within(0.02))
    yield _augmentation(noisy, _our_step(noisy, weights), batch)


def _lstm_folds(subjects: int, epochs: int) -> Case:
    """Gradient steps and validation of five folds, with the same batches on both sides."""
    import torch

    from experiments.benchmarks.torch_peers import LSTM

    examples = training.simulated_examples("rat", subjects, longitudinal=True)
    dataset = training.prepare(examples, training.configure("lstm"), species="rat")
    splits, weights = folds_of(dataset), dataset.network.initial_weights(jax.random.key(0))
    layout = choose_layout(len(splits), small=True, devices=jax.local_devices()[:1])
    runner = EpochRunner(dataset, layout)
    start = jax.device_put(layout.stack([fresh_state(dataset.network, weights)]))

    def lines(wave: list[Any], part: int) -> np.ndarray:
        return layout.stack(
            [batch_table(split[part], table_shape((s[part] for s in splits), 32), 32) for split in wave]
        )

    def ours() -> np.ndarray:
        losses = []
        for first in range(0, len(splits), layout.width):
            wave, state = splits[first : first + layout.width], jax.tree.map(jax.numpy.copy, start)
            rows, held_out, rates = lines(wave, 0), lines(wave, 1), layout.stack([np.float32(1e-4)])
            for _ in range(epochs):
                state, _loss = runner.descend(state, rows, np.zeros((*rows.shape[:3], 2), np.uint32), rates)
                total = runner.measure(state.weights, held_out)
            losses += list(total)
        return np.array(losses)

    data = dataset.batch(range(len(dataset.items)))
    curves, target = (torch.tensor(array, device=_DEVICE) for array in (data.inputs.values, data.target))
    net = LSTM(weights).to(_DEVICE)
    initial = {name: value.clone() for name, value in net.state_dict().items()}

    def theirs() -> np.ndarray:
        losses = []
        for split in splits:
            net.load_state_dict(initial)
            optimizer = torch.optim.Adam(net.parameters(), 1e-4, fused=True)
            *batches, held_out = map(_tensor, (*in_batches(split.train, 32), split.validation))
            for _ in range(epochs):
                for line in batches:
                    optimizer.zero_grad()
                    torch.nn.functional.mse_loss(net(curves[line]), target[line]).backward()
                    optimizer.step()
                with torch.no_grad():
                    total = (net(curves[held_out]) - target[held_out]).square().mean(1).sum().item()
            losses.append(total)
        return np.array(losses)

    path = f"LSTM, five folds of {len(dataset.items)} scans, {epochs} epochs"
    return Case(path, "PyTorch", ours, theirs, _within(0.02))


def _prediction(dataset: Dataset, weights: Weights, shape: str) -> Case:
    """From a cropped scan on the device to its curve."""
    import torch

    inputs = jax.device_put(dataset.batch([0]).inputs)
    net, image, on_device = _their_net(dataset, weights), _tensor(inputs.values), jax.device_put(weights)

    def theirs() -> np.ndarray:
        with torch.inference_mode(), torch.autocast("cuda", torch.bfloat16, enabled=_GPU):
            return net(image).float().cpu().numpy()

    def ours() -> np.ndarray:
        return np.asarray(dataset.network.evaluate(on_device, inputs))

    return Case(f"FC-DLIF prediction, {shape}", "PyTorch", ours, theirs, _within(0.03 if _GPU else 1e-4))


def _our_step(dataset: Dataset, weights: Weights) -> Callable[[], np.ndarray]:
    """One step from `weights`, which gives the loss before it."""
    layout, count = choose_layout(1, small=False), len(dataset.items)
    runner, start = EpochRunner(dataset, layout), layout.stack([fresh_state(dataset.network, weights)])
    plan = layout.stack(
        [(batch_table(range(count), (1, count), count), np.zeros((1, 2), np.uint32), np.float32(0))]
    )
    state = [start]

    def step() -> np.ndarray:
        state[0], loss = runner.descend(state[0], *plan)  # at a rate of zero, so that every call is alike
        return loss / count

    return step


def _their_step(dataset: Dataset, weights: Weights) -> Callable[[], np.ndarray]:
    import torch

    data, net = dataset.batch(range(len(dataset.items))), _their_net(dataset, weights)
    images, target, weight = map(_tensor, (data.inputs.values, data.target, data.weight))
    optimizer = torch.optim.Adam(net.parameters(), 0.0, fused=_GPU)

    def step() -> np.ndarray:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=_GPU):
            loss = (weight * (net(images) - target).square()).mean()
        loss.backward()
        optimizer.step()
        return np.array(loss.item())

    return step


def _augmentation(dataset: Dataset, step: Callable[[], np.ndarray], batch: str) -> Case:
    """The ratio is a step's time over its augmentation's, so above 5 means less than a fifth."""
    model, config = dataset.network.model, dataset.network.config
    assert model.augment
    data = jax.device_put(dataset.batch(range(len(dataset.items))))
    keys = jax.random.split(jax.random.key(0), len(dataset.items))
    augment = jax.jit(jax.vmap(partial(model.augment, config=config)))  # type: ignore[call-arg]

    def agreement(noisy: Any, _loss: np.ndarray) -> str:
        return "mean activity " + _within(0.01)(noisy.inputs.values.mean(), data.inputs.values.mean())

    def ours() -> Any:
        return jax.block_until_ready(augment(keys, data))

    return Case(f"augmentation, {batch}", "our own training step", ours, step, agreement)


def _their_net(dataset: Dataset, weights: Weights) -> Any:
    from experiments.benchmarks.torch_peers import FCDLIF
    from petif_jax.nets.spatial import pool_count

    return FCDLIF(weights, pool_count(dataset.network.config.options["grid"])).to(_DEVICE)


def _tensor(array: Any) -> Any:
    import torch

    return torch.tensor(np.array(array), device=_DEVICE)


def _within(limit: float) -> Callable[[Any, Any], str]:
    def agreement(ours: Any, theirs: Any) -> str:
        error = float(np.abs(ours - theirs).max() / np.abs(theirs).max())
        assert error < limit, error
        return f"within {error:.0e}"

    return agreement
