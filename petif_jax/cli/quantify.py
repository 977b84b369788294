"""Get the input function, Ki and a report from a scan or a study."""

import argparse
from pathlib import Path
from typing import Any

from petif_jax.cli.messages import complain
from petif_jax.cli.scan_flags import add_scan_flags, scan_options
from petif_jax.errors import InputError
from petif_jax.organs import ORGANS
from petif_jax.pretrained import SPECIES_OF
from petif_jax.species import SPECIES

# Flags that a study's columns can also give for each scan; they stay text until a scan is read.
_PER_SCAN = {
    "method": ("NAME", "mcif (default), mcif-paper, idif (the LV as it is) or measured"),
    "blood": ("FILE", "a measured curve: the input with --method=measured, else only compared with"),
    "samples": ("FILE", "one or more blood samples that anchor the estimate"),
    "glucose": ("MMOL_L", "plasma glucose, which adds MRGlu; may carry a unit, as in 140mg/dL"),
    "plasma_ratio": ("species|none", "how plasma follows from whole blood (default: species)"),
    "t_star": ("SECONDS", "where the Patlak line starts (default: 600)"),
    "labels": ("NIFTI", "your own regions for an image"),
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
        help=f"a trained model in place of --method: its folder, or one of {', '.join(SPECIES_OF)}",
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
        regions.add_argument(f"--{organ}", metavar="NAME")
    add_scan_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    if bool(arguments.scan) == bool(arguments.study):
        raise InputError("give either a scan or --study")
    import jax

    from petif_jax.io import check_target
    from petif_jax.pipeline.cache import cache_compilations
    from petif_jax.pipeline.scan import load_scan, quantify_into, with_options
    from petif_jax.pipeline.study import run_study
    from petif_jax.quantify import Settings
    from petif_jax.quantify.agreement import by_region

    cache_compilations()
    if not arguments.checkpoint and not jax.config.values["jax_platforms"]:
        jax.config.update("jax_platforms", "cpu")  # one small fit after another is slower on a GPU
    flags, out = vars(arguments), arguments.out
    options = scan_options(arguments) | {
        name: flags[name] for name in (*_PER_SCAN, *ORGANS) if flags[name] is not None
    }
    typed = ("species", "checkpoint", "insist", "bounds", "segmentation", "wall_threshold", "pool_threshold")
    settings = Settings(
        method=options.get("method", "mcif").casefold(), **{name: flags[name] for name in typed}
    )
    settings = with_options(settings, options)
    writing = {"report": not arguments.noreport, "overwrite": arguments.overwrite}
    failures: dict[str, str] = {}
    comparison: Any
    if arguments.study:
        if shared := [name for name in ("blood", "samples", "labels") if name in options]:
            raise InputError(f"--{shared[0]} belongs to one scan; in a study it is the column {shared[0]!r}")
        table, failures, comparison, warnings = run_study(arguments.study, out, options, settings, **writing)
        for scan, cause in failures.items():
            complain(f"scan {scan}: {cause}")
        for warning, count in warnings.most_common(_MOST_WARNINGS):
            complain(f"warning for {count} scan(s): {warning}")
        doubtful = table["scan"][table["status"].str.contains("check the input")].nunique()
        done = table["scan"].nunique() - len(failures)
        print(f"{done} scans done, {doubtful} with a warning; {len(failures)} failed")
        if not done:
            return 1
    else:
        check_target(out, overwrite=arguments.overwrite)
        loaded = load_scan(arguments.scan, options, settings)
        result = quantify_into(loaded, out, title=arguments.scan[0].name, **writing)
        comparison = result.comparison
        shown = result.kinetics[
            ["region", "Ki_patlak", "Ki_patlak_low", "Ki_patlak_high", "Ki_corrected", "status"]
        ]
        print(
            shown.dropna(subset="Ki_patlak").to_string(
                index=False, na_rep="n/a", float_format="{:.3g}".format
            )
        )
        for warning in result.warnings:
            complain(f"warning: {warning}")
    if comparison is not None and len(comparison):
        errors = (f"{row.region} {row.bias:+.0%}" for row in by_region(comparison).itertuples())
        print(
            f"{'Median ' * bool(arguments.study)}Ki_patlak against the measured blood's: {', '.join(errors)}"
        )
    print((out / ("kinetics.tsv" if arguments.noreport else "report.html")).resolve())
    return 1 if failures else 0


def _bounds(text: str) -> dict[str, tuple[float, float]]:
    try:
        pairs = (item.replace("=", ":").split(":") for item in text.split(","))
        return {name.strip(): (float(low), float(high)) for name, low, high in pairs}
    except ValueError:
        raise argparse.ArgumentTypeError("write NAME=LOW:HIGH, as in r_b=0.5:0.9,k4=0:0") from None
