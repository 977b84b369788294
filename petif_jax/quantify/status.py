"""The words in a region's `status`, and what each means."""

from collections.abc import Mapping

import numpy as np

MEANINGS = {
    "ok": "No check raised a doubt.",
    "blood pool": "The region is blood, so it has no Ki.",
    "check the input": "There is a warning about the input function, and every Ki depends on it.",
    "no activity": "The region's curve is zero throughout.",
    "not corrected": "This wall has no Ki_corrected. Its Ki and MRGlu are those of the blurred "
    "image, often half the truth.",
    "holds urine": "Tracer collects here in urine, so Ki is not glucose uptake.",
    "Ki not above zero": "The slope or its interval reaches zero; uptake cannot be told from none.",
    "wide interval": "The interval is wider than Ki itself. One late blood sample (`samples`) narrows it.",
    "curved Patlak plot": "The slope changes over time, so tracer is leaving or the input's tail is off. "
    "Ki_patlak then depends on t* and on the scan's length, and is not K1 k3 / (k2 + k3).",
    "poor two-tissue fit": "The model does not follow the curve; do not use K1 to k4, vB or Ki.",
    "at its bound": "That parameter reached its upper limit, so the two-tissue values are not determined.",
}
_CURVED = 0.4  # the change in slope from the plot's first quarter to its last, over the slope


def region_status(
    row: Mapping[str, float], points: tuple[np.ndarray, np.ndarray], doubts: Mapping[str, bool]
) -> str:
    """The `doubts` that hold, and those about the Patlak slope and its plot's `points`."""
    ki = row["Ki_patlak"]
    low, high = row.get("Ki_patlak_low", ki), row.get("Ki_patlak_high", ki)
    findings = {
        **doubts,
        "Ki not above zero": not low > 0,
        "wide interval": low > 0 and high - low > ki,
        "curved Patlak plot": ki > 0 and _is_curved(*points, ki),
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
