import jax
import jax.numpy as jnp
import numpy as np
import pytest

from petif_jax.nets import cells, planes


def plain(volumes, first, second, skip, pool):
    y = cells.convolve(jax.nn.relu(cells.convolve(volumes, first, 1)), second, 1) + volumes @ skip
    n, a, b, c, width = y.shape
    return y.reshape(n, a // 2, 2, b // 2, 2, c // 2, 2, width).max((2, 4, 6)) if pool else y


@pytest.mark.parametrize("layout", [planes, cells])
@pytest.mark.parametrize(
    ("shape", "width", "pool"),
    [((2, 6, 4, 8, 1), 3, True), ((3, 5, 3, 2, 2), 4, False), ((1, 4, 2, 2, 2), 17, True)],
)
def test_both_layouts_match_xlas_convolution_in_value_and_gradient(layout, shape, width, pool):
    rng, inputs = np.random.default_rng(0), shape[-1]
    shapes = shape, (3, 3, 3, inputs, width), (3, 3, 3, width, width), (inputs, width)
    arguments = [jnp.asarray(rng.normal(size=size), jnp.float32) for size in shapes]

    def fast(volumes, first, second, skip, pool):
        x = layout.fold(volumes, width)
        return layout.unfold(layout.convolve_twice(x, first, second) + layout.mix(x, skip), pool=pool)

    def results(function):
        value, pull_back = jax.vjp(lambda *arrays: function(*arrays, pool), *arguments)
        return value, *pull_back(jnp.cos(jnp.arange(value.size)).reshape(value.shape))

    with jax.default_matmul_precision("highest"):
        pairs = zip(*(jax.jit(results, static_argnums=0)(f) for f in (fast, plain)), strict=True)
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs, atol=1e-5 * np.abs(theirs).max())
