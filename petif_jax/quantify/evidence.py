"""Checks a scan against the settings, and gathers all that its input can be found from."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from petif_jax.calibration import Calibration
from petif_jax.errors import InputError, naming
from petif_jax.findings import Finding
from petif_jax.io import read_calibration
from petif_jax.kinetics.arrival import shows_arrival
from petif_jax.kinetics.patlak import MIN_LATE_FRAMES, T_STAR, late_frames
from petif_jax.lost_frames import without_lost_frames
from petif_jax.mcif.bolus import NoBolus
from petif_jax.mcif.priors import PriorChanges
from petif_jax.organs import find_organs
from petif_jax.quantify.estimate import Evidence
from petif_jax.quantify.inputs.population import injection_time
from petif_jax.quantify.settings import Settings
from petif_jax.quantify.tissue_models import least_late_frames
from petif_jax.quantify.uptake import suv_window
from petif_jax.scan import Blood, Curves, Image, Labels, Scan, as_image
from petif_jax.species import SPECIES, check_weight
from petif_jax.tracer import PlasmaRatio

if TYPE_CHECKING:
    from petif_jax.imaging.extract import ImageRegions

_LONG_AFTER = 240.0  # seconds; a scan that starts this long after the injection cannot show the bolus


def gather_evidence(
    scan: Scan,
    settings: Settings,
    *,
    blood: Blood | None = None,
    samples: Blood | None = None,
    labels: Labels | None = None,
    calibration: Calibration | Path | str | None = None,
    priors: PriorChanges | None = None,
) -> "tuple[Evidence, ImageRegions | None]":
    """The arguments are those of `quantify`. What is quick to refuse is refused before regions are found."""
    _check_kinds(scan, blood, samples)
    scan = without_lost_frames(scan)
    if isinstance(calibration, Path | str):
        calibration = read_calibration(calibration)
    with naming(scan.source):
        settings = _checked_timing(scan, settings)
        suv_window(scan.frames, settings.suv_window)
        warnings = _check_animal(scan, settings.species)
        if settings.method == "population" and isinstance(scan, Image) and not labels:
            raise InputError("regions are found by the bolus, so with a population curve give `labels`")
        if calibration:  # a population curve takes only its blood
            uses_image = (
                calibration.from_images if settings.method == "population" else isinstance(scan, Image)
            )
            calibration.check(settings.species, is_image=uses_image)
        curves, regions = _regions(scan, labels, settings)
        evidence = Evidence(
            scan,
            curves,
            find_organs(curves.regions, settings.organs),
            settings,
            scan.tracer.plasma_ratio(settings.species)
            if settings.plasma_ratio == "species"
            else PlasmaRatio(),
            blood,
            samples,
            regions.cleared if regions else curves,
            regions.priors if regions else {},
            priors or {},
            calibration,
            (*warnings, *(regions.warnings if regions else ())),
        )
    return evidence, regions


def _checked_timing(scan: Scan, settings: Settings) -> Settings:
    """Refuses frames that the method cannot use. With a population curve, t* follows an earlier injection."""
    frames, models = scan.frames, settings.kinetics
    if settings.method == "population":
        models = models or ("fur",)
        if settings.t_star == T_STAR:
            settings = replace(settings, t_star=max(T_STAR + min(injection_time(scan), 0), 0))
    elif settings.method == "mcif" and not settings.checkpoint:
        missed = frames.start[0] - (scan.acquisition.injection_time or 0)
        if frames.start.size < MIN_LATE_FRAMES:
            raise NoBolus("no bolus can be seen in a static scan")
        if missed > _LONG_AFTER and not (isinstance(scan, Curves) and shows_arrival(scan.values.sum(0))):
            raise NoBolus(f"no bolus: the first frame starts {missed:g} s after the injection")
    late_frames(frames, settings.t_star, least_late_frames(models))
    return settings


def _check_animal(scan: Scan, species: str) -> tuple[Finding, ...]:
    try:
        return check_weight(species, scan.acquisition.weight)
    except InputError:
        if isinstance(scan, Image):  # a bed of four weighs too much for one mouse
            from petif_jax.imaging.bed.bodies import check_one_animal

            check_one_animal(scan, SPECIES[species])
        raise


def _check_kinds(scan: Scan, blood: Blood | None, samples: Blood | None) -> None:
    if not isinstance(scan, Scan):
        raise InputError(f"quantify takes what io.read_scan gives, not a {type(scan).__name__}")
    for measured in (blood, samples):
        if not isinstance(measured, Blood | None):
            raise InputError(
                f"blood and samples are what io.read_blood gives, not a {type(measured).__name__}"
            )
        if measured is not None and measured.unit != scan.unit:
            with naming(scan.source):
                raise InputError(f"the blood is in {measured.unit} and the scan in {scan.unit}")


def _regions(scan: Scan, labels: Labels | None, settings: Settings) -> "tuple[Curves, ImageRegions | None]":
    if isinstance(scan, Curves) and labels is None:
        if not np.isfinite(scan.values).all():
            raise InputError("a region's curve holds a value that is not a number")
        return scan, None
    from petif_jax.imaging.extract import extract_regions  # a table of curves need not wait for this import

    regions = extract_regions(
        as_image(scan),
        SPECIES[settings.species],
        labels=labels,
        chosen=settings.organs,
        fwhm=settings.fwhm,
        segmentation=settings.segmentation,
        wall_threshold=settings.wall_threshold,
        pool_threshold=settings.pool_threshold,
    )
    return regions.curves, regions
