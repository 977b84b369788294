"""A user's regions: a NIfTI image of whole numbers, and a table of their names."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from petif_jax.errors import InputError, check_limit
from petif_jax.io.formats.nifti import open_nifti
from petif_jax.io.limits import MAX_REGIONS
from petif_jax.io.metadata.header import Header
from petif_jax.io.metadata.sidecar import beside
from petif_jax.io.reading import PathLike, reading
from petif_jax.io.text.table import Column, read_table
from petif_jax.scan import Image

_GRID_TOLERANCE = 0.1  # voxels


def read_labels(path: PathLike, image: Image) -> tuple[np.ndarray, dict[int, str]]:
    """Labels on the image's grid, 0 being background, and the name of each label that occurs.

    Names come from a `.tsv` or `.csv` of the same name; a label with no name is called by its number.
    """
    path = Path(path)
    with reading(path):
        stored = open_nifti(path, Header())
        if stored.shape[3] != 1:
            raise InputError(f"has {stored.shape[3]} frames; labels are one 3D image")
        values = _on_grid(stored.load()[..., 0], stored.affine, image)
        values[np.isnan(values)] = 0
        if values.min() < 0 or values.max() > 2**24 or np.abs(values - np.rint(values)).max() > 0.01:
            raise InputError("labels must be whole numbers, with 0 for the background")
        labels = np.rint(values).astype(np.int32)
        present = np.unique(labels[labels > 0]).tolist()
        if not present:
            raise InputError("holds no region: every voxel is 0")
        check_limit(len(present), MAX_REGIONS, "regions")
        known = _read_names(path)
        names = {label: known.get(label) or str(label) for label in present}
        if len({name.casefold() for name in names.values()}) < len(names):
            raise InputError("two labels have the same name; give each its own")
        return labels, names


def label_files(path: PathLike) -> tuple[Path, ...]:
    """Every file that `read_labels` reads: the image, then its table of names if it has one."""
    tables = [file for suffix in (".tsv", ".csv") if (file := beside(Path(path), suffix)).is_file()]
    return (Path(path), *tables[:1])


def _on_grid(values: np.ndarray, affine: np.ndarray, image: Image) -> np.ndarray:
    """Undoes a flip or swap of axes, as drawing programs make. Anything else would need resampling."""
    from nibabel import orientations

    shape = image.data.shape[:3]
    to_image = np.linalg.solve(image.affine, affine)
    turn = orientations.io_orientation(to_image) if np.isfinite(to_image).all() else np.full((3, 2), np.nan)
    if not np.isnan(turn).any():
        to_image = to_image @ orientations.inv_ornt_aff(turn, values.shape)
        values = orientations.apply_orientation(values, turn)
    if values.shape != shape:
        raise InputError(f"its grid is {values.shape} and the scan's {shape}; draw the labels on the scan")
    corners = np.array([[*corner, 1] for corner in product(*[(0, size) for size in shape])]).T
    if not np.abs(to_image @ corners - corners).max() <= _GRID_TOLERANCE:
        raise InputError("its affine puts it elsewhere than the scan; draw the labels on the scan")
    return values


def _read_names(path: Path) -> dict[int, str]:
    source = label_files(path)[-1]
    if source == path:
        return {}
    with reading(source):
        table = read_table(source, lambda columns: _name_columns(columns) is not None, "index and name")
        number, name = _name_columns(table.columns) or (0, 1)
        return dict(zip(map(int, table.numbers(number)), table.texts(name), strict=True))


def _name_columns(columns: Sequence[Column]) -> tuple[int, int] | None:
    keys = [column.key for column in columns]
    number = next((key for key in ("index", "id", "value", "label") if key in keys), None)
    name = next((key for key in ("name", "region", "label") if key in keys and key != number), None)
    return (keys.index(number), keys.index(name)) if number and name else None
