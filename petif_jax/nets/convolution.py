"""placeholder"""

import jax


def convolve(x, k, pad="SAME"):
    return jax.lax.conv_general_dilated(
        x, k.astype(x.dtype), (1, 1, 1), pad, dimension_numbers=("NXYZC", "XYZIO", "NXYZC")
    )


def block(x, first, second, skip, *, residual, pool):
    y = convolve(jax.nn.relu(convolve(x, first)), second)
    if residual:
        y = y + (x if skip is None else x @ skip.astype(x.dtype))
    if pool:
        n, a, b, c, d = y.shape
        y = y.reshape(n, a // 2, 2, b // 2, 2, c // 2, 2, d).max((2, 4, 6))
    return jax.nn.relu(y)
