"""Forecasts that are too good to be true: a plugin that reads the price file, a file dated a bar early.

Everything is a rank correlation, so no rescaling hides a leak, and its sign is ignored. Each bar counts as
one draw, and a match must clear its limit by several standard errors, so honest runs are left alone.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...signals.kernels.percentiles import percentiles
from ..significance import MIN_BARS, NOISE
from .ranks import QUANTILES, rank_scores, row_means

PLAUSIBLE = 0.2  # for one bar's return, over all symbols; good models reach about 0.05
PLAUSIBLE_AT_MOST = 0.5  # for a longer return, or for the best single symbol; bid-ask bounce can near it
PLAUSIBLE_SHARPE = 0.6  # of active returns, per bar: about 10 a year on daily bars
STANDARD_ERRORS = 4
MAX_CELLS = 2_000_000  # of a larger run, only evenly spaced symbols are checked


type Leak = str  # the evidence, as a clause for the verdict


def checked_columns(bars: int, symbols: int) -> slice:
    return slice(None, None, math.ceil(symbols / max(MAX_CELLS // max(bars, 1), 1)))


def longer_returns(following: np.ndarray, span: int) -> np.ndarray:
    """The sums of `span` rows of log returns, from each row on."""
    totals = np.cumsum(np.nan_to_num(np.r_[np.zeros_like(following[:1]), following]), axis=0)
    sums = np.full(following.shape, np.nan)
    sums[:-span] = totals[span:-1] - totals[: -span - 1]
    return np.where(np.isnan(following), np.nan, sums)


def find_leak(forecasts: np.ndarray, realized: dict[int, np.ndarray], symbols: Sequence[str]) -> Leak | None:
    """The first implausible match, if any. `realized[h]` is the return over the next h bars; 1 is needed."""
    return next(_leaks(forecasts, realized, symbols), None)


def implausible_profit(active: np.ndarray) -> Leak | None:
    """Catches what correlations miss: a rule that cheats, or a signal that names only the best symbol."""
    if len(active) < MIN_BARS or active.std() <= NOISE:
        return None
    ratio = float(active.mean() / active.std())
    if abs(ratio) - STANDARD_ERRORS / math.sqrt(len(active)) <= PLAUSIBLE_SHARPE:
        return None
    verb, share = ("beat", np.mean(active > 0)) if ratio > 0 else ("trailed", np.mean(active < 0))
    return f"the positions {verb} their benchmark on {share:.0%} of bars"


def _leaks(forecasts: np.ndarray, realized: dict[int, np.ndarray], symbols: Sequence[str]) -> Iterator[Leak]:
    over_time = _over_time(forecasts)
    next_bar = _over_time(realized[1])
    views = [(over_time, next_bar, _over_time)]
    if len(symbols) >= QUANTILES:
        views.append((_across(forecasts), _across(realized[1]), _across))
    for scores, following, score in views:
        yield from _match("the forecasts", scores * following, "the next bar's returns")
        yield from _match("the forecasts", scores[:-1] * following[1:], "the returns two bars ahead")
        for horizon in sorted(realized.keys() - {1}):
            target = f"the returns of the next {horizon} bars"
            products = scores * score(realized[horizon])
            yield from _match("the forecasts", products, target, PLAUSIBLE_AT_MOST, horizon)

    # A slow average that includes the next bar hardly matches it, but its latest step does.
    steps = _over_time(np.diff(forecasts, axis=0, prepend=np.nan)) * next_bar
    yield from _match("the forecasts' changes", steps, "the next bar's returns")
    for subject, products in (("the forecasts", over_time * next_bar), ("the forecasts' changes", steps)):
        column = int(np.nan_to_num(np.abs(row_means(products.T)) * _long_enough(products)).argmax())
        one = products[:, [column]]
        yield from _match(f"{subject} for {symbols[column]}", one, "its next returns", PLAUSIBLE_AT_MOST)

    # Where the sign differs by symbol or by year, as with fitted slopes, neighbouring bars still agree.
    squared, bars = _mean_and_bars(steps[1:] * steps[:-1])
    if bars >= MIN_BARS and squared - 1.5 * STANDARD_ERRORS / math.sqrt(bars) > PLAUSIBLE**2:
        yield _leak("the forecasts' changes", "the next bar's returns, in varying sign", math.sqrt(squared))


def _match(
    subject: str, products: np.ndarray, target: str, limit: float = PLAUSIBLE, horizon: int = 1
) -> Iterator[Leak]:
    """Yields a leak if the correlation, the mean of `products`, is surely beyond `limit`."""
    correlation, bars = _mean_and_bars(products)
    draws = bars / horizon
    if draws < 5 or draws * products.shape[1] < MIN_BARS:
        return
    fisher = math.atanh(min(abs(correlation), 0.9999))
    if fisher - STANDARD_ERRORS / math.sqrt(draws - 3) > math.atanh(limit):
        yield _leak(subject, target, correlation)


def _leak(subject: str, target: str, correlation: float) -> Leak:
    correlation = max(-1.0, min(correlation, 1.0))
    return f"{subject} have a rank correlation of {correlation:.2f} with {target}"


def _mean_and_bars(products: np.ndarray) -> tuple[float, int]:
    means = row_means(products)
    means = means[~np.isnan(means)]
    return (float(means.mean()) if len(means) else 0.0), len(means)


def _long_enough(products: np.ndarray) -> np.ndarray:
    return (~np.isnan(products)).sum(axis=0) >= MIN_BARS


def _across(values: np.ndarray) -> np.ndarray:
    return rank_scores(percentiles(values))


def _over_time(values: np.ndarray) -> np.ndarray:
    return _across(np.ascontiguousarray(values.T)).T
