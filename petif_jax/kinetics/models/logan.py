"""Logan's graphical analysis: area(tissue) / tissue = VT area(plasma) / tissue + intercept, from t* on."""

import numpy as np
from jax import Array
from jaxtyping import Float
from scipy.special import stdtrit

from petif_jax.errors import InputError
from petif_jax.findings.regions import Region
from petif_jax.frames import Frames
from petif_jax.kinetics.models.shape import VOLUME, Fit, Parameters, Plot, Tissues
from petif_jax.kinetics.sampled import Responses, region_curve
from petif_jax.kinetics.two_tissue import Rates

TITLE = "Logan"
UNITS = {"VT_logan": VOLUME}
_LABELS = "Plasma area / tissue [min]", "Tissue area / tissue [min]"
_DRAWS = 512
_MISSED = 0.25  # the share of the plasma's area up to t* that may precede the first frame
_RISING, _CURVED = 0.05, 0.15  # the rise in slope when the first half of the points is left out
_SLOWEST = 1.5  # the tissue's time constant, which is minus the intercept, over the scan's length


def predict(p: Parameters, table: Responses) -> Float[Array, " frames"]:
    """The one-tissue curve, whose plot is this line from the start."""
    k2 = -1 / p["intercept"]
    return region_curve(table, Rates(p["VT_logan"] * k2, k2, 0.0))


def fit(tissues: Tissues) -> list[Fit]:
    area = tissues.means.area[0]
    if area[0] > _MISSED * area[tissues.late][0]:
        raise InputError(
            "Logan needs the tissue's curve from the injection on, and this scan misses its start"
        )
    return [
        _fit_region(curve, tissues)
        if (curve[tissues.late] > 0).all()
        else Fit({}, (Region.VT_NOT_DETERMINED(),))
        for curve in tissues.values
    ]


def logan_map(data: np.ndarray, area: np.ndarray, frames: Frames, late: np.ndarray) -> np.ndarray:
    """VT of an image, shape (x, y, z, frames); NaN where a late frame holds no activity."""
    with np.errstate(invalid="ignore", over="ignore"):  # a voxel may be infinite
        planes = [
            line_through(*logan_plot(plane, area, frames), late)[0] for plane in np.moveaxis(data, 2, 0)
        ]
    return np.stack(planes, 2).astype(np.float32)


def logan_plot(tissue: np.ndarray, area: np.ndarray, frames: Frames) -> tuple[np.ndarray, np.ndarray]:
    """The points for curves of shape (..., frames) and the plasma's `area`; NaN with no activity."""
    gaps = (frames.start[1:] - frames.end[:-1]) * (tissue[..., 1:] + tissue[..., :-1]) / 2
    gained = tissue * frames.duration
    own = np.cumsum(gained, -1) - gained / 2
    own[..., 1:] += np.cumsum(gaps, -1)
    positive = np.where(tissue > 0, tissue, np.nan)
    return area / positive, own / 60 / positive


def line_through(x: np.ndarray, y: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least-squares slope and intercept over the `used` entries of the last axis."""
    x, y = x[..., used], y[..., used]
    centred = x - x.mean(-1, keepdims=True)
    slope = np.sum(centred * y, -1) / (np.sum(centred**2, -1) + 1e-30)
    return slope, y.mean(-1) - slope * x.mean(-1)


def _fit_region(curve: np.ndarray, tissues: Tissues) -> Fit:
    frames, late, areas = tissues.frames, tissues.late, tissues.means.area
    x, y = logan_plot(curve, areas[0], frames)
    slope, intercept = map(float, line_through(x, y, late))
    values, findings = {"VT_logan": slope, "intercept": intercept}, []

    # Noise moves both coordinates of a point, so the scatter about the line says little: draw it again.
    trials = logan_plot(_noisy_copies(curve, frames, late), np.resize(areas, (_DRAWS, curve.size)), frames)
    slopes = line_through(*trials, late)[0]
    if len(areas) > 1:
        low, middle, high = np.percentile(slopes, [2.5, 50, 97.5])
        bias = slope - middle  # noise lowers the slope, and did so in the scan too
        values["VT_logan_low"] = slope - (middle - low) + min(bias, 0)
        values["VT_logan_high"] = slope + (high - middle) + max(bias, 0)

    later = late & (np.cumsum(late) > late.sum() // 2)
    if not (slope > 0 and 0 < -intercept < _SLOWEST * np.ptp(frames.middle) / 60):
        findings.append(Region.VT_NOT_DETERMINED())
    elif later.sum() >= 3:
        rise = line_through(x, y, later)[0] - slope
        if rise > max(_RISING * slope, 2 * np.std(line_through(*trials, later)[0] - slopes)):
            findings.append(Region.CURVED_LOGAN() if rise > _CURVED * slope else Region.LOGAN_RISES())
    return Fit(values, tuple(findings), plot=Plot(x, y, slope, intercept, _LABELS))


def _noisy_copies(curve: np.ndarray, frames: Frames, late: np.ndarray) -> np.ndarray:
    """A smooth curve through the late frames, with noise as large as their scatter about it."""
    degree = min(late.sum() - 2, 3)
    freedom, time = late.sum() - degree - 1, np.log(frames.middle[late])
    smooth = np.polynomial.Polynomial.fit(time, np.log(curve[late]), degree)(time)
    noise = np.sqrt(np.sum((np.log(curve[late]) - smooth) ** 2) / freedom) * stdtrit(freedom, 0.975) / 1.96
    copies = curve * np.exp(np.random.default_rng(2).normal(0, min(noise, 1), (_DRAWS, curve.size)))
    copies[:, late] *= np.exp(smooth) / curve[late]
    return copies
