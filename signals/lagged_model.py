"""What the models that learn the coming return from the last few have in common."""

import numpy as np

from ..core.limits import Count
from ..feeds.bars import Bars
from .batched import Batched
from .lags import Lagged, check_window, latest_returns

FEWEST_ROWS = 10
FLAT = 1e-10  # returns that vary less than this are constant


class LaggedModel(Batched):
    lags: Count = 10
    horizon: Count = 1
    pooled: bool = False

    def training_rows(self, past: Bars) -> Lagged:
        check_window(past, self.lags + self.horizon - 1 + FEWEST_ROWS)
        return self.lagged(past, self.lags)

    def bar_inputs(self, past: Bars) -> np.ndarray:
        return latest_returns(past, self.lags)
