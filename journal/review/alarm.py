"""Is a live series what the backtest led one to expect? The answer may be asked for on every bar.

The running total is held against Robbins's normal mixture boundary, which a martingale crosses with a stated
chance over all time (Howard, Ramdas, McAuliffe and Sekhon, "Time-uniform, nonparametric, nonasymptotic
confidence sequences").
"""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ...analyzers.significance import MIN_BARS, SIGNIFICANT, Undefined, newey_west_lags, standard_error

MEASURES = ("return", "rank_ic", "turnover")
CHANCE = SIGNIFICANT / len(MEASURES)  # that one of them ever raises a false alarm
PRIOR = 10  # values; the boundary is tightest after about ten times as many
LEAST_TURNOVER_SPREAD = 0.05  # of its mean: a steady rule's small changes are no alarm
WILDEST = 2  # times the backtest's volatility. A crash must not widen the limits around itself
DOUBT = 12  # a variance from n independent values is raised by this over n, as Student's t would at 3.5
LONGEST = 100_000  # values, beyond which nobody will know


class Expectation(NamedTuple):
    """Of one value. `variance` is what it adds to a long total's, `memory` times its own variance.

    It comes from a backtest of `size` values.
    """

    mean: float
    variance: float
    memory: float
    size: int

    @classmethod
    def of(cls, series: np.ndarray, measure: str, horizon: int = 1) -> Self:
        needed = MIN_BARS * (1 if measure == "turnover" else max(3, horizon))
        if len(series) < needed:
            unit = "rebalances" if measure == "turnover" else "bars"
            raise Undefined(f"it needs a backtest of {needed:,} {unit}, and that has {len(series):,}")
        count, mean, own = len(series), float(series.mean()), float(series.var(ddof=1))
        # Slow swings show only over many lags.
        long = max(own, *(_long_variance(series, overlap) for overlap in (horizon, horizon + count // 40)))
        memory = long / own if own else 1.0
        long *= 1 + DOUBT * max(memory, horizon) / count
        variance = max(long, (LEAST_TURNOVER_SPREAD * mean) ** 2 * (measure == "turnover"))
        if variance < 1e-20:
            raise Undefined("it never varied in the backtest")
        return cls(mean, variance, memory, count)

    def spread(self, counts: np.ndarray) -> np.ndarray:
        """The standard deviation of a total of so many values. The backtest's mean is uncertain, too."""
        return np.sqrt(self.variance * counts * (1 + counts / self.size))

    def limits(self, live: np.ndarray) -> np.ndarray:
        """How far each running total may be from the expected one. A wilder market widens that."""
        counts = np.arange(1, len(live) + 1)
        squares = np.cumsum((live - self.mean) ** 2) - np.cumsum(live - self.mean) ** 2 / counts
        variances = np.clip(
            self.memory * squares, self.variance * counts, WILDEST**2 * self.variance * counts
        )
        # Divided by this, the distance from an estimated mean is a martingale.
        shrink = 1 + counts / self.size
        return shrink * self._boundary(variances / shrink)

    def first_alarm(self, live: np.ndarray) -> int | None:
        outside = np.abs(np.cumsum(live - self.mean)) > self.limits(live)
        return int(outside.argmax()) if outside.any() else None

    def values_to_know(self) -> int | None:
        """After so many, live values with the backtest's mean would be told from zero about half the time."""
        counts = np.arange(1, LONGEST + 1)
        told = counts * self.mean > self._boundary(counts * self.variance)
        return int(counts[told.argmax()]) if told.any() else None

    def _boundary(self, variances: np.ndarray) -> np.ndarray:
        prior = PRIOR * self.variance
        return np.sqrt((variances + prior) * np.log((variances + prior) / (prior * CHANCE**2)))


def _long_variance(series: np.ndarray, overlap: int) -> float:
    """Newey and West's, with the part that is lost by measuring from the series' own mean."""
    share = (newey_west_lags(len(series), overlap) + 1) / len(series)
    return standard_error(series, overlap) ** 2 * len(series) / (1 - share + share**2 / 3)


def measured(track: pd.DataFrame) -> dict[str, pd.Series]:
    """Each measure's values by date, from a table of bars. Returns are logs, and turnover is per rebalance.

    A rebalance takes in all that is traded up to the next, such as stops.
    """
    track = track.set_index(pd.to_datetime(track["date"], format="ISO8601"))
    starts = track["followed_rebalance"].to_numpy(bool)
    turnover = np.bincount(starts.cumsum(), track["turnover"].to_numpy(float), 1)[1:]
    return {
        "return": np.log1p(track["return"].astype(float)),
        "rank_ic": track["rank_ic"].dropna(),
        "turnover": pd.Series(turnover, track.index[starts], float),
    }


def expectation(backtest: pd.DataFrame, measure: str, horizon: int = 1) -> Expectation:
    """The first rebalance buys everything from cash, and is left out."""
    series = measured(backtest)[measure].to_numpy()
    if measure == "rank_ic" and len(backtest) > horizon and not len(series):
        raise Undefined("there are too few symbols to rank")
    return Expectation.of(series[measure == "turnover" :], measure, horizon if measure == "rank_ic" else 1)
