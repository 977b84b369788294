"""Write a simulated study with known truth."""

import argparse
from pathlib import Path

from petif_jax.errors import InputError
from petif_jax.frames import parse_frames

_MAX_SUBJECTS, _MAX_IN_BED = 100_000, 4
_VOXELS = (0.3, 3.0)  # mm


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--species", required=True, choices=("mouse", "rat"))
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--subjects", type=int, metavar="N", help="animals (default: 20, or 4 as images)")
    design = parser.add_mutually_exclusive_group()
    design.add_argument("--longitudinal", action="store_true", help="scan each rat at all seven ages")
    design.add_argument("--bed", action="store_true", help="one image of up to four animals, side by side")
    parser.add_argument("--images", action="store_true", help="4D images as PET-BIDS, not region curves")
    parser.add_argument(
        "--reconstruction", metavar="NAME", help="of images: fbp, osem or osem-psf (default: a Gaussian blur)"
    )
    parser.add_argument("--heart", metavar="FORM", help="ellipsoid (default), deformed, enclosed or bent")
    parser.add_argument("--disease", metavar="NAME", help="infarct, hypertrophy, dilatation or hot-rv")
    parser.add_argument("--voxel_size", type=float, metavar="MM", help="of images (default: by species)")
    parser.add_argument("--tracer", default="FDG", choices=("FDG", "FDOPA", "PSMA"))
    parser.add_argument(
        "--frames", metavar="SCHEDULE", help="as in 1x30,24x5,9x20,8x300 (default: by species)"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier simulation in DIR")


def run(arguments: argparse.Namespace) -> int:
    from petif_jax.pipeline.simulation import write_bed, write_study

    imaged = {
        "reconstruction": arguments.reconstruction,
        "form": arguments.heart,
        "disease": arguments.disease,
        "voxel_size": arguments.voxel_size,
    }
    imaged = {name: value for name, value in imaged.items() if value is not None}
    is_imaged, most = arguments.images or arguments.bed, _MAX_IN_BED if arguments.bed else _MAX_SUBJECTS
    if imaged and not is_imaged:
        raise InputError("--reconstruction, --heart, --disease and --voxel_size are for --images and --bed")
    if not _VOXELS[0] <= imaged.get("voxel_size", 1) <= _VOXELS[1]:
        raise InputError(f"--voxel_size must be from {_VOXELS[0]:g} to {_VOXELS[1]:g} mm")
    subjects = (4 if is_imaged else 20) if arguments.subjects is None else arguments.subjects
    frames = parse_frames(arguments.frames) if arguments.frames else None
    if not 1 <= subjects <= most or arguments.seed < 0:
        raise InputError(f"--subjects must be from 1 to {most}, and --seed not negative")
    if frames and not 120 <= frames.end[-1] <= 21600:
        raise InputError(f"a simulated scan lasts from 2 minutes to 6 hours, not {frames.end[-1]:g} s")
    write, own = (write_bed, ()) if arguments.bed else (write_study, ("longitudinal", "images"))
    chosen = {name: getattr(arguments, name) for name in ("seed", "tracer", "overwrite", *own)}
    print(write(arguments.out, arguments.species, subjects=subjects, frames=frames, **chosen, **imaged))
    return 0
