"""The probability of backtest overfitting, by combinatorially symmetric cross-validation.

From Bailey, Borwein, López de Prado and Zhu, "The Probability of Backtest Overfitting".
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..significance import NOISE, Undefined, require_bars
from .chunks import CHUNK_CELLS, chunks

GROUPS = 16


class Overfitting(NamedTuple):
    """`ranks` has the out-of-sample rank, from 0 to 1, of the in-sample best in each split."""

    probability: float
    ranks: np.ndarray


def backtest_overfitting(returns: np.ndarray, rows: np.ndarray, groups: int = GROUPS) -> Overfitting:
    """How often the best of these rows on half of the groups of bars is in the worse half on the rest."""
    bars = returns.shape[1]
    require_bars(bars, 2)
    if len(rows) < 2:
        raise Undefined("it needs two variants that differ")
    starts = np.arange(groups) * bars // groups
    pieces = (returns[these] for these in chunks(returns, rows))
    totals = [[np.add.reduceat(x, starts, axis=1) for x in (piece, piece**2)] for piece in pieces]
    sums, squares = (np.ascontiguousarray(np.concatenate(parts).T) for parts in zip(*totals))
    # The halves that hold group 0; their complements are all the other halves.
    members = np.array([(0, *others) for others in combinations(range(1, groups), groups // 2 - 1)])
    halves = np.eye(groups)[members].sum(axis=1)
    ranks, size = [], max(1, CHUNK_CELLS // 8 // len(rows))
    for start in range(0, len(halves), size):
        half = halves[start : start + size]
        # The mean over the root mean square puts variants in the order of their Sharpe ratios.
        one, other = ((side @ sums) / np.sqrt(side @ squares + NOISE**2) for side in (half, 1 - half))
        ranks += [_rank_of_best(one, other), _rank_of_best(other, one)]
    found = np.concatenate(ranks)
    return Overfitting(float(np.mean(found < 0.5) + np.mean(found == 0.5) / 2), found)


def _rank_of_best(chosen_on: np.ndarray, judged_on: np.ndarray) -> np.ndarray:
    score = np.take_along_axis(judged_on, chosen_on.argmax(axis=1)[:, None], axis=1)
    below, tied = (np.count_nonzero(found, axis=1) for found in (judged_on < score, judged_on == score))
    return (below + (tied + 1) / 2) / (judged_on.shape[1] + 1)
