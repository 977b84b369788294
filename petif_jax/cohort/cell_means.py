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
    design = np.eye(cells.max() + 1)[cells]
    if len(values) > subjects.max() + 1 + np.linalg.matrix_rank(_split(design, subjects)[1]):
        return _mixed(values, design, subjects)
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


def _mixed(values: np.ndarray, design: np.ndarray, subjects: np.ndarray) -> CellMeans:
    """Variances by REML, means by generalised least squares, and the variances' expected information.

    The scans' covariance is diagonal in the rows of `_split`, so no matrix of scans by scans is needed.
    """
    unit = OLS(values, design).fit().resid.std()
    if unit**2 < _FLOOR:
        return _independent(values, design)
    with warnings.catch_warnings():
        # A variance of zero between animals is a valid answer. Powell's method finds it; BFGS may stall.
        warnings.simplefilter("ignore", ModelWarning)
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("ignore", RuntimeWarning)
        fit = MixedLM(values / unit, design, subjects).fit(reml=True, method="powell")
    variances = unit**2 * np.array([fit.cov_re[0, 0], max(fit.scale, 1e-8)])
    counts, table = np.bincount(subjects), np.vstack(_split(np.column_stack([design, values]), subjects))
    rows, targets = table[:, :-1], table[:, -1]
    parts = np.array([np.pad(counts, (0, len(values))), np.ones(len(rows))])  # of each row's variance
    freedom = np.append(np.ones(len(counts)), np.full(len(values), 1 - len(counts) / len(values)))
    precision = 1 / (variances @ parts)
    covariance = np.linalg.inv(rows.T * precision @ rows)
    leverage, shares = precision * np.sum(rows @ covariance * rows, 1), parts * precision
    slopes = covariance @ (rows.T * (shares * precision)[:, None]) @ rows
    information = shares * (freedom - 2 * leverage) @ shares.T + np.einsum("aij,bji->ab", slopes, slopes)
    means = covariance @ rows.T @ (precision * targets)
    return CellMeans(means, covariance, slopes @ covariance, np.linalg.inv(information / 2), True)


def _split(table: np.ndarray, subjects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each animal's mean row times the root of its number of scans, and each scan's row less that mean."""
    counts = np.bincount(subjects)[:, None]
    means = np.transpose([np.bincount(subjects, column) for column in table.T]) / counts
    return means * np.sqrt(counts), table - means[subjects]
