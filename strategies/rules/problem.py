"""One rebalance as a quadratic program."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.compiled import kernel
from .program import COST, CURVATURE, HIGH, LOW, Program, solve

IMPACT_STEPS = 12  # impact's marginal cost is exact at trades of the largest size, half of it, and so on


@dataclass
class Problem:
    """Maximise, over weights w from `low` to `high`, with trades z = w - held:

        expected @ w - aversion * (|loadings.T @ w|**2 + specific @ w**2)
        - cost * sum(|z|) - impact @ |z|**1.5 - borrow * sum(max(-w, 0)) - financing * max(sum(w) - 1, 0)

    subject to `w @ neutral == exposures`, `sum(|w|) <= leverage` and `sum(|z|) <= turnover`.
    """

    expected: np.ndarray
    loadings: np.ndarray
    specific: np.ndarray
    aversion: float
    held: np.ndarray
    low: np.ndarray
    high: np.ndarray
    neutral: np.ndarray
    exposures: np.ndarray
    leverage: float
    turnover: float | None
    cost: float
    impact: np.ndarray
    borrow: float
    financing: float

    def solve(self) -> np.ndarray | None:
        """The weights, or None if the limits cannot be met or the solver fails."""
        # Units in which trades and curvatures are near 1.
        unit = min(self.leverage / len(self.held), 1.0)
        worth = 2 * self.aversion * float(self.specific.sum()) / len(self.held)
        start = self.held.clip(self.low, self.high)
        variables, columns, limits, owners = _segments(
            start, self.held, self.low, self.high, self.expected / worth,
            self.specific * (2 * self.aversion / worth), self.impact / worth,
            self.loadings * (2 * self.aversion / worth) ** 0.5, self.neutral, self.exposures,
            self.cost / worth, self.borrow / worth, self.financing / worth,
            float(self.leverage), -1.0 if self.turnover is None else self.turnover, unit,
        )  # fmt: skip
        moves = solve(Program(variables, columns, limits, self.loadings.shape[1], self.neutral.shape[1]))
        if moves is None:
            return None
        weights = start + unit * np.bincount(owners, moves, len(start) + 1)[:-1]
        weights[np.abs(weights) < 1e-12] = 0.0
        return weights

    def eased(self) -> Problem | None:
        """Limits that selling a share of every holding can meet, if the turnover limit is in their way."""
        if self.turnover is None:
            return None
        fixed = self.low == self.high
        share = 1 - 0.999 * self.turnover / max(np.abs(self.held[~fixed]).sum(), self.turnover)
        reached = np.where(fixed, self.held, share * self.held)
        return replace(
            self,
            low=np.minimum(self.low, reached),
            high=np.maximum(self.high, reached),
            exposures=reached @ self.neutral,
            leverage=max(self.leverage, np.abs(reached).sum()),
        )

    def without_dust(self, weights: np.ndarray, smallest: float) -> np.ndarray:
        """The best weights whose trades are those of `weights` that are big enough, close, or are forced.

        If the limits need the small trades, they stay.
        """
        trades = weights - self.held
        small = (np.abs(trades) < smallest) & (trades != 0) & (weights != 0)
        if not small.any():
            return weights
        forced = (self.held < self.low) | (self.held > self.high)
        stays = (trades == 0) | (weights == 0) | (small & ~forced)
        rest = np.where(weights == 0, 0.0, self.held)
        low = np.where(trades > 0, (self.held + smallest).clip(self.low, self.high), self.low)
        high = np.where(trades < 0, (self.held - smallest).clip(self.low, self.high), self.high)
        if stays.all():
            return rest
        found = replace(self, low=np.where(stays, rest, low), high=np.where(stays, rest, high)).solve()
        return weights if found is None else found


@kernel()
def _segments(
    start: np.ndarray, held: np.ndarray, low: np.ndarray, high: np.ndarray, expected: np.ndarray,
    curvature: np.ndarray, impact: np.ndarray, loadings: np.ndarray, neutral: np.ndarray,
    exposures: np.ndarray, cost: float, borrow: float, financing: float, leverage: float, turnover: float,
    unit: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """Cuts each weight's way up and down from `start` into segments with no kink. Each is one variable.

    Costs are convex, so a segment is used only once those before it are full. A loan is the last variable.
    Returns a `Program`'s arrays, in `unit`s of weight, and the symbol of each variable.
    """
    symbols, factors = loadings.shape
    gross_at = factors + neutral.shape[1]
    size = gross_at + 1 + (turnover >= 0) + (financing > 0)
    most = 1
    for at in range(symbols):
        most += 3 + 2 * IMPACT_STEPS * (impact[at] > 0)
    found, columns, limits = np.empty((4, most)), np.empty((most, size)), np.zeros(size)
    owners, count = np.empty(most, dtype=np.int64), 0
    for at in range(symbols):
        for row in range(gross_at):
            limits[row] -= start[at] * (loadings[at, row] if row < factors else neutral[at, row - factors])
        limits[gross_at] -= abs(start[at])
        if turnover >= 0:
            limits[gross_at + 1] -= abs(start[at] - held[at])
        if financing > 0:
            limits[size - 1] -= start[at]
        for way in (1.0, -1.0):
            near, end = start[at], high[at] if way > 0 else low[at]
            reach = abs(end - held[at]) / (1 << IMPACT_STEPS) * 2 if impact[at] > 0 else np.inf
            while way * (end - near) > 1e-12:
                while reach <= abs(near - held[at]) + 1e-12:
                    reach *= 2
                far = way * min(way * end, way * held[at] + reach)
                far = 0.0 if near * far < 0 else far
                side = np.sign(near + far)
                push = 1.5 * impact[at] * np.sqrt(abs(near - held[at]))
                steeper = (1.5 * impact[at] * np.sqrt(abs(far - held[at])) - push) / abs(far - near)
                marginal = curvature[at] * near - expected[at] + way * (cost + push) - borrow * (side < 0)
                found[CURVATURE, count], found[COST, count] = curvature[at] + steeper, marginal / unit
                found[LOW, count], found[HIGH, count] = min(far - near, 0) / unit, max(far - near, 0) / unit
                for row in range(gross_at):
                    columns[count, row] = loadings[at, row] if row < factors else neutral[at, row - factors]
                columns[count, gross_at] = side
                if turnover >= 0:
                    columns[count, gross_at + 1] = way
                if financing > 0:
                    columns[count, size - 1] = 1.0
                owners[count], near = at, far
                count += 1
    limits[gross_at] += leverage
    if turnover >= 0:
        limits[gross_at + 1] += turnover
    if financing > 0:
        limits[size - 1] += 1
        found[CURVATURE, count], found[COST, count] = 1e-6, financing / unit
        found[LOW, count], found[HIGH, count] = 0.0, leverage / unit
        for row in range(size):
            columns[count, row] = -1.0 if row == size - 1 else 0.0
        owners[count] = symbols
        count += 1
    for row in range(size):
        limits[row] = (limits[row] + (exposures[row - factors] if factors <= row < gross_at else 0.0)) / unit
    return found[:, :count].copy(), columns[:count], limits, owners[:count]
