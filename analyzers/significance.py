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
    """A statistic, normal in long runs, and its one-sided p-value: small when the statistic is high."""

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
    moving = _moving_sums(np.pad(series - series.mean(), width), width)
    return math.sqrt(moving @ moving / width) / len(series)


def mean_test(series: np.ndarray, horizon: int = 1) -> Significance:
    """Whether the mean is above zero. Each value may overlap the next `horizon - 1`.

    The statistic is Newey and West's. Read as normal, it would give twice the false alarms in short runs, so
    the p-value allows for a variance that is biased and uncertain, and for skewness.
    """
    require_bars(len(series), horizon)
    bars, mean, error = len(series), float(series.mean()), standard_error(series, horizon)
    if error <= NOISE * abs(mean):
        raise Undefined("the result is the same on every bar")
    width = newey_west_lags(bars, horizon) + 1
    share = width / bars
    # Bartlett's weights miss some variance by using the sample's mean, and by tapering the overlap.
    variance = error**2 / (1 - share + share**2 / 3) / (1 - (horizon**2 - 1) / (3 * horizon * width))
    # When a bet on reversal wins by luck, later lags cancel, so the overlap alone sets a floor.
    centred = (series - mean) * math.copysign(1, mean)
    near = _moving_sums(np.pad(centred, horizon - 1), 2 * horizon - 1)
    variance = max(variance, centred @ near / ((bars + 1 - horizon) * (bars - horizon)))
    size = _less_skew(abs(mean) / math.sqrt(variance), _moving_sums(centred, horizon), bars / horizon)
    tail = student_tail(size, int(1.5 / share))  # the degrees of freedom of Bartlett's weights
    return Significance(mean / error, tail if mean > 0 else 1 - tail)


def _moving_sums(series: np.ndarray, width: int) -> np.ndarray:
    totals = np.cumsum(np.r_[0.0, series])
    return totals[width:] - totals[:-width]


def _less_skew(size: float, centred: np.ndarray, draws: float) -> float:
    """Hall's transformation, where a lack of rare large losses may have raised the statistic."""
    squares = centred * centred
    if not squares.any():
        return size
    lean = min(float(np.mean(squares * centred) / squares.mean() ** 1.5), 0.0) / math.sqrt(draws)
    return min(max(size + lean * size**2 / 3 + lean**2 * size**3 / 27 + lean / 6, 0.0), size)


def student_tail(size: float, freedom: int) -> float:
    """The chance that Student's t exceeds `size` >= 0. Importing SciPy's would slow every run."""
    odd, angle = freedom % 2, math.atan(size / math.sqrt(freedom))
    steps = np.arange(1 + odd, freedom - 1, 2)
    terms = np.cumprod(np.r_[1.0, steps / (steps + 1) * math.cos(angle) ** 2])
    inside = math.sin(angle) * terms.sum()
    if odd:
        inside = (angle + math.cos(angle) * inside * (freedom > 1)) * 2 / math.pi
    return max(float(1 - inside) / 2, 0.0)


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
