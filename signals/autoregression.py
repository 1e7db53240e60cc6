"""The autoregression that Golovachev's paper takes as its benchmark."""

import numpy as np

from ..core.compiled import kernel
from ..feeds.bars import Bars
from .base import FitNotes, Signal
from .cholesky import solve_in_place
from .lags import latest_returns
from .runs import NO_VARIANCE, SINGULAR, Lags, run_moments, training_returns


class AR(Signal):
    """Least squares of the return on a constant and its previous values."""

    lags: Lags = 1

    refit = 1
    kind = "return"
    cacheable = True

    def fit(self, past: Bars) -> FitNotes:
        self._constant, self._slopes = autoregress(training_returns(past, 2 * self.lags + 1), self.lags)
        return {"failed": np.isnan(self._constant)}

    def predict(self, past: Bars) -> np.ndarray:
        return self._constant + (self._slopes * latest_returns(past, self.lags)).sum(axis=1)


def autoregress(returns: np.ndarray, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's constant, NaN where the fit is not unique, and its slopes, oldest lag first."""
    constant, slopes = regress_last(*run_moments(returns, lags + 1))
    too_short = np.isnan(returns[:, -2 * lags - 1])
    return np.where(too_short, np.nan, constant), slopes


@kernel()
def regress_last(means: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Least squares of the last variable on the others, from their moments. It overwrites `covariance`."""
    symbols, lags = len(means), means.shape[1] - 1
    constant, slopes = np.empty(symbols), np.empty((symbols, lags))
    for symbol in range(symbols):
        varies, floor = True, NO_VARIANCE + SINGULAR * covariance[symbol, 0, 0]
        for lag in range(lags):
            slopes[symbol, lag] = covariance[symbol, lags, lag]
            varies &= covariance[symbol, lag, lag] > floor
        solved = varies and solve_in_place(covariance[symbol], slopes[symbol])
        constant[symbol] = means[symbol, lags] if solved else np.nan
        for lag in range(lags):
            constant[symbol] -= slopes[symbol, lag] * means[symbol, lag]
    return constant, slopes
