"""From a dynamic image to region curves, and to what its geometry says about their mixing."""

import re
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from petif_jax.errors import InputError, naming
from petif_jax.findings import Finding
from petif_jax.findings.imaging import Imaging
from petif_jax.imaging.bed.bodies import check_one_animal
from petif_jax.imaging.body import organ_masks
from petif_jax.imaging.decay import check_decay
from petif_jax.imaging.heart.calibration import MOSTLY_SCAR, RINGS, signs
from petif_jax.imaging.heart.mixing import Drawing, Mixing, draw, mixing, wall_level, weights_beside
from petif_jax.imaging.heart.motion import drift, shifted_back
from petif_jax.imaging.heart.search import Found, find_heart, heart_at
from petif_jax.imaging.heart.segments import stands_out, wall_map
from petif_jax.imaging.heart.ventricle import Heart, refine
from petif_jax.imaging.locate import Survey, heart_size, survey
from petif_jax.imaging.regions import fitted_masks, label_means, threshold_masks
from petif_jax.mcif.priors import FLAT
from petif_jax.organs import find_organs, organ_of
from petif_jax.scan import Curves, Image, Labels, Scan
from petif_jax.species import Species

SEGMENTATIONS = ("auto", "thresholds")
_AUTOMATIC = ("LV", "Myocardium", "RV", "Liver", "Brain")  # numbered from 1, or from above a user's labels
_FWHM = (0.3, 6.0)  # mm; the upper end grows with the animal
_STILL = 0.15  # of the blur's FWHM; a smaller drift changes no curve and may be noise
_LEAST_R_B, _LEAST_R_M = 0.3, 0.12  # labels that see less than this miss the heart
_LARGE_DEFECT = 0.1
_SOME_RINGING = 0.25  # of `Signs.ringing`; a scar leaves less wall to show it, so this is below `RINGS`
Thresholds = tuple[float | None, float | None]


class ImageRegions(NamedTuple):
    curves: Curves
    labels: np.ndarray
    names: dict[int, str]
    mixing: Mixing | None = None  # None where a user's regions hold no heart that could be fitted
    heart: Heart | None = None
    surroundings: np.ndarray | float = 0.0  # (regions, frames): what `cleared` takes off the curves
    image: Image | None = None  # what the curves were read from: the scan, corrected for motion
    wall_level: float = 1.0  # the uptake in the myocardial region, over the whole wall's mean
    warnings: tuple[Finding, ...] = ()

    @property
    def cleared(self) -> Curves:
        """The curves that `mixing` describes, and that the heart's model is fitted to."""
        values = self.curves.values - self.surroundings
        return replace(self.curves, values=values, heart_is_fitted=bool(self.mixing))

    @property
    def priors(self) -> dict[str, tuple[float, float]]:
        """For `fit_mcif`. The coefficients replace what the two totals say, and their ratio holds S_mb."""
        if not self.mixing:
            return {}
        found = {name: (mean, self.mixing.sd[name] / mean) for name, mean in self.mixing.mean.items()}
        found |= {"pool_total": (1.0, FLAT), "wall_total": (1.0, FLAT), "S_mb": (found["S_mb"][0], 1.0)}
        return found | {
            "surroundings": (0.005, 0.5),
            "liver_spill": (0.005, 0.5),
        }  # `cleared` has little left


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

    Labels that lack the LV or the wall get the automatic regions beside them.
    `fwhm` is the scanner's blur in mm, and is estimated if not given. The thresholds are shares of the
    heart's highest late value; giving one selects the two-threshold method.
    """
    thresholds, size = (wall_threshold, pool_threshold), heart_size(image, species)
    by_thresholds = segmentation == "thresholds" or thresholds != (None, None)
    # The products here are small, and BLAS's idle threads would spin on the cores that the fits need.
    with naming(image.source), threadpool_limits(1, "blas"):
        _check_options(segmentation, thresholds, fwhm, size)
        if labels and by_thresholds:
            raise InputError("give either labels or the two-threshold method, not both")
        known, view = _known_voxels(image), survey(image, size)
        shared = check_one_animal(image, species, lv_is_labelled=bool(labels))
        if labels:
            regions = _from_labels(image, view, known, labels, chosen, fwhm, shared=bool(shared))
        else:
            found = find_heart(image, view, fwhm)
            nothing: Labels = np.zeros(known.shape, np.uint8), {}
            regions = _with_heart(found, view, known, nothing, None, thresholds if by_thresholds else None)
            if not regions.mixing:
                raise InputError("the heart's voxels hold no numbers in some frames")
    centre = regions.heart.centre if regions.heart else None
    return regions._replace(warnings=(*shared, *regions.warnings, *check_decay(image, view, centre)))


def doubts(heart: Heart, defect: float) -> tuple[Finding, ...]:
    """Warnings about a heart that was fitted to a scan of FDG. `defect` is a share of its wall."""
    seen = signs(heart)
    if not heart.has_wall:
        return (Imaging.HEART_DOUBTFUL(),)
    if seen.scar > MOSTLY_SCAR:
        return (Imaging.WALL_MOSTLY_SCAR(),)
    return (Imaging.DEFECT_UNDER_RINGING(),) * (defect > _LARGE_DEFECT and seen.ringing > _SOME_RINGING)


def _from_labels(
    image: Image,
    view: Survey,
    known: np.ndarray,
    given: Labels,
    chosen: Mapping[str, str] | None,
    fwhm: float | None,
    *,
    shared: bool,
) -> ImageRegions:
    labels, names = np.where(known, given[0], 0), given[1]
    present = np.unique(labels)
    if empty := [name for number, name in names.items() if number not in present]:
        raise InputError(f"the region {empty[0]!r} has no voxel that holds a number in every frame")
    values, rows = label_means(image, labels, list(names)), find_organs(list(names.values()), chosen)
    found, note = None, Imaging.HEART_NOT_FITTED()
    if "lv" in rows:
        found = heart_at(image, view, labels == list(names)[rows["lv"]], values[rows["lv"]], fwhm)
    elif shared:
        note = Imaging.HEART_NOT_ADDED(cause="the image holds several animals, so run 'petif split' first")
    else:
        try:
            found = find_heart(image, view, fwhm)
        except InputError as error:  # measured blood needs no heart
            note = Imaging.HEART_NOT_ADDED(cause=re.split("[:;]", str(error))[0])
    regions = _with_heart(found, view, known, (labels, names), chosen) if found else None
    if regions and regions.mixing and _sees_heart(regions.mixing):
        return regions
    notes = [note, Imaging.MOTION_UNKNOWN(), *_missing_notes(known)]
    return ImageRegions(_curves(image, names, values, notes), labels, names, image=image)


def _sees_heart(mixed: Mixing) -> bool:
    r_b = mixed.mean["r_b"] - mixed.added_wall * mixed.mean["S_bm"]
    return r_b > _LEAST_R_B and mixed.mean["r_m"] > _LEAST_R_M


def _with_heart(
    found: Found,
    view: Survey,
    known: np.ndarray,
    given: Labels,
    chosen: Mapping[str, str] | None,
    thresholds: Thresholds | None = None,
) -> ImageRegions:
    """The `given` regions, and the automatic ones too unless the LV and the wall are among them."""
    image, heart = found.scene.image, refine(found.scene, found.heart)
    distance = drift(heart.shifts, image.frames)
    moved = distance > _STILL * heart.fwhm
    image = shifted_back(image, heart.shifts) if moved else image
    drawing, (labels, names) = draw(image, heart), given
    notes: list[Finding] = []
    drawn = find_organs(list(names.values()), chosen)
    if not {"lv", "myocardium"} <= set(drawn):
        masks, notes = _heart_masks(image, drawing, heart, known, thresholds)
        masks = organ_masks(image, view, heart, found.peak) | masks
        labels, names, said = _beside(
            given, known, masks, [n for n in _AUTOMATIC if organ_of(n) not in drawn]
        )
        notes += said
    notes += [
        (Imaging.MOTION_CORRECTED if moved else Imaging.MOTION_SMALL)(distance=distance),
        Imaging.HEART_SIZE(diameter=2 * heart.radius, thickness=heart.wall_thickness, fwhm=heart.fwhm),
        *[Imaging.IMAGE_RINGS()] * (signs(heart).ringing > RINGS),
        *_missing_notes(known),
    ]
    curves = _curves(image, names, label_means(image, labels, list(names)), notes)
    mapped, rows = wall_map(heart, image.affine), find_organs(curves.regions, chosen)
    defect = mapped.defect * stands_out(heart, mapped)
    warnings = doubts(heart, defect) if image.tracer.traces_glucose else ()
    regions = ImageRegions(curves, labels, names, heart=heart, image=image, warnings=warnings)
    if not {"lv", "myocardium"} <= set(rows):
        return regions

    pool, wall = (labels == list(names)[rows[organ]] for organ in ("lv", "myocardium"))
    beside, level = (
        weights_beside(image, drawing, heart, wall, known),
        wall_level(image, drawing, heart, wall),
    )
    mixed, taken = mixing(drawing, heart, pool, wall, beside, level, defect), np.zeros_like(curves.values)
    taken[rows["myocardium"]] = beside[beside > 0] @ image.data[beside > 0]
    taken[rows["lv"]] = -mixed.added_wall * (curves.values - taken)[rows["myocardium"]]
    return regions._replace(mixing=mixed, surroundings=taken, wall_level=level)


def _heart_masks(
    image: Image, drawing: Drawing, heart: Heart, known: np.ndarray, thresholds: Thresholds | None
) -> tuple[dict[str, np.ndarray], list[Finding]]:
    if thresholds:
        near, wall, pool = threshold_masks(image, drawing, heart, known[drawing.box], *thresholds)
        notes = [Imaging.REGIONS_BY_THRESHOLDS(wall=wall, pool=pool)]
    else:
        near, notes = fitted_masks(drawing, known[drawing.box]), []
    masks = {name: np.zeros_like(known) for name in near}
    for name, mask in near.items():
        masks[name][drawing.box] = mask
    return masks, notes


def _beside(
    given: Labels, known: np.ndarray, masks: Mapping[str, np.ndarray], wanted: list[str]
) -> tuple[np.ndarray, dict[int, str], list[Finding]]:
    """`given`, with the `wanted` regions in the voxels that it leaves free. Later masks cover earlier."""
    first = max(given[1], default=0) + 1
    numbers = {name: first + _AUTOMATIC.index(name) for name in wanted}
    labels = given[0].astype(np.promote_types(given[0].dtype, np.min_scalar_type(first + len(_AUTOMATIC))))
    for name in (name for name in masks if name in wanted):
        labels[masks[name] & known & (given[0] == 0)] = numbers[name]
    added = {number: name for name, number in numbers.items() if np.any(labels == number)}
    missing = [name for name in wanted if name not in added.values()]
    notes = [Imaging.REGIONS_FOUND(regions=", ".join(added.values()))] * bool(added)
    notes += [Imaging.ORGANS_NOT_FOUND(regions=", ".join(missing))] * bool(missing)
    return labels, given[1] | added, notes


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


def _missing_notes(known: np.ndarray) -> list[Finding]:
    missing = known.size - np.count_nonzero(known)
    return [Imaging.VOXELS_MISSING(count=missing)] if missing else []


def _curves(image: Image, names: dict[int, str], values: np.ndarray, notes: list[Finding]) -> Curves:
    shared: dict[str, Any] = {field.name: getattr(image, field.name) for field in fields(Scan)}
    shared["notes"] += tuple(notes)
    return Curves(**shared, regions=tuple(names.values()), values=values)
