"""Makes a lab's calibration from a study's scans that have blood, and writes it with its report."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from petif_jax import io
from petif_jax.cohort.calibration import LEAST_ANIMALS, Calibrated, Cannulated, calibrate
from petif_jax.errors import InputError, naming
from petif_jax.findings.input_function import Lab
from petif_jax.mcif import default_priors
from petif_jax.pipeline.locking import claim
from petif_jax.pipeline.scan import load_scan
from petif_jax.quantify import Settings
from petif_jax.quantify.evidence import gather_evidence
from petif_jax.scan import Image


def run_calibration(
    study: Path,
    out: Path,
    options: Mapping[str, str],
    species: str,
    *,
    report: bool = True,
    overwrite: bool = False,
) -> Calibrated:
    """Writes `out/calibration.json` and `out/validation.tsv`. Scans with no blood are passed over."""
    default_priors(species)  # a species with no priors is refused before any file is read
    entries = [entry for entry in io.read_study(study) if {"blood", "samples"} & set(entry.options)]
    if (count := len({entry.subject for entry in entries})) < LEAST_ANIMALS:
        raise InputError(
            f"{study}: {count} animal(s) have a file in the column blood or samples, and a calibration needs "
            f"{LEAST_ANIMALS}"
        )
    if (out / "kinetics.tsv").exists():
        raise InputError(f"{out}: holds results of scans, whose report would be lost; choose another folder")
    with claim(out):
        io.check_target(out, overwrite=overwrite)
        scans, unread = {}, []
        for entry in tqdm(entries, unit="scan", disable=None):
            try:
                scans[entry.scan] = _read(entry, options, species)
            except (InputError, OSError) as error:
                unread.append(Lab.LEFT_OUT_OF_CALIBRATION(scan=entry.scan, cause=f"{error}."))
        with naming(study):
            found = calibrate(scans, species, unread)
        with io.new_directory(out, overwrite=overwrite, kind="calibrate") as folder:
            io.write_calibration(folder, found.calibration)
            io.write_table(folder / "validation.tsv", found.validation)
            if report:
                from petif_jax.report.calibration_report import write_calibration_report

                sampled = sum(scan.evidence.blood is None for scan in scans.values())
                write_calibration_report(found, folder, title=study.name, sampled=sampled)
    return found


def _read(entry: io.StudyEntry, options: Mapping[str, str], species: str) -> Cannulated:
    given = {
        name: value
        for name, value in {**options, **entry.options}.items()
        if name not in ("method", "calibration")
    }
    scan, extras, settings, _ = load_scan([entry.path], given, Settings(species=species))
    if settings.species != species:
        raise InputError(f"the study lists it as a {settings.species}")
    evidence, _ = gather_evidence(scan, settings, **extras)
    if isinstance(evidence.scan, Image):  # only its curves and its voxel size are needed from here on
        evidence = evidence._replace(scan=replace(evidence.scan, data=evidence.scan.data[:1, :1, :1].copy()))
    return Cannulated(entry.subject, evidence)
