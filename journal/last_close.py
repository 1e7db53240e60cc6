"""The last bar of a run: an account on it, and the orders that carry out a decision."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..backtests.plugins import title
from ..backtests.prepare import PreparedRun
from ..core.errors import UserError
from ..core.formats import counted, listing
from ..feeds.bars import Bars, carried_forward
from ..feeds.calendar import DAY_SECONDS, bar_size, stamp_text
from ..feeds.last_bar import MANY, StaleData, check_last_bar
from ..feeds.schedule import due_bars
from ..feeds.side_inputs.holdings import read_holdings
from ..feeds.side_inputs.staleness import stale_columns
from ..feeds.sources.kinds import TableSource
from ..signals.walk.forecast_table import ForecastTable
from ..strategies.ledger import Ledger
from ..strategies.market import Market, suspended
from ..strategies.trader import Trader
from .decision import Decision, days_old

type Holdings = TableSource | Mapping[str, float]

FURTHEST = 400  # days ahead in which the next rebalance is sought


@dataclass(frozen=True)
class Request:
    """What `today` was asked, besides the settings of a run."""

    holdings: Holdings | None
    cash_is_typed: bool
    allow_missing: bool
    max_age: int | None


class LastClose:
    """Refuses a last bar that is not whole. `scale` turns its adjusted prices into the unadjusted `prices`.

    The user's shares are unadjusted, and make a real account. A rule sees the same at adjusted prices.
    """

    def __init__(self, prepared: PreparedRun, request: Request) -> None:
        if prepared.signal is not None and prepared.signal.next_open:
            raise UserError("A signal that reads the next open has no forecast until that open.")
        self.prepared, self.request, bars = prepared, request, prepared.bars
        if request.max_age is not None and (age := days_old(bars.dates[-1])) > request.max_age:
            raise StaleData(
                f"The last bar, {bars.date_text(-1)}, is {counted(age, 'day')} old, and --max-age is "
                f"{request.max_age}. Update the data."
            )
        self.row = prepared.schedule.last - prepared.schedule.first
        self._idle = suspended(bars, 0, len(bars) - 1)
        self.notes = check_last_bar(bars, self._idle, request.allow_missing) + stale_columns(bars)
        self._raw = bars.raw_close if "raw_close" in bars.fields else bars.close
        self.prices, self._marks = carried_forward(self._raw)[-1], carried_forward(bars.close)[-1]
        self.scale = self.prices / self._marks

    @cached_property
    def market(self) -> Market:
        return one_bar(self.prepared.bars, self.prepared.schedule.last, self._marks)

    def holdings(self, strangers: dict[str, float] | None = None) -> Ledger | None:
        """The real account that the user has listed, if any. `strangers` takes what is not in the data."""
        if self.request.holdings is None:
            return None
        shares, cash = read_holdings(self.request.holdings, self.prepared.bars.symbols, self.notes, strangers)
        if cash is None:
            unfunded = self.request.cash_is_typed or not (shares.any() or strangers)
            cash = self.prepared.settings["cash"] if unfunded else 0.0
        return self.real(shares, cash)

    def real(self, shares: np.ndarray, cash: float) -> Ledger:
        """An account in a market that stands still at the last unadjusted prices. It decides on row 1.

        Row 0 carries the last known prices, to value a holding that has none on the last bar.
        """
        prepared, bars, last = self.prepared, self.prepared.bars, self._raw[-1]
        for symbol, date in prepared.dataset.ended.items():
            if date <= bars.dates[-1] and shares[bars.symbols.index(symbol)]:
                raise UserError(
                    f"The holding {symbol} has had a close of 0 since {stamp_text(date)}, so its value is "
                    "unknown. Correct its prices, or leave it out of the holdings."
                )
        if len(unpriced := np.flatnonzero((shares != 0) & np.isnan(self.prices))):
            raise UserError(f"The holding {bars.symbols[unpriced[0]]} has no price in the data.")
        fields = {"close": np.vstack([self.prices, last, last])}
        if "volume" in bars.fields:
            fields["volume"] = np.tile(bars.volume[-1] * bars.close[-1] / last, (3, 1))
        members = np.vstack([np.ones(len(shares), dtype=bool), bars.universe[-1], bars.universe[-1]])
        still = Bars(pd.date_range(bars.dates[-1], periods=3, freq="us"), bars.symbols, fields, members)
        market = Market(still, 0, 2, "close")
        if self._idle is not None:  # a sale that cannot happen must not fund a purchase
            market.quotes = np.where(self._idle[-1], np.nan, market.quotes)
        if prepared.settings["impact"]:
            market.impact_rates = np.tile(self.market.impact_rates, (3, 1))
        account = Ledger(market, replace(prepared.terms().without_stops(), cash=cash))
        account.start_with(shares)
        if account.equity[0] <= 0:
            raise UserError("The holdings and cash are worth nothing. Add a row called cash to the holdings.")
        account.advance(1)
        return account

    def adjusted(self, real: Ledger | None = None) -> Ledger:
        """A real account as a rule sees it. By default it is in cash."""
        terms = self.prepared.terms()
        if real is None:
            return Ledger(self.market, terms)
        account = Ledger(self.market, replace(terms, cash=real.terms.cash))
        account.start_with(np.nan_to_num(real.shares * self.scale))
        account.book[0], account.held[:] = real.book[0], real.held
        return account

    def decision(
        self,
        trader: Trader,
        forecasts: ForecastTable,
        targets: np.ndarray,
        real: Ledger | None,
        watched: Ledger | None,
        stopped: np.ndarray | None = None,
    ) -> Decision:
        """Trades `real` to the targets. `watched` has the stops' levels, and the `stopped` must be sold."""
        prepared, bars, due = self.prepared, self.prepared.bars, bool(trader.rebalances[self.row])
        notes, (coming, words) = (
            [*prepared.dataset.notes, *prepared.notes, *self.notes],
            self._next_rebalance(),
        )
        if trader.counts["failed_solves"] and due and np.isnan(targets).all():
            notes.append("The optimiser failed on this bar, so the holdings stay as they are.")
        if not due:
            notes.append(f"No rebalance is due on this bar, so the holdings stay as they are. {words}")
        elif prepared.given is not None:
            notes += _dropped_forecasts(bars, forecasts)
        if stopped is not None and stopped.any():
            names = listing([bars.symbols[at] for at in np.flatnonzero(stopped)])
            notes.append(f"Stopped out until the next decision: {names}.")
            targets = np.where(stopped, 0.0, targets)
        wanted = np.where(np.isnan(bars.close[-1]), np.nan, np.where(bars.universe[-1], targets, 0.0))
        columns = {"forecast": forecasts.value[self.row], "target_weight": wanted, "price": self.prices}
        orders = {}
        if real is not None:
            orders = {"shares": real.shares.copy(), "weight": real.held.copy()}
            real.targets[1] = wanted
            real.advance(2)
            change = real.shares - orders["shares"]
            orders |= {"order_value": np.nan_to_num(change * self.prices), "order_shares": change}
        if watched is not None and len(prepared.terms().stops):
            after = np.nan_to_num(wanted) if real is None else real.shares
            columns |= dict(zip(("stop_price", "take_profit_price"), self._levels(watched, after)))
        return Decision(
            title(prepared.settings, prepared.rule),
            bars.dates[-1],
            pd.DataFrame(columns | orders, index=pd.Index(bars.symbols, name="symbol")),
            None if real is None else float(real.equity[0]),
            notes,
            prepared.fill,
            due,
            coming,
        )

    def _levels(self, watched: Ledger, after: np.ndarray) -> np.ndarray:
        """Those of a position that an order opens are as if it filled at the last close."""
        opened = Ledger(self.market, self.prepared.terms())
        opened.start_with(np.sign(after))
        new = (after != 0) & (after * watched.shares <= 0)
        return np.where(new, opened.stop_levels(), watched.stop_levels()) * self.scale

    def _next_rebalance(self) -> tuple[str | None, str]:
        """Its date, if that can be told, and a sentence."""
        prepared, bars = self.prepared, self.prepared.bars
        every, last = prepared.settings["rebalance"], prepared.schedule.last
        if every == "never":
            return None, "None will follow."
        if prepared.given is not None and every == 1:
            return None, "The next is on the next bar that has forecasts."
        dates = bars.dates.append(_coming_dates(bars))
        if isinstance(every, int):
            ahead = every - self.row % every
            date = stamp_text(dates[last + ahead]) if last + ahead < len(dates) else None
            when = f", on {date} if no holiday comes between" if date else ""
            return date, f"The next is in {counted(ahead, 'bar')}{when}."
        if len(dates) == len(bars):  # bars within a day: only the day can be told
            dates = dates.append(pd.date_range(dates[-1].normalize(), periods=FURTHEST)[1:])
        due = due_bars(dates, prepared.schedule.first, len(dates) - 1, every)
        date = stamp_text(dates[due[due > last][0]])
        return date, f"The next is on {date}, or on the first bar after that."


def one_bar(bars: Bars, bar: int, marks: np.ndarray) -> Market:
    """A market to decide in. `marks` has each symbol's last known price."""
    market = Market(bars, bar, bar, "close")
    market.marks = np.nan_to_num(marks[None])
    return market


def _coming_dates(bars: Bars) -> pd.DatetimeIndex:
    """The later bars, if the recent pattern holds. None for bars within a day."""
    dates = bars.dates[-60:]
    days = round((bar_size(dates.to_numpy()) or 0) / DAY_SECONDS, 2)
    if days < 1:
        return dates[:0]
    step: Any = pd.Timedelta(days=days)
    if days > 7:
        months = round(days / 30.4)
        step = pd.offsets.BMonthEnd(months) if dates[-1].day > 24 else pd.DateOffset(months=months)
    coming = pd.date_range(dates[-1], dates[-1] + pd.Timedelta(days=FURTHEST + 2 * days), freq=step)
    coming = coming[coming - dates[-1] > pd.Timedelta(days=days / 2)]
    return coming[coming.day_of_week.isin(dates.day_of_week)] if days == 1 else coming


def _dropped_forecasts(bars: Bars, forecasts: ForecastTable) -> list[str]:
    """A file of forecasts may have been cut short, or may leave symbols out on purpose."""
    given = ~np.isnan(forecasts.value)
    recent = given[given.any(axis=1)][-2:] & bars.universe[-1]
    before, now = recent[0].sum(), recent[-1].sum()
    fewer = f"The last bar has forecasts for {counted(now, 'symbol')}, against {before:,} the time before."
    return [fewer] if now < (1 - MANY) * before else []
