"""What a screen compares formulas with: the returns that a decision on each bar could have earned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..analyzers.forecasts.ranks import QUANTILES, row_means
from ..feeds.bars import Bars
from ..feeds.dataset import MANY_STALE, Dataset
from ..feeds.schedule import tradable
from ..signals.kernels.percentiles import percentiles
from ..strategies.market import SLOW_BAR, Market, default_fill, without_opens

CELLS_AT_ONCE = 250_000


@dataclass(frozen=True)
class Targets:
    """A row for each bar from `first` on. The `scored` symbols are those that could be bought at the fill.

    `ranks` is (rows, targets, symbols): twice each return's rank, so that ties stay whole, or 0 for none.
    There is a target for each of `horizons`, and a last one that starts at the deciding close. `returns`
    are over the `tested` horizon, less their mean on that bar, which is `market`.
    """

    first: int
    horizons: Sequence[int]
    tested: int
    scored: np.ndarray
    ranks: np.ndarray
    returns: np.ndarray
    market: np.ndarray


def screen_fill(dataset: Dataset, bars: Bars, first: int) -> str:
    """A run's default, but never an open that repeats the deciding close, with its bid-ask bounce."""
    fill = default_fill(bars, first)
    if fill == "next-open" and ((dataset.stale_opens or 0) >= MANY_STALE or without_opens(bars[first:])):
        return "close" if len(bars) > 1 and np.median(np.diff(bars.stamps)) >= SLOW_BAR else "next-close"
    return fill


def targets_for(bars: Bars, first: int, fill: str, horizons: Sequence[int], tested: int) -> Targets:
    """A symbol without a price at the end of a horizon counts at its last, so that failures stay in."""
    prices = Market(bars, first, len(bars) - 1, fill)
    close, delay = prices.bars.close, prices.delay
    rows, symbols = close.shape
    scored = tradable(prices.bars) & ~np.isnan(_later(prices.quotes, slice(0, rows), delay))
    scored[scored.sum(axis=1) < QUANTILES] = False
    ranks = np.empty((rows, len(horizons) + 1, symbols), np.uint16 if symbols < 2**15 else np.uint32)
    returns, market = np.empty(close.shape, np.float32), np.empty(rows)
    step = max(CELLS_AT_ONCE // symbols, 1)
    for start in range(0, rows, step):
        part = slice(start, min(start + step, rows))
        counts = scored[part].sum(axis=1, keepdims=True)
        entry = np.where(scored[part], _later(prices.quotes, part, delay), np.nan)
        growths = []
        for horizon in horizons:
            quote, mark = (_later(each, part, delay + horizon) for each in (prices.quotes, prices.marks))
            growths.append(np.where(np.isnan(quote), mark, quote) / entry)
        growths.append(_later(prices.marks, part, tested) / np.where(scored[part], close[part], np.nan))
        for number, growth in enumerate(growths):
            ranks[part, number] = np.nan_to_num(np.rint(2 * counts * percentiles(growth) + 1))
        gains = growths[horizons.index(tested)] - 1
        market[part] = row_means(gains)
        returns[part] = gains - market[part, None]
    return Targets(first, horizons, tested, scored, ranks, returns, market)


def _later(prices: np.ndarray, rows: slice, bars: int) -> np.ndarray:
    """The prices so many bars after these rows; NaN beyond the data."""
    known = prices[rows.start + bars : rows.stop + bars]
    return np.pad(known, [(0, rows.stop - rows.start - len(known)), (0, 0)], constant_values=np.nan)
