"""The paper account: carried from one evening to the next by the ledger, and decided by the rule."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..analyzers.forecasts.ranks import ranking
from ..analyzers.significance import Undefined
from ..backtests.prepare import PreparedRun
from ..core.errors import UserError
from ..feeds.bars import carried_forward
from ..feeds.calendar import stamp_text
from ..signals.walk.forecast_table import ForecastTable
from ..strategies.accounting import STATUSES
from ..strategies.ledger import Ledger
from ..strategies.market import AccountTerms, Market
from ..strategies.rules import Rule, TableRule
from ..strategies.state import AccountState
from ..strategies.trader import Trader
from .decision import plain_rows
from .last_close import one_bar
from .records import Evening
lazy from ..strategies.rules.optimal import Optimal


def is_stateless(rule: Rule) -> bool:
    """Whether the rule is one of ours, which need only the account."""
    return rule.by_table() if isinstance(rule, TableRule) else rule.sizes_itself and type(rule) is Optimal


def refuse_ruin(ledger: Ledger, whose: str) -> None:
    if ledger.ruined_on is not None:
        raise UserError(f"{whose} ended in ruin on {ledger.market.bars.date_text(ledger.ruined_on)}.")


def backtest_before(prepared: PreparedRun, forecasts: ForecastTable, row: int) -> tuple[Ledger, Rule]:
    """The backtest's account at the close of `row`, and its rule, which has yet to be asked there."""
    bar, trader = prepared.schedule.first + row, prepared.trader()
    trader.rebalances = np.r_[trader.rebalances[:row], False]
    market = Market(prepared.bars, prepared.schedule.first, bar, prepared.fill)
    return trader.trade(forecasts.head(row + 1), market, prepared.terms()), trader.rule


def carried(
    prepared: PreparedRun, state: AccountState, adjustments: pd.Series
) -> tuple[Ledger, int, np.ndarray]:
    """The account after the bars since `state`, the row of that state, and the rows that are rebalances.

    Only the decision of `state` is traded: the bars between were missed. A close that has moved by more than
    its symbol's `adjustments` was corrected, which changes the holding's value and not its shares.
    """
    bar = int(prepared.bars.dates.searchsorted(pd.Timestamp(state.date), "right")) - 1
    if bar < 0:
        raise UserError(
            f"The data begins after {state.date}, the journal's last evening. Add the earlier bars."
        )
    first = min(prepared.schedule.first, bar)
    longer = replace(prepared, schedule=replace(prepared.schedule, first=first), given=None, shared={})
    market, row = longer.market(), bar - first
    marks = pd.Series(market.marks[row], market.symbols)
    state, prices = in_data(state, market, row), (marks / adjustments).dropna()
    holdings = {
        name: replace(each, price=prices.get(name, each.price)) for name, each in state.holdings.items()
    }
    ledger = Ledger(market, prepared.terms(), record=True)
    ledger.restore(replace(state, holdings=holdings))
    ledger.advance(len(market) - 1)
    refuse_ruin(ledger, "The paper account")
    trader = longer.trader()
    for zeros in trader.first_zeros:
        trader.refuse_zeros(ledger, zeros)
    return (
        ledger,
        row,
        np.r_[np.zeros(prepared.schedule.first - first, dtype=bool), prepared.trader().rebalances],
    )


def in_data(state: AccountState, market: Market, row: int) -> AccountState:
    """The account on this row, without the symbols that have no price by then, or their value."""
    priced = {symbol for symbol, mark in zip(market.symbols, market.marks[row]) if mark}
    lost = np.array([each.shares * each.price for name, each in state.holdings.items() if name not in priced])
    return replace(
        state,
        date=market.bars.date_text(row),
        equity=float(state.equity - lost.sum()),
        gross=float(state.gross - np.abs(lost).sum()),
        net=float(state.net - lost.sum()),
        holdings={name: each for name, each in state.holdings.items() if name in priced},
        claims={name: each for name, each in state.claims.items() if name in priced},
    )


def restored(state: AccountState, market: Market, terms: AccountTerms) -> Ledger:
    """The account in a market of `one_bar`, before that bar's decision."""
    ledger = Ledger(market, terms)
    ledger.restore(replace(in_data(state, market, 0), targets={}))
    return ledger


def corrected(paper: Ledger, own: Ledger) -> AccountState:
    """The account `own`, with the entry prices and the stops hit that the paper account knows of."""
    own.take_entries(paper)
    state = own.state()
    shares = dict(zip(own.market.symbols, own.shares.tolist()))
    stopped = {
        name: replace(each, shares=shares[name])
        for name, each in paper.state().holdings.items()
        if each.stopped and each.shares * shares[name] >= 0
    }
    return replace(state, holdings=state.holdings | stopped)


def asked_again(
    prepared: PreparedRun, trader: Trader, forecasts: ForecastTable, evenings: Sequence[Evening]
) -> Iterator[np.ndarray | None]:
    """The targets on each evening of a stretch, from today's data and the account as it was then.

    None where the data has no such bar. `trader` is left with the rule that has been through them all.
    """
    bars, first = prepared.bars, prepared.schedule.first
    marks, terms = carried_forward(bars.close), prepared.terms()
    if not is_stateless(trader.rule) and (row := int(bars.dates.searchsorted(evenings[0].stamp)) - first) > 0:
        trader.rule = backtest_before(prepared, forecasts, min(row, len(bars) - 1 - first))[1]
    for evening, bar in zip(evenings, bars.dates.get_indexer([each.stamp for each in evenings]).tolist()):
        if bar < first:
            yield None
            continue
        ledger = restored(evening.state, one_bar(bars, bar, marks[bar]), terms)
        trader.decide(bar - first, forecasts, ledger)
        yield ledger.targets[0]


def track(ledger: Ledger, rebalances: np.ndarray, after: int = 0) -> pd.DataFrame:
    """The account on each row later than `after`."""
    before, rows = ledger.equity[after:-1], slice(after + 1, None)
    columns = {
        "date": [stamp_text(stamp) for stamp in ledger.market.bars.stamps[rows]],
        "equity": ledger.equity[rows],
        "return": ledger.returns[after:],
        "turnover": ledger["traded"][rows] / before,
        "followed_rebalance": rebalances[after:-1],
    }
    return pd.DataFrame(columns)


def trades(ledger: Ledger) -> list[dict[str, Any]]:
    """The account's fills, in unadjusted shares and prices."""
    fills, market = pd.DataFrame(ledger.fills), ledger.market
    real = market.real_shares[fills["row"], fills["column"]]
    table = fills.assign(
        date=[market.bars.date_text(row) for row in fills["row"]],
        symbol=[market.symbols[column] for column in fills["column"]],
        shares=fills["shares"] * real,
        price=fills["price"] / real,
        status=[STATUSES[status] for status in fills["status"]],
    )
    return plain_rows(
        table[["date", "symbol", "shares", "price", "commission", "slippage", "impact", "status"]]
    )


def rank_ics(forecasts: np.ndarray, realized: np.ndarray) -> np.ndarray:
    """On each bar; NaN without an outcome yet, or with too few symbols to rank."""
    ics = np.full(len(forecasts), np.nan)
    with suppress(Undefined):
        if (found := ranking(forecasts, realized)).across_symbols:
            ics[found.rows] = found.ic
    return ics
