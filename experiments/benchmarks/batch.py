"""The default fit of many scans as one batch on JAX's first device, beside the same host's CPU."""

from collections.abc import Iterator

import jax
import numpy as np

from experiments.benchmarks.case import Case, Size
from experiments.benchmarks.fit import simulated_problems
from petif_jax import mcif
from petif_jax.compute import in_threads
from petif_jax.mcif.posterior import solve_on_host

_inputs = jax.jit(jax.vmap(lambda problem: mcif.solve(problem).whole_blood))


def cases(size: Size) -> Iterator[Case]:
    is_gpu = jax.default_backend() != "cpu"
    if size == "large" and not is_gpu:
        return
    distinct, copies = (256, 16) if size == "large" else (4, 1)
    problems = simulated_problems(distinct)
    batch = jax.device_put(mcif.stack(problems * copies))

    def on_cpu(problem: mcif.Problem) -> np.ndarray:
        with jax.default_device("cpu"):
            return solve_on_host(problem).whole_blood

    def agreement(ours: np.ndarray, theirs: list[np.ndarray]) -> str:
        error = np.abs(ours[:distinct].sum(1) / np.sum(theirs, 1) - 1)
        assert np.quantile(error, 0.95) < 0.01, error
        return f"inputs within {np.median(error):.0e} in the median"

    yield Case(
        f"default fit, {distinct * copies} scans as one batch",
        "all cores of the CPU",
        lambda: np.asarray(_inputs(batch)),
        lambda: list(in_threads(on_cpu, problems)),
        agreement,
        peer_share=1 / copies,
    )
