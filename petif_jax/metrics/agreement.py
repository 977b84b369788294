"""Statistics of paired values. Pairs in which either value is missing are left out."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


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
    return _scipy_test("pearsonr", predicted, reference)[0]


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
    return TTest(*_scipy_test("ttest_rel", first, second))


def _scipy_test(name: str, first: ArrayLike, second: ArrayLike) -> tuple[float, float]:
    """A statistic and its p. They are NaN, without a warning, where they are undefined."""
    from scipy import stats  # slow to import, and no prediction needs it

    pairs = known_pairs(first, second)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        statistic, p = getattr(stats, name)(*pairs) if len(pairs[0]) > 1 else (np.nan, np.nan)
    return float(statistic), float(p)
