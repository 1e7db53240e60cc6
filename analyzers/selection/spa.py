"""Hansen's test for superior predictive ability, and the model confidence set. Rows are variants."""

import math
import warnings

import numpy as np
lazy from arch.bootstrap import MCS

from ..returns.sharpe import block_length
from ..significance import NOISE, Undefined, require_bars, seeded
from .chunks import chunks

RESAMPLES = 1000
MOST_STEPS = 5000  # a longer run is resampled in this many stretches of bars
SET_CONFIDENCE = 0.9


def spa_p_value(excess: np.ndarray, rows: np.ndarray, seed: int = 0) -> float:
    """The consistent p-value for "no variant has a higher mean return than its benchmark".

    A resample's mean is its counts of each bar times the returns, so all of them are one matrix product.
    As in Hansen (2005), each variant is studentized by one standard error for all resamples.
    """
    bars = excess.shape[1]
    require_bars(bars)
    steps = min(bars, MOST_STEPS)
    starts = np.arange(steps) * bars // steps
    counts = stationary_counts(steps, block_length(steps), seeded(seed))
    observed, simulated = -np.inf, np.full(RESAMPLES, -np.inf)
    for these in chunks(excess, rows, at_least=RESAMPLES):
        gains = np.add.reduceat(excess[these], starts, axis=1)
        gains = gains[gains.std(axis=1) > NOISE]
        if not len(gains):
            continue
        total = gains.sum(axis=1)
        deviations = counts @ gains.T - total
        error = np.maximum(np.sqrt(np.mean(deviations**2, axis=0)), NOISE)
        statistic = total / error
        # A variant that is clearly worse keeps its mean, so that it does not dilute the test.
        kept = np.where(statistic < -math.sqrt(2 * math.log(math.log(steps))), statistic, 0.0)
        observed = max(observed, statistic.max())
        simulated = np.maximum(simulated, (deviations / error + kept).max(axis=1))
    if observed == -np.inf:
        raise Undefined("no variant differs from its benchmark")
    return float((1 + np.count_nonzero(np.maximum(simulated, 0) >= observed)) / (1 + RESAMPLES))


def stationary_counts(bars: int, mean_block: float, rng: np.random.Generator) -> np.ndarray:
    """(resamples, bars): how often each resample of the stationary bootstrap draws each bar."""
    counts, bar = np.empty((RESAMPLES, bars)), np.arange(bars)
    for row in counts:
        restarts = rng.random(bars) < 1 / mean_block
        restarts[0] = True
        firsts = np.flatnonzero(restarts)
        shifts = rng.integers(bars, size=len(firsts))
        row[:] = np.bincount((bar + shifts[np.cumsum(restarts) - 1]) % bars, minlength=bars)
    return counts


def confidence_set(returns: np.ndarray, seed: int = 0) -> np.ndarray:
    """Whether each of these distinct rows may have the highest Sharpe ratio, at `SET_CONFIDENCE`.

    From Hansen, Lunde and Nason, "The Model Confidence Set". The loss is minus the return per unit of risk.
    """
    require_bars(returns.shape[1])
    if len(returns) < 2:
        return np.ones(len(returns), dtype=bool)
    losses = -(returns / returns.std(axis=1, keepdims=True)).T
    test = MCS(losses, 1 - SET_CONFIDENCE, RESAMPLES, block_length(len(losses)), "max", seed=seeded(seed))
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        try:
            test.compute()
        except RuntimeWarning, RuntimeError:
            raise Undefined("some variants differ only in scale") from None
    return np.isin(np.arange(len(returns)), np.array(test.included))
