"""Learn your lab's priors from scans that have blood."""

import argparse
from pathlib import Path

from petif_jax.cli.messages import complain
from petif_jax.cli.scan_flags import add_scan_flags, scan_options
from petif_jax.findings.records import advice_of
from petif_jax.organs import ORGANS

_PER_SCAN = {"fwhm": "MM", "wall_thickness": "MM", "t_star": "SECONDS", "plasma_ratio": "species|none"}
_PER_SCAN |= dict.fromkeys(ORGANS, "NAME")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--study",
        required=True,
        type=Path,
        metavar="CSV",
        help="a table of scans with a column blood or samples",
    )
    parser.add_argument("--species", required=True, type=str.casefold, choices=("mouse", "rat"))
    parser.add_argument("--out", required=True, type=Path, metavar="LAB")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier calibration in LAB")
    parser.add_argument("--noreport", action="store_true", help="write the calibration and its table only")
    group = parser.add_argument_group("as for petif quantify")
    for name, metavar in _PER_SCAN.items():
        group.add_argument(f"--{name}", metavar=metavar)
    add_scan_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    from petif_jax.pipeline.cache import cache_compilations
    from petif_jax.pipeline.calibrate import run_calibration
    from petif_jax.quantify.agreement import by_region, percent

    cache_compilations()
    flags = vars(arguments)
    options = scan_options(arguments) | {name: flags[name] for name in _PER_SCAN if flags[name] is not None}
    found = run_calibration(
        arguments.study,
        arguments.out,
        options,
        arguments.species,
        report=not arguments.noreport,
        overwrite=arguments.overwrite,
    )
    for warning in found.warnings:
        complain(f"warning: {warning} {advice_of(warning)}".rstrip())
    print(f"Calibrated on {found.calibration.animals} animals that have blood.")
    print("Median absolute error of Ki_patlak, with each animal left out in turn:")
    for priors, rows in found.validation.groupby("priors", sort=False):
        errors = (f"{row.region} {percent(row.error).lstrip('+')}" for row in by_region(rows).itertuples())
        print(f"  {priors} the calibration: {', '.join(errors)}")
    print((arguments.out / ("calibration.json" if arguments.noreport else "report.html")).resolve())
    return 0
