"""Windows of consecutive returns: the vectors that the autoregression, PCA and ICA are fitted on."""

from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from ...core.compiled import kernel

type Lags = Annotated[int, Ge(1), Le(100)]

NO_VARIANCE = 1e-24  # returns that differ only by rounding vary less than this
SINGULAR = 1e-12  # a variance below this share of another is rounding
SUMS = {"reassoc", "contract"}  # the fast-math flags that let sums vectorise and still respect NaN


@kernel(fastmath=SUMS)
def window_moments(returns: np.ndarray, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean, (symbols, lags), and the covariance, (symbols, lags, lags), of the windows in each row.

    A row may start with NaN. The divisor is the number of windows; with under two, the covariance is 0.
    """
    symbols, length = returns.shape
    means, covariance = np.empty((symbols, lags)), np.empty((symbols, lags, lags))
    series, sums = np.empty(length), np.empty(lags)
    for symbol in range(symbols):
        start = padding(returns[symbol])
        windows = length - start - lags + 1
        origin = returns[symbol, (start + length - 1) // 2]  # from here, a constant stretch is exactly zero
        for t in range(length - start):
            series[t] = returns[symbol, np.uint64(start + t)] - origin
        for distance in range(lags):
            total = products = 0.0
            for t in range(windows):
                total += series[t + distance]
                products += series[t] * series[t + distance]
            sums[distance] = total
            # A step down a diagonal drops the oldest product and adds a newer one.
            for i in range(lags - distance):
                j = i + distance
                if i > 0 and windows > 0:
                    products += (
                        series[windows + i - 1] * series[windows + j - 1] - series[i - 1] * series[j - 1]
                    )
                covariance[symbol, i, j] = products
        share = 1.0 / windows if windows > 1 else 0.0
        for j in range(lags):
            means[symbol, j] = origin + sums[j] * share
            for i in range(j + 1):
                centred = (covariance[symbol, i, j] - sums[i] * sums[j] * share) * share
                covariance[symbol, i, j] = covariance[symbol, j, i] = centred
    return means, covariance


@kernel(fastmath=SUMS)
def project_windows(returns: np.ndarray, means: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Each centred window times each of `directions`, (symbols, count, lags): (symbols, count, windows)."""
    symbols, count, lags = directions.shape
    windows = returns.shape[1] - lags + 1
    projected = np.zeros((symbols, count, windows))
    for symbol in range(symbols):
        for k in range(count):
            for lag in range(lags):
                weight, mean = directions[symbol, k, lag], means[symbol, lag]
                for t in range(windows):
                    projected[symbol, k, t] += weight * (returns[symbol, t + lag] - mean)
    return projected


@kernel()
def padding(row: np.ndarray) -> int:
    """How many NaN a row starts with."""
    count = 0
    while count < len(row) and np.isnan(row[count]):
        count += 1
    return count
