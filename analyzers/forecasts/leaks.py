"""Forecasts that are too good to be true: a plugin that reads the price file, a file dated a bar early.

Everything is a rank correlation, so no rescaling hides a leak, and its sign is ignored. Each bar counts as
one draw, and a match must clear its limit by several standard errors, so honest runs are left alone.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from ...feeds.bars import Bars
from ...signals.kernels.percentiles import percentiles
from ..significance import MIN_BARS, NOISE
from .ranks import QUANTILES, rank_scores, row_means
from .slow_leaks import STANDARD_ERRORS, Paths, spans

PLAUSIBLE = 0.2  # for one bar's return, over all symbols; good models reach about 0.05
PLAUSIBLE_ALONE = 0.5  # for the best single symbol; bid-ask bounce can near it
PLAUSIBLE_SHARPE = 0.6  # of active returns, per bar: about 10 a year on daily bars
BEST_SHARPE = 4.0  # a year; no limit is below what this takes
MAX_CELLS = 2_000_000  # of a larger run, only evenly spaced symbols are checked


type Leak = str  # the evidence, as a clause for the verdict


def checked_columns(bars: int, symbols: int) -> slice:
    return slice(None, None, math.ceil(symbols / max(MAX_CELLS // max(bars, 1), 1)))


def find_leak(
    forecasts: np.ndarray, bars: Bars, bars_per_year: float, from_open: bool = False
) -> Leak | None:
    """The first implausible match with the returns of `bars`, if any. `from_open` allows knowing the gap."""
    columns = checked_columns(*bars.close.shape)
    following = np.roll(bars.returns[:, columns], -1, axis=0)
    following[-1] = np.nan
    if from_open and "open" in bars.fields:
        following[:-1] = np.log(bars.close[1:, columns] / bars.open[1:, columns])
    forecasts = forecasts[:, columns]
    quick = _leaks(forecasts, following, bars.symbols[columns], bars_per_year)
    return next(chain(quick, _slow_leaks(forecasts, following, bars.close[:, columns], bars.stamps)), None)


def implausible_profit(active: np.ndarray, bars_per_year: float) -> Leak | None:
    """Catches what correlations miss: a rule that cheats, or a signal that names only the best symbol."""
    if len(active) < MIN_BARS or active.std() <= NOISE:
        return None
    ratio, limit = float(active.mean() / active.std()), max(PLAUSIBLE_SHARPE, _best_per_bar(bars_per_year))
    if abs(ratio) - STANDARD_ERRORS / math.sqrt(len(active)) <= limit:
        return None
    verb, share = ("beat", np.mean(active > 0)) if ratio > 0 else ("trailed", np.mean(active < 0))
    return f"the positions {verb} their benchmark on {share:.0%} of bars"


def _best_per_bar(bets_per_year: float) -> float:
    """A month holds more of an edge than a day does, and one symbol needs more of it than many."""
    return BEST_SHARPE / math.sqrt(bets_per_year)


def _leaks(
    forecasts: np.ndarray, following: np.ndarray, symbols: Sequence[str], year: float
) -> Iterator[Leak]:
    limit = min(max(PLAUSIBLE, _best_per_bar(year * max(len(symbols) / 3, 1))), 0.9)
    alone = min(max(PLAUSIBLE_ALONE, _best_per_bar(year)), 0.9)
    over_time, next_bar, many = _over_time(forecasts), _over_time(following), len(symbols) >= QUANTILES
    for said, came in [(over_time, next_bar), *([(_across(forecasts), _across(following))] if many else [])]:
        yield from _match("the forecasts", said * came, "the next bar's returns", limit)
        yield from _match("the forecasts", said[:-1] * came[1:], "the returns two bars ahead", limit)

    # A slow average that includes a later bar hardly matches it, but its latest step does.
    changes = _over_time(np.diff(forecasts, axis=0, prepend=np.nan))
    steps = changes * next_bar
    yield from _match("the forecasts' changes", steps, "the next bar's returns", limit)
    if lead := _best_lead(changes, next_bar):
        target = f"the returns {lead + 1} bars ahead"
        yield from _match("the forecasts' changes", changes[:-lead] * next_bar[lead:], target, alone)
    for subject, products in (("the forecasts", over_time * next_bar), ("the forecasts' changes", steps)):
        column = int(np.nan_to_num(np.abs(row_means(products.T)) * _long_enough(products)).argmax())
        one = products[:, [column]]
        yield from _match(f"{subject} for {symbols[column]}", one, "its next returns", alone)

    # Where the sign differs by symbol or by year, as with fitted slopes, neighbouring bars still agree.
    squared, bars = _mean_and_bars(steps[1:] * steps[:-1])
    if bars >= MIN_BARS and squared - 1.5 * STANDARD_ERRORS / math.sqrt(bars) > limit**2:
        yield _leak("the forecasts' changes", "the next bar's returns, in varying sign", math.sqrt(squared))


def _slow_leaks(
    forecasts: np.ndarray, following: np.ndarray, close: np.ndarray, stamps: np.ndarray
) -> Iterator[Leak]:
    views = [Paths(following, across) for across in (True, False)[following.shape[1] < QUANTILES :]]
    as_returns = forecasts / close  # in case they are differences of prices
    for span in spans(stamps, np.flatnonzero(~np.isnan(forecasts).all(axis=1))):
        for paths in views:
            if correlation := paths.foreseen(span, forecasts, as_returns):
                yield _leak("the forecasts", f"the return over {span.name}, given past returns", correlation)


def _best_lead(scores: np.ndarray, later: np.ndarray) -> int:
    """By how many bars `scores` best foretell `later`, over all symbols."""
    size = 2 ** (len(scores) * 3 // 2).bit_length()
    first, second = (np.fft.rfft(np.nan_to_num(part.T), size) for part in (scores, later))
    return int(np.abs(np.fft.irfft((first.conj() * second).sum(axis=0))[: len(scores) // 2 + 1]).argmax())


def _match(subject: str, products: np.ndarray, target: str, limit: float) -> Iterator[Leak]:
    """Yields a leak if the correlation, the mean of `products`, is surely beyond `limit`."""
    correlation, bars = _mean_and_bars(products)
    if bars < 5 or bars * products.shape[1] < MIN_BARS:
        return
    fisher = math.atanh(min(abs(correlation), 0.9999))
    if fisher - STANDARD_ERRORS / math.sqrt(bars - 3) > math.atanh(limit):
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
