"""The words in a region's `status`, and what each means."""

from collections.abc import Mapping, Sequence

import numpy as np

MEANINGS = {
    "ok": "No check raised a doubt.",
    "blood pool": "The region is blood, so it has no Ki.",
    "check the input": "There is a warning about the input function, and every Ki depends on it.",
    "Ki not above zero": "The slope or its interval reaches zero; uptake cannot be told from none.",
    "wide interval": "The interval is wider than Ki itself. One late blood sample (--samples) narrows it.",
    "curved Patlak plot": "The slope changes over time, so tracer is leaving or the input's tail is off. "
    "Ki_patlak then depends on t* and on the scan's length, and is not K1 k3 / (k2 + k3).",
    "poor two-tissue fit": "The model does not follow the curve; do not use K1 to k4, vB or Ki.",
    "at its bound": "That parameter reached its upper limit, so the two-tissue values are not determined.",
}
_CURVED = 0.4  # the change in slope from the plot's first quarter to its last, over the slope


def region_status(
    row: Mapping[str, float],
    points: tuple[np.ndarray, np.ndarray],
    bounded: Sequence[str],
    fits: bool,
    doubtful_input: bool,
) -> str:
    """`points` are the Patlak plot's, and `bounded` names the parameters that ended at a bound."""
    ki = row["Ki_patlak"]
    low, high = row.get("Ki_patlak_low", ki), row.get("Ki_patlak_high", ki)
    findings = {
        "check the input": doubtful_input,
        "Ki not above zero": not low > 0,
        "wide interval": low > 0 and high - low > ki,
        "curved Patlak plot": ki > 0 and _is_curved(*points, ki),
        "poor two-tissue fit": not fits,
        f"{', '.join(bounded)} at its bound": bool(bounded),
    }
    return "; ".join(words for words, found in findings.items() if found) or "ok"


def _is_curved(x: np.ndarray, y: np.ndarray, slope: float) -> bool:
    if x.size < 5 or not np.ptp(x) > 0:
        return False
    powers = np.vander((x - x.mean()) / np.ptp(x), 3)
    solver = np.linalg.pinv(powers)
    bend = abs(solver[0] @ y)
    error = np.sqrt(np.sum((powers @ solver @ y - y) ** 2) / (x.size - 3) * np.sum(solver[0] ** 2))
    return bool(bend > 3 * error and 1.5 * bend / np.ptp(x) > _CURVED * slope)
