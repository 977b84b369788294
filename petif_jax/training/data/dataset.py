"""Examples, encoded once for one model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from petif_jax.errors import InputError, naming
from petif_jax.frames import Frames
from petif_jax.imaging.crop import Grid, species_grid
from petif_jax.nets.spatial import SMALLEST_GRID
from petif_jax.scan import SIMULATED, Curves, Scan
from petif_jax.species import find_species
from petif_jax.training.checks.tacs import Tacs, tacs_of
from petif_jax.training.config import Config
from petif_jax.training.data.examples import Example
from petif_jax.training.domain import Domain, mismatch, unit_factor
from petif_jax.training.model import Batch, Encoded, at_positions, stack_inputs
from petif_jax.training.models import find_model
from petif_jax.training.models.network import Network, check_kind

_LARGEST_GRID = 256


class Item(NamedTuple):
    """An `Example` with its scan replaced by what the network sees."""

    name: str
    subject: str
    groups: Mapping[str, str]
    frames: Frames
    blood: np.ndarray
    target: str
    unit: str
    factor: float  # turns `unit` into the domain's; NaN where nothing does
    encoded: Encoded
    tacs: Tacs
    simulated: bool = False

    @property
    def origin(self) -> str:
        """Of its blood. A curve that is fitted to a simulated scan says nothing of real animals either."""
        return "simulated MCIF" if self.simulated and self.target == "MCIF" else self.target


@dataclass(frozen=True, eq=False)
class Dataset:
    network: Network
    items: tuple[Item, ...]

    @property
    def points(self) -> int:
        """The length that every scan is padded to."""
        return max(len(self.network.domain.frames.start), *(len(item.encoded.values) for item in self.items))

    @cached_property
    def sums(self) -> list[float]:
        """A few for each scan, by which a folder knows its data. Machines may round them differently."""
        sums = []
        for item in self.items:
            values = np.abs(item.encoded.values).reshape(len(item.encoded.values), -1).sum(1, dtype=float)
            weighted = item.blood * np.arange(len(item.blood))
            sums += [values.sum(), values @ item.encoded.position, np.nansum(item.blood), np.nansum(weighted)]
        return sums

    def batch(self, rows: Iterable[int]) -> Batch:
        items, frame_weights = [self.items[row] for row in rows], self.network.model.frame_weights
        target, weight = np.zeros((2, len(items), self.points), np.float32)
        for row, item in enumerate(items):
            blood = at_positions(item.blood, item.encoded.position) / item.encoded.scale
            target[row, : len(blood)] = np.nan_to_num(blood)
            weight[row, : len(blood)] = ~np.isnan(blood) * frame_weights(item.encoded.frames)
        return Batch(stack_inputs([item.encoded for item in items], self.points), target, weight)


def prepare(
    examples: Iterable[Example], config: Config, *, species: str, like: Domain | None = None
) -> Dataset:
    """Encodes examples one at a time, so that only the cropped images are ever held together.

    The first scan sets the tracer, unit, frames and regions. To go on from a trained model, pass its domain
    as `like`: the species and tracer may then be new, and the rest is kept.
    """
    find_species(species)
    network, items = None, []
    for example in examples:
        scan = example.scan
        with naming(scan.source or example.name):
            network = network or Network(config, _domain(scan, config, species, like))
            if reason := mismatch(network.domain, scan, species):
                raise InputError(f"{reason}; one model learns one tracer")
            blood = np.asarray(example.blood, float)
            if blood.shape != scan.frames.start.shape or np.isinf(blood).any() or not (blood > 0).any():
                raise InputError("its blood must hold one value a frame, and some activity")
            factor = unit_factor(scan, network.domain.unit) or np.nan
            about = (example.name, example.subject, example.groups or {}, scan.frames)
            seen = network.encode(scan), tacs_of(scan, network.domain)
            items.append(
                Item(*about, blood, example.target, scan.unit, factor, *seen, SIMULATED in scan.notes)
            )
    if network is None:
        raise InputError("there is no scan to train on")
    if len({item.name for item in items}) < len(items):
        raise InputError("two scans have the same name")
    return Dataset(network, tuple(items))


def _domain(first: Scan, config: Config, species: str, like: Domain | None) -> Domain:
    model = find_model(config.model)
    check_kind(model, first)
    if config.regions and model.takes == "image":
        raise InputError(f"{config.model} takes the whole image and no regions")
    unit = like.unit if like and not model.any_unit else "SUV" if first.to_suv else first.unit
    frames = like.frames if like and model.frames == "same" else first.frames
    regions: Sequence[str] = ()
    if model.takes == "curves" and isinstance(first, Curves):
        regions = config.regions or (like.regions if like else first.regions)
    grid = None
    if model.takes == "image":
        shape = config.options["grid"]
        if len(shape) != 3 or np.less(shape, SMALLEST_GRID).any() or max(shape) > _LARGEST_GRID:
            raise InputError(f"grid needs three sizes from {SMALLEST_GRID} to {_LARGEST_GRID}, not {shape}")
        if not 0 <= (voxel := config.options.get("voxel", 0)) < np.inf:
            raise InputError(f"voxel is a width in mm, or 0 for the published field, and not {voxel}")
        grid = Grid(shape, (voxel,) * 3) if voxel else species_grid(species, shape)
    return Domain(species, first.tracer.name, unit, frames, tuple(regions), grid)
