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
from ...strategies.ledger import Ledger
from ...strategies.market import COSTS
from ..grid.plan import FAILURES, Trading
from ..sweep.variant_trader import VariantTrader
from .comparison import Comparison, Records

COST_MULTIPLES = (0, 0.5, 1, 2, 5, 10)
SYMBOLS_PER_TASK = 64
# Each symbol's rerun covers all symbols, so beyond this many cells in all, only the weightiest get one.
RERUN_CELLS = 1_000_000_000
FEWEST_RERUNS = 30


def by_cost(comparison: Comparison) -> Records:
    """The best variant at multiples of its costs."""
    model, trading = comparison.sweep.parts(comparison.best)
    trader = VariantTrader(model, comparison.sweep.forecasts(comparison.best))
    costs, records = pick(trading.applied(model).settings, *COSTS), []
    for multiple in COST_MULTIPLES if any(costs.values()) else ():
        scaled = {name: multiple * cost for name, cost in costs.items()}
        with suppress(*FAILURES):  # costs past the settings' limits
            within = {name: checked(name, cost) for name, cost in scaled.items()}
            ledger = trader.trade(replace(trading, values=trading.values | within))
            bps = scaled["commission_bps"] + scaled["slippage_bps"]
            records.append({"multiple": multiple, "bps": bps} | _account_headline(ledger, model))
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
    most = max(FEWEST_RERUNS, RERUN_CELLS // forecasts.value.size)
    if len(columns) > most:
        profits = np.abs(recorded.profits().sum(axis=0))
        columns = sorted(columns, key=lambda column: -profits[column])[:most]
    groups = list(batched(columns, SYMBOLS_PER_TASK))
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
