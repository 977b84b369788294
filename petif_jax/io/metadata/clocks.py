"""The injection's time from a header's wall clocks."""

import math

from petif_jax.findings.reading import ScanReading

DAY = 86_400  # seconds
_INJECTION_WINDOW = (-4 * 3600, 1800)  # seconds around the start of the scan

Injection = tuple[float | None, tuple[str, ...]]  # seconds after the start of the scan, and notes


def injection_by_clock(injected: float | None, began: float | None, *, dated: bool = True) -> Injection:
    """From two readings in seconds. Without `dated`, they are times of day and may straddle midnight."""
    if injected is None or began is None or not injected % DAY:  # midnight stands for never filled in
        return None, ()
    delay = injected - began if dated else math.remainder(injected - began, DAY)
    if _INJECTION_WINDOW[0] <= delay <= _INJECTION_WINDOW[1]:
        return round(float(delay), 3), ()
    return None, (ScanReading.INJECTION_TIME_IGNORED(hours=delay / 3600),)
