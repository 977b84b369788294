import jax
import numpy as np
import pytest
from flax import nnx

from petif_jax.nets.fcdlif import FCDLIF, DLIFBaseline
from petif_jax.nets.inputs import Inputs
from petif_jax.nets.lstm import LSTM
from petif_jax.nets.spatial import pool_count
from petif_jax.training.models.network import weights_of

QUICK = {"xla_backend_optimization_level": 0}
apply = nnx.jit(lambda net, values, present: net(Inputs(values, None, None, present)))


def whole(net, values):
    return np.asarray(apply(net, values, np.ones(values.shape[:2], bool)))


@pytest.fixture(scope="module")
def fcdlif():
    return jax.jit(lambda: FCDLIF(pools=1, rngs=nnx.Rngs(0)), compiler_options=QUICK)()


@pytest.fixture
def peers():
    pytest.importorskip("torch", reason="PyTorch is only in the bench extra")
    from experiments.benchmarks import torch_peers

    return torch_peers


@pytest.mark.parametrize(("net", "count"), [(LSTM, 4_013_001), (FCDLIF, 90_124), (DLIFBaseline, 92_104)])
def test_parameter_counts_are_the_published_ones(net, count):
    state = nnx.state(nnx.eval_shape(lambda: net(rngs=nnx.Rngs(0))))
    assert sum(leaf.size for leaf in jax.tree.leaves(state)) == count


def test_pools_suit_the_grid():
    assert [pool_count(grid) for grid in ((96, 48, 48), (48, 24, 24), (24, 12, 12), (9, 4, 4))] == [
        4,
        3,
        2,
        0,
    ]


def test_lstm_gradient_matches_finite_differences():
    net, curves = LSTM(2, 5, rngs=nnx.Rngs(0)), np.random.default_rng(0).random((3, 7, 2), np.float32)
    graph, state = nnx.split(net)
    loss = jax.jit(lambda state: (nnx.merge(graph, state)(Inputs(curves, None, None, None)) ** 2).sum())
    slope = np.asarray(jax.grad(loss)(state)["recurrent"][...])
    step = 0.01 * slope / np.linalg.norm(slope)

    def moved(change):
        return loss(jax.tree.map(lambda leaf: leaf + change if leaf.shape == step.shape else leaf, state))

    assert (moved(step) - moved(-step)) / 0.02 == pytest.approx(np.linalg.norm(slope), rel=0.01)


def test_lstm_gradient_for_bfloat16_curves_is_the_same_but_for_rounding():
    graph, state = nnx.split(LSTM(2, 24, rngs=nnx.Rngs(0)))
    curves = jax.random.uniform(jax.random.key(0), (3, 30, 2))
    slopes = jax.jit(jax.grad(lambda state, x: (nnx.merge(graph, state)(Inputs(x, *[None] * 3)) ** 2).sum()))
    full, half = (jax.tree.leaves(slopes(state, x)) for x in (curves, curves.astype("bfloat16")))
    for exact, rounded in zip(full, half, strict=True):
        assert 0 < np.linalg.norm(rounded - exact) < 0.02 * np.linalg.norm(exact)


def test_lstm_agrees_with_pytorch(peers):
    net, curves = LSTM(2, 24, rngs=nnx.Rngs(0)), np.random.default_rng(0).random((3, 30, 2), np.float32)
    theirs = peers.LSTM(weights_of(net))(peers.torch.tensor(curves))
    np.testing.assert_allclose(whole(net, curves), theirs.detach().numpy(), atol=1e-5)


def test_fcdlif_agrees_with_pytorch(peers, fcdlif):
    images = np.random.default_rng(0).random((2, 5, 10, 6, 4), np.float32)
    theirs = peers.FCDLIF(weights_of(fcdlif), pools=1)(peers.torch.tensor(images))
    np.testing.assert_allclose(whole(fcdlif, images), theirs.detach().numpy(), atol=2e-5)


def test_fcdlif_takes_any_number_of_frames_and_ignores_padding(fcdlif):
    images = np.random.default_rng(1).random((2, 5, 10, 6, 4), np.float32)
    padded = apply(fcdlif, images, np.arange(5) < np.array([[3], [5]]))
    np.testing.assert_allclose(padded[0, :3], whole(fcdlif, images[:1, :3])[0], atol=1e-5)
    np.testing.assert_allclose(padded[1], whole(fcdlif, images)[1], atol=1e-5)


def test_fcdlif_starts_alive_for_every_seed():
    images = np.random.default_rng(2).gamma(1.0, size=(1, 3, 8, 4, 4)).astype(np.float32)

    def start(key):
        net = FCDLIF(pools=1, rngs=nnx.Rngs(key))
        features = net.spatial(images)
        return (features > 0).mean(), net.temporal(features, np.ones((1, 3), bool)).min()

    alive, lowest = jax.jit(lambda keys: jax.lax.map(start, keys), compiler_options=QUICK)(
        jax.random.split(jax.random.key(0), 100)
    )
    assert alive.min() > 0.5
    assert lowest.min() > 0
