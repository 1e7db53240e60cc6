"""Invented markets with realistic volatility and, unless it is planted, nothing to predict."""

import numpy as np
import pandas as pd

from ..bars import Bars

OVERNIGHT_SHARE = 0.2  # of a day's variance


def simulate(
    symbols: int = 30,
    bars: int = 3024,
    seed: int = 0,
    *,
    drift: float = 0.08,
    autocorrelation: float = 0.0,
    late: float = 0.0,
    gaps: float = 0.0,
    freq: str = "B",
) -> Bars:
    """OHLCV with a common factor, unequal and clustered volatilities, and the same expected return for all.

    `drift` is that return over 252 bars. `autocorrelation` plants an AR(1) edge in the close-to-close
    returns. `late` is the share of symbols that list late, and `gaps` the share of bars that are missing.
    """
    rng = np.random.default_rng(seed)
    shocks = rng.standard_normal((2, bars, symbols + 1))  # overnight and intraday; the market comes first
    shocks *= np.sqrt([OVERNIGHT_SHARE, 1 - OVERNIGHT_SHARE])[:, None, None]
    scale = _clustered(shocks.sum(axis=0)) * np.r_[0.01, rng.uniform(0.008, 0.022, symbols)]
    beta = rng.uniform(0.6, 1.4, symbols)
    shocks *= scale
    night, day = shocks[:, :, 1:] + shocks[:, :, :1] * beta
    variance = scale[:, 1:] ** 2 + (scale[:, :1] * beta) ** 2
    if autocorrelation:
        for bar in range(1, bars):
            day[bar] += autocorrelation * (night[bar - 1] + day[bar - 1])
    trend = drift / 252 - variance / 2
    night += trend * OVERNIGHT_SHARE
    day += trend * (1 - OVERNIGHT_SHARE)

    close = rng.uniform(20, 200, symbols) * np.exp(np.cumsum(night + day, axis=0))
    first_bars = np.where(np.arange(symbols) >= (1 - late) * symbols, rng.integers(0, bars, symbols) * 0.7, 0)
    close[(np.arange(bars)[:, None] < first_bars) | (rng.random(close.shape) < gaps)] = np.nan
    opening = close * np.exp(-day)
    reach = np.exp(np.abs(rng.standard_normal((2, bars, symbols))) * np.sqrt(variance) / 3)
    fields = {
        "open": opening,
        "high": np.maximum(opening, close) * reach[0],
        "low": np.minimum(opening, close) / reach[1],
        "close": close,
        "volume": np.round(rng.lognormal(18.5, 0.4, close.shape) / close),
    }
    names = [f"S{number:0{max(2, len(str(symbols - 1)))}}" for number in range(symbols)]
    return Bars(pd.date_range("2010-01-04", periods=bars, freq=freq), names, fields)


def _clustered(shocks: np.ndarray) -> np.ndarray:
    """GARCH(1,1) standard deviations, 1 in the long run."""
    variance = np.ones(shocks.shape)
    carried = 0.08 * shocks**2 + 0.9
    for bar in range(1, len(shocks)):
        variance[bar] = 0.02 + carried[bar - 1] * variance[bar - 1]
    return np.sqrt(variance)
