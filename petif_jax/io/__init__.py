"""Reads and writes files. Units are converted here and nowhere else, and JAX is never imported."""

from petif_jax.io.blood.curves import read_blood
from petif_jax.io.blood.recording import holds_blood
from petif_jax.io.calibration import calibration_file, read_calibration, write_calibration
from petif_jax.io.labels.regions import label_files, read_labels
from petif_jax.io.output.folders import MANIFEST, check_target, file_hash, new_directory, whole_file
from petif_jax.io.output.results import read_results
from petif_jax.io.output.workbook import write_workbook
from petif_jax.io.output.writers import (
    write_blood,
    write_curves,
    write_image,
    write_labels,
    write_map,
    write_table,
)
from petif_jax.io.scans import read_frames, read_scan, read_scan_with
from petif_jax.io.study import OPTIONS, StudyEntry, holds_study, read_study
from petif_jax.io.text.options import (
    parse_acquisition,
    parse_dose,
    parse_glucose,
    parse_length,
    parse_seconds,
    parse_switch,
    parse_weight,
)
from petif_jax.io.units import UNKNOWN_UNIT, conversion, suv_factor

__all__ = [
    "MANIFEST",
    "OPTIONS",
    "UNKNOWN_UNIT",
    "StudyEntry",
    "calibration_file",
    "check_target",
    "conversion",
    "file_hash",
    "holds_blood",
    "holds_study",
    "label_files",
    "new_directory",
    "parse_acquisition",
    "parse_dose",
    "parse_glucose",
    "parse_length",
    "parse_seconds",
    "parse_switch",
    "parse_weight",
    "read_blood",
    "read_calibration",
    "read_frames",
    "read_labels",
    "read_results",
    "read_scan",
    "read_scan_with",
    "read_study",
    "suv_factor",
    "whole_file",
    "write_blood",
    "write_calibration",
    "write_curves",
    "write_image",
    "write_labels",
    "write_map",
    "write_table",
    "write_workbook",
]
