"""Times the benchmarks' cases, and prints them as a table.

Each path and size runs in a process of its own with no compilation cache, so that first calls compile.
"""

import multiprocessing
import os
import platform
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import jax
import psutil

from experiments import benchmarks
from experiments.benchmarks.case import Case, Size
from petif_jax.compute import CORES

_COLUMNS = (
    "path",
    "peer",
    "ours [s]",
    "peer [s]",
    "ratio",
    "first call [s]",
    "peak [MB]",
    "peer's peak [MB]",
    "agreement",
)


def print_table(paths: Sequence[str], sizes: Sequence[str], *, seconds: float) -> int:
    """Gives the exit status: 1 if some answers disagree."""
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the peer needs the GPU too
    print(f"{in_new_process(_machine)}\n\n{_line(_COLUMNS)}\n{_line(('---',) * len(_COLUMNS))}", flush=True)
    agreed = [in_new_process(_run, path, size, seconds) for path in paths for size in sizes]
    return 0 if all(agreed) else 1


def in_new_process(function: Callable, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _machine() -> str:
    device = jax.devices()[0].device_kind
    return f"Simulated data; JAX {jax.__version__} on {device}; {CORES} {platform.machine()} cores"


def _run(path: str, size: Size, seconds: float) -> bool:
    try:
        cases = import_module(f"{benchmarks.__name__}.{path}").cases(size)
        return sum(not _measure(case, seconds) for case in cases) == 0
    except ModuleNotFoundError as error:
        print(_line((f"{path}, {size}", f"not measured: {error.name} is missing; install the bench extra")))
        return True


def _measure(case: Case, seconds: float) -> bool:
    first, ours, peak, our_result = _fastest(case.ours, case.calls, seconds)
    _, theirs, their_peak, their_result = _fastest(case.theirs, case.calls, seconds)
    theirs /= case.peer_share
    try:
        agreement, agreed = case.agreement(our_result, their_result), True
    except AssertionError as error:
        agreement, agreed = f"DISAGREE: {' '.join(str(error).split())}", False
    figures = (
        f"{ours:.3g}",
        f"{theirs:.3g}",
        f"{theirs / ours:.3g}x",
        f"{first:.3g}",
        *(f"{size / 1e6:.0f}" for size in (peak, their_peak)),
    )
    print(_line((case.path, case.peer, *figures, agreement)), flush=True)
    return agreed


def _fastest(call: Callable[[], Any], calls: int, seconds: float) -> tuple[float, float, int, Any]:
    """The first call's seconds, the fastest one's, the highest memory, and the result."""
    with _watched() as sizes:
        first, result = _timed(call)
    times, deadline = [first], time.perf_counter() + seconds
    while len(times) < calls or (calls > 1 and time.perf_counter() < deadline):
        times.append(_timed(call)[0])
    return first, min(times), max(sizes), result


def _timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


@contextmanager
def _watched() -> Iterator[list[int]]:
    """The resident memory of the processes that a call starts, or of this one if it starts none."""
    done, process = threading.Event(), psutil.Process()
    own, started = [process.memory_info().rss], []

    def watch() -> None:
        while not done.wait(0.1):
            own.append(process.memory_info().rss)
            with suppress(psutil.Error):  # one may end meanwhile
                started.append(sum(child.memory_info().rss for child in process.children(recursive=True)))

    threading.Thread(target=watch, daemon=True).start()
    sizes: list[int] = []
    try:
        yield sizes
    finally:
        done.set()
        sizes += started if any(started) else own


def _line(cells: tuple[str, ...]) -> str:
    return f"| {' | '.join(cells)} |"
