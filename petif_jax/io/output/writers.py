"""Writes tables and images. Each file appears whole or not at all."""

import csv
import json
import math
from collections.abc import Mapping
from io import IOBase
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from petif_jax.io.formats.voxels import open_binary
from petif_jax.io.metadata.pet_fields import fields_of
from petif_jax.io.metadata.sidecar import beside
from petif_jax.io.output.folders import whole_file
from petif_jax.io.reading import PathLike
from petif_jax.io.text.table import needs_apostrophe
from petif_jax.scan import Acquisition, Blood, Curves, Image, Scan


def write_table(path: PathLike, frame: Any) -> None:
    """Writes a DataFrame or a mapping of columns as TSV, or as CSV if `path` ends in `.csv`."""
    columns = {name: _cells(values) for name, values in frame.items()}
    delimiter = "," if Path(path).suffix == ".csv" else "\t"
    with whole_file(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        writer.writerow(map(_text, columns))
        writer.writerows(zip(*columns.values(), strict=True))


def write_curves(path: PathLike, curves: Curves) -> None:
    """Writes a curve table, and a sidecar if anything is known about the acquisition."""
    regions = {
        f"{name} [{curves.unit}]": row for name, row in zip(curves.regions, curves.values, strict=True)
    }
    write_table(path, {"frame_start": curves.frames.start, "frame_end": curves.frames.end} | regions)
    if curves.acquisition != Acquisition() or curves.decay_reference:
        _write_sidecar(path, curves)


def write_blood(path: PathLike, blood: Blood) -> None:
    instants = np.array_equal(blood.start, blood.end)
    times = {"time [s]": blood.start} if instants else {"frame_start": blood.start, "frame_end": blood.end}
    curves = {"whole_blood": blood.whole_blood, "plasma": blood.plasma}
    write_table(path, times | {f"{name} [{blood.unit}]": c for name, c in curves.items() if c is not None})


def write_image(path: PathLike, image: Image, *, fields: Mapping[str, Any] | None = None) -> None:
    """Writes a 4D NIfTI image and its PET-BIDS sidecar, with any further `fields`."""
    write_map(path, image.data, image.affine)
    _write_sidecar(path, image, fields)


def write_map(path: PathLike, array: ArrayLike, affine: np.ndarray) -> None:
    """Writes float32 under a fresh header, so that a scan's integer type and scaling cannot round it."""
    _write_nifti(path, np.asarray(array, np.float32), affine)


def write_labels(path: PathLike, labels: ArrayLike, affine: np.ndarray, names: Mapping[int, str]) -> None:
    """Writes an integer image and the table of names that `read_labels` looks for."""
    _write_nifti(path, np.asarray(labels, np.int32), affine)
    write_table(beside(Path(path), ".tsv"), {"index": list(names), "name": list(names.values())})


def _write_nifti(path: PathLike, array: np.ndarray, affine: np.ndarray) -> None:
    import nibabel

    image = nibabel.Nifti1Image(array, affine)
    image.set_qform(affine, "aligned")  # ITK-based viewers read the qform
    image.header.set_xyzt_units("mm", "sec")
    with whole_file(path) as partial, open_binary(partial, "wb") as file:
        image.to_stream(cast(IOBase, file))


def _write_sidecar(path: PathLike, scan: Scan, further: Mapping[str, Any] | None = None) -> None:
    fields = {**fields_of(scan), **(further or {})}
    with whole_file(beside(Path(path), ".json")) as partial:
        partial.write_text(json.dumps(fields, indent=2, default=float) + "\n", encoding="utf-8")


def _cells(values: Any) -> list[str]:
    if hasattr(values, "to_numpy"):  # pandas has several kinds of missing value
        are_floats = isinstance(values.dtype, np.dtype) and values.dtype.kind == "f"
        values = values.to_numpy() if are_floats else values.to_numpy(object, na_value=None)
    elif hasattr(values, "__array__"):
        values = np.asarray(values)
    return [_text(value) for value in values]


def _text(value: object) -> str:
    if isinstance(value, float | np.floating):
        if not math.isfinite(value):
            return "n/a"
        return str(value).removesuffix(".0") if isinstance(value, np.float32) else f"{value:.10g}"
    text = "n/a" if value is None else " ".join(str(value).replace("\t", " ").splitlines())
    return f"'{text}" if needs_apostrophe(text) else text
