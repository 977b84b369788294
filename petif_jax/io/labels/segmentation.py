"""NRRD label images, and 3D Slicer's `.seg.nrrd`, which names its segments and may hold several layers."""

import re
from pathlib import Path

import numpy as np

from petif_jax.errors import InputError
from petif_jax.io.limits import check_shape
from petif_jax.io.reading import damaged_as

_TO_RAS = {"RAS": (1, 1, 1), "LAS": (-1, 1, 1), "LPS": (-1, -1, 1)}


def read_nrrd(path: Path) -> tuple[np.ndarray, np.ndarray, dict[tuple[int, int], str]]:
    """The values as (layers, x, y, z), the affine to RAS, and each segment's name by layer and value."""
    import nrrd

    with damaged_as("an NRRD label image"), path.open("rb") as file:
        header = nrrd.read_header(file)
        space = header.get("space", "")
        space = "".join(word[0] for word in space.split("-")) if "-" in space else space
        if space.upper() not in _TO_RAS or "space directions" not in header:
            raise InputError("does not say where its voxels lie; save it again from 3D Slicer")
        directions = np.asarray(header["space directions"], float)
        is_space = np.isfinite(directions).all(axis=1)
        if is_space.sum() != 3 or is_space.size > 4:
            raise InputError("labels are one 3D image, or layers of one")
        check_shape([*header["sizes"][is_space], header["sizes"][~is_space].prod()])
        values = nrrd.read_data(header, file, str(path))
        affine = np.eye(4)
        placement = np.column_stack([*directions[is_space], header.get("space origin", np.zeros(3))])
        affine[:3] = placement * np.array(_TO_RAS[space.upper()])[:, None]
        names = {}
        for key, name in header.items():
            if found := re.fullmatch(r"Segment(\d+)_Name", key):
                # Before version 4.11, each segment had a layer of its own.
                layer = int(header.get(f"Segment{found[1]}_Layer", found[1]))
                names[layer, int(header.get(f"Segment{found[1]}_LabelValue", 1))] = name
    return values[None] if is_space.all() else np.moveaxis(values, int(is_space.argmin()), 0), affine, names
