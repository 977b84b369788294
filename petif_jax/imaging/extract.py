"""From a dynamic image to region curves, and to what its geometry says about their mixing."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from petif_jax.errors import InputError, naming
from petif_jax.imaging.body import organ_masks
from petif_jax.imaging.heart.geometry import Heart
from petif_jax.imaging.heart.mixing import Drawing, Mixing, draw, mixing, weights_beside
from petif_jax.imaging.heart.search import COARSEST_VOXEL, find_heart, heart_at, voxel_text
from petif_jax.imaging.locate import heart_size, survey
from petif_jax.imaging.regions import fitted_masks, label_means, moving_mean, threshold_masks
from petif_jax.mcif.priors import FLAT
from petif_jax.organs import find_organs
from petif_jax.scan import Curves, Image, Labels, Scan
from petif_jax.species import Species

SEGMENTATIONS = ("auto", "thresholds")
_NUMBERS = {"LV": 1, "Myocardium": 2, "RV": 3, "Liver": 4, "Brain": 5}
_FWHM = (0.3, 6.0)  # mm; the upper end grows with the animal
_STILL = 0.15  # of the blur's FWHM; a smaller drift changes no curve and may be noise


class ImageRegions(NamedTuple):
    curves: Curves
    labels: np.ndarray
    names: dict[int, str]
    mixing: Mixing | None = None  # None where a user's regions hold no heart that could be fitted
    heart: Heart | None = None
    surroundings: np.ndarray | float = 0.0  # (regions, frames): what the wall's curve holds of lung and liver

    @property
    def cleared(self) -> Curves:
        """The curves that `mixing` describes, and that the heart's model is fitted to."""
        return replace(self.curves, values=self.curves.values - self.surroundings)

    @property
    def priors(self) -> dict[str, tuple[float, float]]:
        """For `fit_mcif`. The coefficients replace what the two totals say, and their ratio holds S_mb."""
        if not self.mixing:
            return {}
        found = {name: (mean, self.mixing.sd[name] / mean) for name, mean in self.mixing.mean.items()}
        return found | {"pool_total": (1.0, FLAT), "wall_total": (1.0, FLAT), "S_mb": (found["S_mb"][0], 1.0)}


def extract_regions(
    image: Image,
    species: Species,
    *,
    labels: Labels | None = None,
    chosen: Mapping[str, str] | None = None,
    fwhm: float | None = None,
    segmentation: str = "auto",
    wall_threshold: float | None = None,
    pool_threshold: float | None = None,
) -> ImageRegions:
    """Finds the regions, or takes them from `labels`, among whose names `chosen` picks as in `find_organs`.

    `fwhm` is the scanner's blur in mm, and is estimated if not given. The thresholds are shares of the
    heart's highest late value; giving one selects the two-threshold method.
    """
    thresholds, size = (wall_threshold, pool_threshold), heart_size(image, species)
    by_thresholds = segmentation == "thresholds" or thresholds != (None, None)
    with naming(image.source):
        _check_options(segmentation, thresholds, fwhm, size)
        if labels and by_thresholds:
            raise InputError("give either labels or the two-threshold method, not both")
        known = _known_voxels(image)
        if labels:
            return _from_labels(image, known, labels, chosen, size, fwhm)
        return _segmented(image, known, size, fwhm, thresholds if by_thresholds else None)


def _segmented(
    image: Image,
    known: np.ndarray,
    size: float,
    fwhm: float | None,
    thresholds: tuple[float | None, float | None] | None,
) -> ImageRegions:
    if image.voxel_size.max() > COARSEST_VOXEL * size:
        raise InputError(
            f"voxels of {voxel_text(image)} are too coarse to find this species' heart; check the species, "
            "and that the header's voxel size has not been scaled up"
        )
    view = survey(image, size)
    heart, peak = find_heart(image, view, fwhm)
    drawing = draw(image, heart)
    if thresholds:
        near_heart, wall, pool = threshold_masks(image, drawing, heart, known[drawing.box], *thresholds)
        notes = [f"The wall is above {wall:.2f} of the heart's late maximum, and the pool below {pool:.2f}."]
    else:
        near_heart = fitted_masks(drawing, heart, known[drawing.box])
        notes = ["The regions were found automatically; check them in the figure."]

    labels = np.zeros(known.shape, np.uint8)
    for name, mask in organ_masks(image, view, heart, peak).items():
        labels[mask & known] = _NUMBERS[name]
    for name, mask in near_heart.items():
        labels[drawing.box][mask] = _NUMBERS[name]
    names = {number: name for name, number in _NUMBERS.items() if np.any(labels == number)}
    if not {"LV", "Myocardium"} <= set(names.values()):
        raise InputError("the heart's voxels hold no numbers in some frames")
    values = label_means(image, labels, list(names))
    if moves := _drift(heart, image) > _STILL * heart.fwhm:
        for row, number in enumerate(names):
            if names[number] in near_heart:
                values[row] = moving_mean(image, labels == number, heart.shifts)
        notes.append(
            f"The heart moved by {_drift(heart, image):.1f} mm. Its regions follow it; the maps do not."
        )
    notes += _geometry_notes(heart, fwhm)
    curves = _curves(image, names, values, notes + _missing_notes(known))
    regions = ImageRegions(curves, labels, names, heart=heart)
    return _with_mixing(
        image, regions, drawing, known, find_organs(curves.regions), followed=True, moved=moves
    )


def _from_labels(
    image: Image,
    known: np.ndarray,
    given: Labels,
    chosen: Mapping[str, str] | None,
    size: float,
    fwhm: float | None,
) -> ImageRegions:
    labels, names = np.where(known, given[0], 0), given[1]
    present = np.unique(labels)
    if empty := [name for number, name in names.items() if number not in present]:
        raise InputError(f"the region {empty[0]!r} has no voxel that holds a number in every frame")
    values, notes = label_means(image, labels, list(names)), _missing_notes(known)
    rows = find_organs(list(names.values()), chosen)
    if "lv" not in rows or "myocardium" not in rows:
        return ImageRegions(_curves(image, names, values, notes), labels, names)

    regions = ImageRegions(_curves(image, names, values, notes), labels, names)
    heart = heart_at(image, labels == list(names)[rows["lv"]], values[rows["lv"]], size, fwhm)
    if heart:
        regions = _with_mixing(
            image, regions._replace(heart=heart), draw(image, heart), known, rows, followed=False
        )
    if (
        not (heart and regions.mixing)
        or regions.mixing.mean["r_b"] < 0.3
        or regions.mixing.mean["r_m"] < 0.12
    ):
        notes.append(
            "No ventricle could be fitted to the LV and myocardial labels, so check them. Recovery and "
            "spill-over rest on typical values, and the corrected Ki still follows the wall's thickness."
        )
        return ImageRegions(_curves(image, names, values, notes), labels, names)
    if _drift(heart, image) > 2 * _STILL * heart.fwhm:
        notes.append(f"The heart moved by {_drift(heart, image):.1f} mm, and the labels do not follow it.")
    return regions._replace(curves=_curves(image, names, values, notes + _geometry_notes(heart, fwhm)))


def _with_mixing(
    image: Image,
    regions: ImageRegions,
    drawing: Drawing,
    known: np.ndarray,
    rows: Mapping[str, int],
    *,
    followed: bool,
    moved: bool = False,
) -> ImageRegions:
    """Adds what the regions' heart implies. They were `moved` with it if they `followed` a drift."""
    heart, numbers = regions.heart, list(regions.names)
    assert heart
    pool, wall = (regions.labels == numbers[rows[organ]] for organ in ("lv", "myocardium"))
    beside = weights_beside(image, drawing, heart, wall, known)
    added = np.zeros_like(regions.curves.values)
    if beside.any():
        added[rows["myocardium"]] = beside.sum() * moving_mean(image, beside, moved * heart.shifts)
    return regions._replace(
        mixing=mixing(image, heart, pool, wall, beside, followed=followed), surroundings=added
    )


def _check_options(
    segmentation: str, thresholds: tuple[float | None, ...], fwhm: float | None, size: float
) -> None:
    if segmentation not in SEGMENTATIONS:
        raise InputError(f"unknown segmentation {segmentation!r}; choose one of {', '.join(SEGMENTATIONS)}")
    if not all(threshold is None or 0 < threshold <= 1 for threshold in thresholds):
        raise InputError("a threshold is a share of the heart's highest late value, above 0 and up to 1")
    if fwhm is not None and not _FWHM[0] <= fwhm <= _FWHM[1] * size:
        raise InputError(f"a blur of {fwhm:g} mm is outside {_FWHM[0]:g} to {_FWHM[1] * size:.0f} mm")


def _known_voxels(image: Image) -> np.ndarray:
    """The voxels that hold a number in every frame."""
    known = np.ones_like(image.data[..., 0], bool)
    for index, frame in enumerate(np.moveaxis(image.data, -1, 0)):
        finite = np.isfinite(frame)
        if not finite.any():
            raise InputError(f"frame {index + 1} holds no numbers")
        known &= finite
    return known


def _drift(heart: Heart, image: Image) -> float:
    """How far apart the heart's mean positions in four stretches of the scan are, in mm."""
    stage = np.searchsorted((180, 900, 1800), image.frames.middle)
    positions = np.array([heart.shifts[stage == index].mean(axis=0) for index in np.unique(stage)])
    return float(np.linalg.norm(positions[:, None] - positions, axis=-1).max())


def _geometry_notes(heart: Heart, fwhm: float | None) -> list[str]:
    source = (
        f"the scanner's is given as {fwhm:.3g} mm"
        if fwhm
        else "estimated from the heart, as `fwhm` is not given"
    )
    return [
        f"Averaged over the beat, the cavity is {2 * heart.radius:.1f} mm across and the wall "
        f"{heart.wall_thickness:.2f} mm thick, under a blur of {heart.fwhm:.1f} mm with motion ({source}).",
        "What lies around the heart is taken off the wall's curve for the fit and for Ki_corrected.",
    ]


def _missing_notes(known: np.ndarray) -> list[str]:
    missing = known.size - np.count_nonzero(known)
    return (
        [f"Voxels that lack a number in some frame are in no region: {missing} of them."] if missing else []
    )


def _curves(image: Image, names: dict[int, str], values: np.ndarray, notes: list[str]) -> Curves:
    shared: dict[str, Any] = {field.name: getattr(image, field.name) for field in fields(Scan)}
    shared["notes"] += tuple(notes)
    return Curves(**shared, regions=tuple(names.values()), values=values)
