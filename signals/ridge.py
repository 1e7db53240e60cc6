"""Ridge regression for all symbols at once."""

import numpy as np

from ..core.limits import NotNegative
from ..feeds.bars import Bars
from .autoregression import regress_last
from .base import FitNotes, Forecast
from .lagged_model import FEWEST_ROWS, FLAT, LaggedModel


class Ridge(LaggedModel):
    """Ridge regression on lagged returns."""

    alpha: NotNegative = 100.0

    kind = "return"
    cacheable = True

    def fit(self, past: Bars) -> FitNotes:
        rows = self.training_rows(past)
        if self.pooled:
            table = np.column_stack(rows.pooled())[None]
            valid = np.ones(table.shape[:2], dtype=bool)
        else:
            table, valid = np.concatenate([rows.inputs, rows.targets[:, :, None]], axis=2), rows.valid
        self._constant, self._slopes = _ridge(table, valid, self.alpha)
        return {"failed": np.broadcast_to(np.isnan(self._constant), len(past.symbols))}

    def answer_bars(self, inputs: np.ndarray) -> Forecast:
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
