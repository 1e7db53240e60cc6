"""Principal components of each symbol's windows of consecutive returns."""

from typing import NamedTuple

import numpy as np

from ...core.errors import UserError
from .eigen import largest_eigenpairs
from .lag_windows import NO_VARIANCE, SINGULAR, window_moments


class Principal(NamedTuple):
    """`axes` is (symbols, components, lags), orthonormal rows; `variances` is (symbols, components), falling.

    `means` is the mean window. `failed` marks the symbols whose windows vary in fewer directions than that.
    """

    means: np.ndarray
    axes: np.ndarray
    variances: np.ndarray
    failed: np.ndarray


def check_components(lags: int, components: int) -> None:
    if not 1 <= components <= lags:
        raise UserError(f"components must be from 1 to lags ({lags}), not {components}.")


def principal_components(returns: np.ndarray, lags: int, components: int) -> Principal:
    """The PCA of every window of `lags` values in each row of `returns`, which may start with NaN."""
    means, covariance = window_moments(returns, lags)
    variances, axes = largest_eigenpairs(covariance, components)
    return Principal(means, axes, variances, variances[:, -1] <= SINGULAR * variances[:, 0] + NO_VARIANCE)
