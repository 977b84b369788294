"""How a study's scans were acquired and analysed, as their folders record it."""

from collections import Counter
from collections.abc import Iterable, Iterator

from petif_jax.cohort.stored import ScanFolder, StoredStudy
from petif_jax.findings import Finding
from petif_jax.findings.groups import Groups
from petif_jax.tracer import find_tracer


def protocol_of(scan: ScanFolder) -> dict[str, str]:
    """What must be alike in scans that are compared."""
    settings, uses = scan.settings, scan.provenance["uses"]
    return {
        "species": settings["species"],
        "tracer": find_tracer(scan.provenance["acquisition"]["tracer"]).name,
        "kind of data": "image" if scan.is_image else "curves",
        "input method": scan.method,
        "blood samples": "some" if "samples" in uses else "none",
        "calibration": "the lab's" if settings.get("calibration") or "calibration" in uses else "none",
        "plasma ratio": settings["plasma_ratio"],
        "t*": f"{settings['t_star'] / 60:g} min",
        "length": f"{5 * round(scan.input_function['frame_end'].iloc[-1] / 300)} min",
        "release": scan.provenance["version"],
    }


def protocols(study: StoredStudy, scans: Iterable[str]) -> dict[str, Counter[str]]:
    """How many of `scans` have each value of each part of the protocol."""
    found = [protocol_of(study.scans[name]) for name in scans if name in study.scans]
    return {part: Counter(one[part] for one in found) for part in (found[0] if found else ())}


def protocol_differences(study: StoredStudy, scans: Iterable[str]) -> Iterator[Finding]:
    for part, counts in protocols(study, scans).items():
        if len(counts) > 1:
            values = ", ".join(f"{value} in {count}" for value, count in counts.most_common())
            yield Groups.PROTOCOLS_DIFFER(setting=part, values=values)
