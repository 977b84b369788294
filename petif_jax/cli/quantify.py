"""Get the input function, Ki and a report from a scan or a study."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from petif_jax.cli.messages import complain
from petif_jax.cli.scan_flags import add_scan_flags, scan_options
from petif_jax.errors import InputError
from petif_jax.findings.records import advice_of
from petif_jax.organs import ORGANS
from petif_jax.pretrained import SPECIES_OF
from petif_jax.species import SPECIES

if TYPE_CHECKING:
    import pandas as pd

    from petif_jax.quantify import Settings

# Flags that a study's columns can also give for each scan; they stay text until a scan is read.
_PER_SCAN = {
    "method": ("NAME", "mcif (default), mcif-paper, idif (the LV as it is), measured, population or blend"),
    "blood": ("FILE", "a measured curve: the input with --method=measured, else only compared with"),
    "samples": ("FILE", "one or more blood samples that anchor the estimate"),
    "calibration": ("LAB", "the folder or file that petif calibrate wrote; its priors replace the defaults"),
    "glucose": ("MMOL_L", "plasma glucose, which adds MRGlu; may carry a unit, as in 140mg/dL"),
    "lumped_constant": ("NUMBER|ORGAN=NUMBER,...", "for MRGlu (default: the conventional one of each organ)"),
    "kinetics": (
        "NAME,...",
        "patlak, fur, logan, one-tissue, two-tissue, two-tissue-irreversible (default: by the tracer)",
    ),
    "suv_window": ("START-END", "in seconds, or as in 30-45min (default: the last ten minutes)"),
    "plasma_ratio": ("species|none", "how plasma follows from whole blood (default: species)"),
    "t_star": ("SECONDS", "where the Patlak or Logan line starts (default: 600)"),
    "labels": (
        "FILE",
        "your own regions, on any grid: a label image, a Slicer .seg.nrrd or a folder of masks",
    ),
    "fwhm": ("MM", "the scanner's resolution at the heart (default for an image: estimated)"),
    "wall_thickness": (
        "MM",
        "at end-diastole, from echo or MRI; with --fwhm it sets the recovery of a table",
    ),
}
_MOST_WARNINGS = 5  # of a study; its report has all


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scan",
        nargs="*",
        type=Path,
        metavar="SCAN",
        help="region curves (one file, or one a region) or a 4D image",
    )
    parser.add_argument("--study", type=Path, metavar="CSV", help="a table of scans, or a PET-BIDS folder")
    parser.add_argument(
        "--shard",
        metavar="K/N",
        help="do one of N shares of the study; the last to finish writes the summary",
    )
    parser.add_argument("--species", required=True, type=str.casefold, choices=tuple(SPECIES))
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in DIR")
    parser.add_argument("--noreport", action="store_true", help="write the tables and maps only")
    for name, (metavar, description) in _PER_SCAN.items():
        parser.add_argument(f"--{name}", metavar=metavar, help=description)
    parser.add_argument(
        "--checkpoint",
        type=Path,
        metavar="DIR",
        help=f"a trained model in place of the fit: its folder, or one of {', '.join(SPECIES_OF)}",
    )
    parser.add_argument("--insist", action="store_true", help="use it on a scan that it would refuse")
    parser.add_argument(
        "--bounds",
        type=_bounds,
        default={},
        metavar="NAME=LOW:HIGH,...",
        help="for mcif-paper, as in r_b=0.5:0.9",
    )
    parser.add_argument(
        "--segmentation", choices=("auto", "thresholds"), default="auto", help="how to find the heart"
    )
    for name, part in (("wall_threshold", "T1, the wall"), ("pool_threshold", "T2, the pool")):
        parser.add_argument(
            f"--{name}",
            type=float,
            metavar="FRACTION",
            help=f"{part}, as a share of the heart's late maximum",
        )
    regions = parser.add_argument_group("which region is which, where its name is no known synonym")
    for organ in ORGANS:
        regions.add_argument(f"--{organ}", metavar="NAME,...")
    add_scan_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    if bool(arguments.scan) == bool(arguments.study):
        raise InputError("give either a scan or --study")
    if arguments.shard is not None and not arguments.study:
        raise InputError("--shard shares out the scans of a --study")
    import jax

    from petif_jax.pipeline.cache import cache_compilations
    from petif_jax.pipeline.scan import with_options
    from petif_jax.quantify import Settings

    cache_compilations()
    if not arguments.checkpoint and not jax.config.values["jax_platforms"]:
        jax.config.update("jax_platforms", "cpu")  # the fit is a fifth of a scan's time
    flags = vars(arguments)
    options = scan_options(arguments) | {
        name: flags[name] for name in (*_PER_SCAN, *ORGANS) if flags[name] is not None
    }
    typed = ("species", "checkpoint", "insist", "bounds", "segmentation", "wall_threshold", "pool_threshold")
    settings = Settings(
        method=options.get("method", "mcif").casefold(), **{name: flags[name] for name in typed}
    )
    return (_study if arguments.study else _scan)(arguments, options, with_options(settings, options))


def _scan(arguments: argparse.Namespace, options: dict[str, str], settings: "Settings") -> int:
    from petif_jax.pipeline.scan import run_scan

    result = run_scan(
        arguments.scan,
        arguments.out,
        options,
        settings,
        report=not arguments.noreport,
        overwrite=arguments.overwrite,
    )
    print(result.summary.to_string(index=False, na_rep="n/a", float_format="{:.3g}".format))
    for warning in result.warnings:
        complain(f"warning: {warning} {advice_of(warning)}".rstrip())
    _finish(arguments, result.comparison)
    return 0


def _study(arguments: argparse.Namespace, options: dict[str, str], settings: "Settings") -> int:
    from petif_jax.pipeline.locking import WHOLE, parse_shard
    from petif_jax.pipeline.study import run_study

    if shared := [name for name in ("blood", "samples", "labels") if name in options]:
        raise InputError(f"--{shared[0]} belongs to one scan; in a study it is the column {shared[0]!r}")
    result = run_study(
        arguments.study,
        arguments.out,
        options,
        settings,
        report=not arguments.noreport,
        overwrite=arguments.overwrite,
        shard=WHOLE if arguments.shard is None else parse_shard(arguments.shard),
    )
    for scan, cause in result.failures.items():
        complain(f"scan {scan}: {cause}")
    found = (record for scan in result.scans.values() for record in scan.provenance["findings"])
    advice = {record["message"]: record["advice"] for record in found}
    for warning, count in result.warnings.most_common(_MOST_WARNINGS):
        complain(f"warning for {count} scan(s): {warning} {advice.get(warning, '')}".rstrip())
    for warning in result.shared:
        complain(f"warning: {warning} {advice_of(warning)}".rstrip())
    doubtful = sum(bool(result.shared or scan.provenance["warnings"]) for scan in result.scans.values())
    print(f"{len(result.scans)} scans done, {doubtful} with a warning; {len(result.failures)} failed")
    if result.waiting:
        print(f"{result.waiting} scans are left to other shards; the last to finish writes the summary")
    elif result.scans:
        _finish(arguments, result.comparison)
    return 1 if result.failures else 0


def _finish(arguments: argparse.Namespace, comparison: "pd.DataFrame | None") -> None:
    from petif_jax.quantify.agreement import by_region, percent

    if comparison is not None and len(comparison):
        errors = (f"{row.region} {percent(row.bias)}" for row in by_region(comparison).itertuples())
        print(
            f"{'Median ' * bool(arguments.study)}Ki_patlak against the measured blood's: {', '.join(errors)}"
        )
    print((arguments.out / ("kinetics.tsv" if arguments.noreport else "report.html")).resolve())


def _bounds(text: str) -> dict[str, tuple[float, float]]:
    try:
        pairs = (item.replace("=", ":").split(":") for item in text.split(","))
        return {name.strip(): (float(low), float(high)) for name, low, high in pairs}
    except ValueError:
        raise argparse.ArgumentTypeError("write NAME=LOW:HIGH, as in r_b=0.5:0.9,k4=0:0") from None
