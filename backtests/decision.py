"""The decision after the last bar, and the orders that carry it out."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Never, Unpack

import numpy as np
import pandas as pd

from ..core.errors import UserError
from ..feeds.bars import Bars, carried_forward
from ..feeds.side_inputs.holdings import read_holdings
from ..feeds.sources.kinds import DataSource, FilePath, TableSource
from ..signals.walk.forecast_table import ForecastTable
from ..signals.walk.store import stored_walk
from ..strategies.ledger import Ledger
from ..strategies.market import Market
from .config import read_config
from .prepare import PreparedRun, prepare
from .run import title
from .settings import Options, SignalSpec, settings_from


@dataclass(frozen=True)
class Decision:
    """`table` has, by symbol, `forecast`, `target_weight` (NaN: leave as it is) and the unadjusted `price`.

    Given holdings, it adds `shares`, `weight`, `order_value` and `order_shares`, estimated at that price.
    """

    title: str
    date: pd.Timestamp
    age_days: int
    table: pd.DataFrame
    equity: float | None
    notes: list[str]


def today(
    signal: SignalSpec | None = None,
    data: DataSource | None = None,
    *,
    config: FilePath | None = None,
    holdings: TableSource | Mapping[str, float] | None = None,
    **settings: Unpack[Options[Never]],
) -> Decision:
    """What a backtest with these settings decides at the data's last close.

    A `config` keeps its start, and so its schedule, but not its end. `holdings` is a file or DataFrame of
    `symbol,shares`; the cash is its row called cash, or else the `cash` setting if that is given.
    """
    values, _ = read_config(config, {"signal": signal, "data": data, **settings})
    prepared = prepare(settings_from(values | {"end": settings.get("end")}))
    if prepared.signal is not None and prepared.signal.next_open:
        raise UserError("A signal that reads the next open has no forecast until that open.")
    bars, trader, notes = prepared.bars, prepared.trader(), [*prepared.dataset.notes, *prepared.notes]
    row = prepared.schedule.last - prepared.schedule.first
    prices = bars.raw_close if "raw_close" in bars.fields else bars.close
    last_prices = carried_forward(prices)[-1]
    account = None if holdings is None else _account(prepared, prices, holdings, settings.get("cash"))

    if account is None and not trader.ignores_holdings:
        notes.append(
            "The rule looks at what is held, so the whole backtest was rerun. --holdings avoids that."
        )
        forecasts = _forecasts(prepared, prepared.schedule.first)
        ledger = trader.trade(forecasts, prepared.market(), prepared.terms())
        if ledger.ruined_on is not None:
            raise UserError(
                f"The backtest ended in ruin on {ledger.market.bars.date_text(ledger.ruined_on)}."
            )
        targets = ledger.targets
    else:
        forecasts = _forecasts(prepared, int(prepared.schedule.refits[-1]))
        targets = np.full(forecasts.value.shape, np.nan)
        trader.decide(
            row, forecasts, np.zeros(len(bars.symbols)) if account is None else account.held, targets
        )
    if not trader.rebalances[row]:
        notes.append("No rebalance is due on this bar, so the holdings stay as they are.")

    wanted = np.where(np.isnan(bars.close[-1]), np.nan, np.where(bars.universe[-1], targets[row], 0.0))
    columns = {"forecast": forecasts.value[row], "target_weight": wanted, "price": last_prices}
    if account is not None:
        columns |= {"shares": account.shares.copy(), "weight": account.held.copy()}
        account.targets[1] = wanted
        account.advance(2)
        orders = account.shares - columns["shares"]
        columns |= {"order_value": np.nan_to_num(orders * last_prices), "order_shares": orders}
    return Decision(
        title(prepared.settings, prepared.rule),
        bars.dates[-1],
        (pd.Timestamp.now().normalize() - bars.dates[-1].normalize()).days,
        pd.DataFrame(columns, index=pd.Index(bars.symbols, name="symbol")),
        None if account is None else float(account.equity[0]),
        notes,
    )


def _forecasts(prepared: PreparedRun, first: int) -> ForecastTable:
    """Forecasts from the refit on bar `first` on, with none on the out-of-sample bars before it."""
    if prepared.signal is None:
        assert prepared.given is not None
        return prepared.given
    schedule = prepared.schedule
    # An expanding window keeps its start.
    train = schedule.train + (first - schedule.first if schedule.expanding else 0)
    later = dataclasses.replace(
        schedule, first=first, train=train, refits=schedule.refits[schedule.refits >= first]
    )
    with stored_walk(prepared.signal, prepared.bars, later, prepared.store, prepared.workers()) as walk:
        made = walk.finish()
    prepared.store.finish()
    padding = ((first - schedule.first, 0), (0, 0))
    value, volatility = (
        None if a is None else np.pad(a, padding, constant_values=np.nan)
        for a in (made.value, made.volatility)
    )
    assert value is not None
    return ForecastTable(value, volatility=volatility)


def _account(prepared: PreparedRun, prices: np.ndarray, holdings: Any, typed_cash: Any) -> Ledger:
    """The user's account in a market that stands still at the last unadjusted prices. It decides on row 1.

    Row 0 carries the last known prices, to value a holding that has none on the last bar.
    """
    bars = prepared.bars
    shares, cash = read_holdings(holdings, bars.symbols)
    if cash is None:
        cash = prepared.settings["cash"] if typed_cash is not None or not shares.any() else 0.0
    fields = {"close": np.vstack([carried_forward(prices)[-1], prices[-1], prices[-1]])}
    if unpriced := [
        symbol for symbol, n, price in zip(bars.symbols, shares, fields["close"][0]) if n and np.isnan(price)
    ]:
        raise UserError(f"The holding {unpriced[0]} has no price in the data.")
    if "volume" in bars.fields:
        fields["volume"] = np.tile(bars.volume[-1] * bars.close[-1] / prices[-1], (3, 1))
    members = np.vstack([np.ones(len(shares), dtype=bool), bars.universe[-1], bars.universe[-1]])
    still = Bars(pd.date_range(bars.dates[-1], periods=3, freq="us"), bars.symbols, fields, members)
    account = Ledger(Market(still, 0, 2, "close"), dataclasses.replace(prepared.terms(), cash=cash))
    account.start_with(shares)
    if account.equity[0] <= 0:
        raise UserError("The holdings and cash are worth nothing. Add a row called cash to the holdings.")
    account.advance(1)
    return account
