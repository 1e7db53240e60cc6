"""One pass over the bars for a batch of formulas. Only a band of their values is ever in memory."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from ..analyzers.forecasts.ranks import QUANTILES, rank_scores
from ..core.compiled import kernel
from ..feeds.bars import Bars
from ..signals.inputs.formulas import Formulas
from ..signals.inputs.formulas.engine import ROWS_PER_LOOKBACK
from ..signals.kernels.percentiles import percentiles
from .targets import Targets

BAND_CELLS = 20_000_000
SERIES_BARS = 2_000_000  # over all formulas of a batch
FEWEST_ROWS = 128
TURNOVER, AUTOCORRELATION = QUANTILES, QUANTILES + 1  # after the quantiles' returns, in `Scores.means`


def batch_size(formulas: Formulas, rows: int, symbols: int) -> int:
    band = min(max(ROWS_PER_LOOKBACK * formulas.lookback, FEWEST_ROWS), rows)
    return max(min(BAND_CELLS // (band * symbols), SERIES_BARS // rows), 1)


class Scores:
    """Each array has the formulas on its first axis, and NaN on a bar where a formula cannot be scored.

    `ic` is (formulas, targets, rows). `gains` is the return on each bar of a portfolio weighted by rank,
    long 1 and short 1. `samples` has the rank scores on the `sampled` rows.
    """

    def __init__(self, formulas: Formulas, targets: Targets, sampled: np.ndarray) -> None:
        self._formulas, self._targets, self._sampled = formulas, targets, sampled
        count, (rows, kinds, symbols) = len(formulas), targets.ranks.shape
        self.ic = np.full((count, kinds, rows), np.nan)
        self.gains = np.full((count, rows), np.nan)
        self.samples = np.full((count, len(sampled), symbols), np.nan, np.float32)
        self._tallies = np.zeros((count, 2, AUTOCORRELATION + 1))
        self._latest = np.full((count, symbols), np.nan)

    @property
    def means(self) -> np.ndarray:
        """Each quantile's return, the turnover and the autocorrelation, averaged over bars."""
        totals, bars = self._tallies[:, 0], self._tallies[:, 1]
        return totals / np.where(bars > 0, bars, np.nan)

    def measure(self, bars: Bars, jobs: int, advance: Callable[[int], None]) -> None:
        (count, rows), first = self.gains.shape, self._targets.first
        band = max(BAND_CELLS // (count * len(bars.symbols)), ROWS_PER_LOOKBACK * self._formulas.lookback, 1)
        with ThreadPoolExecutor(jobs) as threads:
            for start in range(0, rows, band):
                part = slice(start, min(start + band, rows))
                values = self._formulas.grid(bars, first + part.start, first + part.stop, jobs=jobs)
                list(threads.map(partial(self._add, part), range(count), values))
                del values
                advance(count * (part.stop - start))

    def _add(self, part: slice, number: int, values: np.ndarray) -> None:
        targets = self._targets
        np.copyto(values, np.nan, where=~targets.scored[part])
        places = percentiles(values)
        _rank_correlations(places, targets.ranks[part], self.ic[number], part.start)
        _portfolios(places, targets.returns[part], self.gains[number, part], self._tallies[number])
        _changes(places, self._latest[number], self._tallies[number])
        here = (self._sampled >= part.start) & (self._sampled < part.stop)
        self.samples[number, here] = rank_scores(places[self._sampled[here] - part.start])


@kernel(fastmath={"reassoc"})
def _rank_correlations(places: np.ndarray, ranks: np.ndarray, out: np.ndarray, first: int) -> None:
    """Spearman's, over the symbols that have a place. `out` is (targets, rows), filled from `first` on."""
    symbols = places.shape[1]
    centred, kept, below = (
        np.empty(symbols),
        np.empty(symbols, ranks.dtype),
        np.empty(2 * symbols + 2, np.int64),
    )
    for row in range(len(places)):
        count, squares = 0, 0.0
        for s in range(symbols):
            known = not np.isnan(places[row, s])
            centred[s] = places[row, s] - 0.5 if known else 0.0
            count += known
            squares += centred[s] * centred[s]
        if count < QUANTILES or squares == 0:
            continue
        for target in range(ranks.shape[1]):
            theirs, ranked = ranks[row, target], 0
            for s in range(symbols):
                ranked += theirs[s] > 0
            if ranked == 0:
                continue
            if ranked > count:
                _rank_again(theirs, places[row], below, kept)
                theirs = kept
            product = spread = 0.0
            for s in range(symbols):
                distance = np.int32(theirs[s]) - (count + 1.0) if theirs[s] > 0 else 0.0
                product += centred[s] * distance
                spread += distance * distance
            out[target, first + row] = product / np.sqrt(squares * spread)


@kernel(_nrt=False)
def _rank_again(ranks: np.ndarray, places: np.ndarray, below: np.ndarray, out: np.ndarray) -> None:
    """Among the symbols that have a place. Counting does it without another sort."""
    below[:] = 0
    for s in range(len(ranks)):
        below[ranks[s] + 1] += not np.isnan(places[s])
    for rank in range(1, len(below)):
        below[rank] += below[rank - 1]
    for s in range(len(ranks)):
        out[s] = 0 if np.isnan(places[s]) else below[ranks[s]] + below[ranks[s] + 1] + 1


@kernel()
def _portfolios(places: np.ndarray, returns: np.ndarray, gains: np.ndarray, tallies: np.ndarray) -> None:
    totals, sizes = np.empty(QUANTILES), np.empty(QUANTILES)
    for row in range(len(places)):
        totals[:] = sizes[:] = gain = gross = 0.0
        for s in range(places.shape[1]):
            place, earned = places[row, s], returns[row, s]
            if not np.isnan(place + earned):
                totals[np.uint64(place * QUANTILES)] += earned
                sizes[np.uint64(place * QUANTILES)] += 1
                gain += (place - 0.5) * earned
                gross += abs(place - 0.5)
        if sizes.sum() >= QUANTILES and gross > 0:
            gains[row] = 2 * gain / gross
            for quantile in range(QUANTILES):
                if sizes[quantile]:
                    tallies[0, quantile] += totals[quantile] / sizes[quantile]
                    tallies[1, quantile] += 1


@kernel(fastmath={"reassoc"})
def _changes(places: np.ndarray, latest: np.ndarray, tallies: np.ndarray) -> None:
    """Against the bar before, which for the first row is `latest`."""
    for row in range(len(places)):
        now, before = places[row], places[row - 1] if row else latest
        held = new = product = squares_now = squares_before = 0.0
        for s in range(len(now)):
            a, b = now[s], before[s]
            low, high = a * QUANTILES < 1, a * QUANTILES >= QUANTILES - 1
            stayed = (low & (b * QUANTILES < 1)) | (high & (b * QUANTILES >= QUANTILES - 1))
            held += 1.0 if low | high else 0.0
            new += 1.0 if (low | high) & (not stayed) else 0.0
            x, y = (0.0, 0.0) if np.isnan(a) | np.isnan(b) else (a - 0.5, b - 0.5)
            product += x * y
            squares_now += x * x
            squares_before += y * y
        if squares_now * squares_before > 0:
            tallies[0, AUTOCORRELATION] += product / np.sqrt(squares_now * squares_before)
            tallies[1, AUTOCORRELATION] += 1
            if held:
                tallies[0, TURNOVER] += new / held
                tallies[1, TURNOVER] += 1
    latest[:] = places[-1]
