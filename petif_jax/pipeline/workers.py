"""Shares small jobs between this process and further ones, since threads would wait for Python's lock."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from queue import SimpleQueue

import jax
import psutil
from threadpoolctl import threadpool_limits

from petif_jax.compute import Item, Result, in_threads
from petif_jax.pipeline.cache import cache_compilations

_WORTH_A_PROCESS = 2.5  # seconds of work; it takes about that long to start one
_MEMORY = 2**30  # bytes that must be free for each, which is twice what it takes
# Each process has one core. A library's own threads would only spin while they wait for each other.
_ALONE = {"JAX_PLATFORMS": "cpu", "PJRT_NPROC": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def in_processes(
    function: Callable[[Item], Result], items: Sequence[Item], seconds: float
) -> Iterator[Result]:
    """`map` for a function that takes about `seconds` for each item. Few items are done in threads."""
    wanted = int(len(items) * seconds / _WORTH_A_PROCESS) - 1
    others = min(wanted, _room()) if wanted > 0 else 0
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1, "blas"))
        if others < 1:
            yield from in_threads(function, items)
            return
        from loky import ProcessPoolExecutor  # unlike Python's own, it does not run a user's script again

        cache = jax.config.values["jax_compilation_cache_dir"]
        processes = stack.enter_context(
            ProcessPoolExecutor(others, initializer=_start, initargs=[cache, os.getpid()], env=_ALONE)
        )
        # A turn is this process's or another's. Each other one has two, so that it never waits for an item.
        turns: SimpleQueue[bool] = SimpleQueue()
        for is_own in (True, *[False] * 2 * others):
            turns.put(is_own)

        def run(item: Item) -> Result:
            is_own = turns.get()
            try:
                return function(item) if is_own else processes.submit(function, item).result()
            except BrokenExecutor:  # as when the system ends a process for want of memory
                return function(item)
            finally:
                turns.put(is_own)

        threads = ThreadPoolExecutor(turns.qsize())
        stack.callback(threads.shutdown, cancel_futures=True)
        yield from threads.map(run, items)


def _room() -> int:
    """How many further processes the memory and the cores allow, within a container's quota."""
    from loky import cpu_count

    return min(cpu_count() - 1, psutil.virtual_memory().available // _MEMORY)


def _start(cache: str | None, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first process answers an interrupt
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    gc.freeze()  # the libraries' objects stay, so no collection need walk through them
    if cache:
        jax.config.update("jax_compilation_cache_dir", cache)
        cache_compilations()


def _end_with(parent: int) -> None:
    """A study that is killed must leave no process behind."""
    while psutil.pid_exists(parent):
        time.sleep(0.2)
    os._exit(1)
