"""Writes a simulated study with its truth, or a bed of several animals."""

from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from petif_jax import io
from petif_jax.frames import Frames
from petif_jax.scan import Image
from petif_jax.simulate.animals import Animal, draw_animals
from petif_jax.simulate.beds import simulate_bed, simulate_occupant
from petif_jax.simulate.curves import simulate_curves
from petif_jax.simulate.images import FIELD_OF_VIEW, SimulatedImage, simulate_image
from petif_jax.simulate.truth import late_sample, true_blood, true_ki

_DELAY = 20.0  # seconds of a bed's scan that pass before the injections


def write_study(
    out: Path,
    species: str,
    *,
    subjects: int,
    seed: int = 0,
    longitudinal: bool = False,
    images: bool = False,
    tracer: str = "FDG",
    frames: Frames | None = None,
    overwrite: bool = False,
    voxel_size: float | None = None,
    **imaged: Any,
) -> Path:
    """Returns the path of study.csv. Images are laid out as PET-BIDS; `imaged` goes to `simulate_image`."""
    rng = np.random.default_rng(seed)
    animals = draw_animals(rng, species, subjects, longitudinal=longitudinal)
    imaged |= _grid(species, voxel_size)
    rows, truths = [], []
    with io.new_directory(out, overwrite=overwrite, kind="simulate") as folder:
        for animal in tqdm(animals, unit="scan", disable=None if len(animals) > 1 else True):
            simulated = (simulate_image if images else simulate_curves)(
                rng, animal, tracer=tracer, frames=frames, **imaged
            )
            scan, physiology = simulated.scan, simulated.physiology
            if isinstance(scan, Image):
                stem = _bids_stem(animal)
                path, blood = f"{stem}_pet.nii.gz", f"derivatives/truth/{animal.scan}_blood.tsv"
                io.write_image(folder / path, scan)
            else:
                path, blood = f"{animal.scan}_tacs.tsv", f"{animal.scan}_blood.tsv"
                io.write_curves(folder / path, scan)
            io.write_blood(folder / blood, true_blood(physiology))
            io.write_blood(
                folder / blood.replace("_blood", "_sample"), late_sample(rng, physiology, scan.frames)
            )
            rows.append({
                **{name: getattr(animal, name) for name in ("scan", "subject")},
                "path": path,
                "blood": blood,
                "glucose": round(animal.glucose, 1),
                **{name: getattr(animal, name) for name in ("strain", "age", "scanner")},
                "diet": "fasted" if animal.fasted else "fed",
                "source": "simulated",
            })  # fmt: skip
            extra = simulated.truth if isinstance(simulated, SimulatedImage) else simulated.mixing
            truths.append({"scan": animal.scan, **true_ki(physiology, scan), **extra})
        for name, table in (
            ("study.csv", rows),
            ("derivatives/truth/truth.tsv" if images else "truth.tsv", truths),
        ):
            io.write_table(folder / name, {column: [row[column] for row in table] for column in table[0]})
        if images:
            description = '{"Name": "Simulated by petif-jax", "BIDSVersion": "1.10.0"}\n'
            (folder / "dataset_description.json").write_text(description, encoding="utf-8")
            (folder / ".bidsignore").write_text("study.csv\n", encoding="utf-8")
    return out / "study.csv"


def write_bed(
    out: Path,
    species: str,
    *,
    subjects: int,
    seed: int = 0,
    frames: Frames | None = None,
    overwrite: bool = False,
    voxel_size: float | None = None,
    **imaged: Any,
) -> Path:
    """Returns the path of one image of up to four animals, side by side and injected at once."""
    rng = np.random.default_rng(seed)
    animals = draw_animals(rng, species, subjects)
    imaged |= _grid(species, voxel_size) | ({"frames": frames} if frames else {})
    with io.new_directory(out, overwrite=overwrite, kind="simulate") as folder:
        bed = simulate_bed([simulate_occupant(rng, animal, _DELAY, **imaged) for animal in animals])
        io.write_image(folder / "bed.nii.gz", bed.scan)
        known = {name: [getattr(one, name) for one in animals] for name in ("dose", "weight", "glucose")}
        hearts = dict(zip(("heart_i", "heart_j", "heart_k"), bed.hearts.T, strict=True))
        io.write_table(folder / "truth.tsv", known | hearts)
    return out / "bed.nii.gz"


def _grid(species: str, voxel_size: float | None) -> dict[str, Any]:
    if not voxel_size:
        return {}
    shape = np.ceil(np.divide(FIELD_OF_VIEW[species], voxel_size)).astype(int)
    return {"shape": shape, "voxel_size": (voxel_size,) * 3}


def _bids_stem(animal: Animal) -> str:
    labels = [f"sub-{animal.subject.replace('-', '')}"]
    if animal.species == "rat":
        labels.append(f"ses-month{animal.age:02d}")
    return "/".join([*labels, "pet", "_".join(labels)])
