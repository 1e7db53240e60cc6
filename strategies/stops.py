"""When a stop is hit, and at what price. The ledger's step books what these find."""

import numpy as np

from ..core.compiled import kernel

STOPS = ("stop-loss", "take-profit", "trailing-stop")
LOSS, PROFIT, TRAILING = range(3)  # index `STOPS` and `distances`, which are NaN where a stop is off
NONE = -1
ENTRY, BEST, STOPPED = range(3)  # rows of `watch`; STOPPED is the stop that was hit, or NONE
OPEN, HIGH, LOW = range(3)  # the last axis of `ranges`


@kernel(_nrt=False)
def levels(side: float, entry: float, best: float, distances: np.ndarray) -> tuple[float, int, float]:
    """The nearer level against a position and which stop that is, and the level in its favour; or NaN."""
    fixed, trailing = entry * (1 - side * distances[LOSS]), best * (1 - side * distances[TRAILING])
    profit = entry * (1 + side * distances[PROFIT])
    if np.isnan(fixed) or side * trailing > side * fixed:
        return trailing, TRAILING, profit
    return fixed, LOSS, profit


@kernel(_nrt=False)
def hit(
    side: float, entry: float, best: float, distances: np.ndarray, first: float, high: float, low: float
) -> tuple[int, float]:
    """The stop that a bar hits and its price, or NONE. `first` is the bar's first price."""
    loss, kind, profit = levels(side, entry, best, distances)
    worst, highest = (low, high) if side > 0 else (high, low)
    touch = 1e-12 * entry  # 100 * 1.1 is a little above 110
    if side * (first - loss) <= touch:
        return kind, first
    if side * (profit - first) <= touch:
        return PROFIT, first
    if side * (worst - loss) <= touch:
        return kind, loss
    if side * (profit - highest) <= touch:
        return PROFIT, profit
    return NONE, np.nan


@kernel(_nrt=False)
def overrule(weights: np.ndarray, decided: np.ndarray, shares: np.ndarray, watch: np.ndarray) -> None:
    """Copies a decision to `weights`. A stopped position must go first; after that, a weight frees it."""
    for column in range(len(shares)):
        weights[column] = decided[column]
        if watch[STOPPED, column] != NONE:
            if shares[column] != 0:
                weights[column] = 0.0
            elif not np.isnan(decided[column]):
                watch[STOPPED, column] = NONE


@kernel(_nrt=False)
def watch_closes(
    row: int, marks: np.ndarray, ranges: np.ndarray, shares: np.ndarray, watch: np.ndarray,
    distances: np.ndarray,
) -> None:  # fmt: skip
    """Tries the stops at the close, for holdings whose bar has no high and low."""
    for column in range(len(shares)):
        if shares[column] == 0 or watch[STOPPED, column] != NONE:
            continue
        if not len(ranges) or np.isnan(ranges[row, column, HIGH]):
            side, close = np.sign(shares[column]), marks[row, column]
            entry, best = watch[ENTRY, column], watch[BEST, column]
            watch[STOPPED, column] = hit(side, entry, best, distances, close, close, close)[0]
            watch[BEST, column] = side * max(side * best, side * close)
