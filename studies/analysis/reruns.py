"""A study's best variant traded again: at other costs, and without each symbol."""

from contextlib import suppress
from dataclasses import replace
from itertools import batched
from typing import Any

import numpy as np

from ...analyzers.returns.performance import headline
from ...backtests.prepare import PreparedRun
from ...backtests.settings import checked, pick
from ...core.console import progress
from ...core.workers import Workers
from ...signals.walk.forecast_table import ForecastTable
from ...strategies.ledger import Ledger, run_ledger
from ...strategies.market import COSTS
from ..grid.plan import FAILURES, Trading
from ..sweep.variant_trader import VariantTrader
from .comparison import Comparison, Records

COST_MULTIPLES = (0, 0.5, 1, 2, 5, 10)
SYMBOLS_PER_TASK = 64
# Each symbol's rerun covers all symbols, so beyond this many cells in all, only the weightiest get one.
RERUN_CELLS = 1_000_000_000
FEWEST_RERUNS = 30
# A rule that is called on each bar may be slow, so its reruns stop at about this many calls.
RULE_CALLS = 2_000
FEWEST_SLOW_RERUNS = 2


def by_cost(comparison: Comparison) -> Records:
    """The best variant at multiples of its costs. A plugin that cannot see them is not asked again."""
    model, trading = comparison.sweep.parts(comparison.best)
    trader = VariantTrader(model, comparison.sweep.forecasts(comparison.best))
    costs, records = pick(trading.applied(model).settings, *COSTS), []
    best = comparison.best_ledger
    replay = trading.applied(model).trader().bar_by_bar and not trading.rule.sees_account()
    with progress("Trading at other costs", len(COST_MULTIPLES)) as advance:
        for multiple in COST_MULTIPLES if any(costs.values()) else ():
            with suppress(*FAILURES):  # costs past the settings' limits
                scaled = {name: checked(name, multiple * cost) for name, cost in costs.items()}
                if replay or multiple == 1:
                    ledger = run_ledger(best.market, replace(best.terms, **scaled), best.targets)
                else:
                    ledger = trader.trade(replace(trading, values=trading.values | scaled))
                bps = ledger.terms.trade_bps
                records.append({"multiple": multiple, "bps": bps} | _account_headline(ledger, model))
            advance(1)
    return records


def without_each_symbol(comparison: Comparison, recorded: Ledger) -> Records:
    """The best variant with each symbol's forecasts hidden from its rule, the most needed symbol first.

    `recorded` is its account with every fill.
    """
    sweep = comparison.sweep
    (model, trading), forecasts = sweep.parts(comparison.best), sweep.forecasts(comparison.best)
    columns = np.flatnonzero(~np.isnan(forecasts.value).all(axis=0)).tolist()
    if len(columns) < 2:
        return []
    trader = trading.applied(model).trader()
    most = max(FEWEST_RERUNS, RERUN_CELLS // forecasts.value.size)
    if trader.bar_by_bar:
        most = min(most, max(FEWEST_SLOW_RERUNS, RULE_CALLS // max(int(trader.rebalances.sum()), 1)))
    if len(columns) > most:
        profits = np.abs(recorded.profits().sum(axis=0))
        columns = sorted(columns, key=lambda column: -profits[column])[:most]
    groups = list(batched(columns, 1 if trader.bar_by_bar else SYMBOLS_PER_TASK))
    records = []
    with progress("Leaving out each symbol", len(groups)) as advance:
        tasks = [(model, forecasts, trading, group) for group in groups]
        for found in Workers(model.settings["jobs"]).map(_without, tasks):
            records += found
            advance(1)
    return sorted(records, key=lambda record: record["total_return"] or 0)


def _without(
    model: PreparedRun, forecasts: ForecastTable, trading: Trading, columns: tuple[int, ...]
) -> Records:
    trader, records = VariantTrader(model, forecasts), []
    if len(columns) > 1:
        trader.trade(trading)  # makes the sorts that the others share
    for column in columns:
        with suppress(*FAILURES):  # a user's rule may insist on that symbol
            records.append(
                {"symbol": model.bars.symbols[column]}
                | _account_headline(trader.trade(trading, column), model)
            )
    return records


def _account_headline(ledger: Ledger, model: PreparedRun) -> dict[str, Any]:
    return headline(ledger.equity, ledger.market.dates, model.bars_per_year, ledger.terms.risk_free)
