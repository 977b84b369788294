import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from petif_jax.programs import stored_jit

_RUN = """
import jax.numpy as jnp, numpy as np
from petif_jax.pipeline.cache import cache_compilations
from petif_jax.programs import stored_jit

def inverse(matrix):
    print("traced")
    return jnp.linalg.inv(matrix)

cache_compilations()
print(stored_jit(inverse)(np.diag([2.0, 4.0])).trace())
"""


def _powers(x, *, degree, shift=0.0):
    return {"value": x**degree + shift, "count": jnp.sum(x > 1), "any": (x > 1).any()}


def test_a_stored_program_gives_what_the_function_gives_for_each_shape_and_static_argument():
    powers = stored_jit(_powers, "degree")
    for x, degree in ((np.arange(4.0), 2), (np.arange(4.0), 3), (np.arange(6.0).reshape(2, 3), 2)):
        found = powers(x, degree=degree, shift=0.5)
        np.testing.assert_allclose(found["value"], x**degree + 0.5)
        assert (found["count"], found["any"]) == (x.size - 2, True)
    assert jax.grad(lambda x: powers(x, degree=3)["value"])(2.0) == 12


@pytest.mark.slow
def test_a_later_run_does_not_trace_and_a_damaged_program_is_made_anew(tmp_path):
    def run():
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
        done = subprocess.run([sys.executable, "-c", _RUN], env=environment, capture_output=True, text=True)
        return done.stdout.split()

    assert run() == ["traced", "0.75"]
    (program,) = tmp_path.glob("programs/*/*")
    program.write_bytes(program.read_bytes()[:200])
    assert run() == ["traced", "0.75"]
    assert run() == ["0.75"]
