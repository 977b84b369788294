"""Splits the image of a shared bed into an image for each animal, a picture and a study table."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from petif_jax import io
from petif_jax.errors import InputError, naming
from petif_jax.findings import Finding, has
from petif_jax.findings.bed import SharedBed
from petif_jax.findings.reading import ScanReading
from petif_jax.imaging.bed.bodies import Bed, find_animals
from petif_jax.imaging.bed.cutting import clock_shift, cut_out
from petif_jax.io.blood.alignment import half_life_in
from petif_jax.io.units import PER_DOSE, suv_factor
from petif_jax.pipeline.locking import claim
from petif_jax.report.figures.bed import write_bed_figure
from petif_jax.scan import Image
from petif_jax.species import find_species

STUDY, PICTURE = "study.csv", "bed.png"
_BOLUS = 60.0  # seconds after the injection
_LONG_FRAME = 30.0  # seconds; a longer frame hides the shape of the bolus
# What the bed's header says of its reconstruction holds for each animal.
_CAUTIONS = {
    ScanReading.NO_ATTENUATION_CORRECTION: {"AttenuationCorrection": "none"},
    ScanReading.TRACER_INFUSED: {"ModeOfAdministration": "infusion"},
}


class Split(NamedTuple):
    bed: Bed
    images: list[Path]  # in the order of the animals' numbers
    findings: list[Finding]


def split_bed(
    path: Path, out: Path, species: str, options: Mapping[str, str] | None = None, *, overwrite: bool = False
) -> Split:
    """Writes `out`, whole or not at all. `options` describe the bed's file, as in `io.read_scan_with`."""
    with claim(out):
        io.check_target(out, overwrite=overwrite)
        scan = io.read_scan_with(path, options or {})
        with naming(path):
            if not isinstance(scan, Image):
                raise InputError("holds region curves, and only an image can be split")
            image, findings = _without_dose(scan)
            bed = find_animals(image, find_species(species))
            if not bed.bodies:
                voxel = " x ".join(f"{size:.3g}" for size in image.voxel_size)
                raise InputError(
                    f"no animal found: nothing that holds tracer is as thick as a {species}; check `species` "
                    f"and the voxel size ({voxel} mm)"
                )
        stem, numbers = _stem(path), range(1, len(bed.bodies) + 1)
        names = [f"{stem}_animal-{number}" for number in numbers]
        files = [f"{name}_pet.nii.gz" for name in names]
        with io.new_directory(out, overwrite=overwrite, kind="split") as folder:
            for number, file in zip(numbers, files, strict=True):
                io.write_image(folder / file, cut_out(image, bed, number), fields=_fields(image, bed, number))
            io.write_table(folder / STUDY, _study(bed, stem, names, files))
            write_bed_figure(folder / PICTURE, image, bed)
    return Split(bed, [out / file for file in files], [*findings, *_findings(image, bed)])


def _without_dose(image: Image) -> tuple[Image, list[Finding]]:
    """The image in a unit that does not rest on the bed's dose and weight. Its voxels are scaled in place."""
    dose, weight = image.acquisition.dose, image.acquisition.weight
    stated = [f"dose of {dose:.3g} MBq"] if dose else []
    stated += [f"weight of {weight:.3g} g"] if weight else []
    findings = [SharedBed.BED_DOSE_DROPPED(values=" and ".join(stated))] if stated else []
    if image.unit not in PER_DOSE:
        return image, findings
    weight = weight if image.unit == "SUV" else 1.0  # it cancels between %ID/g and a concentration
    old, new = (suv_factor(unit, dose, weight) for unit in (image.unit, "kBq/mL"))
    if not (old and new):
        return replace(image, unit=io.UNKNOWN_UNIT), [*findings, SharedBed.BED_UNIT_LOST(unit=image.unit)]
    image.data[...] *= old / new
    return replace(image, unit="kBq/mL"), [*findings, SharedBed.BED_UNIT_CONVERTED(unit=image.unit)]


def _stem(path: Path) -> str:
    """The bed's name, in characters that are safe in a file's name and in a table."""
    name = path.resolve().name
    name = re.sub(r"(?i)(_pet)?(\.(nii|gz|img|hdr|v|dcm))*$", "", name)
    return re.sub(r"[^\w-]+", "-", name)[:40].strip("-_") or "bed"


def _study(bed: Bed, stem: str, names: list[str], files: list[str]) -> dict[str, list[str]]:
    return {
        "scan": names,
        "subject": names,
        "path": files,
        **{title: [""] * len(names) for title in ("dose [MBq]", "weight [g]", "glucose [mmol/L]")},
        # The sidecar says so too, but a reader doubts it if a syringe or scatter shows before the injection.
        "injection_time [s]": ["" if body.arrival is None else "0" for body in bed.bodies],
        "bed": [stem] * len(names),
        "place": [str(number) for number in range(1, len(names) + 1)],
    }


def _fields(image: Image, bed: Bed, number: int) -> dict[str, Any]:
    """What an animal's sidecar says beyond its frames, unit and tracer."""
    fields: dict[str, Any] = {
        "Description": f"Animal {number} of {len(bed.bodies)} in a shared bed. "
        f"Time zero is {clock_shift(bed, number):g} s after the start of the bed's scan."
    }
    if half_life := half_life_in(image):
        fields["RadionuclideHalfLife"] = half_life
    for code, stated in _CAUTIONS.items():
        fields |= stated if has(image.notes, code) else {}
    return fields


def _findings(image: Image, bed: Bed) -> Iterator[Finding]:
    frames = image.frames
    if any(body.arrival is not None for body in bed.bodies):
        yield SharedBed.CLOCKS_FROM_INJECTION()
    for first, second in bed.touching:
        yield SharedBed.ANIMALS_TOUCH(first=first, second=second)
    if len(bed.bodies) == 1:
        yield SharedBed.ONE_ANIMAL_IN_BED()
    for centre in bed.others:
        yield SharedBed.OBJECT_LEFT_OUT(position=", ".join(f"{value:z.0f}" for value in centre))
    for number, body in enumerate(bed.bodies, 1):
        if body.arrival is None:
            yield SharedBed.INJECTION_NOT_SEEN(number=number)
            continue
        # The arrival may lie in the last seconds of a long baseline frame.
        during = (frames.end > body.arrival + 5) & (frames.start < body.arrival + _BOLUS)
        if (length := frames.duration[during].max(initial=0)) > _LONG_FRAME:
            yield SharedBed.BOLUS_IN_LONG_FRAMES(number=number, time=body.arrival, length=length)
