"""The returns of well-known styles in a run's own universe, chosen from the past only."""

import numpy as np

from ...feeds.bars import Bars
from ...signals.kernels.percentiles import percentiles
from ...strategies.ledger import run_ledger
from ...strategies.market import AccountTerms, Market
from ..significance import MIN_BARS

FEWEST_SYMBOLS = 20
FEWEST_RANKED = 5


def style_returns(history: Bars, market: Market, bars_per_year: float) -> dict[str, np.ndarray]:
    """Each is 100% long and 100% short, weighted by rank, and has the run's fills but no costs.

    `history` also has the bars before the market's. A style that could never be ranked is left out.
    """
    first = int(history.dates.searchsorted(market.dates[0]))
    year, quarter, month, week = (max(1, round(bars_per_year / parts)) for parts in (1, 4, 12, 52))
    past = history[max(first - year, 0) : first + len(market)]
    daily = np.arange(len(past) - len(market), len(past))
    weekly = daily[::week]  # enough for the ranks that move slowly
    returns = _Means(past.returns)
    spread = _Means(past.returns**2).over(weekly, year, MIN_BARS) - returns.over(weekly, year, MIN_BARS) ** 2
    scores = {
        "momentum": (week, returns.over(weekly - month, year - month)),
        "reversal": (1, -returns.over(daily, month)),
        "low_volatility": (week, -spread),
    }
    if "volume" in past.fields:
        scores["liquidity"] = week, _Means(past.volume * past.close).over(weekly, quarter)
    earned = {name: _long_short(market, step, values) for name, (step, values) in scores.items()}
    return {name: returns for name, returns in earned.items() if returns.any()}


class _Means:
    def __init__(self, values: np.ndarray) -> None:
        known = ~np.isnan(values)
        self._totals, self._counts = np.zeros((2, len(values) + 1, values.shape[1]))
        np.cumsum(np.where(known, values, 0.0), axis=0, out=self._totals[1:])
        np.cumsum(known, axis=0, out=self._counts[1:])

    def over(self, rows: np.ndarray, length: int, enough: float = np.inf) -> np.ndarray:
        """The mean of the `length` rows up to each of `rows`, where half of them or `enough` are known."""
        stops, starts = np.maximum(rows + 1, 0), np.maximum(rows + 1 - length, 0)
        counts = self._counts[stops] - self._counts[starts]
        counts[counts < max(min(length / 2, enough), 1)] = np.nan
        return (self._totals[stops] - self._totals[starts]) / counts


def _long_short(market: Market, step: int, scores: np.ndarray) -> np.ndarray:
    """`scores` are for every `step`-th row."""
    scores[market.equal_weights[::step] == 0] = np.nan
    scores[(~np.isnan(scores)).sum(axis=1) < FEWEST_RANKED] = np.nan
    tilts = np.nan_to_num(percentiles(scores) - 0.5, copy=False)
    targets = np.full(market.marks.shape, np.nan)
    targets[::step] = tilts / np.maximum(np.abs(tilts).sum(axis=1, keepdims=True), 0.1)
    return 2 * run_ledger(market, AccountTerms(), targets).returns
