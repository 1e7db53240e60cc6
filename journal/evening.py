"""One evening of a journal: carry the paper account to the last bar, decide there, and record it."""

import uuid
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd

from ..backtests.prepare import PreparedRun, prepare
from ..backtests.settings import Settings, changed
from ..core.errors import UserError
from ..core.formats import counted, listing
from ..core.plugins.parameters import Plugin
from ..core.plugins.user_state import leaving_no_state
from ..feeds.last_bar import MANY, StaleData
from ..feeds.sources.kinds import FilePath
from ..feeds.sources.yahoo import allowing_delistings
from ..signals.walk.forecast_table import ForecastTable
from ..signals.walk.refits import chain_head
from ..strategies.accounting import CASH
from ..strategies.ledger import Ledger
from ..strategies.risk.model import CORRELATION_BARS, REFRESH_BARS
from ..strategies.rules import Rule
from ..strategies.state import AccountState
from ..strategies.trader import Trader
from . import paper
from .decision import Decision, plain_rows
from .forecasts import going_on
from .kept import Kept, Shelf, attributes, pickled
from .last_close import LastClose, Request, one_bar
from .records import BACKTEST, PRICES, Evening, Journal, folder_name, writing
from .seen_prices import ANCHOR_BARS, adjustments, anchors, on_scale_of, seen_frame, seen_table
from .stretches import changed_code, changed_settings, code_copies, code_of, settings_of


def record_evening(folder: FilePath, settings: Settings, request: Request) -> Decision:
    """The decision on the data's last bar. If the journal has that bar already, it is the recorded one."""
    with writing(folder) as journal, allowing_delistings():
        names = journal.names()
        last = journal.read(names[-1]) if names else None
        prepared = _prepared(changed(settings, refresh=settings["refresh"] or not settings["end"]), last)
        if last is not None and prepared.bars.dates[-1] <= last.stamp:
            decision = _recorded(journal, prepared, last, request)
        else:
            decision = NewEvening(journal, LastClose(prepared, request), last).record()
        if settings["out"] is not None:
            decision.save(settings["out"])
    return decision


def _prepared(settings: Settings, last: Evening | None) -> PreparedRun:
    """A start that was left to the data stays where it was, so that more history cannot move the schedule."""
    prepared = prepare(settings)
    if last is None or settings["start"] is not None or prepared.period["start"] == last.settings["start"]:
        return prepared
    start = last.settings["start"]
    if changed_settings(last.settings, settings_of(prepared) | {"start": start}):
        return prepared
    try:
        return prepare(changed(settings, start=start), prepared.dataset)
    except UserError as error:
        raise UserError(
            f"The journal's schedule counts from {start}, so the data must keep its earlier bars. {error}"
        ) from None


def _recorded(journal: Journal, prepared: PreparedRun, last: Evening, request: Request) -> Decision:
    name = folder_name(prepared.bars.dates[-1])
    if name not in journal.names():
        raise StaleData(
            f"The data ends on {prepared.bars.date_text(-1)}, and the journal is at {last.date}. An earlier "
            "bar is never filled in. Update the data."
        )
    evening = journal.read(name)
    notes = [
        f"The data has no new bar, so nothing was added. This is the decision made at {evening.made_at}."
    ]
    if request.holdings is not None and not evening.corrected:
        notes.append("The holdings were not used. Give them again with the next bar.")
    if changes := _changes(last, prepared, code_of(prepared)):
        notes.append(f"A new stretch will begin with the next bar: {'; '.join(changes)}.")
    return replace(evening.decision(), notes=evening.notes + notes, stale=True)


def _changes(last: Evening, prepared: PreparedRun, code: dict[str, Any]) -> list[str]:
    return changed_settings(last.settings, settings_of(prepared)) + changed_code(last.code, code)


class NewEvening:
    """The first of a stretch runs the backtest, for the rule's state and for what to expect.

    The journal's first takes that backtest's account as the paper account, too.
    """

    def __init__(self, journal: Journal, close: LastClose, last: Evening | None) -> None:
        self.journal, self.close, self.last, self.prepared = journal, close, last, close.prepared
        self.id, self.shelf, self.code = uuid.uuid4().hex, Shelf(journal.id), code_of(self.prepared)
        self.changes = [] if last is None else _changes(last, self.prepared, self.code)
        self.begins = last is None or bool(self.changes)
        self.files: dict[str, pd.DataFrame | bytes] = {}
        self.left_alone: dict[str, float] = {}

    def record(self) -> Decision:
        prepared, close, last, terms = self.prepared, self.close, self.last, self.prepared.terms()
        real, trader = close.holdings(self.left_alone), prepared.trader()
        self._refuse_dropped_symbols()
        kept_rule, replays = self._kept_rule()
        model = self._kept("model", prepared.signal) if prepared.signal else None
        forecasts, model = going_on(prepared, model, whole=self.begins or replays)

        with leaving_no_state(prepared.rule) as memory:
            if self.begins:
                ledger, trader.rule = self._backtest(trader, forecasts)
            elif replays:
                evenings = [each for each in self.journal.evenings() if last and each.stretch == last.stretch]
                list(paper.asked_again(prepared, trader, forecasts, evenings))
            booked, trades = [], []
            if last is not None:
                closes = seen_frame(self.journal.table(last, PRICES), "close")
                ledger, row, rebalances = paper.carried(
                    prepared, last.state, adjustments(closes, prepared.bars)
                )
                booked, trades = plain_rows(paper.track(ledger, rebalances, row)), paper.trades(ledger)
            state, real = self._account(ledger, real)
            trader, state = self._decided(trader, kept_rule, forecasts, state)
            keeps_to_itself = memory is None or not memory.changed()

        if keeps_to_itself and not paper.is_stateless(prepared.rule):
            self._keep_rule(trader)
        if prepared.signal is not None:
            self.shelf.put(self.id, "model", prepared.signal, model)

        watched = paper.restored(state, close.market, terms)
        targets = np.array([state.targets.get(symbol, np.nan) for symbol in prepared.bars.symbols])
        stopped = watched.stopped & ((watched.shares != 0) | np.isnan(targets))
        missed = [each["date"] for each in booked[:-1]]
        close.notes += self._notes(missed, any(each["followed_rebalance"] for each in booked[1:]))
        decision = close.decision(trader, forecasts, targets, real, watched, stopped)
        evening = Evening(
            id=self.id,
            date=prepared.bars.date_text(-1),
            made_at=datetime.now(UTC).isoformat(timespec="seconds"),
            stretch=1 if last is None else last.stretch + self.begins,
            changes=self.changes,
            missed=missed,
            title=decision.title,
            rebalance=decision.rebalance,
            next_rebalance=decision.next_rebalance,
            corrected=close.request.holdings is not None,
            notes=decision.notes,
            settings=settings_of(prepared),
            code=self.code,
            label=asdict(forecasts.label),
            bars_per_year=prepared.bars_per_year,
            booked=booked,
            trades=trades,
            left_alone=self.left_alone,
            account=state.to_dict(),
            symbols=plain_rows(decision.table.reset_index()),
        )
        self.journal.append(evening, self.files | {PRICES: self._seen(len(booked))})
        self.shelf.clear(but=self.id)
        return evening.decision()

    def _kept(self, role: str, plugin: Plugin) -> Kept | None:
        if self.last is None or self.begins or changed_code(self.last.code, self.code, libraries=True):
            return None
        return self.shelf.take(self.last.id, role, plugin)

    def _kept_rule(self) -> tuple[Kept | None, bool]:
        """What the rule remembers, if anything, and whether it must instead go through the stretch again."""
        rule = self.prepared.rule
        if self.begins or paper.is_stateless(rule):
            return None, False
        kept = self._kept("rule", rule)
        if kept is not None and not kept.extra["remembers"]:
            return None, False
        # What a rule remembers may go by column.
        holds = kept is not None and tuple(kept.closes.columns) == self.prepared.bars.symbols
        return kept if holds else None, not holds

    def _keep_rule(self, trader: Trader) -> None:
        own = attributes(trader.rule)
        remembers = pickled(own) != pickled(attributes(self.prepared.rule.fresh()))
        self.shelf.put(
            self.id, "rule", trader.rule, Kept(own, anchors(trader.bars), {"remembers": remembers})
        )

    def _refuse_dropped_symbols(self) -> None:
        """A file that is missing from a folder of prices leaves no gap in the data to show it."""
        if self.last is None or self.begins or self.close.request.allow_missing:
            return
        before = self.last.table["forecast"].dropna().index
        dropped = before.difference(self.prepared.bars.symbols).tolist()
        if len(dropped) > max(1, MANY * len(before)):
            raise StaleData(
                f"The data has lost {counted(len(dropped), 'symbol')} since {self.last.date}: "
                f"{listing(dropped, 5)}. Update the data. If you meant to drop them, pass --allow-missing."
            )

    def _backtest(self, trader: Trader, forecasts: ForecastTable) -> tuple[Ledger, Rule]:
        ledger, rule = paper.backtest_before(self.prepared, forecasts, self.close.row)
        paper.refuse_ruin(ledger, "The backtest")
        ics = paper.rank_ics(forecasts.value, forecasts.label.values(ledger.market.bars))
        self.files[BACKTEST] = paper.track(ledger, trader.rebalances).assign(rank_ic=ics[:-1])
        self.files |= code_copies(self.prepared)
        return ledger, rule

    def _account(self, ledger: Ledger, real: Ledger | None) -> tuple[AccountState, Ledger]:
        """The account to decide from, and the same in unadjusted shares. `real` is the user's, if given."""
        close, symbols = self.close, self.prepared.bars.symbols
        state = ledger.state()
        if real is None:
            shares = np.nan_to_num(ledger.shares / close.scale)
            priced = {symbol: at for at, symbol in enumerate(symbols) if not np.isnan(close.prices[at])}
            held = {} if self.last is None else self.last.table["shares"].to_dict()
            absent = {} if self.last is None else self.last.left_alone
            self.left_alone |= {name: n for name, n in (held | absent).items() if n and name not in priced}
            for name in (back := absent.keys() & priced):
                shares[priced[name]] += absent[name]
            real = close.real(shares, ledger.book.item(ledger.row, CASH))
            if not back:
                return state, real
        watched = paper.restored(state, close.market, ledger.terms)
        return paper.corrected(watched, close.adjusted(real)), real

    def _decided(
        self, trader: Trader, kept: Kept | None, forecasts: ForecastTable, state: AccountState
    ) -> tuple[Trader, AccountState]:
        """A rule that remembers something sees the prices without the splits and dividends since."""
        prepared, market = self.prepared, self.close.market
        if kept is not None:
            bars = on_scale_of(kept.closes, prepared.bars)
            trader = replace(prepared, bars=bars, shared={}).trader()
            trader.rule, market = (
                kept.into(prepared.rule),
                one_bar(bars, len(bars) - 1, anchors(bars).to_numpy()[-1]),
            )
        ledger = paper.restored(state, market, prepared.terms())
        trader.decide(self.close.row, forecasts, ledger)
        return trader, replace(state, targets=ledger.state().targets)

    def _notes(self, missed: list[str], missed_rebalance: bool) -> list[str]:
        notes = []
        if self.last is None and self.close.request.holdings is None:
            notes.append("The paper account begins as the backtest's. Give --holdings to make it your own.")
        if self.changes:
            notes.append(f"A new stretch of the journal begins: {'; '.join(self.changes)}.")
        if missed:
            lost = " A rebalance was among them, and is not made up for." * missed_rebalance
            notes.append(f"Missed {counted(len(missed), 'bar')}: {listing(missed, 5)}.{lost}")
        if self.left_alone:
            held = [f"{name} {shares:,.10g}" for name, shares in self.left_alone.items()]
            notes.append(
                f"Not in the data, so left alone and not counted in the equity: {listing(held, 50)}."
            )
        return notes

    def _seen(self, new_bars: int) -> pd.DataFrame:
        """The new bars and a few before them. A stretch begins with all that its model and risk have read."""
        signal, schedule, bars = self.prepared.signal, self.prepared.schedule, self.prepared.bars
        first = len(bars) - new_bars - ANCHOR_BARS
        if self.begins:
            first = min(first, len(bars) - CORRELATION_BARS - REFRESH_BARS)
        if self.begins and signal is not None:
            fitted = chain_head(signal, schedule, schedule.last)
            first = min(first, schedule.window_start(fitted) - signal.bars_before_window() - 1)
        return seen_table(bars[max(first, 0) :])
