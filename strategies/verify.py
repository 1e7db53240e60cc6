"""An independent check of the ledger: its orders, replayed through Backtrader's own broker."""

from typing import Any, NamedTuple

import backtrader as bt
import numpy as np
import pandas as pd

from ..core.console import progress
from ..core.workers import Workers
from ..feeds.backtrader_feeds import ArrayFeed
from .accounting import SETTLED
from .ledger import Ledger
from .market import AccountTerms

TOLERANCE = 1e-9
ORDERS_PER_PART = 20_000  # about two seconds of work


class _Part(NamedTuple):
    """Some symbols' prices and orders. Row t places the orders from `bounds[t]` to `bounds[t + 1]`."""

    dates: pd.DatetimeIndex
    at_close: bool
    terms: AccountTerms
    cushion: float
    opens: np.ndarray
    closes: np.ndarray
    bounds: np.ndarray
    columns: np.ndarray
    sizes: np.ndarray


class VerificationError(RuntimeError):
    """The two accounts disagree, which is a fault in nextbar."""


def verify(ledger: Ledger, jobs: int | None = 1) -> float:
    """The largest relative difference in equity over all bars. Raises if it is more than rounding.

    Backtrader gets only the orders' sizes, and works out prices, costs, positions and value itself. Interest,
    borrowing and settlements, which it does not model as we do, are added as cash flows.
    """
    rows = ledger.ruined_on or len(ledger.market)
    ours = ledger.equity[:rows]
    theirs = ledger.terms.cash + np.cumsum(_cash_flows(ledger))[:rows]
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
    fills = {name: values[ledger.fills["status"] >= SETTLED] for name, values in ledger.fills.items()}
    cells = fills["row"] - 1 + market.delay, fills["column"]
    value = fills["shares"] * np.where(
        np.isnan(market.quotes[cells]), market.marks[cells], market.quotes[cells]
    )
    slip, fee = ledger.terms.slippage_bps / 1e4, ledger.terms.commission_bps / 1e4
    costs = np.abs(value) * (slip + fee * (1 + slip * np.sign(value)))
    np.add.at(flows, fills["row"], value + costs - fills["shares"] * fills["price"])
    return flows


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
        for column, size in zip(part.columns[orders].tolist(), part.sizes[orders].tolist()):
            feeds[column].seek(broker.row)
            (broker.buy if size > 0 else broker.sell)(self, feeds[column], abs(size))


class _ForgetfulBroker(bt.brokers.BackBroker):
    """Backtrader's broker without its history of orders, 7 kB for each, or the cost of idle feeds."""

    row = -1

    def next(self) -> None:
        self.row += 1
        for feed in (*self.positions, *(order.data for order in self.pending)):
            feed.seek(self.row)
        super().next()

    def notify(self, order: Any) -> None:
        if order.status in (order.Margin, order.Rejected):
            raise VerificationError(f"Backtrader's broker refused an order: {order.getstatusname()}.")

    def forget(self) -> None:
        # Rounding can leave a speck of a reversal pending; a real remainder would show in the equity.
        for history in (self.pending, self.orders, self._ocos, self._ocol, self._pchildren):
            history.clear()
        for feed in [feed for feed, position in self.positions.items() if not position.size]:
            del self.positions[feed]
