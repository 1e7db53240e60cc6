"""What the models that learn the coming return from the last few have in common."""

import numpy as np

from ..feeds.bars import Bars
from .batched import Batched
from .lags import Lagged, latest_returns
from .limits import check_range, check_window

FEWEST_ROWS = 10
FLAT = 1e-10  # returns that vary less than this are constant


class LaggedModel(Batched):
    lags: int = 10
    horizon: int = 1
    pooled: bool = False

    def validate(self) -> None:
        check_range("lags", self.lags, 1)
        check_range("horizon", self.horizon, 1)

    def training_rows(self, past: Bars) -> Lagged:
        check_window(past, self.lags + self.horizon - 1 + FEWEST_ROWS)
        return self.lagged(past, self.lags)

    def bar_inputs(self, past: Bars) -> np.ndarray:
        return latest_returns(past, self.lags)
