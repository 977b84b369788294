"""The flags that describe a scan, shared by every command that reads one."""

import argparse

_FLAGS = {
    "frames": ("SCHEDULE", "count x seconds, as in 1x30,24x5,9x20,8x300, or a PMOD .acqtimes file"),
    "units": ("UNIT", "the unit of activity: SUV, kBq/mL, Bq/mL, ..."),
    "tracer": ("NAME", "as in FDG or [11C]raclopride (default: FDG)"),
    "injection_time": ("SECONDS", "after the start of the scan; negative if before it"),
    "dose": ("MBQ", "injected activity; may carry a unit, as in 0.3mCi"),
    "weight": ("GRAMS", "body weight; may carry a unit, as in 0.25kg"),
}


def add_scan_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what the file does not say")
    for name, (metavar, description) in _FLAGS.items():
        group.add_argument(f"--{name}", metavar=metavar, help=description)
    group.add_argument(
        "--decay_corrected",
        nargs="?",
        const="true",
        metavar="true|false",
        help="whether the scan is already decay-corrected (default: true)",
    )
    group.add_argument(
        "--nodecay_corrected",
        dest="decay_corrected",
        action="store_const",
        const="false",
        help="the same as --decay_corrected=false",
    )


def scan_options(arguments: argparse.Namespace) -> dict[str, str]:
    """The flags that were given, as the text that `petif_jax.io.read_scan_with` takes."""
    values = {name: getattr(arguments, name) for name in (*_FLAGS, "decay_corrected")}
    return {name: value for name, value in values.items() if value is not None}
