"""Linear regressions: the benchmark of Golovachev's paper, and ridge."""

from collections.abc import Sequence

import numpy as np

from ..core.compiled import kernel
from ..core.limits import NotNegative
from ..feeds.bars import Bars
from .base import FitNotes, Forecast, Signal
from .batched import FEWEST_ROWS, FLAT
from .inputs.lags import latest_returns, training_returns
from .inputs.rows import Rows
from .kernels.cholesky import solve_in_place
from .kernels.lag_windows import NO_VARIANCE, SINGULAR, Lags, window_moments
from .lagged import LaggedModel
from .learner import importances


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
    constant, slopes = regress_last(*window_moments(returns, lags + 1))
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


class Ridge(LaggedModel):
    """Ridge regression on lagged returns or on formulas."""

    alpha: NotNegative = 100.0

    cacheable = True
    row_by_row = True

    def learn(self, rows: Rows) -> FitNotes:
        inputs, labels = rows.inputs, rows.labels
        self._constant = labels.mean()  # the inputs are centred
        moments = inputs.T @ inputs + self.alpha * np.eye(inputs.shape[1])
        self._slopes = np.linalg.lstsq(moments, inputs.T @ (labels - self._constant))[0]
        return {"importances": importances(self._slopes, rows.names)}

    def answer(self, rows: Rows) -> np.ndarray:
        return self._constant + np.einsum("ri,i->r", rows.inputs, self._slopes)  # the same in any batch

    def _all_at_once(self) -> bool:
        """Lagged returns make tables of one shape for all symbols, which are solved together."""
        own = (type(self).learn, type(self).answer) == (Ridge.learn, Ridge.answer)
        return own and self._formulas is None and self._plain()

    def fit(self, past: Bars) -> FitNotes:
        if not self._all_at_once():
            return super().fit(past)
        rows = self.lagged_rows(past)
        if self.pooled:
            table = np.column_stack(rows.pooled())[None]
            valid = np.ones(table.shape[:2], dtype=bool)
        else:
            table, valid = np.concatenate([rows.inputs, rows.targets[:, :, None]], axis=2), rows.valid
        self._constant, self._slopes = _ridge(table, valid, self.alpha)
        failed = np.isnan(self._constant)
        return {
            "failed": np.broadcast_to(failed, len(past.symbols)),
            "importances": importances(np.abs(self._slopes[~failed]).sum(axis=0), self.lag_names()),
        }

    def answer_pasts(self, pasts: Sequence[Bars]) -> Forecast:
        if not self._all_at_once():
            return super().answer_pasts(pasts)
        inputs = np.array([latest_returns(past, self.lags) for past in pasts])
        return Forecast(self._constant + (inputs * self._slopes).sum(axis=2))


def _ridge(table: np.ndarray, valid: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """The constants, NaN where a fit fails, and slopes of (models, rows, inputs and target). Spoils `table`.

    A penalty on the weights of standardised inputs is one in proportion to each input's variance.
    """
    counts = np.maximum(valid.sum(axis=1), 1)[:, None]
    table[~valid] = 0.0
    means = (valid[:, None].astype(float) @ table)[:, 0] / counts
    table -= means[:, None]
    table[~valid] = 0.0
    covariance = table.mT @ table / counts[:, :, None]
    inputs = np.arange(table.shape[2] - 1)
    variances = covariance[:, inputs, inputs]
    covariance[:, inputs, inputs] += alpha / counts * np.where(variances < FLAT**2, 1.0, variances)
    usable = (counts[:, 0] >= FEWEST_ROWS) & (covariance[:, -1, -1] >= FLAT**2)
    constant, slopes = regress_last(means, covariance)
    return np.where(usable, constant, np.nan), slopes
