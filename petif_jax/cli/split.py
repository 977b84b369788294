"""Write an image for each animal of a shared bed, and a study table."""

import argparse
from pathlib import Path

from petif_jax.cli.messages import complain, with_flags
from petif_jax.cli.scan_flags import add_scan_flags, scan_options
from petif_jax.findings import Level
from petif_jax.findings.records import advice_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", type=Path, metavar="IMAGE", help="the image of the whole bed")
    parser.add_argument("--species", required=True, type=str.casefold, choices=("mouse", "rat"))
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier split in DIR")
    add_scan_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    from petif_jax.pipeline.split import PICTURE, STUDY, split_bed

    out = arguments.out
    split = split_bed(
        arguments.image, out, arguments.species, scan_options(arguments), overwrite=arguments.overwrite
    )
    for number, (body, image) in enumerate(zip(split.bed.bodies, split.images, strict=True), 1):
        position = ", ".join(f"{value:z.0f}" for value in body.centre)
        when = "before the scan" if body.arrival is None else f"at {body.arrival:.0f} s"
        print(f"Animal {number}: at ({position}) mm, injected {when}, in {image.name}")
    for finding in split.findings:
        if finding.code.level is Level.WARNING:
            complain(f"warning: {finding} {advice_of(finding)}".rstrip())
        else:
            print(with_flags(finding))
    print(
        f"See {out / PICTURE} for which animal is which, and fill in each one's subject, dose and weight in"
    )
    print((out / STUDY).resolve())
    return 0
