"""How much a basket of orders can invest, after its own costs and within the leverage limit."""

import numpy as np

from ..core.compiled import kernel

FEE, SLIP, BORROW_RATE, FINANCING_RATE, CASH_RATE, HAIRCUT_SHARE, VOLUME_SHARE, LEVERAGE = range(8)  # `rates`
IMPACT_SCALE, MIN_TRADE, OPEN_FILLS, STOPS_AT_CLOSE = range(8, 12)
# A row of `orders`. ROOM is the money that may be traded, and PUSH the impact of an order of 1.
SYMBOL, WEIGHT, PRICE, VALUE, ROOM, PUSH = range(6)

DUST = 1e-11  # of equity: a smaller order is rounding error


@kernel(_nrt=False, forceinline=True)
def investable(orders: np.ndarray, count: int, equity: float, rates: np.ndarray, extras: object) -> float:
    """What the weights apply to: `equity`, less the costs of getting there.

    Without impact those are piecewise linear in the answer, so Newton's method lands on it exactly.
    """
    low, high, base = 0.0, equity, equity
    for _ in range(60):
        if high <= DUST * abs(equity):
            return 0.0
        costs, slope = _costs(orders, count, base, rates, extras)
        excess = base - equity + costs
        if abs(excess) <= 1e-14 * equity:
            return base
        low, high, base = _newton_step(low, high, base, excess, 1 + slope)
    return low


@kernel(_nrt=False)
def within_limit(
    orders: np.ndarray, count: int, base: float, equity: float, left_alone: float, rates: np.ndarray,
    extras: object,
) -> float:  # fmt: skip
    """`base`, or less if the new positions and what stays or cannot be sold would pass the leverage limit."""
    weights = 0.0
    for order in range(count):
        weights += abs(orders[order, WEIGHT])
    limit = max(rates[LEVERAGE], weights)
    low, high = 0.0, base
    for step in range(60):
        if high <= DUST * abs(equity) or weights == 0:
            return 0.0
        costs, slope = _costs(orders, count, base, rates, extras)
        excess, slope = left_alone - limit * (equity - costs), limit * slope
        for order in range(count):
            weight, value, room = orders[order, WEIGHT], orders[order, VALUE], orders[order, ROOM]
            change = weight * base - value
            reached = abs(value + min(max(change, -room), room))
            excess += reached
            slope += abs(weight) * (abs(change) <= room)
        if excess <= 1e-14 * equity and (step == 0 or excess >= -1e-14 * equity):
            return base
        low, high, base = _newton_step(low, high, base, excess, slope)
    return low


@kernel(_nrt=False, forceinline=True)
def _costs(
    orders: np.ndarray, count: int, base: float, rates: np.ndarray, extras: object
) -> tuple[float, float]:
    """The commission, slippage and impact of moving to the weights of `base`, and how they grow with it."""
    cost, cross = rates[SLIP] + rates[FEE], rates[SLIP] * rates[FEE]  # the fee is on the slipped price
    total = slope = 0.0
    for order in range(count):
        weight, room = orders[order, WEIGHT], orders[order, ROOM]
        change = weight * base - orders[order, VALUE]
        rate = np.copysign(cost, change) + cross
        if abs(change) <= room:
            total += change * rate
            slope += weight * rate
        else:
            total += room * abs(rate)
        if extras is not None:
            size = min(abs(change), room)
            share = orders[order, PUSH] * np.sqrt(size)
            total += size * share
            slope += weight * np.copysign(1.5 * share, change) * (size < room)
    return total, slope


@kernel(_nrt=False, forceinline=True)
def _newton_step(
    low: float, high: float, at: float, excess: float, slope: float
) -> tuple[float, float, float]:
    """The narrowed bracket of a rising function's root, and the next guess, which stays inside it."""
    low, high = (low, at) if excess > 0 else (at, high)
    guess = at - excess / slope
    return low, high, guess if low < guess < high else (low + high) / 2
