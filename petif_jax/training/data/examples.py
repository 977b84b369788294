"""Scans with their blood, from a study or from the simulator."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from petif_jax.errors import InputError, naming
from petif_jax.findings.learned import Learned
from petif_jax.frames import Frames
from petif_jax.imaging.extract import ImageRegions, extract_regions
from petif_jax.io import parse_length, read_blood, read_labels, read_scan_with, read_study
from petif_jax.kinetics.arrival import onset_of_samples, onset_window
from petif_jax.kinetics.plasma import plasma_over_blood
from petif_jax.kinetics.records import as_lines
from petif_jax.mcif import fit_mcif
from petif_jax.organs import ORGANS
from petif_jax.scan import SIMULATED, Blood, Curves, Image, Scan
from petif_jax.simulate.animals import draw_animals
from petif_jax.simulate.curves import simulate_curves
from petif_jax.simulate.images import simulate_image
from petif_jax.species import check_weight, find_species

_LOG = logging.getLogger(__name__)
_UNCOVERED = 0.1  # the share of a frame that may lie outside the blood record
_LEAST_COVERED = 0.6  # the share of a scan that the record must cover


class Example(NamedTuple):
    name: str
    subject: str
    scan: Scan
    blood: np.ndarray  # (frames,), mean whole blood in the scan's unit; NaN where it is not known
    target: str = "measured"  # where `blood` comes from: "measured", "MCIF" or "simulated"
    groups: Mapping[str, str] | None = None  # what the folds are balanced by


def study_examples(
    study: str | os.PathLike[str],
    *,
    species: str,
    curves: bool = False,
    options: Mapping[str, str] | None = None,
    warn: Callable[[str], None] = _LOG.warning,
) -> Iterator[Example]:
    """Reads one scan at a time. Its target is its measured blood or, without any, a fitted MCIF.

    With `curves`, an image is replaced by the curves of its regions. `options` are per-scan options, as text,
    for scans whose row does not give them. `warn` is told of each doubtful weight or target.
    """
    for entry in read_study(study):
        given = {**(options or {}), **entry.options}
        scan = read_scan_with(entry.path, given)
        with naming(scan.source):
            if given.get("species", species).casefold() != species:
                raise InputError(f"the study lists it as a {given['species']}, and the species is {species}")
            for warning in check_weight(species, scan.acquisition.weight):
                warn(f"{scan.source}: {warning}")
            if "blood" not in given and species == "human":
                raise InputError("has no blood file, and an MCIF can be fitted only for a mouse or a rat")
            needs_regions = curves or "blood" not in given
            regions = _regions_of(scan, species, given) if isinstance(scan, Image) and needs_regions else None
            if "blood" in given:
                blood = blood_on_frames(read_blood(given["blood"], scan), scan, species)
            else:
                blood = _fitted_blood(scan, regions, species, given, warn)
        target = "MCIF" if "blood" not in given else "simulated" if SIMULATED in scan.notes else "measured"
        scan = regions.curves if regions and curves else scan
        yield Example(entry.scan, entry.subject, scan, blood, target, entry.groups)


def simulated_examples(
    species: str,
    subjects: int,
    *,
    seed: int = 0,
    longitudinal: bool = False,
    images: bool = False,
    **scan: Any,
) -> Iterator[Example]:
    """Virtual animals with their true blood. `scan` goes to `simulate_curves` or `simulate_image`."""
    animals = draw_animals(np.random.default_rng(seed), species, subjects, longitudinal=longitudinal)
    for index, animal in enumerate(animals):
        rng = np.random.default_rng([seed, index + 1])
        made = simulate_image(rng, animal, **scan) if images else simulate_curves(rng, animal, **scan)
        blood = made.physiology.frame_means("blood", made.scan.frames)
        groups = {"strain": animal.strain, "age": str(animal.age), "scanner": animal.scanner}
        yield Example(animal.scan, animal.subject, made.scan, blood, "simulated", groups)


def _fitted_blood(
    scan: Scan,
    regions: ImageRegions | None,
    species: str,
    options: Mapping[str, str],
    warn: Callable[[str], None],
) -> np.ndarray:
    """The default MCIF's mean in each frame, anchored by the study's samples where it has any."""
    curves, priors = (regions.cleared, regions.priors) if regions else (scan, None)
    assert isinstance(curves, Curves)
    samples = read_blood(options["samples"], curves) if "samples" in options else None
    fit = fit_mcif(curves, species, samples=samples, priors=priors, organs=_organs(options))
    for warning in fit.warnings:
        warn(Learned.DOUBTFUL_FITTED_TARGET(scan=scan.source, warning=warning))
    return np.asarray(fit.whole_blood, float)


def _regions_of(image: Image, species: str, options: Mapping[str, str]) -> ImageRegions:
    labels = read_labels(options["labels"], image) if "labels" in options else None
    fwhm = parse_length(options["fwhm"]) if "fwhm" in options else None
    return extract_regions(image, find_species(species), labels=labels, chosen=_organs(options), fwhm=fwhm)


def _organs(options: Mapping[str, str]) -> dict[str, str]:
    return {organ: options[organ] for organ in ORGANS if organ in options}


def blood_on_frames(blood: Blood, scan: Scan, species: str) -> np.ndarray:
    """Mean whole blood in each frame; NaN in frames that the record does not cover."""
    whole, frames = _whole_blood(blood, scan, species), scan.frames
    time, (values,), lost = as_lines(replace(blood, whole_blood=whole, plasma=None))
    same = blood.start.shape == frames.start.shape and np.allclose((blood.start, blood.end), frames, atol=0.1)
    if same and not lost:
        return whole
    area = make_interp_spline(time, values, k=1).antiderivative()
    start, end = np.clip(frames, time[0], time[-1])
    covered = np.where(end - start >= (1 - _UNCOVERED) * frames.duration, end - start, np.nan)
    if np.isfinite(onset_window(Frames(time, time), values)[0]):  # it begins before the tracer arrives
        covered = np.where(frames.start < time[0], frames.duration, covered)
    if np.nansum(covered) < _LEAST_COVERED * frames.duration.sum():
        raise InputError(
            f"its blood runs from {time[0]:g} to {time[-1]:g} s and the scan to {frames.end[-1]:g} s; "
            "check the unit of the blood's times, or list a few samples in the column samples"
        )
    return (area(end) - area(start)) / covered


def _whole_blood(blood: Blood, scan: Scan, species: str) -> np.ndarray:
    if blood.whole_blood is not None:
        return blood.whole_blood
    if not scan.tracer.plasma_ratios:
        raise InputError(
            f"its blood file holds only plasma, whose ratio to whole blood is unknown for {scan.tracer.name}"
        )
    assert blood.plasma is not None
    arrival = onset_of_samples(blood.time, blood.plasma)
    return blood.plasma / plasma_over_blood(scan.tracer.plasma_ratio(species), blood.time - arrival)
