"""Finds and merges the JSON files that describe a file, by the inheritance rules of BIDS."""

import json
from pathlib import Path
from typing import Any

from petif_jax.io.reading import damaged_as, read_text, reading
from petif_jax.io.text.numerals import is_missing

Fields = dict[str, Any]


def beside(path: Path, suffix: str) -> Path:
    """The file that shares `path`'s name but for its extension, `.nii.gz` counting as one."""
    return (path.with_suffix("") if path.suffix.lower() == ".gz" else path).with_suffix(suffix)


def find_sidecars(path: Path) -> tuple[Path, ...]:
    """The JSON files that describe `path`, the nearest last: its own, and those it inherits in a dataset."""
    own = beside(path, ".json")
    folders = list(path.absolute().parents)[:4]  # pet, session, subject, dataset
    depth = next(
        (i for i, folder in enumerate(folders) if (folder / "dataset_description.json").is_file()), -1
    )
    *entities, suffix = own.name.split("_")
    inherited = [
        file
        for folder in reversed(folders[: depth + 1])
        for file in sorted(folder.glob("*.json"), key=lambda file: len(file.name))
        if file.name.split("_")[-1] == suffix and set(file.name.split("_")[:-1]) <= set(entities)
        if entities and file != own.absolute()
    ]
    return (*inherited, own) if own.is_file() else tuple(inherited)


def read_fields(sidecars: tuple[Path, ...]) -> Fields:
    """The sidecars' fields, without those that are null or `n/a`."""
    fields: Fields = {}
    for path in sidecars:
        with reading(path), damaged_as("a JSON sidecar"):
            fields |= json.loads(read_text(path)).items()
    return {key: value for key, value in fields.items() if value is not None and not is_missing(str(value))}
