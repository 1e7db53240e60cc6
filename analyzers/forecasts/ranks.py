"""Rank correlation of forecasts with returns, and returns by forecast quantile.

Arrays are (bars, symbols), NaN where there is no value.
"""

from typing import NamedTuple

import numpy as np

from ...signals.kernels.percentiles import percentiles
from ..significance import NOTHING_TO_SCORE, Undefined

QUANTILES = 5
CELLS_AT_ONCE = 250_000


class RankQuality(NamedTuple):
    """`ic` has a value for each bar in `rows`, and their mean is the rank IC.

    `quantile_returns` starts with the lowest forecasts; it is NaN for a quantile that ties left empty.
    """

    across_symbols: bool
    rows: np.ndarray
    ic: np.ndarray
    quantile_returns: np.ndarray


def rank_scores(places: np.ndarray) -> np.ndarray:
    """`percentiles` with mean 0 and variance 1 in each row; NaN for a row that is all one tie."""
    centred = places - 0.5
    with np.errstate(invalid="ignore"):
        return centred / np.sqrt(row_means(centred**2))[:, None]


def paired(forecasts: np.ndarray, realized: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both arrays, NaN wherever either is."""
    missing = np.isnan(forecasts) | np.isnan(realized)
    return np.where(missing, np.nan, forecasts), np.where(missing, np.nan, realized)


def ranking(forecasts: np.ndarray, realized: np.ndarray, earned: np.ndarray | None = None) -> RankQuality:
    """Ranks across symbols on each bar; with fewer symbols than quantiles, each symbol's bars over time.

    The quantiles' returns come from `earned`, where what is `realized` is not in returns.
    """
    earned = realized if earned is None else earned
    counts = (~np.isnan(forecasts) & ~np.isnan(realized)).sum(axis=1)
    if not counts.any():
        raise Undefined(NOTHING_TO_SCORE)
    across = bool(np.median(counts[counts > 0]) >= QUANTILES)
    if across:
        rows = np.flatnonzero(counts >= QUANTILES)
        chunks = np.array_split(rows, min(len(rows), 1 + forecasts.size // CELLS_AT_ONCE))
        parts = [_ranked(forecasts[chunk], realized[chunk], earned[chunk], axis=1) for chunk in chunks]
        ic = np.concatenate([part[0] for part in parts])
        totals, sizes = np.sum([part[1] for part in parts], axis=0)
    else:
        rows = np.arange(len(forecasts))
        ic, (totals, sizes) = _ranked(forecasts.T, realized.T, earned.T, axis=0)
    known = ~np.isnan(ic)
    if not known.any():
        raise Undefined("the forecasts or the returns are all tied")
    return RankQuality(across, rows[known], ic[known], totals / np.where(sizes > 0, sizes, np.nan))


def _ranked(
    forecasts: np.ndarray, realized: np.ndarray, earned: np.ndarray, axis: int
) -> tuple[np.ndarray, np.ndarray]:
    """Ranks within rows. Gives the mean product of scores along `axis`, and each quantile's sum and count."""
    forecasts, realized = paired(forecasts, realized)
    places = percentiles(forecasts)
    products = rank_scores(places) * rank_scores(percentiles(realized))
    known = ~np.isnan(products)
    quantile = (places[known] * QUANTILES).astype(int)
    tallies = [np.bincount(quantile, weights, QUANTILES) for weights in (earned[known], None)]
    return row_means(products if axis == 1 else products.T), np.array(tallies)


def row_means(values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return values.sum(axis=1, where=known) / known.sum(axis=1)
