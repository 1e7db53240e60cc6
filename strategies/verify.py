"""An independent check of the ledger: its orders, replayed through Backtrader's own broker."""

import warnings
from typing import Any, NamedTuple

import backtrader as bt
import numpy as np
import pandas as pd

from ..core.console import progress
from ..core.workers import Workers
from ..feeds.backtrader_feeds import ArrayFeed
from .accounting import RESUMED, SETTLED, SKIPPED, STOP_INSIDE
from .ledger import Ledger
from .market import AccountTerms, Market
from .risk.liquidity import LIQUIDITY_BARS
from .stops import PROFIT

TOLERANCE = 1e-9
ORDERS_PER_PART = 20_000  # about two seconds of work


class _Part(NamedTuple):
    """Some symbols' prices and orders. Row t places the orders from `bounds[t]` to `bounds[t + 1]`.

    `stops` has, by an order's place, its Backtrader type, its price and the bar's open, high and low.
    """

    dates: pd.DatetimeIndex
    at_close: bool
    terms: AccountTerms
    cushion: float
    opens: np.ndarray
    closes: np.ndarray
    bounds: np.ndarray
    columns: np.ndarray
    sizes: np.ndarray
    stops: dict[int, tuple[float, ...]]


class VerificationError(RuntimeError):
    """The two accounts disagree, which is a fault in nextbar."""


def verify(ledger: Ledger, jobs: int | None = 1) -> float:
    """The largest relative difference in equity over all bars. Raises if it is more than rounding.

    Backtrader gets only the orders' sizes, and works out prices, costs, positions and value itself. Interest,
    borrowing and settlements, which it does not model as we do, are added as cash flows. So is impact,
    which is worked out anew here. A stop inside a bar is a stop or limit order, which that bar must fill.
    """
    rows = ledger.ruined_on or len(ledger.market)
    ours = ledger.equity[:rows]
    theirs = ledger.terms.cash + np.cumsum(_cash_flows(ledger) - _impact(ledger))[:rows]
    parts = _parts(ledger, rows)
    with progress("Verifying with Backtrader's broker", len(parts)) as advance:
        for gains in Workers(jobs or (-1 if len(parts) > 2 else 1)).map(_replay, [(part,) for part in parts]):
            theirs += gains
            advance(1)
    errors = np.abs(theirs - ours) / np.maximum(ours, 1e-3 * np.maximum.accumulate(ours))
    if not (errors <= TOLERANCE).all():
        row = int(np.argmin(errors <= TOLERANCE))
        raise VerificationError(
            f"Verification failed on {ledger.market.bars.date_text(row)}: nextbar's equity is "
            f"{ours[row]:,.4f} and Backtrader's {theirs[row]:,.4f}. Please report this."
        )
    return float(errors.max())


def _cash_flows(ledger: Ledger) -> np.ndarray:
    """A settlement is replayed as an ordinary order, so what it pays beyond our price is refunded."""
    market, flows = ledger.market, ledger["interest"] - ledger["borrow"]
    settled = np.isin(ledger.fills["status"], (SETTLED, RESUMED))
    fills = {name: values[settled] for name, values in ledger.fills.items()}
    cells = fills["row"] - 1 + market.delay, fills["column"]
    value = fills["shares"] * np.where(
        np.isnan(market.quotes[cells]), market.marks[cells], market.quotes[cells]
    )
    slip, fee = ledger.terms.slippage_bps / 1e4, ledger.terms.commission_bps / 1e4
    costs = np.abs(value) * (slip + fee * (1 + slip * np.sign(value)))
    np.add.at(flows, fills["row"], value + costs - fills["shares"] * fills["price"])
    return flows


def _impact(ledger: Ledger) -> np.ndarray:
    """What each row's orders owe by the square-root law, with none of the ledger's code."""
    market, fills, owed = ledger.market, ledger.fills, np.zeros(len(ledger.market))
    if ledger.terms.impact:
        orders = ~np.isin(fills["status"], (SKIPPED, SETTLED, RESUMED))
        rows, columns = ledger.booking_rows()[orders], fills["column"][orders]
        values = np.abs(fills["shares"] * _before_slippage(ledger))[orders]
        np.add.at(owed, rows, ledger.terms.impact * _impact_rates(market)[rows - 1, columns] * values**1.5)
    return owed


def _impact_rates(market: Market) -> np.ndarray:
    rates = np.empty(market.marks.shape)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # windows without a value
        for row in range(len(market)):
            recent = market.all_bars[: market.first + row + 1][-LIQUIDITY_BARS:]
            rate = np.nanstd(recent.returns, 0, ddof=1) / np.sqrt(np.nanmean(recent.close * recent.volume, 0))
            rates[row] = np.where(np.isfinite(rate), rate, rate[np.isfinite(rate)].max(initial=0))
    return rates


def _before_slippage(ledger: Ledger) -> np.ndarray:
    return ledger.fills["price"] / (1 + np.sign(ledger.fills["shares"]) * ledger.terms.slippage_bps / 1e4)


def _stop_orders(ledger: Ledger, chosen: np.ndarray) -> dict[int, tuple[float, ...]]:
    """The stops inside bars among the `chosen` fills, for `_Part.stops`."""
    fills, orders = ledger.fills, dict[int, tuple[float, ...]]()
    places = np.flatnonzero(fills["status"][chosen] >= STOP_INSIDE)
    for place, at, price in zip(places.tolist(), chosen[places], _before_slippage(ledger)[chosen[places]]):
        first, high, low = ledger.market.ranges[fills["row"][at], fills["column"][at]].tolist()
        kind = bt.Order.Limit if fills["status"][at] == STOP_INSIDE + PROFIT else bt.Order.Stop
        orders[place] = kind, price, first, high * (1 + 1e-11), low * (1 - 1e-11)
    return orders


def _parts(ledger: Ledger, rows: int) -> list[_Part]:
    """The symbols in groups that can be replayed apart, since their gains add up."""
    market, fills = ledger.market, ledger.fills
    real = fills["shares"] != 0
    columns, sizes, booked = fills["column"][real], fills["shares"][real], ledger.booking_rows()[real]
    traded = np.unique(columns)
    # Each part pays for every bar, so it needs several orders on each. Powers of two share out evenly.
    worthwhile = min(len(sizes) // max(ORDERS_PER_PART, 4 * rows), len(traded))
    # Cash falls by what the symbols have lost so far, and by closing their positions after a gap.
    at_stake = 4 * np.abs(ledger.history * market.marks) - np.minimum(np.cumsum(ledger.profits(), axis=0), 0)
    parts = []
    for group in np.array_split(traded, 1 << max(worthwhile.bit_length() - 1, 0)):
        own = np.isin(columns, group)
        closes, quotes = market.marks[:rows, group], market.quotes[:rows, group]
        parts.append(
            _Part(
                market.dates[:rows],
                market.fill == "close",
                ledger.terms,
                cushion=float(at_stake[:, group].sum(axis=1).max() + 0.01 * ledger.equity.max()),
                opens=np.where(np.isnan(quotes), closes, quotes),
                closes=closes,
                bounds=np.searchsorted(booked[own], np.arange(1, rows + 2)),
                columns=np.searchsorted(group, columns[own]),
                sizes=sizes[own],
                stops=_stop_orders(ledger, np.flatnonzero(real)[own]),
            )
        )
    return parts


def _replay(part: _Part) -> np.ndarray:
    """What Backtrader's broker has gained by each close."""
    cerebro = bt.Cerebro(stdstats=False)
    # Leverage and a cushion take the cash test out of play: it would refuse a fully invested order.
    cerebro.broker = broker = _ForgetfulBroker(cash=part.cushion, checksubmit=False)
    broker.set_coc(part.at_close)
    broker.setcommission(commission=part.terms.commission_bps / 1e4, stocklike=True, leverage=1e4)
    broker.set_slippage_perc(part.terms.slippage_bps / 1e4, slip_out=True)
    cerebro.adddata(ArrayFeed(dates=part.dates))
    feeds = []
    for opens, closes in zip(part.opens.T, part.closes.T):
        arrays = {"open": opens, "high": opens, "low": opens, "close": closes}
        feeds.append(feed := ArrayFeed(dates=part.dates, arrays=arrays))
        feed.setenvironment(cerebro)
        feed._start()
        feed.preload()
    cerebro.addstrategy(_Replay, part=part, feeds=feeds)
    return np.array(cerebro.run()[0].values) - part.cushion


class _Replay(bt.Strategy):
    params = (("part", None), ("feeds", None))

    def start(self) -> None:
        self.values: list[float] = []

    def next(self) -> None:
        part, feeds, broker = self.p.part, self.p.feeds, self.broker
        orders = slice(*part.bounds[broker.row : broker.row + 2])
        self.values.append(broker.getvalue())
        broker.forget()
        placed = zip(part.columns[orders].tolist(), part.sizes[orders].tolist())
        for place, (column, size) in enumerate(placed, orders.start):
            feeds[column].seek(broker.row)
            kind, price, *bar = part.stops.get(place, (None, None))
            send = broker.buy if size > 0 else broker.sell
            send(self, feeds[column], abs(size), price, exectype=kind).bar = bar


class _ForgetfulBroker(bt.brokers.BackBroker):
    """Backtrader's broker without its history of orders, 7 kB for each, or the cost of idle feeds."""

    row = -1

    def next(self) -> None:
        self.row += 1
        for feed in (*self.positions, *(order.data for order in self.pending)):
            feed.seek(self.row)
        super().next()

    def _try_exec(self, order: Any) -> None:
        """The feeds hold only the prices that orders fill at, so a stop brings its bar along."""
        if order.exectype == order.Market:
            super()._try_exec(order)
            return
        (first, high, low), level = order.bar, order.created.price
        if order.exectype == order.Stop:
            self._try_exec_stop(order, first, high, low, level, np.nan)
        elif low <= level if order.isbuy() else high >= level:  # Backtrader's own limit orders never slip
            best, slip = (np.fmin, self._slip_up) if order.isbuy() else (np.fmax, self._slip_down)
            self._execute(order, ago=0, price=slip(level, best(first, level)))

    def notify(self, order: Any) -> None:
        if order.status in (order.Margin, order.Rejected):
            raise VerificationError(f"Backtrader's broker refused an order: {order.getstatusname()}.")

    def forget(self) -> None:
        # Rounding can leave a speck of a reversal pending; a real remainder would show in the equity.
        for history in (self.pending, self.orders, self._ocos, self._ocol, self._pchildren):
            history.clear()
        for feed in [feed for feed, position in self.positions.items() if not position.size]:
            del self.positions[feed]
