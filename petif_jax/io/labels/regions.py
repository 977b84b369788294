"""Reads regions from a label image, a Slicer segmentation or a folder of masks."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from petif_jax.errors import InputError, check_limit
from petif_jax.io.formats.nifti import open_nifti
from petif_jax.io.labels.names import names_file, read_names
from petif_jax.io.labels.resampling import Region, on_grid
from petif_jax.io.labels.segmentation import read_nrrd
from petif_jax.io.limits import MAX_REGIONS
from petif_jax.io.metadata.header import Header
from petif_jax.io.reading import PathLike, reading
from petif_jax.scan import Image, Labels

_SUFFIXES = (".nii.gz", ".nii", ".seg.nrrd", ".nrrd")


def read_labels(path: PathLike, image: Image) -> Labels:
    """Labels on the image's grid, 0 being background, and the name of each label that occurs.

    Labels on another grid are placed by the two affines. A label with no name is called by its number.
    """
    path = Path(path)
    with reading(path):
        regions = list(_masks(path) if path.is_dir() else _regions(path))
        if not regions:
            raise InputError("holds no region: every voxel is 0")
        check_limit(len(regions), MAX_REGIONS, "regions")
        name, count = Counter(region.name.casefold() for region in regions).most_common(1)[0]
        if count > 1:
            raise InputError(f"{count} labels have the same name, {name!r}; give each its own")
        if len({region.label for region in regions}) < len(regions):
            regions = [region._replace(label=label) for label, region in enumerate(regions, 1)]
        return on_grid(regions, image), {region.label: region.name for region in regions}


def label_files(path: PathLike) -> tuple[Path, ...]:
    """Every file that `read_labels` reads: the masks, or the image and then any table of its names."""
    path = Path(path)
    if path.is_dir():
        return tuple(sorted(file for file in path.glob("[!.]*") if file.name.lower().endswith(_SUFFIXES)))
    return (path, names) if (names := names_file(path)) else (path,)


def _masks(folder: Path) -> Iterator[Region]:
    if not (files := label_files(folder)):
        raise InputError("holds no mask; it needs a NIfTI or NRRD file for each region")
    for file in files:
        with reading(file):
            found = list(_regions(file))
            if len(found) != 1:
                raise InputError(f"holds {len(found)} regions; a mask in a folder needs exactly one")
        suffix = next(suffix for suffix in _SUFFIXES if file.name.lower().endswith(suffix))
        yield found[0]._replace(label=1, name=file.name[: -len(suffix)])


def _regions(path: Path) -> Iterator[Region]:
    from scipy import ndimage

    if path.suffix.lower() == ".nrrd":
        layers, affine, segments = read_nrrd(path)
    else:
        stored = open_nifti(path, Header())
        if stored.shape[3] != 1:
            raise InputError(f"has {stored.shape[3]} frames; labels are one 3D image")
        layers, affine, segments = stored.load()[None, ..., 0], stored.affine, {}
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise InputError("its header gives no valid voxel size")
    names = {} if segments else read_names(path)
    for number, layer in enumerate(layers):
        labels = _whole_numbers(layer)
        for label, box in enumerate(ndimage.find_objects(labels), 1):
            if box is not None:
                name = segments.get((number, label)) or names.get(label) or str(label)
                yield Region(label, name, labels[box] == label, box, labels.shape, affine)


def _whole_numbers(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, copy=False, posinf=-1)
    is_whole = values.dtype.kind != "f" or np.abs(values - np.rint(values)).max() <= 0.01
    if values.min() < 0 or values.max() > 2**24 or not is_whole:
        raise InputError("labels must be whole numbers, with 0 for the background")
    return (np.rint(values) if values.dtype.kind == "f" else values).astype(
        np.min_scalar_type(round(values.max()))
    )
