"""Tests of a mean over overlapping bars that hold far into the tails, and their correction for many tries.

A series is reduced to its mean and its slowest cosine waves. Without an edge these are independent, normal
and of one variance, so the mean over the waves' size has Student's distribution (Lazarus, Lewis, Stock and
Watson, "HAR Inference: Recommendations for Practice"). Nor is the mean's axis then special: any other
direction gives a draw without an edge, in which the formulas are as alike as they really are (Langsrud,
"Rotation Tests").
"""

from typing import NamedTuple

import numpy as np
from scipy.fft import dct
from scipy.special import stdtr, stdtrit

from ..analyzers.significance import MIN_BARS, seeded

HORIZONS_PER_WAVE = 3  # quicker waves would miss part of the variance that overlaps add
MOST_WAVES = 200
DRAWS = 10_000
DRAWS_AT_ONCE = 1000


class MeanTest(NamedTuple):
    mean: float = np.nan
    error: float = np.nan
    t: float = np.nan
    hedged_t: float = np.nan
    freedom: float = np.nan


def wave_count(known: np.ndarray, horizon: int) -> int:
    """0 if the bars that are `known` span too few horizons for a test."""
    rows = np.flatnonzero(known)
    separate = np.count_nonzero(np.diff(rows // horizon, prepend=-1))
    usual = max(0.4 * len(rows) ** (2 / 3), 4)
    return int(min(usual, separate / HORIZONS_PER_WAVE, MOST_WAVES)) if separate >= MIN_BARS else 0


def waves(series: np.ndarray, count: int) -> np.ndarray:
    """Along the last axis: the mean's part, and then `count` waves. A missing value counts as 0."""
    return dct(np.nan_to_num(series), norm="ortho")[..., : count + 1]


def mean_test(series: np.ndarray, horizon: int, market: np.ndarray | None = None) -> MeanTest:
    """Over the bars with a value. `hedged_t` is that of the intercept in a regression on `market`."""
    known = ~np.isnan(series)
    mean = float(series[known].mean()) if known.any() else np.nan
    if not (count := wave_count(known, horizon)):
        return MeanTest(mean)
    found, axis = waves(series[known], count), np.eye(1, count + 1)[0]
    error, hedged = float(np.sqrt(np.mean(found[1:] ** 2) / known.sum())), np.nan
    if market is not None:
        moves = waves(market[known], count)
        hedged = _student(_unit(_without(found, moves)) @ _unit(_without(axis, moves)), count - 1)
    return MeanTest(mean, error, _student(_unit(found)[0], count), hedged, count)


def p_values(t: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """Two-sided, since a formula may as well be traded the other way round."""
    return 2 * stdtr(freedom, -np.abs(t))


def random_directions(count: int, seed: int) -> np.ndarray:
    return seeded(seed).standard_normal((DRAWS, count + 1), np.float32)


def corrected(
    p: np.ndarray, shapes: np.ndarray, directions: np.ndarray, market: np.ndarray | None = None
) -> np.ndarray:
    """Westfall and Young's step-down: the chance that luck alone gives some formula so small a p-value.

    `shapes` has each formula's `waves` over all bars, and `market` the waves that its test took out.
    """
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    shapes, freedom = shapes[order], shapes.shape[1] - 1
    if market is not None:
        shapes, freedom = _without(shapes, market), freedom - 1
        directions = _without(directions, market.astype(np.float32))
    t = stdtrit(freedom, np.maximum(p[order], 1e-30) / 2)
    weakest_first = _unit(shapes[::-1]).T.astype(np.float32)
    cosines, reached = np.sqrt(t**2 / (t**2 + freedom))[::-1], np.zeros(len(order))
    for draws in np.split(_unit(directions), DRAWS // DRAWS_AT_ONCE):
        reached += (np.maximum.accumulate(np.abs(draws @ weakest_first), axis=1) >= cosines).sum(axis=0)
    # These bounds are exact, and take over where the draws are too coarse.
    least, most = p[order], p[order] * np.arange(len(order), 0, -1)
    found = np.full(len(p), np.nan)
    found[order] = np.maximum.accumulate(np.clip((1 + reached[::-1]) / (1 + DRAWS), least, most))
    return found


def _student(cosine: float, freedom: int) -> float:
    """The t statistic of a series that has this cosine with the axis of its mean."""
    return float(cosine * np.sqrt(freedom / max(1 - cosine**2, 1e-12)))


def _unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def _without(vectors: np.ndarray, direction: np.ndarray) -> np.ndarray:
    unit = _unit(direction)
    return vectors - (vectors @ unit)[..., None] * unit
