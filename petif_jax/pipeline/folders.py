"""A scan's folder of results, of this release or an earlier one, as a study reads it back."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from petif_jax import io
from petif_jax.errors import InputError
from petif_jax.findings import Level
from petif_jax.findings.records import as_record
from petif_jax.quantify import Result


class StoredScan(NamedTuple):
    kinetics: pd.DataFrame
    comparison: pd.DataFrame | None
    provenance: dict[str, Any]


def findings_of(result: Result) -> list[dict[str, str | None]]:
    """The `findings` of provenance.json."""
    return [
        *(as_record(warning, Level.WARNING) for warning in result.warnings),
        *(as_record(note, Level.NOTE) for note in result.assumptions),
        *(
            as_record(f, f.code.level, region)
            for region, found in result.fits.findings.items()
            for f in found
        ),
    ]


def read_folder(folder: Path) -> StoredScan:
    try:
        provenance = {"findings": [], **json.loads((folder / "provenance.json").read_text(encoding="utf-8"))}
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{folder}: holds no readable provenance.json") from error
    comparison = io.read_results(file) if (file := folder / "comparison.tsv").is_file() else None
    return StoredScan(io.read_results(folder / "kinetics.tsv"), comparison, provenance)
