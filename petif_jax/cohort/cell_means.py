"""The groups' means with their covariance, and tests on them that keep their level in small studies."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.regression.mixed_linear_model import MixedLM
from statsmodels.tools.sm_exceptions import ModelWarning

_FLOOR = 1e-24  # a variance that stands for none, so that equal values give p = 1


class CellMeans(NamedTuple):
    means: np.ndarray
    covariance: np.ndarray
    # Satterthwaite's degrees of freedom need to know how well the covariance is estimated:
    jacobian: np.ndarray  # (variances, cells, cells); of the covariance by each of the model's variances
    uncertainty: np.ndarray  # (variances, variances); the covariance of their estimates
    is_mixed: bool

    def freedom(self, projection: np.ndarray) -> float:
        """Of the estimate of trace(projection @ covariance)."""
        gradient = np.sum(self.jacobian * projection, (1, 2))
        return 2 * np.sum(self.covariance * projection) ** 2 / (gradient @ self.uncertainty @ gradient)


class Test(NamedTuple):
    F: float
    df_effect: float
    df_error: float
    p: float


def fit_cell_means(values: np.ndarray, cells: np.ndarray, subjects: np.ndarray) -> CellMeans:
    """`cells` and `subjects` count from 0. Animals that were scanned again get a random intercept."""
    design, animals = (np.eye(index.max() + 1)[index] for index in (cells, subjects))
    # What is left of the groups once each animal's own mean is taken out:
    within = design - animals @ (animals.T @ design / animals.sum(0)[:, None])
    if len(values) > animals.shape[1] + np.linalg.matrix_rank(within):
        return _mixed(values, design, animals)
    return _independent(values, design)


def f_test(fit: CellMeans, projection: np.ndarray) -> Test:
    """The ANOVA-type statistic of Brunner, Dette and Munk (1997), for `projection @ means = 0`.

    It is the usual F in a balanced design, and the square of Welch's or Satterthwaite's t for one contrast.
    """
    spread = projection @ fit.covariance
    statistic = fit.means @ projection @ fit.means / np.trace(spread)
    freedom = np.trace(spread) ** 2 / np.trace(spread @ spread), fit.freedom(projection)
    return Test(statistic, *freedom, stats.f.sf(statistic, *freedom))


def difference(fit: CellMeans, weights: np.ndarray) -> tuple[float, float, float]:
    """`weights @ means`, and the ends of its 95% interval."""
    estimate = weights @ fit.means
    margin = _quantile(fit, weights) * np.sqrt(weights @ fit.covariance @ weights)
    return estimate, estimate - margin, estimate + margin


def fieller_ratio(fit: CellMeans, weights: np.ndarray) -> tuple[float, float, float]:
    """The ratio of two weighted means with Fieller's 95% interval; NaN where that has no bounds."""
    means = weights @ fit.means
    (c, b), (_, a) = np.outer(means, means) - _quantile(fit, weights[0] - weights[1]) ** 2 * (
        weights @ fit.covariance @ weights.T
    )
    if a <= 0 or means[1] <= 0:
        return np.nan, np.nan, np.nan
    root = np.sqrt(max(b**2 - a * c, 0))
    return means[0] / means[1], (b - root) / a, (b + root) / a


def _quantile(fit: CellMeans, weights: np.ndarray) -> float:
    return stats.t.ppf(0.975, fit.freedom(np.outer(weights, weights)))


def _independent(values: np.ndarray, design: np.ndarray) -> CellMeans:
    """Welch's model: each group has its own variance, which is what HC2 gives for means."""
    fit = OLS(values, design).fit(cov_type="HC2")
    variances, eye = np.maximum(np.diag(fit.cov_params()), _FLOOR), np.eye(design.shape[1])
    uncertainty = np.diag(2 * variances**2 / (design.sum(0) - 1))
    return CellMeans(fit.params, np.diag(variances), eye[:, None] * eye[..., None], uncertainty, False)


def _mixed(values: np.ndarray, design: np.ndarray, animals: np.ndarray) -> CellMeans:
    """Variances by REML, means by generalised least squares, and the variances' expected information."""
    unit = OLS(values, design).fit().resid.std()
    if unit**2 < _FLOOR:
        return _independent(values, design)
    with warnings.catch_warnings():
        # A variance of zero between animals is a valid answer. Powell's method finds it; BFGS may stall.
        warnings.simplefilter("ignore", ModelWarning)
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("ignore", RuntimeWarning)
        fit = MixedLM(values / unit, design, animals.argmax(1)).fit(reml=True, method="powell")
    parts = np.array([animals @ animals.T, np.eye(len(values))])
    variances = unit**2 * np.array([fit.cov_re[0, 0], max(fit.scale, 1e-8)])
    precision = np.linalg.inv(np.tensordot(variances, parts, 1))
    covariance = np.linalg.inv(design.T @ precision @ design)
    estimator = covariance @ design.T @ precision
    residual = (precision - precision @ design @ estimator) @ parts
    information = np.einsum("aij,bji->ab", residual, residual) / 2
    jacobian = estimator @ parts @ estimator.T
    return CellMeans(estimator @ values, covariance, jacobian, np.linalg.inv(information), True)
