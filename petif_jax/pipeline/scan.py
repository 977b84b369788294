"""Quantifies one scan from its files, and writes its folder of results."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from petif_jax import __version__, io
from petif_jax.errors import InputError, naming
from petif_jax.organs import ORGANS
from petif_jax.pipeline.folders import findings_of, read_folder
from petif_jax.pipeline.locking import claim
from petif_jax.pretrained import locate
from petif_jax.quantify import Result, Settings, quantify
from petif_jax.scan import Image, Scan, as_image

FORMAT_VERSION = 1  # of a folder of results


def _parse_window(text: str) -> tuple[float, float]:
    """Seconds, from `1800-2700`, `30-45min` or `30 min to 45 min`."""
    found = re.fullmatch(
        r"\s*([\d.]+)\s*([a-z]*?)\s*(?:[-\u2013:,]|to)\s*([\d.]+)\s*([a-z]*)\s*", text.casefold()
    )
    if not found:
        raise InputError(f"cannot read the window {text!r}; write `suv_window=30-45min`, or in seconds")
    return io.parse_seconds(found[1] + (found[2] or found[4])), io.parse_seconds(found[3] + found[4])


def _parse_constants(text: str) -> float | dict[str, float]:
    """From `0.67` or `myocardium=0.67,brain=0.6`."""
    try:
        if "=" not in text:
            return float(text.replace(",", "."))
        pairs = [pair.rsplit("=", 1) for pair in re.split(r";|,(?=[^=,;]*=)", text.strip(" ,;"))]
        return {name.strip(): float(value.replace(",", ".")) for name, value in pairs}
    except ValueError:
        raise InputError(
            f"cannot read the lumped constant {text!r}; write one number, or pairs as in brain=0.6,liver=1"
        ) from None


_PARSERS: dict[str, Callable[[str], Any]] = {
    "species": str.casefold,
    "method": str.casefold,
    "plasma_ratio": str.casefold,
    "t_star": io.parse_seconds,
    "glucose": io.parse_glucose,
    "lumped_constant": _parse_constants,
    "kinetics": lambda text: re.findall(r"[^\s,;+]+", text) or [text],
    "suv_window": _parse_window,
    "fwhm": io.parse_length,
    "wall_thickness": io.parse_length,
}


class LoadedScan(NamedTuple):
    """A scan with everything that was read for it."""

    scan: Scan
    extras: dict[str, Any]  # blood, samples, labels and calibration, as `quantify` takes them
    settings: Settings
    request: dict[str, Any]  # all that decides the result, as it is stored in provenance.json


def with_options(settings: Settings, options: Mapping[str, str]) -> Settings:
    """`settings`, changed by flags or study columns that are still text."""
    changes = {name: parse(options[name]) for name, parse in _PARSERS.items() if name in options}
    organs = {**settings.organs, **{organ: options[organ] for organ in ORGANS if organ in options}}
    return replace(settings, **changes, organs=organs)


def load_scan(paths: Sequence[Path], options: Mapping[str, str], settings: Settings) -> LoadedScan:
    with naming(paths[0]):
        settings = with_options(settings, options)
    scan = io.read_scan_with(paths if len(paths) > 1 else paths[0], options)
    extras: dict[str, Any] = {
        name: io.read_blood(options[name], scan) for name in ("blood", "samples") if name in options
    }
    sources = [*scan.sources, *(path for blood in extras.values() for path in blood.sources)]
    if "labels" in options:
        with naming(scan.source):
            image = as_image(scan)
        extras["labels"] = io.read_labels(options["labels"], image)
        sources += io.label_files(options["labels"])
    if "calibration" in options:
        extras["calibration"] = io.read_calibration(options["calibration"])
        sources.append(io.calibration_file(options["calibration"]))
    if settings.checkpoint:
        sources += sorted(path for path in locate(settings.checkpoint).rglob("*") if path.is_file())
    request = {
        "version": __version__,
        "settings": asdict(settings) | {"checkpoint": settings.checkpoint and Path(settings.checkpoint).name},
        "uses": sorted(extras),
        "unit": scan.unit,
        "acquisition": asdict(scan.acquisition),
        "frame_start": scan.frames.start.tolist(),
        "frame_end": scan.frames.end.tolist(),
        "inputs": [{"name": path.name, "sha256": io.file_hash(path)} for path in sources],
    }
    return LoadedScan(scan, extras, settings, json.loads(json.dumps(request, default=float)))


def run_scan(
    paths: Sequence[Path],
    out: Path,
    options: Mapping[str, str],
    settings: Settings,
    *,
    report: bool = True,
    overwrite: bool = False,
) -> Result:
    """Quantifies one scan into `out`, which no other run can use meanwhile."""
    with claim(out):
        io.check_target(out, overwrite=overwrite)
        loaded = load_scan(paths, options, settings)
        # As in a study, so that the last digits are the same. A table's products are too small to share.
        with threadpool_limits(None if isinstance(loaded.scan, Image) else 1, "blas"):
            return quantify_into(loaded, out, title=paths[0].name, report=report, overwrite=overwrite)


def quantify_into(
    loaded: LoadedScan,
    out: Path,
    *,
    title: str,
    about: Mapping[str, str] | None = None,
    report: bool = True,
    overwrite: bool = False,
) -> Result:
    """Quantifies a scan into `out`, which appears whole or not at all. Its report repeats `about`."""
    result = quantify(loaded.scan, **loaded.extras, **vars(loaded.settings))
    provenance = {
        "format_version": FORMAT_VERSION,
        **loaded.request,
        "units": {
            "time": "s",
            "activity": loaded.scan.unit,
            "Ki": "mL/min/mL",
            "VT": "mL/mL",
            "MRGlu": "umol/min/100 g",
        },
        "kinetics": list(result.fits.models),
        "suv_window": result.fits.suv_window,
        "input_parameters": dict(result.estimate.parameters),
        "mishap_evidence": dict(result.estimate.mishaps),
        "assumptions": result.assumptions,
        "warnings": result.warnings,
        "findings": findings_of(result),
    }
    with io.new_directory(out, overwrite=overwrite, kind="quantify") as folder:
        io.write_table(folder / "input_function.tsv", result.input_function)
        io.write_table(folder / "kinetics.tsv", result.kinetics)
        if (comparison := result.comparison) is not None:
            io.write_table(folder / "comparison.tsv", comparison)
        if isinstance(loaded.scan, Image) and result.regions:
            io.write_curves(folder / "curves.tsv", result.regions.curves)
            io.write_labels(
                folder / "labels.nii.gz", result.regions.labels, loaded.scan.affine, result.regions.names
            )
            for stem, found in result.maps.items():
                io.write_map(folder / f"{stem}.nii.gz", found.values, loaded.scan.affine)
        if result.regional:
            io.write_table(folder / "segments.tsv", result.regional.segments)
            io.write_table(folder / "heart.tsv", result.regional.heart)
        (folder / "provenance.json").write_text(json.dumps(provenance, indent=1) + "\n", encoding="utf-8")
        if report:
            from petif_jax.report.scan_report import write_report  # Matplotlib is slow to import

            write_report(result, folder, title=title, about=about)
    return result


def is_done(loaded: LoadedScan, out: Path, *, report: bool) -> bool:
    """Whether `out` already holds the result of these very inputs and settings."""
    try:
        stored = read_folder(out).provenance
    except InputError:
        return False
    is_same = all(stored.get(key) == value for key, value in loaded.request.items())
    return is_same and (not report or (out / "report.html").is_file())
