"""Small pictures of each scan's input function and heart. They need no figure, so hundreds are quick."""

from collections.abc import Mapping
from io import BytesIO
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.image import imsave
from scipy import ndimage

from petif_jax import io
from petif_jax.cohort.stored import ScanFolder
from petif_jax.organs import organs_by_row
from petif_jax.report.figures.groups import blood_curves
from petif_jax.report.page import png_url

WIDTH, HEIGHT = 300, 160  # of an input's picture
_PIXELS = 96  # along each side of a plane through the heart
_OUTLINES = {"lv": (230, 25, 75), "myocardium": (0, 166, 81)}
_MAPS = ("ki.nii.gz", "vt_logan.nii.gz")


class InputSketch(NamedTuple):
    """Points for an SVG. Both axes have a root scale, which shows the bolus and the tail at once."""

    curve: str
    band: str
    typical: str


def input_sketches(scans: Mapping[str, ScanFolder]) -> dict[str, InputSketch]:
    """On one scale for the whole study, each over the study's median."""
    in_suv = all(scan.to_suv for scan in scans.values())
    time = (
        np.linspace(0, max(scan.input_function["time"].iloc[-1] for scan in scans.values()) ** 0.5, 120) ** 2
    )
    curves = blood_curves(scans.values(), time, in_suv=in_suv)
    top = 1.05 * np.quantile(np.nanmax(curves, 1), 0.95)

    def points(times: np.ndarray, values: np.ndarray) -> str:
        x = WIDTH * np.sqrt(np.maximum(times, 0) / time[-1])
        y = HEIGHT * (1 - np.sqrt(np.clip(values / top, 0, 1)))
        return " ".join(f"{a:.0f},{b:.0f}" for a, b in zip(x, y, strict=True) if np.isfinite(b))

    most = pd.DataFrame(curves).dropna(axis="columns", thresh=int(0.7 * len(curves)) + 1)
    typical = points(time[most.columns], most.median().to_numpy())
    sketches = {}
    for name, scan in scans.items():
        times = scan.input_function["time"].to_numpy()
        blood, low, high = scan.input_function.filter(like="whole_blood").to_numpy(float).T * (
            scan.to_suv if in_suv else 1 / scan.early_blood
        )
        band = points(np.append(times, times[::-1]), np.append(low, high[::-1]))
        sketches[name] = InputSketch(points(times, blood), band, typical)
    return sketches


def heart_picture(scan: ScanFolder) -> str | None:
    """Two planes of the Ki map with the outlines of the LV and the wall, if the scan is an image of them."""
    if not scan.is_image:
        return None
    import nibabel

    names = io.read_results(scan.path / "labels.tsv")
    organs = np.array(organs_by_row(list(names["name"]), scan.settings["organs"]))
    image = nibabel.Nifti1Image.from_filename(scan.path / "labels.nii.gz")
    labels, size = np.asarray(image.dataobj), np.array(image.header.get_zooms()[:3])
    heart = np.argwhere(np.isin(labels, names["index"][np.isin(organs, list(_OUTLINES))]))
    if not len(heart):
        return None
    files = [file for name in _MAPS if (file := scan.path / name).is_file()]
    values = np.asarray(nibabel.Nifti1Image.from_filename(files[0]).dataobj) if files else 0.0 * labels
    top = max(np.quantile(np.nan_to_num(values[tuple(heart.T)]), 0.98), 1e-9)

    centre, reach = heart.mean(0), 0.75 * (np.ptp(heart, axis=0) + 2) * size
    across = np.mgrid[-1 : 1 : _PIXELS * 1j, -1 : 1 : _PIXELS * 1j] * reach.max()
    planes = []
    for axis in (2, 1):
        at = np.insert(across[::-1], axis, 0, axis=0)[:, ::-1] / size[:, None, None] + centre[:, None, None]
        grey = 255 * (1 - np.clip(np.nan_to_num(ndimage.map_coordinates(values, at, order=1)) / top, 0, 1))
        plane, inside = np.repeat(grey[..., None], 3, -1), ndimage.map_coordinates(labels, at, order=0)
        for organ, colour in _OUTLINES.items():
            mask = np.isin(inside, names["index"][organs == organ])
            plane[mask & ~ndimage.binary_erosion(mask)] = colour
        planes.append(plane)
    with BytesIO() as png:
        imsave(png, np.hstack(planes).astype(np.uint8), format="png")
        return png_url(png.getvalue())
