"""The injection's time from a header's wall clocks."""

import math

from petif_jax.findings.reading import ScanReading

DAY = 86_400  # seconds
_INJECTION_WINDOW = (-4 * 3600, 1800)  # seconds around the start of the scan

Injection = tuple[float | None, tuple[str, ...]]  # seconds after the start of the scan, and notes


def is_long_lived(half_life: float | None) -> bool:
    """Whether an isotope is still scanned or counted a day later, so that a time of day is not enough."""
    return (half_life or 0) > DAY / 6


def injection_by_clock(
    injected: float | None, began: float | None, *, dated: bool = True, half_life: float | None = None
) -> Injection:
    """From two readings in seconds. Without `dated`, they are times of day and may straddle midnight."""
    if injected is None or began is None or not injected % DAY:  # midnight stands for never filled in
        return None, ()
    delay = injected - began if dated else math.remainder(injected - began, DAY)
    earliest = -5 * (half_life or 0) if dated and is_long_lived(half_life) else _INJECTION_WINDOW[0]
    if earliest <= delay <= _INJECTION_WINDOW[1]:
        return round(float(delay), 3), ()
    return None, (ScanReading.INJECTION_TIME_IGNORED(hours=delay / 3600),)
