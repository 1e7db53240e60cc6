"""The risk model: recent volatilities, and correlations from a few statistical factors."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ...core.compiled import kernel
from ...feeds.bars import Bars

VOLATILITY_BARS = 63
FEWEST_RETURNS = 10
CORRELATION_BARS = 252
REFRESH_BARS = 21
FACTORS = 10
WILDEST = 4.0  # standard deviations; one jump must not become a factor
LEAST_SPECIFIC = 0.005  # of a symbol's variance
PRIOR_RETURNS = 40  # a new listing's loadings are the mean ones, until it has about this many returns


@dataclass(frozen=True)
class Risk:
    """One bar's risk. The covariance is `loadings @ loadings.T + np.diag(specific)`.

    `measured` is false for a symbol with under 10 returns, or constant ones. It gets the median `volatility`.
    """

    volatility: np.ndarray
    loadings: np.ndarray
    specific: np.ndarray
    measured: np.ndarray
    _recent: np.ndarray = field(repr=False)

    def covariance(self) -> np.ndarray:
        return self.loadings @ self.loadings.T + np.diag(self.specific)

    def volatility_of(self, weights: np.ndarray) -> float:
        """The standard deviation of one bar's return on these weights.

        It is the factors' figure, or more if these weights moved more over the recent bars. What a signal
        picks has something in common that a few factors miss, above all once those are hedged.
        """
        at = np.flatnonzero(np.abs(weights) > 0)
        exposures = weights[at] @ self.loadings[at]
        by_factors = exposures @ exposures + self.specific[at] @ weights[at] ** 2
        return max(by_factors, _replayed(self._recent, at, weights[at] * self.volatility[at])) ** 0.5

    def betas(self, market: np.ndarray) -> np.ndarray:
        """Each symbol's beta to the portfolio with the weights `market`."""
        at = np.flatnonzero(market)
        shared = (self.loadings * (market[at] @ self.loadings[at])).sum(axis=1) + self.specific * market
        return shared / (shared[at] @ market[at])


class RiskModel:
    """The `Risk` on any bar from `first` on. It follows from the bars up to that one, and from `first`."""

    def __init__(self, bars: Bars, first: int) -> None:
        self.bars, self.first = bars, first
        self._fits: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fits": {}}

    def at(self, bar: int, forecast_vol: np.ndarray | None = None) -> Risk:
        """A signal's `forecast_vol` takes the place of the recent volatility, where it gives one."""
        fitted = bar - (bar - self.first) % REFRESH_BARS
        fitted = bar if fitted < VOLATILITY_BARS else fitted  # a short history changes too fast to wait
        if fitted not in self._fits:
            with _threads().limit(limits=1):  # sums that are split over threads round differently
                loadings = factor_loadings(self.bars.returns[: fitted + 1][-CORRELATION_BARS:])
            self._fits[fitted] = loadings, 1 - (loadings**2).sum(axis=1)
        loadings, specific = self._fits[fitted]
        recent = self.bars.returns[: bar + 1][-VOLATILITY_BARS:]
        vol = _volatility(recent)
        if forecast_vol is not None:
            vol = np.where(np.isnan(forecast_vol), vol, forecast_vol)
        measured = vol > 1e-12
        if not measured.all():
            vol[~measured] = np.median(vol[measured]) if measured.any() else 0.0
        return Risk(vol, loadings * vol[:, None], specific * vol * vol, measured, recent)


def factor_loadings(returns: np.ndarray) -> np.ndarray:
    """(symbols, factors) whose products are the correlations: probabilistic PCA of standardised returns.

    Symbols with returns on at least half as many bars as the fullest set the factors. All load on them by
    their correlation over their own bars, so a gap or a late listing does not pass for independence.
    """
    spread = _volatility(returns)
    usable = np.flatnonzero(spread > 1e-12)
    if len(usable) < 2:
        return np.zeros((returns.shape[1], 0))
    known = ~np.isnan(own := returns[:, usable])
    counts = known.sum(axis=0)
    scores = np.nan_to_num(((own - np.nanmean(own, axis=0)) / spread[usable]).clip(-WILDEST, WILDEST))
    scores /= np.sqrt((scores**2).sum(axis=0))
    core = scores[:, 2 * counts >= counts.max()]
    wide = core.shape[1] > len(core)
    variances, vectors = np.linalg.eigh(core @ core.T if wide else core.T @ core)
    count = max(min(FACTORS, core.shape[1] - 1, (variances > 1e-9).sum()), 1)
    variances, vectors = variances[::-1][:count], vectors[:, ::-1][:, :count]
    factors = vectors if wide else core @ vectors / np.sqrt(variances)
    noise = (core.shape[1] - variances.sum()) / max(core.shape[1] - count, 1)
    fitted = scores.T @ factors / np.sqrt(np.maximum(known.T @ factors**2, 1e-12))
    fitted *= np.sqrt(np.maximum(1 - noise / variances, 0))
    usual = fitted[2 * counts >= counts.max()].mean(axis=0)
    trust = counts / (counts + PRIOR_RETURNS * (1 - counts / counts.max()))
    loadings = np.tile(usual, (returns.shape[1], 1))
    loadings[usable] += trust[:, None] * (fitted - usual)
    return loadings / np.sqrt(np.maximum((loadings**2).sum(axis=1, keepdims=True) / (1 - LEAST_SPECIFIC), 1))


@cache
def _threads() -> ThreadpoolController:
    return ThreadpoolController()


@kernel()
def _replayed(returns: np.ndarray, columns: np.ndarray, risks: np.ndarray) -> float:
    """The variance of positions with these `risks`, by the sample correlations of their `columns`."""
    moves, deviations, variance = np.zeros(len(returns)), np.empty(len(returns)), 0.0
    for place in range(len(columns)):
        total = count = squares = 0.0
        for row in range(len(returns)):
            deviations[row] = returns[row, columns[place]]
            if not np.isnan(deviations[row]):
                total, count = total + deviations[row], count + 1
        for row in range(len(returns)):
            deviations[row] = 0.0 if np.isnan(deviations[row]) else deviations[row] - total / count
            squares += deviations[row] * deviations[row]
        scale = risks[place] / np.sqrt(squares) if squares > 0 else 0.0
        for row in range(len(returns)):
            moves[row] += scale * deviations[row]
    for row in range(len(returns)):
        variance += moves[row] * moves[row]
    return variance


@kernel()
def _volatility(returns: np.ndarray) -> np.ndarray:
    """Each column's standard deviation; 0 with too few returns."""
    rows, columns = returns.shape
    counts, means, squares = np.zeros(columns), np.zeros(columns), np.zeros(columns)
    for row in range(rows):
        for column in range(columns):
            known = not np.isnan(returns[row, column])
            counts[column] += known
            means[column] += returns[row, column] if known else 0.0
    for column in range(columns):
        means[column] /= counts[column]
    for row in range(rows):
        for column in range(columns):
            deviation = returns[row, column] - means[column]
            squares[column] += 0.0 if np.isnan(deviation) else deviation * deviation
    for column in range(columns):
        enough = counts[column] >= FEWEST_RETURNS
        squares[column] = np.sqrt(squares[column] / (counts[column] - 1)) if enough else 0.0
    return squares
