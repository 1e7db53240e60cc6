"""What a forecast is about: the log return from a close over that symbol's next `horizon` bars."""

import numpy as np

from ...feeds.bars import Bars


def returns_ahead(closes: np.ndarray, horizon: int) -> np.ndarray:
    """The target of each close along the last axis but the last `horizon`. The closes have no gaps."""
    return np.log(closes[..., horizon:] / closes[..., :-horizon])


def realized_returns(bars: Bars, horizon: int = 1, skip: int = 0) -> np.ndarray:
    """The target that starts `skip` bars after each bar, (dates, symbols); NaN where `bars` ends first."""
    realized = np.full(bars.close.shape[::-1], np.nan)
    for ahead, close in zip(realized, np.ascontiguousarray(bars.close.T)):
        rows = np.flatnonzero(~np.isnan(close))
        ahead[rows[: -horizon - skip]] = returns_ahead(close[rows[skip:]], horizon)
    return np.ascontiguousarray(realized.T)
