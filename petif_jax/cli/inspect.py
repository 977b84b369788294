"""Show what is read from a scan, a blood file or a study table."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from petif_jax.cli.messages import with_flags
from petif_jax.cli.scan_flags import add_scan_flags, scan_options

_FEW_SAMPLES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="several files are one scan")
    parser.add_argument("--json", action="store_true", help="print JSON, with times in seconds")
    add_scan_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    summary = _summary(arguments.files, scan_options(arguments))
    print(json.dumps(summary, default=str) if arguments.json else _as_text(summary))
    return 0


def _summary(paths: list[Path], options: dict[str, str]) -> dict[str, Any]:
    from petif_jax.io import (
        holds_blood,
        holds_study,
        parse_acquisition,
        read_blood,
        read_frames,
        read_scan_with,
        read_study,
    )
    from petif_jax.scan import Curves

    if len(paths) == 1 and paths[0].suffix.lower() == ".acqtimes":
        return _common("frames", *read_frames(str(paths[0])), None)
    if len(paths) == 1 and holds_study(paths[0]):
        return {"kind": "study", "scans": [asdict(entry) for entry in read_study(paths[0])]}
    if len(paths) == 1 and holds_blood(paths[0]):
        blood = read_blood(paths[0], acquisition=parse_acquisition(options))
        measured = {"whole_blood": blood.whole_blood, "plasma": blood.plasma}
        curves = {name: values.tolist() for name, values in measured.items() if values is not None}
        found = {"regions": list(curves), "values": list(curves.values()), "notes": blood.notes}
        return _common("blood", blood.start, blood.end, blood.unit) | found
    scan = read_scan_with(paths, options)
    if isinstance(scan, Curves):
        summary = _common("curves", *scan.frames, scan.unit) | {
            "regions": scan.regions,
            "values": scan.values.tolist(),
        }
    else:
        grid = {"shape": scan.data.shape, "voxel_size": scan.voxel_size.round(6).tolist()}
        summary = _common("image", *scan.frames, scan.unit) | grid
    return summary | asdict(scan.acquisition) | {"to_suv": scan.to_suv, "notes": scan.notes}


def _common(kind: str, start: Any, end: Any, unit: str | None) -> dict[str, Any]:
    return {
        "kind": kind,
        "frame_start": start.round(6).tolist(),
        "frame_end": end.round(6).tolist(),
        "units": unit,
    }


def _as_text(summary: dict[str, Any]) -> str:
    import numpy as np

    from petif_jax.frames import Frames, describe_frames

    if summary["kind"] == "study":
        return "\n".join(map(_study_line, summary["scans"]))
    units = {"voxel_size": " mm", "injection_time": " s", "dose": " MBq", "weight": " g"}
    start, end = summary["frame_start"], summary["frame_end"]
    lines = [("kind", summary["kind"])]
    if start == end:
        lines.append(("samples", f"{len(start)}, from {start[0]:g} to {end[-1]:g} s"))
    else:
        lines.append(("frames", f"{len(start)}: {describe_frames(Frames(np.array(start), np.array(end)))}"))
    for name, value in summary.items():
        if name not in ("kind", "frame_start", "frame_end", "values", "notes") and value is not None:
            items = value if isinstance(value, list | tuple) else [value]
            text = ", ".join(f"{item:g}" if isinstance(item, float) else str(item) for item in items)
            lines.append((name, text + units.get(name, "")))
    if summary["kind"] == "blood" and len(start) <= _FEW_SAMPLES:
        for name, values in zip(summary["regions"], summary["values"], strict=True):
            lines.append((name, ", ".join(f"{value:.4g}" for value in values)))
    lines += [("note", with_flags(note)) for note in summary.get("notes", ())]
    return "\n".join(f"{name:<16}{text}" for name, text in lines)


def _study_line(entry: dict[str, Any]) -> str:
    parts = [f"subject {entry['subject']}", str(entry["path"])]
    for kind in ("options", "groups"):
        parts += [f"{kind}: " + ", ".join(f"{k}={v}" for k, v in entry[kind].items())] * bool(entry[kind])
    return f"{entry['scan']:<15} {'; '.join(parts)}"
