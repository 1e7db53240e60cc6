"""Forecasts with nothing to fit, which a model has to beat."""

import numpy as np

from ..core.compiled import kernel
from ..core.limits import Count, Natural
from ..feeds.bars import Bars
from .base import Signal
from .inputs.lags import check_window, latest_returns
from .kernels.lag_windows import padding
from .kernels.noise import normal_noise


class Mean(Signal):
    """Expects the mean return of the window."""

    kind = "return"
    cacheable = True

    def predict(self, past: Bars) -> np.ndarray:
        total, count = _sums(latest_returns(past, len(past)), len(past))
        return self.horizon * total / count


class Momentum(Signal):
    """Expects the move of the last months to go on."""

    days: Count = 126
    skip: Natural = 0

    cacheable = True

    def validate(self) -> None:
        self.train = max(type(self).train, self.days + self.skip)

    def predict(self, past: Bars) -> np.ndarray:
        return _move(past, self.days, self.skip)


class Reversal(Signal):
    """Expects the last few days' move to reverse."""

    days: Count = 5

    cacheable = True

    def validate(self) -> None:
        self.train = max(type(self).train, self.days)

    def predict(self, past: Bars) -> np.ndarray:
        return -_move(past, self.days)


class Random(Signal):
    """Seeded noise: what no skill looks like."""

    cacheable = True

    def predict(self, past: Bars) -> np.ndarray:
        return normal_noise(past.seeds(), 1)[:, 0]


def _move(past: Bars, days: int, skip: int = 0) -> np.ndarray:
    """The log return over each symbol's `days` bars before its last `skip`, as far as the window has them."""
    check_window(past, days + skip)
    return _sums(latest_returns(past, days + skip), days)[0]


@kernel()
def _sums(returns: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The sum of each row's first `length` returns, NaN if all are padding, and how many went into it."""
    totals, counts = np.zeros(len(returns)), np.empty(len(returns))
    for row in range(len(returns)):
        start = min(padding(returns[row]), length)
        for column in range(start, length):
            totals[row] += returns[row, column]
        counts[row] = length - start
        if counts[row] == 0:
            totals[row] = np.nan
    return totals, counts
