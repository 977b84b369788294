"""Statistics of paired values. Pairs in which either value is missing are left out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


class Line(NamedTuple):
    slope: float
    intercept: float


class TTest(NamedTuple):
    t: float
    p: float  # two-sided


def known_pairs(predicted: ArrayLike, reference: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Both as flat arrays. Shapes must be equal: broadcasting would pair the wrong values."""
    predicted, reference = np.asarray(predicted, float), np.asarray(reference, float)
    if predicted.shape != reference.shape:
        raise ValueError(f"cannot pair shapes {predicted.shape} and {reference.shape}")
    known = ~np.isnan(predicted + reference)
    return predicted[known], reference[known]


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> float:
    """A quotient that is NaN or infinite, without a warning, where a statistic is undefined."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.divide(numerator, denominator))


def mean(values: np.ndarray) -> float:
    return ratio(values.sum(), values.size)


def pearson_r(predicted: ArrayLike, reference: ArrayLike) -> float:
    y, x = (values - mean(values) for values in known_pairs(predicted, reference))
    return ratio(x @ y, np.sqrt((x @ x) * (y @ y)))


def r_squared(predicted: ArrayLike, reference: ArrayLike) -> float:
    """The coefficient of determination about the line of identity; unlike r, it falls with a bias."""
    y, x = known_pairs(predicted, reference)
    return 1 - ratio(np.sum((y - x) ** 2), np.sum((x - mean(x)) ** 2))


def orthogonal_regression(predicted: ArrayLike, reference: ArrayLike) -> Line:
    """The line of `predicted` against `reference` with the least squared perpendicular distance."""
    y, x = known_pairs(predicted, reference)
    dy, dx = y - mean(y), x - mean(x)
    slope = float(np.tan(np.arctan2(2 * dx @ dy, dx @ dx - dy @ dy) / 2))
    return Line(slope, mean(y) - slope * mean(x))


def paired_t_test(first: ArrayLike, second: ArrayLike) -> TTest:
    """Tests whether the mean of `first - second` is zero."""
    difference = np.subtract(*known_pairs(first, second))
    count, centre = difference.size, mean(difference)
    t = ratio(centre, np.sqrt(ratio(np.sum((difference - centre) ** 2), count * (count - 1))))
    return TTest(t, float(2 * special.stdtr(count - 1, -abs(t))))
