"""The scans that a model was trained on, and so the scans that it can take."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from petif_jax.errors import InputError
from petif_jax.findings import Finding
from petif_jax.findings.learned import Refusal
from petif_jax.frames import Frames
from petif_jax.imaging.crop import Grid
from petif_jax.io import UNKNOWN_UNIT, conversion
from petif_jax.organs import organ_of
from petif_jax.scan import Curves, Scan
from petif_jax.tracer import PlasmaRatio, find_tracer

_ROUNDING = 0.61  # seconds; times typed as minutes with two decimals


@dataclass(frozen=True, eq=False)
class Domain:
    species: str
    tracer: str
    unit: str
    frames: Frames  # those of the first training scan
    regions: tuple[str, ...] = ()  # for a model of curves
    grid: Grid | None = None  # for a model of images

    @property
    def plasma_ratio(self) -> PlasmaRatio:
        return find_tracer(self.tracer).plasma_ratio(self.species)


def mismatch(domain: Domain, scan: Scan, species: str) -> Finding | None:
    """Why the scan is of another kind than the training scans, if it is."""
    if species != domain.species:
        return Refusal.NOT_THE_MODELS_SPECIES(model=domain.species, scan=species)
    ours, theirs = (re.sub(r"\W", "", name).casefold() for name in (domain.tracer, scan.tracer.name))
    stated = scan.acquisition.tracer or f"not stated and so taken as {scan.tracer.name}"
    return None if ours == theirs else Refusal.NOT_THE_MODELS_TRACER(model=domain.tracer, scan=stated)


def unit_factor(scan: Scan, unit: str) -> float | None:
    """What turns the scan's activity into `unit`, or `None` if nothing does so exactly."""
    if scan.unit == UNKNOWN_UNIT:
        return None
    return scan.to_suv if unit == "SUV" and scan.to_suv else conversion(scan.unit, unit)


def select_regions(curves: Curves, wanted: Sequence[str]) -> Curves:
    """The wanted regions in their order, found by name in any case or else by a synonym."""
    names, rows = [name.casefold() for name in curves.regions], []
    for region in wanted:
        if region.casefold() in names:
            rows.append(names.index(region.casefold()))
            continue
        organ = organ_of(region)
        matches = [name for name in curves.regions if organ and organ_of(name) == organ]
        if not organ or len(matches) != 1:
            fault = f"has several regions that could be {region}" if matches else f"has no region {region}"
            raise InputError(
                f"{fault}; the model takes {', '.join(wanted)}, and the scan has {', '.join(curves.regions)}"
            )
        rows.append(curves.regions.index(matches[0]))
    if len(set(rows)) < len(rows):
        raise InputError(f"two of the regions {', '.join(wanted)} are the same curve")
    return replace(curves, regions=tuple(wanted), values=curves.values[rows])


def check_frames(frames: Frames, trained: Frames, *, may_end_early: bool) -> None:
    """Refuses frames other than the training frames, for a model that counts frames and not seconds."""
    count, expected = len(frames.start), len(trained.start)
    if count > expected or (count < expected and not may_end_early):
        raise InputError(
            f"has {count} frames, and the model takes only the {expected} that it was trained on"
        )
    start, end = trained.start[:count], trained.end[:count]
    # Scanners leave short gaps between frames, which add up along the scan.
    slack = _ROUNDING + 0.01 * end
    differs = (np.abs(frames.start - start) > slack) | (np.abs(frames.end - end) > slack)
    if differs.any():
        i = differs.argmax()
        raise InputError(
            f"frame {i + 1} runs from {frames.start[i]:g} to {frames.end[i]:g} s, and the model takes only "
            f"the frames that it was trained on, where it runs from {start[i]:g} to {end[i]:g} s"
        )
