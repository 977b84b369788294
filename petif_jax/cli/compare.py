"""Compare the groups of a quantified study."""

import argparse
from pathlib import Path

from petif_jax.cli.messages import complain
from petif_jax.findings import Level
from petif_jax.findings.records import advice_of

_SHOWN = ["region", "measure", "group", "reference", "ratio", "ratio_low", "ratio_high", "p", "p_adjusted"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results", type=Path, metavar="RESULTS", help="the folder that quantify --study wrote"
    )
    parser.add_argument(
        "--by", required=True, type=_names, metavar="COLUMN[,COLUMN]", help="of the study, as in strain,age"
    )
    parser.add_argument(
        "--reference",
        metavar="VALUE",
        help="the control group (default: the study's first, or lowest number)",
    )
    parser.add_argument(
        "--measures",
        type=_names,
        default=(),
        metavar="NAME,...",
        help="columns of kinetics.tsv (default: the main results, MRGlu and SUV)",
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--noreport", action="store_true", help="tables only")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier comparison in DIR")


def run(arguments: argparse.Namespace) -> int:
    from petif_jax.pipeline.compare import run_comparison

    comparison = run_comparison(
        arguments.results,
        arguments.out,
        arguments.by,
        reference=arguments.reference,
        measures=arguments.measures,
        report=not arguments.noreport,
        overwrite=arguments.overwrite,
    )
    contrasts = comparison.tables.contrasts
    overall = contrasts[contrasts["within"].isna() & (contrasts["factor"] == comparison.design.factors[0])]
    shown = overall if len(overall) else contrasts
    table = shown[_SHOWN].assign(notes=shown["notes"].map("; ".join))
    print(table.to_string(index=False, na_rep="n/a", float_format="{:.3g}".format))
    for finding in comparison.findings:
        if finding.code.level is Level.WARNING:
            complain(f"warning: {finding} {advice_of(finding)}".rstrip())
    print((arguments.out / ("contrasts.tsv" if arguments.noreport else "report.html")).resolve())
    return 0


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
