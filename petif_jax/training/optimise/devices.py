"""Spreads independent runs over this host's devices, and folds over hosts."""

from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple

import jax
import numpy as np

_HOST_BUDGET = 2**28  # bytes; a CPU gains nothing from a second copy of a large data set


class Layout(NamedTuple):
    """Runs advance in waves of `lanes` runs on each device."""

    devices: Sequence[jax.Device]
    lanes: int = 1

    @property
    def width(self) -> int:
        return len(self.devices) * self.lanes

    def spread(self, function: Callable[..., Any], *, donate: bool = False) -> Callable[..., Any]:
        """Maps `function(shared, *own)` over a wave.

        `shared` has a leading axis of devices. `own` and the results have leading axes of devices and lanes.
        With `donate`, the first of `own` is updated in place.
        """

        def on_device(shared: Any, *own: Any) -> Any:
            if self.lanes > 1:
                return jax.vmap(lambda *lane: function(shared, *lane))(*own)
            # Under vmap, a skipped step would still be computed.
            result = function(shared, *jax.tree.map(lambda array: array[0], own))
            return jax.tree.map(lambda array: array[None], result)

        return jax.pmap(on_device, devices=self.devices, donate_argnums=(1,) if donate else ())

    def stack(self, runs: Sequence[Any]) -> Any:
        """One tree for a wave from one tree for each run. The last run fills any spare places."""
        full = [*runs, *[runs[-1]] * (self.width - len(runs))]
        shape = len(self.devices), self.lanes
        return jax.tree.map(lambda *parts: np.stack(parts).reshape(shape + np.shape(parts[0])), *full)

    def unstack(self, wave: Any) -> list[Any]:
        wave = jax.device_get(wave)
        places = np.ndindex(len(self.devices), self.lanes)
        return [jax.tree.map(lambda array, place=place: array[place].copy(), wave) for place in places]

    def replicate(self, shared: Any) -> Any:
        """Puts a copy on each device, once."""
        sharding = jax.NamedSharding(jax.sharding.Mesh(self.devices, "devices"), jax.P("devices"))
        copies = jax.tree.map(lambda array: np.broadcast_to(array, (len(self.devices), *array.shape)), shared)
        return jax.device_put(copies, sharding)


def choose_layout(runs: int, *, small: bool, devices: Sequence[jax.Device] | None = None) -> Layout:
    """A `small` network leaves most of a GPU idle, so several of its runs share one."""
    devices = list(devices or jax.local_devices())[:runs]
    shares = small and devices[0].platform != "cpu"
    return Layout(devices, min(-(-runs // len(devices)), 10) if shares else 1)


def data_budget(device: jax.Device) -> float:
    """The bytes of training data that may stay on a device. Larger sets are streamed a batch at a time."""
    return (device.memory_stats() or {}).get("bytes_limit", 4 * _HOST_BUDGET) / 4


def join_hosts(coordinator: str | None, hosts: int | None, host: int | None) -> tuple[int, int]:
    """Meets the other hosts through `jax.distributed`, and gives this one's index and their number.

    Under Slurm or MPI all three arguments may be `None`. Call it before any other use of JAX.
    """
    # Folds never exchange anything. So a child process meets the others, and this one stays alone: a host
    # that fails or ends early then stops no other, and Orbax writes on every host and not on the first alone.
    with ProcessPoolExecutor(1, get_context("spawn")) as child:
        index, count, gpus = child.submit(_meet, coordinator, hosts, host).result()
    for setting, value in gpus.items():
        jax.config.update(setting, value)
    return index, count


def _meet(coordinator: str | None, hosts: int | None, host: int | None) -> tuple[int, int, dict[str, str]]:
    jax.distributed.initialize(coordinator, hosts, host, coordinator_bind_address=coordinator)
    gpus = {
        name: jax.config.values[name] for name in ("jax_cuda_visible_devices", "jax_rocm_visible_devices")
    }
    place = jax.process_index(), jax.process_count(), gpus
    jax.distributed.shutdown()
    return place
