"""A model with its settings and domain: from scans to inputs, and from weights to a pure function."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import chex
import jax
import numpy as np
from flax import nnx
from jax import Array

from petif_jax.compute import CORES, in_chunks
from petif_jax.errors import InputError
from petif_jax.nets.inputs import Inputs
from petif_jax.nets.spatial import FrameByFrame, on_cpu
from petif_jax.scan import Curves, Image, Scan
from petif_jax.training.config import Config
from petif_jax.training.domain import Domain, check_frames, select_regions, unit_factor
from petif_jax.training.model import Encoded, Model, Weights
from petif_jax.training.models import find_model


@dataclass(frozen=True, eq=False)
class Network:
    config: Config
    domain: Domain

    @property
    def model(self) -> Model:
        return find_model(self.config.model)

    @property
    def chooses_epoch(self) -> bool:
        """Whether the held-out animals choose it. A few do so by chance, and then seem to err little."""
        return not self.model.solve and (not self.model.takes_turns or self.config.patience > 0)

    def encode(self, scan: Scan) -> Encoded:
        """Converts a scan where that is exact, or refuses it. The result's `scale` is in the scan's unit."""
        model, domain = self.model, self.domain
        check_kind(model, scan)
        if model.frames != "any":
            check_frames(scan.frames, domain.frames, may_end_early=model.frames == "same or fewer")
        if isinstance(scan, Curves) and domain.regions:
            scan = select_regions(scan, domain.regions)
        factor = unit_factor(scan, domain.unit) or (1.0 if model.any_unit else None)
        if factor is None:
            remedy = "; give its unit, dose and weight" if domain.unit == "SUV" else ""
            raise InputError(
                f"its unit, {scan.unit}, cannot be converted to the model's, {domain.unit}{remedy}"
            )
        encoded = model.encode(scan, factor, self.config, domain)
        if not np.isfinite(encoded.values.sum()):
            raise InputError("holds values that are not numbers")
        return encoded._replace(scale=encoded.scale / factor)

    def padded_points(self, count: int) -> int:
        """One of a few lengths, so that schedules share a compilation. The usual one wastes nothing."""
        usual = len(self.domain.frames.start)
        return usual if count <= usual else -(-count // 16) * 16

    def initial_weights(self, key: Array) -> Weights:
        return jax.device_get(self._initial(key))

    def bind(self, weights: Weights) -> Any:
        """The Flax module that holds `weights`."""
        graph, state = nnx.split(self._abstract)
        filled = [(path, param.replace(weights[_name(path)])) for path, param in nnx.to_flat_state(state)]
        return nnx.merge(graph, nnx.from_flat_state(filled))

    def apply(self, weights: Weights, inputs: Inputs) -> Array:
        blood = self.bind(weights)(inputs)
        chex.assert_equal_shape([blood, inputs.present])
        return blood

    def evaluate(self, weights: Weights, inputs: Inputs) -> Array:
        """`apply`, compiled in full float32 so that every device gives the same curve."""
        if not (on_cpu() and isinstance(self._abstract, FrameByFrame)):
            return self._call("__call__", weights, inputs)
        frames = np.asarray(inputs.values).reshape(-1, 1, *inputs.values.shape[2:])
        features = in_chunks(partial(self._call, "features", weights), frames, size=-(-len(frames) // CORES))
        return self._call("curve", weights, features.reshape(*inputs.present.shape, -1), inputs.present)

    @cached_property
    def _call(self) -> Callable[..., Array]:
        @jax.default_matmul_precision("highest")
        def call(method: str, weights: Weights, *arguments: Any) -> Array:
            return getattr(self.bind(weights), method)(*arguments)

        return jax.jit(call, static_argnums=0)

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {_name(path): param.shape for path, param in nnx.to_flat_state(nnx.state(self._abstract))}

    @cached_property
    def _abstract(self) -> nnx.Module:
        return nnx.eval_shape(lambda: self.model.build(self.config, self.domain, nnx.Rngs(0)))

    @cached_property
    def _initial(self) -> Callable[[Array], Weights]:
        def draw(key: Array) -> Weights:
            return weights_of(self.model.build(self.config, self.domain, nnx.Rngs(key)))

        # Optimising the code of each layer's random numbers takes ten seconds and saves none.
        return jax.jit(draw, compiler_options={"xla_backend_optimization_level": 0})


def check_kind(model: Model, scan: Scan) -> None:
    if model.takes == "image" and not isinstance(scan, Image):
        raise InputError(f"holds region curves, and {model.defaults.model} takes an image")
    if model.takes == "curves" and not isinstance(scan, Curves):
        raise InputError(f"is an image, and {model.defaults.model} takes region curves")


def weights_of(module: nnx.Module) -> Weights:
    return {_name(path): param[...] for path, param in nnx.to_flat_state(nnx.state(module))}


def _name(path: tuple[Any, ...]) -> str:
    return ".".join(map(str, path))
