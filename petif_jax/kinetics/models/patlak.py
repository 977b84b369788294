"""Patlak's graphical analysis: tissue / plasma = Ki area(plasma) / plasma + intercept, from t* on."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from petif_jax.findings import Finding
from petif_jax.findings.regions import Region
from petif_jax.kinetics.ki_intervals import ki_interval, patlak_lines
from petif_jax.kinetics.models.shape import FLOW, Fit, Parameters, Plot, Tissues
from petif_jax.kinetics.patlak import check_plasma
from petif_jax.kinetics.sampled import Responses

TITLE = "Patlak"
UNITS = {"Ki_patlak": FLOW}
_LABELS = "Plasma area / plasma [min]", "Tissue / plasma"
_CURVED = 0.35  # the change in slope, over the slope, that any tissue may show
_FLAT = 0.25  # a line that rises by less than this share of its height has no slope to measure a bend against


def predict(p: Parameters, table: Responses) -> Float[Array, " frames"]:
    return jnp.asarray(p["Ki_patlak"] * table.area + p["intercept"] * table.plasma)


def fit(tissues: Tissues) -> list[Fit]:
    means, late, fits = tissues.means, tissues.late, []
    check_plasma(means.plasma[0], late)
    plasma = np.where(means.plasma[0] > 0, means.plasma[0], np.nan)
    for curve, usual_loss in zip(tissues.values, tissues.usual_loss, strict=True):
        line = patlak_lines(tissues.decay * curve, means, late)
        values = ki_interval("Ki_patlak", line, late.sum(), known=len(means.plasma) > 1)
        values["intercept"] = float(line.intercept[0])
        plot = Plot(means.area[0] / plasma, curve / plasma, values["Ki_patlak"], values["intercept"], _LABELS)
        fits.append(Fit(values, _findings(values, plot, tissues, usual_loss), plot=plot))
    return fits


def _findings(
    values: dict[str, float], plot: Plot, tissues: Tissues, usual_loss: float
) -> tuple[Finding, ...]:
    ki, x, y = plot.slope, plot.x[tissues.late], plot.y[tissues.late]
    low, high = values.get("Ki_patlak_low", ki), values.get("Ki_patlak_high", ki)
    flat = _FLAT * abs(y.mean()) / max(np.ptp(x), 1e-30)
    fall = _fall_in_slope(x, y) / max(abs(ki), flat, 1e-30)
    # Tracer that leaves at a steady rate lowers the slope by about that rate times the time.
    usual = max(_CURVED, usual_loss * np.ptp(tissues.frames.middle[tissues.late]) / 60)
    falls = high < -flat / 2 if "Ki_patlak_high" in values else not ki > 0
    holds = {
        Region.KI_NOT_ABOVE_ZERO: falls,
        Region.CURVED_PATLAK: not falls and not -_CURVED < fall < usual,
        Region.KI_NEAR_ZERO: not falls and low <= 0,
        Region.WIDE_INTERVAL: low > 0 and high - low > ki,
        Region.USUAL_LOSS: _CURVED < fall < usual,
    }
    return tuple(code() for code, found in holds.items() if found)


def _fall_in_slope(x: np.ndarray, y: np.ndarray) -> float:
    """From the first quarter of a parabola through the points to its last; zero if scatter can explain it."""
    if x.size < 5 or not np.ptp(x) > 0:
        return 0.0
    powers = np.vander((x - x.mean()) / np.ptp(x), 3)
    solver = np.linalg.pinv(powers)
    bend = solver[0] @ y
    error = np.sqrt(np.sum((powers @ solver @ y - y) ** 2) / (x.size - 3) * np.sum(solver[0] ** 2))
    return float(-1.5 * bend / np.ptp(x)) if abs(bend) > 3 * error else 0.0
