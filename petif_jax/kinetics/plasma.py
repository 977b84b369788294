"""From whole blood to plasma."""

from typing import Any

from petif_jax.tracer import PlasmaRatio


def plasma_over_blood(ratio: PlasmaRatio, elapsed: Any) -> Any:
    """Plasma over whole blood, `elapsed` seconds after the injection. NumPy in gives NumPy out."""
    xp = elapsed.__array_namespace__()
    minutes = xp.maximum(elapsed, 0) / 60
    terms = (amplitude * xp.exp(-rate * minutes) for amplitude, rate in zip(*ratio[1:], strict=True))
    return ratio.constant + sum(terms)
