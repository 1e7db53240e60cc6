"""Tests on a series with one number per bar, and the way to say that a statistic does not exist."""

import math
from typing import NamedTuple

import numpy as np

SIGNIFICANT = 0.05
MIN_BARS = 20  # below this the tests' approximations say nothing
NOISE = 1e-12  # a return this small is rounding
NOTHING_TO_SCORE = "no forecast has a later return to compare with"


class Undefined(ValueError):
    """A statistic does not exist for this input. The message is the reason, fit to follow "because"."""


class Significance(NamedTuple):
    """A standard normal statistic and its one-sided p-value: small when the statistic is high."""

    statistic: float
    p_value: float


def require_bars(bars: int, horizon: int = 1) -> None:
    if bars < MIN_BARS * horizon:
        raise Undefined(f"it needs {MIN_BARS * horizon:,} bars and has {bars:,}")


def normal_test(statistic: float) -> Significance:
    return Significance(float(statistic), math.erfc(statistic / math.sqrt(2)) / 2)


def newey_west_lags(bars: int, horizon: int = 1) -> int:
    """The usual cube root, plus four times the overlap: cut at the overlap, it misses a third of variance."""
    return math.ceil(bars ** (1 / 3)) + 4 * (horizon - 1)


def standard_error(series: np.ndarray, horizon: int = 1) -> float:
    """The Newey-West standard error of the mean. Bartlett's weights are those of squared moving sums."""
    width = newey_west_lags(len(series), horizon) + 1
    totals = np.cumsum(np.pad(series - series.mean(), width))
    moving = totals[width:] - totals[:-width]
    return math.sqrt(moving @ moving / width) / len(series)


def mean_test(series: np.ndarray, horizon: int = 1) -> Significance:
    """Whether the mean is above zero. Each value may overlap the next `horizon - 1`."""
    require_bars(len(series), horizon)
    error = standard_error(series, horizon)
    if error <= NOISE * abs(series.mean()):
        raise Undefined("the result is the same on every bar")
    return normal_test(series.mean() / error)


def bar_totals(values: np.ndarray) -> np.ndarray:
    """The sum over symbols on each bar that has a value. Symbols move together, so a bar is one draw."""
    known = ~np.isnan(values)
    return values.sum(axis=1, where=known)[known.any(axis=1)]


def binomial_tail(wins: int, trials: int) -> float:
    """The chance of `wins` or more heads in `trials` tosses of a fair coin."""
    heads = np.arange(1, trials + 1)
    log_ways = np.r_[0.0, np.cumsum(np.log((trials + 1 - heads) / heads))]
    return min(float(np.exp(log_ways[wins:] - trials * math.log(2)).sum()), 1.0)


def seeded(seed: int) -> np.random.Generator:
    """A stream apart from `default_rng(seed)`, which may have made the prices or the forecasts."""
    return np.random.default_rng(np.random.SeedSequence(seed % 2**64, spawn_key=(1,)))
