"""How well forecasts match what followed: errors, directions, classes and volatility.

Arrays are (bars, symbols), NaN where there is no value. `realized` is the log return that each forecast
was about. P-values are one-sided, and every test counts a bar as one draw however many symbols it has.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..significance import (
    NOTHING_TO_SCORE,
    Significance,
    Undefined,
    bar_totals,
    binomial_tail,
    mean_test,
    normal_test,
    require_bars,
)


class Errors(NamedTuple):
    """Sums of squared residuals, of the forecasts and of forecasting zero, and the share that was saved."""

    squared: float
    squared_zero: float
    r2: float


class Confusion(NamedTuple):
    """`counts[actual, predicted]`, for the classes of log return that `edges` separate."""

    counts: np.ndarray
    edges: tuple[float, ...]

    def accuracy(self) -> float:
        return float(np.trace(self.counts) / self.counts.sum())

    def commonest_share(self) -> float:
        """The accuracy of always naming the class that turned out commonest."""
        return float(self.counts.sum(axis=1).max() / self.counts.sum())

    def class_accuracy(self) -> list[float | None]:
        """The share of each actual class that was named; None for a class that never occurred."""
        return [float(row[i] / row.sum()) if row.any() else None for i, row in enumerate(self.counts)]


def squared_errors(forecasts: np.ndarray, realized: np.ndarray) -> Errors:
    known = _both_known(forecasts, realized)
    actual = realized[known]
    residuals = actual - forecasts[known]
    squared, squared_zero = float(residuals @ residuals), float(actual @ actual)
    if squared_zero == 0:
        raise Undefined("the prices never moved")
    return Errors(squared, squared_zero, 1 - squared / squared_zero)


def diebold_mariano(
    forecasts: np.ndarray, realized: np.ndarray, horizon: int = 1, rival: np.ndarray | float | None = None
) -> Significance:
    """Whether the forecasts have smaller squared errors than `rival`: by default, the best constant."""
    if rival is None:
        rival = realized[_both_known(forecasts, realized)].mean()
    return mean_test(bar_totals((realized - rival) ** 2 - (realized - forecasts) ** 2), horizon)


def hit_rate(forecasts: np.ndarray, realized: np.ndarray) -> float | None:
    """The share of forecasts with the sign of the return that they forecast, zeros left out."""
    agreement = np.sign(forecasts) * np.sign(realized)
    hits, misses = int(np.count_nonzero(agreement > 0)), int(np.count_nonzero(agreement < 0))
    return hits / (hits + misses) if hits + misses else None


def always_up_rate(forecasts: np.ndarray, realized: np.ndarray) -> float:
    """The hit rate of always saying "up", on the forecasts that the hit rate counts."""
    return float(np.mean(realized[_directed(forecasts, realized)] > 0))


def binomial_test(forecasts: np.ndarray, realized: np.ndarray, horizon: int = 1, coin: bool = False) -> float:
    """Whether bars with more hits than always "up", and than always "down", outnumber those with fewer.

    With `coin`, the rival hits half the time, and drift alone can pass. It takes only bars `horizon` apart,
    so that no two share a return.
    """
    directed, rose = _directed(forecasts, realized), realized > 0
    hits = (directed & ((forecasts > 0) == rose)).sum(axis=1)
    ups, counts = (directed & rose).sum(axis=1), directed.sum(axis=1)
    p_values = []
    for rival in [counts / 2] if coin else [ups, counts - ups]:
        margins = (hits - rival)[counts > 0][::horizon]
        p_value = binomial_tail(int((margins > 0).sum()), int((margins != 0).sum()))
        # Many bars won narrowly are no evidence if a few lost widely leave fewer hits in all.
        p_values.append(p_value if hits.sum() > rival.sum() else max(p_value, 0.5))
    return max(p_values)


def pesaran_timmermann(forecasts: np.ndarray, realized: np.ndarray, horizon: int = 1) -> Significance:
    """Whether there are more hits than the shares of "up" in forecasts and returns would give by chance.

    The classic variance holds for independent forecasts. Otherwise it comes from the bars' totals.
    """
    directed = _directed(forecasts, realized)
    said, rose = forecasts[directed] > 0, realized[directed] > 0
    for name, ups in (("forecasts", said), ("returns", rose)):
        if ups.all() or not ups.any():
            raise Undefined(f"the {name} all have the same sign")
    products = (said - said.mean()) * (rose - rose.mean())
    per_bar = directed.sum(axis=1)
    per_bar = per_bar[per_bar > 0]
    if horizon > 1 or per_bar.max() > 1:
        return mean_test(np.add.reduceat(products, np.cumsum(per_bar) - per_bar), horizon)
    require_bars(len(products))
    return normal_test(products.mean() * math.sqrt(len(products) / (said.var() * rose.var())))


def confusion(probabilities: np.ndarray, edges: Sequence[float], realized: np.ndarray) -> Confusion:
    """The likeliest of (bars, symbols, classes) against the actual class. An edge is in the class below."""
    known = _both_known(probabilities.sum(axis=2), realized)
    classes = len(edges) + 1
    cells = np.searchsorted(edges, realized[known]) * classes + probabilities[known].argmax(axis=1)
    return Confusion(np.bincount(cells, minlength=classes**2).reshape(classes, classes), tuple(edges))


def qlike(variance: np.ndarray, realized: np.ndarray) -> np.ndarray:
    """Each variance forecast's loss, in the form that allows a return of zero. Lower is better."""
    variance = np.where(variance > 0, variance, np.nan)
    return np.log(variance) + realized**2 / variance


def _both_known(forecasts: np.ndarray, realized: np.ndarray) -> np.ndarray:
    known = ~np.isnan(forecasts) & ~np.isnan(realized)
    if not known.any():
        raise Undefined(NOTHING_TO_SCORE)
    return known


def _directed(forecasts: np.ndarray, realized: np.ndarray) -> np.ndarray:
    directed = _both_known(forecasts, realized) & (forecasts != 0) & (realized != 0)
    if not directed.any():
        raise Undefined("every forecast or its return is zero")
    return directed
