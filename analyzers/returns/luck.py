"""The luck test: how often do coin flips, taking the same risks, do as well as the strategy did?

Arrays have a row for each bar. Returns are simple returns.
"""

from contextlib import suppress
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..significance import MIN_BARS, NOISE, Undefined, require_bars, seeded

DRAWS = 2000
MAX_FLIPS = 4000  # a longer run is flipped in this many stretches of bars
FLIPS_AT_ONCE = 128  # so that their signs, as floats, stay in the processor's cache
BAND_POINTS = 250


class Band(NamedTuple):
    """The 5th, 50th and 95th percentiles of the growth of 1 without skill, after `bars` bars."""

    bars: np.ndarray
    low: np.ndarray
    median: np.ndarray
    high: np.ndarray


def flipped_sums(active: np.ndarray, seed: int = 0) -> np.ndarray:
    """The sum of `active` in each draw of random signs: (draws,), or (draws, variants) with shared signs."""
    stretches = np.add.reduceat(active, _stretch_starts(len(active)))
    signs = _signs(len(stretches), seed)
    parts = (slice(start, start + FLIPS_AT_ONCE) for start in range(0, len(stretches), FLIPS_AT_ONCE))
    return reduce(np.add, (signs[:, part] @ stretches[part] for part in parts))


def tail_share(draws: np.ndarray, observed: np.ndarray | float) -> np.ndarray:
    """The share of draws at or above what was observed, which counts as one more draw."""
    return (1 + (draws >= observed - NOISE).sum(axis=0)) / (1 + len(draws))


def luck_p_values(active: np.ndarray, seed: int = 0) -> np.ndarray:
    """A p-value for each column of (bars, variants); NaN for one that took too few bets to test."""
    require_bars(len(active))
    p_values = tail_share(flipped_sums(active, seed), active.sum(axis=0))
    return np.where(_bets(active) >= MIN_BARS, p_values, np.nan)


def uneven_luck_p_values(active: np.ndarray, bars: np.ndarray, seed: int = 0) -> np.ndarray:
    """The same for rows of (variants, bars) that lasted `bars` bars each, or NaN bars if they failed."""
    p_values = np.full(len(active), np.nan)
    for rows in np.unique(bars[~np.isnan(bars)]):
        these = active[bars == rows, : int(rows) - 1]
        new = np.r_[True, (these[1:] != these[:-1]).any(axis=1)]  # variants of other costs come in a row
        with suppress(Undefined):
            p_values[bars == rows] = luck_p_values(these[new].T, seed)[np.cumsum(new) - 1]
    return p_values


def luck_p_value(active: np.ndarray, seed: int = 0) -> float:
    """The chance of active returns that sum to this much, were each as likely to have had the other sign."""
    p_value = float(luck_p_values(active, seed))
    if np.isnan(p_value):
        bets = _bets(active)
        raise Undefined(
            f"the positions differ from the benchmark's on only {bets} of the {MIN_BARS} bars needed"
            if bets
            else "the positions never differ from the benchmark's"
        )
    return p_value


def no_skill_band(returns: np.ndarray, active: np.ndarray, seed: int = 0) -> Band:
    """Where `returns` would have led with the sign of their active part drawn at random, costs unchanged."""
    kept, flipped = (np.log(np.maximum(1 + r, NOISE)) for r in (returns, returns - 2 * active))
    starts = _stretch_starts(len(returns))
    shared, at_stake = (np.add.reduceat(part / 2, starts) for part in (kept + flipped, kept - flipped))
    signs = _signs(len(starts), seed)
    edges = np.unique(np.linspace(0, len(starts), BAND_POINTS + 1).astype(int))
    steps = [signs[:, a:b] @ at_stake[a:b] + shared[a:b].sum() for a, b in pairwise(edges)]
    paths = np.sort(np.cumsum([np.zeros(DRAWS), *steps], axis=0), axis=1)
    percentiles = paths[:, [DRAWS // 20, DRAWS // 2, -1 - DRAWS // 20]]
    low, median, high = np.exp(np.minimum(percentiles, np.log(np.finfo(float).max) - 30)).T
    return Band(np.r_[starts, len(returns)][edges], low, median, high)


def _bets(active: np.ndarray) -> np.ndarray:
    return (np.abs(active) > NOISE).sum(axis=0)


def _stretch_starts(bars: int) -> np.ndarray:
    count = min(bars, MAX_FLIPS)
    return np.arange(count) * bars // count


def _signs(count: int, seed: int) -> np.ndarray:
    """(draws, count) of -1 and 1."""
    random_bytes = np.frombuffer(seeded(seed).bytes(count * DRAWS // 8), dtype=np.uint8)
    return (np.unpackbits(random_bytes).view(np.int8) * 2 - 1).reshape(count, DRAWS).T
