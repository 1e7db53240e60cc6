"""The compiled step of the ledger: sizing, fills, costs, interest, settlement and ruin."""

import numpy as np

from ..core.compiled import kernel
from ..feeds.bars import LONGEST_HALT_DAYS

GONE, NO_PRICE, OUTSIDER, TRADABLE = range(4)  # a symbol's standing on a bar

STATUSES = ("filled", "partial", "skipped", "settled", "resumed")
FILLED, PARTIAL, SKIPPED, SETTLED, RESUMED = range(5)  # the last two are entries in the books, not orders
FILL_COLUMNS = ("row", "column", "shares", "price", "commission", "slippage", "status")

BOOK_COLUMNS = (
    "equity", "cash", "gross", "net", "traded", "commission", "slippage", "borrow", "interest", "untraded",
)  # fmt: skip
EQUITY, CASH, GROSS, NET, TRADED, COMMISSION, SLIPPAGE, BORROW, INTEREST, UNTRADED = range(10)

FEE, SLIP, BORROW_RATE, FINANCING_RATE, CASH_RATE, HAIRCUT_SHARE, VOLUME_SHARE, LEVERAGE = range(8)  # `rates`
SYMBOL, WEIGHT, PRICE, VALUE, ROOM = range(5)  # a row of `orders`; ROOM is the money that may be traded
SHARES, SETTLED_ON = 1, 3  # with SYMBOL and PRICE, a row of `claims`: a settled holding that may trade again

DUST = 1e-11  # of equity: a smaller order is rounding error


@kernel(_nrt=False)  # it allocates nothing, and counting references took half of its time
def advance(
    start: int, stop: int, logged: int, waiting: int, delay: int, targets: np.ndarray,
    quotes: np.ndarray, marks: np.ndarray, standing: np.ndarray, days: np.ndarray,
    real_shares: np.ndarray, volume: np.ndarray, rates: np.ndarray,
    shares: np.ndarray, held: np.ndarray, involved: np.ndarray, orders: np.ndarray, claims: np.ndarray,
    book: np.ndarray, history: np.ndarray, fills: np.ndarray,
) -> tuple[int, int, int]:  # fmt: skip
    """Books rows `start` to `stop` - 1. Returns the row of ruin or 0, and the rows used of fills and claims.

    An empty `real_shares`, `volume`, `history` or `fills` turns off whole shares, the volume cap or records.
    """
    columns = len(shares)
    for row in range(start, stop):
        decided, quoted = row - 1, row - 1 + delay
        cash = book[decided, CASH]
        if delay:
            cash += _accrue(book, row, cash, (book[decided, GROSS] - book[decided, NET]) / 2, days, rates)

        active = 0  # without a branch, since which symbols are held or wanted is unpredictable
        for column in range(columns):
            involved[active] = column
            active += (abs(targets[decided, column]) > 0) | (shares[column] != 0)

        invested = left_alone = untraded = 0.0
        count = 0
        for place in range(active):
            column = involved[place]
            weight, owned = targets[decided, column], shares[column]
            price, state = quotes[quoted, column], standing[decided, column]
            value = owned * (marks[decided, column] if np.isnan(price) else price)
            invested += value
            if state == OUTSIDER:
                weight = 0.0
            if np.isnan(weight) or (state <= NO_PRICE and owned != 0):
                left_alone += abs(value)
            elif np.isnan(price) or state <= NO_PRICE:
                left_alone += abs(value)
                missed = abs(weight * book[decided, EQUITY] - value)
                if missed > DUST * book[decided, EQUITY]:
                    untraded += missed
                    if len(fills):
                        logged = _log(fills, logged, quoted, column, 0.0, np.nan, 0.0, 0.0, SKIPPED)
            else:
                orders[count, SYMBOL], orders[count, WEIGHT] = column, weight
                orders[count, PRICE], orders[count, VALUE] = price, value
                room = rates[VOLUME_SHARE] * volume[decided, column] if len(volume) else np.inf
                if len(real_shares):
                    room = np.floor(room * real_shares[quoted, column]) / real_shares[quoted, column]
                orders[count, ROOM] = room * price
                count += 1
        equity = cash + invested
        if count and equity <= 0:
            return row, logged, waiting

        base = _investable(orders, count, equity, rates)
        if left_alone or len(volume):
            base = _within_limit(orders, count, base, equity, left_alone, rates)
        traded = fees = 0.0
        for order in range(count):
            column, price = int(orders[order, SYMBOL]), orders[order, PRICE]
            owned, room = shares[column], orders[order, ROOM] / price
            wanted = orders[order, WEIGHT] * base / price
            if len(real_shares):
                real = real_shares[quoted, column]
                wanted = np.trunc(wanted * real * (1 + 1e-12)) / real
            change = min(max(wanted - owned, -room), room)
            if (wanted != 0) & (abs(wanted - owned) * price <= DUST * equity):
                continue
            paid = price * (1 + np.copysign(rates[SLIP], change))
            fee, slip = abs(change) * paid * rates[FEE], abs(change) * price * rates[SLIP]
            shares[column] += change
            cash -= change * paid + fee
            traded += abs(change) * price
            untraded += abs(wanted - owned - change) * price
            fees += fee
            if len(fills) and wanted != owned:
                status = FILLED if change == wanted - owned else PARTIAL if change else SKIPPED
                logged = _log(fills, logged, quoted, column, change, paid, fee, slip, status)
        book[row, TRADED], book[row, COMMISSION], book[row, SLIPPAGE] = traded, fees, traded * rates[SLIP]
        book[row, UNTRADED] = untraded

        if not delay:  # a position opened at the close is held overnight
            short = 0.0
            for place in range(active):
                short -= min(shares[involved[place]], 0.0) * marks[decided, involved[place]]
            cash += _accrue(book, row, cash, short, days, rates)

        for claim in range(waiting - 1, -1, -1):
            column = int(claims[claim, SYMBOL])
            if standing[row, column] != GONE:
                if _is_same_company(row, column, standing, days):
                    flow, logged = _resume(row, claims[claim], marks, book, shares, fills, logged)
                    cash += flow
                    if not abs(targets[decided, column]) > 0:
                        involved[active] = column
                        active += 1
                waiting -= 1
                for part in range(claims.shape[1]):
                    claims[claim, part] = claims[waiting, part]

        gross = net = 0.0
        for place in range(active):
            column = involved[place]
            value = shares[column] * marks[row, column]
            if standing[row, column] == GONE and value != 0:
                price = marks[row, column] * (1 - rates[HAIRCUT_SHARE] if value > 0 else 1.0)
                if len(fills):
                    logged = _log(fills, logged, row, column, -shares[column], price, 0.0, 0.0, SETTLED)
                claims[waiting, SYMBOL], claims[waiting, SHARES] = column, shares[column]
                claims[waiting, PRICE], claims[waiting, SETTLED_ON] = price, row
                waiting += 1
                cash += shares[column] * price
                shares[column] = value = 0.0
            gross += abs(value)
            net += value
        if cash + net <= DUST * equity:
            return row, logged, waiting
        book[row, EQUITY], book[row, CASH], book[row, GROSS], book[row, NET] = cash + net, cash, gross, net
        if len(history):
            for place in range(active):
                history[row, involved[place]] = shares[involved[place]]

    for column in range(columns):
        held[column] = shares[column] * marks[stop - 1, column] / book[stop - 1, EQUITY]
    return 0, logged, waiting


@kernel(_nrt=False, forceinline=True)
def _investable(orders: np.ndarray, count: int, equity: float, rates: np.ndarray) -> float:
    """What the weights apply to: `equity`, less the costs of getting there.

    Those are piecewise linear in the answer, so Newton's method lands on it exactly.
    """
    low, high, base = 0.0, equity, equity
    for _ in range(60):
        if high <= DUST * abs(equity):
            return 0.0
        costs, slope = _costs(orders, count, base, rates)
        excess = base - equity + costs
        if abs(excess) <= 1e-14 * equity:
            return base
        low, high, base = _newton_step(low, high, base, excess, 1 + slope)
    return low


@kernel(_nrt=False)
def _within_limit(
    orders: np.ndarray, count: int, base: float, equity: float, left_alone: float, rates: np.ndarray
) -> float:
    """`base`, or less if the new positions and what stays or cannot be sold would pass the leverage limit."""
    weights = 0.0
    for order in range(count):
        weights += abs(orders[order, WEIGHT])
    limit = max(rates[LEVERAGE], weights)
    low, high = 0.0, base
    for step in range(60):
        if high <= DUST * abs(equity) or weights == 0:
            return 0.0
        costs, slope = _costs(orders, count, base, rates)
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
def _costs(orders: np.ndarray, count: int, base: float, rates: np.ndarray) -> tuple[float, float]:
    """The commission and slippage of moving to the weights of `base`, and how they grow with it."""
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
    return total, slope


@kernel(_nrt=False, forceinline=True)
def _newton_step(
    low: float, high: float, at: float, excess: float, slope: float
) -> tuple[float, float, float]:
    """The narrowed bracket of a rising function's root, and the next guess, which stays inside it."""
    low, high = (low, at) if excess > 0 else (at, high)
    guess = at - excess / slope
    return low, high, guess if low < guess < high else (low + high) / 2


@kernel(_nrt=False)
def _is_same_company(row: int, column: int, standing: np.ndarray, days: np.ndarray) -> bool:
    """Whether the gap before this price is short enough for a halt."""
    gap = days[row]
    while row > 1 and standing[row - 1, column] <= NO_PRICE:
        row -= 1
        gap += days[row]
    return gap <= LONGEST_HALT_DAYS


@kernel(_nrt=False)
def _resume(
    row: int, claim: np.ndarray, marks: np.ndarray, book: np.ndarray,
    shares: np.ndarray, fills: np.ndarray, logged: int,
) -> tuple[float, int]:  # fmt: skip
    """Undoes a settlement, and returns the flow of cash. If its proceeds may be spent, it is made anew."""
    column, owned = int(claim[SYMBOL]), claim[SHARES]
    if len(fills):
        logged = _log(fills, logged, row, column, owned, claim[PRICE], 0.0, 0.0, RESUMED)
    for since in range(int(claim[SETTLED_ON]) + 1, row + 1):
        if book[since, TRADED]:
            if len(fills):
                logged = _log(fills, logged, row, column, -owned, marks[row, column], 0.0, 0.0, RESUMED)
            return owned * (marks[row, column] - claim[PRICE]), logged
    shares[column] = owned
    return -owned * claim[PRICE], logged


@kernel(_nrt=False, forceinline=True)
def _accrue(
    book: np.ndarray, row: int, cash: float, short: float, days: np.ndarray, rates: np.ndarray
) -> float:
    years = days[row] / 365
    book[row, BORROW] = (short * rates[BORROW_RATE] + max(-cash, 0.0) * rates[FINANCING_RATE]) * years
    book[row, INTEREST] = cash * rates[CASH_RATE] * years
    return book[row, INTEREST] - book[row, BORROW]


@kernel(_nrt=False, forceinline=True)
def _log(
    fills: np.ndarray, at: int, row: int, column: int,
    shares: float, price: float, fee: float, slip: float, status: int,
) -> int:  # fmt: skip
    fills[at, 0], fills[at, 1], fills[at, 2], fills[at, 3] = row, column, shares, price
    fills[at, 4], fills[at, 5], fills[at, 6] = fee, slip, status
    return at + 1
