"""The compiled step of the ledger: fills, costs, stops, interest, settlement and ruin."""

import numpy as np

from ..core.compiled import kernel
from ..feeds.bars import LONGEST_HALT_DAYS
from .funding import (
    BORROW_RATE,
    CASH_RATE,
    DUST,
    FEE,
    FINANCING_RATE,
    HAIRCUT_SHARE,
    IMPACT_SCALE,
    MIN_TRADE,
    OPEN_FILLS,
    PRICE,
    PUSH,
    ROOM,
    SLIP,
    STOPS_AT_CLOSE,
    SYMBOL,
    VALUE,
    VOLUME_SHARE,
    WEIGHT,
    investable,
    within_limit,
)  # fmt: skip
from .stops import BEST, ENTRY, HIGH, LOW, NONE, OPEN, STOPPED, STOPS, hit, overrule, watch_closes

GONE, NO_PRICE, OUTSIDER, TRADABLE = range(4)  # a symbol's standing on a bar

# A stop is an order that a close set off, or a fill inside a bar. Codes from SETTLED on are not orders.
STATUSES = ("filled", "partial", "skipped", *STOPS, "settled", "resumed", *STOPS)
FILLED, PARTIAL, SKIPPED, STOP_ORDER, SETTLED, RESUMED, STOP_INSIDE = 0, 1, 2, 3, 6, 7, 8
FILL_COLUMNS = ("row", "column", "shares", "price", "commission", "slippage", "impact", "status")

BOOK_COLUMNS = (
    "equity", "cash", "gross", "net", "traded", "commission", "slippage", "impact", "borrow", "interest",
    "untraded", "stopped",
)  # fmt: skip
EQUITY, CASH, GROSS, NET, TRADED, COMMISSION, SLIPPAGE, IMPACT, BORROW, INTEREST = range(10)
UNTRADED, STOPPED_VALUE = 10, 11

SHARES, SPENT = 1, 3  # with SYMBOL and PRICE, a row of `claims`: a settled holding that may trade again


@kernel(_nrt=False)  # it allocates nothing, and counting references took half of its time
def advance(
    start: int, stop: int, logged: int, waiting: int, delay: int, targets: np.ndarray,
    quotes: np.ndarray, marks: np.ndarray, standing: np.ndarray, days: np.ndarray,
    real_shares: np.ndarray, volume: np.ndarray, rates: np.ndarray,
    shares: np.ndarray, held: np.ndarray, involved: np.ndarray, orders: np.ndarray, claims: np.ndarray,
    watch: np.ndarray, book: np.ndarray, history: np.ndarray, fills: np.ndarray,
    extras: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray] | None,
) -> tuple[int, int, int]:  # fmt: skip
    """Books rows `start` to `stop` - 1. Returns the row of ruin or 0, and the rows used of fills and claims.

    An empty `real_shares`, `volume`, `history` or `fills` turns off whole shares, the volume cap or records.
    `extras` are the impact rates, the stops' distances, the bars' ranges and a spare row; an empty one is
    off. Given None, Numba compiles this without impact, stops and the smallest trade.
    """
    columns = len(shares)
    for row in range(start, stop):
        decided, quoted = row - 1, row - 1 + delay
        cash = book[decided, CASH]
        if delay:
            cash += _accrue(book, row, cash, (book[decided, GROSS] - book[decided, NET]) / 2, days, rates)

        weights = targets[decided]
        if extras is not None and len(extras[1]):
            overrule(extras[3], weights, shares, watch)
            weights = extras[3]
            if delay:  # what the bar does before the orders fill
                flow, logged = _stop_inside(
                    row, rates[OPEN_FILLS] > 0, logged, marks, real_shares, volume, rates, shares, watch,
                    book, fills, extras,
                )  # fmt: skip
                cash += flow

        active = 0  # without a branch, since which symbols are held or wanted is unpredictable
        for column in range(columns):
            involved[active] = column
            active += (abs(weights[column]) > 0) | (shares[column] != 0)

        invested = left_alone = untraded = 0.0
        count = 0
        for place in range(active):
            column = involved[place]
            weight, owned = weights[column], shares[column]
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
                        logged = _log(fills, logged, quoted, column, 0.0, np.nan, SKIPPED)
            else:
                orders[count, SYMBOL], orders[count, WEIGHT] = column, weight
                orders[count, PRICE], orders[count, VALUE] = price, value
                orders[count, ROOM] = _room(decided, quoted, column, real_shares, volume, rates) * price
                if extras is not None:
                    orders[count, PUSH] = _push(decided, column, extras[0], rates)
                count += 1
        equity = cash + invested
        if count and equity <= 0:
            return row, logged, waiting

        while True:
            base = investable(orders, count, equity, rates, extras)
            if left_alone or len(volume):
                base = within_limit(orders, count, base, equity, left_alone, rates, extras)
            before = count
            if extras is not None and rates[MIN_TRADE]:
                count, kept = _drop_small(orders, count, base, equity, quoted, real_shares, rates)
                left_alone += kept
            if count == before:
                break
        traded = fees = 0.0
        for order in range(count):
            column, price = int(orders[order, SYMBOL]), orders[order, PRICE]
            owned, room = shares[column], orders[order, ROOM] / price
            wanted = _in_shares(orders[order, WEIGHT] * base, price, quoted, column, real_shares)
            change = min(max(wanted - owned, -room), room)
            if (wanted != 0) & (abs(wanted - owned) * price <= DUST * equity):
                continue
            paid = price * (1 + np.copysign(rates[SLIP], change))
            fee, slip = abs(change) * paid * rates[FEE], abs(change) * price * rates[SLIP]
            impact = 0.0
            if extras is not None:
                impact = orders[order, PUSH] * abs(change) * price * np.sqrt(abs(change) * price)
                book[row, IMPACT] += impact
                cash -= impact
            shares[column] += change
            if owned * shares[column] <= 0:
                watch[ENTRY, column] = watch[BEST, column] = price
            cash -= change * paid + fee
            traded += abs(change) * price
            untraded += abs(wanted - owned - change) * price
            fees += fee
            if len(fills) and wanted != owned:
                status = FILLED if change == wanted - owned else PARTIAL if change else SKIPPED
                if extras is not None and change and watch[STOPPED, column] != NONE:
                    status = STOP_ORDER + int(watch[STOPPED, column])
                logged = _log(fills, logged, quoted, column, change, paid, status, fee, slip, impact)
        _book_trade(book, row, traded, fees, rates)
        book[row, UNTRADED] += untraded

        if not delay:  # a position opened at the close is held overnight
            short = 0.0
            for place in range(active):
                short -= min(shares[involved[place]], 0.0) * marks[decided, involved[place]]
            cash += _accrue(book, row, cash, short, days, rates)

        if extras is not None and len(extras[1]):
            if rates[OPEN_FILLS] or not delay:
                flow, logged = _stop_inside(
                    row, False, logged, marks, real_shares, volume, rates, shares, watch, book, fills, extras
                )
                cash += flow
            watch_closes(row, marks, extras[2], shares, watch, extras[1])

        for claim in range(waiting - 1, -1, -1):
            column = int(claims[claim, SYMBOL])
            claims[claim, SPENT] = claims[claim, SPENT] > 0 or book[row, TRADED] > 0
            if standing[row, column] != GONE:
                if _is_same_company(row, column, standing, days):
                    flow, logged = _resume(row, claims[claim], marks, shares, fills, logged)
                    cash += flow
                    if not abs(weights[column]) > 0:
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
                    logged = _log(fills, logged, row, column, -shares[column], price, SETTLED)
                claims[waiting, SYMBOL], claims[waiting, SHARES] = column, shares[column]
                claims[waiting, PRICE], claims[waiting, SPENT] = price, 0.0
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


@kernel(_nrt=False)
def _stop_inside(
    row: int, only_open: bool, logged: int, marks: np.ndarray, real_shares: np.ndarray, volume: np.ndarray,
    rates: np.ndarray, shares: np.ndarray, watch: np.ndarray, book: np.ndarray, fills: np.ndarray,
    extras: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
) -> tuple[float, int]:  # fmt: skip
    """Fills the stops that this bar hits, cancels their symbols' orders, and returns the flow of cash."""
    pushes, distances, ranges, weights = extras
    flow = 0.0
    for column in range(len(shares) if len(ranges) else 0):
        if shares[column] == 0 or watch[STOPPED, column] != NONE or np.isnan(ranges[row, column, HIGH]):
            continue
        side, first = np.sign(shares[column]), ranges[row, column, OPEN]
        high, low = (first, first) if only_open else (ranges[row, column, HIGH], ranges[row, column, LOW])
        kind, price = hit(side, watch[ENTRY, column], watch[BEST, column], distances, first, high, low)
        if kind == NONE:
            if not only_open:
                best = watch[BEST, column]
                watch[BEST, column] = max(best, high) if side > 0 else min(best, low)
            continue
        unknown_gap = np.isnan(first) and not low <= price <= high
        if unknown_gap or (rates[STOPS_AT_CLOSE] and not only_open):
            price = marks[row, column]
        change = -side * min(abs(shares[column]), _room(row - 1, row, column, real_shares, volume, rates))
        value, paid = abs(change) * price, price * (1 - side * rates[SLIP])
        fee, impact = (
            abs(change) * paid * rates[FEE],
            _push(row - 1, column, pushes, rates) * value * np.sqrt(value),
        )
        shares[column] += change
        watch[STOPPED, column], weights[column] = kind, np.nan
        flow -= change * paid + fee + impact
        _book_trade(book, row, value, fee, rates)
        book[row, IMPACT] += impact
        book[row, UNTRADED] += abs(shares[column]) * price
        book[row, STOPPED_VALUE] -= 0.0 if only_open else change * price
        if len(fills) and change:
            status = STOP_INSIDE + kind
            logged = _log(fills, logged, row, column, change, paid, status, fee, value * rates[SLIP], impact)
    return flow, logged


@kernel(_nrt=False, forceinline=True)
def _room(
    decided: int, quoted: int, column: int, real_shares: np.ndarray, volume: np.ndarray, rates: np.ndarray
) -> float:
    """The most shares that an order may trade."""
    room = rates[VOLUME_SHARE] * volume[decided, column] if len(volume) else np.inf
    if len(real_shares):
        room = np.floor(room * real_shares[quoted, column]) / real_shares[quoted, column]
    return room


@kernel(_nrt=False, forceinline=True)
def _push(decided: int, column: int, pushes: np.ndarray, rates: np.ndarray) -> float:
    return rates[IMPACT_SCALE] * pushes[decided, column] if len(pushes) else 0.0


@kernel(_nrt=False, forceinline=True)
def _in_shares(money: float, price: float, quoted: int, column: int, real_shares: np.ndarray) -> float:
    if not len(real_shares):
        return money / price
    real = real_shares[quoted, column]
    return np.trunc(money / price * real * (1 + 1e-12)) / real


@kernel(_nrt=False, forceinline=True)
def _book_trade(book: np.ndarray, row: int, value: float, fee: float, rates: np.ndarray) -> None:
    book[row, TRADED] += value
    book[row, COMMISSION] += fee
    book[row, SLIPPAGE] += value * rates[SLIP]


@kernel(_nrt=False)
def _drop_small(
    orders: np.ndarray, count: int, base: float, equity: float, quoted: int, real_shares: np.ndarray,
    rates: np.ndarray,
) -> tuple[int, float]:  # fmt: skip
    """Removes small orders that close no position. Returns how many are left, and the value that stays."""
    smallest = rates[MIN_TRADE] * (equity if rates[MIN_TRADE] < 1 else 1.0)
    left, stays = 0, 0.0
    for order in range(count):
        weight, price, value = orders[order, WEIGHT], orders[order, PRICE], orders[order, VALUE]
        wanted = _in_shares(weight * base, price, quoted, int(orders[order, SYMBOL]), real_shares)
        if weight != 0 and abs(wanted * price - value) < smallest:
            stays += abs(value)
            continue
        for part in range(orders.shape[1]):
            orders[left, part] = orders[order, part]
        left += 1
    return left, stays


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
    row: int, claim: np.ndarray, marks: np.ndarray, shares: np.ndarray, fills: np.ndarray, logged: int
) -> tuple[float, int]:
    """Undoes a settlement, and returns the flow of cash. If its proceeds may be spent, it is made anew."""
    column, owned = int(claim[SYMBOL]), claim[SHARES]
    if len(fills):
        logged = _log(fills, logged, row, column, owned, claim[PRICE], RESUMED)
    if claim[SPENT]:
        if len(fills):
            logged = _log(fills, logged, row, column, -owned, marks[row, column], RESUMED)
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
    shares: float, price: float, status: int, fee: float = 0.0, slip: float = 0.0, impact: float = 0.0,
) -> int:  # fmt: skip
    fills[at, 0], fills[at, 1], fills[at, 2], fills[at, 3] = row, column, shares, price
    fills[at, 4], fills[at, 5], fills[at, 6], fills[at, 7] = fee, slip, impact, status
    return at + 1
