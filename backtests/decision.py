"""The decision after the last bar, and the orders that carry it out."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any, Never, Unpack

import numpy as np
import pandas as pd
lazy import cloudpickle

from ..core.errors import UserError
from ..core.formats import counted, listing
from ..feeds.bars import Bars, carried_forward
from ..feeds.calendar import stamp_text
from ..feeds.last_bar import MANY, check_last_bar
from ..feeds.side_inputs.holdings import read_holdings
from ..feeds.side_inputs.staleness import stale_columns
from ..feeds.sources.kinds import DataSource, FilePath, TableSource
from ..signals.walk.forecast_table import ForecastTable
from ..signals.walk.store import stored_walk
from ..strategies.ledger import Ledger
from ..strategies.market import Market, suspended
from ..strategies.rules import Rule, TableRule
from ..strategies.trader import Trader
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
    allow_missing: bool = False,
    **settings: Unpack[Options[Never]],
) -> Decision:
    """What a backtest with these settings decides at the data's last close.

    A `config` keeps its start, and so its schedule, but not its end. `holdings` is a file or DataFrame of
    `symbol,shares`; the cash is its row called cash, or else the `cash` setting if that is given. A last
    bar that lacks many symbols is refused, unless `allow_missing`.
    """
    values, _ = read_config(config, {"signal": signal, "data": data, **settings})
    prepared = prepare(settings_from(values | {"end": settings.get("end")}))
    if prepared.signal is not None and prepared.signal.next_open:
        raise UserError("A signal that reads the next open has no forecast until that open.")
    bars, trader, notes = prepared.bars, prepared.trader(), [*prepared.dataset.notes, *prepared.notes]
    idle = suspended(bars, 0, len(bars) - 1)
    notes += check_last_bar(bars, idle, allow_missing) + stale_columns(bars)
    row = prepared.schedule.last - prepared.schedule.first
    prices = bars.raw_close if "raw_close" in bars.fields else bars.close
    last_prices = carried_forward(prices)[-1]
    account = None
    if holdings is not None:
        owned = read_holdings(holdings, bars.symbols, notes)
        account = _account(prepared, prices, idle, *owned, settings.get("cash"))

    held = None if account is None else account.held
    stateless = type(trader.rule).weights is TableRule.weights
    if trader.ignores_holdings or (stateless and held is not None) or not trader.rebalances[row]:
        forecasts = _forecasts(prepared, int(prepared.schedule.refits[-1]))
        targets = _last_decision(trader, forecasts, np.zeros(len(bars.symbols)) if held is None else held)
    else:
        forecasts = _forecasts(prepared, prepared.schedule.first)
        targets = _replayed(prepared, trader, forecasts, held, notes)
    if not trader.rebalances[row]:
        notes.append("No rebalance is due on this bar, so the holdings stay as they are.")
    elif prepared.given is not None:
        notes += _dropped_forecasts(bars, forecasts)

    wanted = np.where(np.isnan(bars.close[-1]), np.nan, np.where(bars.universe[-1], targets, 0.0))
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


def _dropped_forecasts(bars: Bars, forecasts: ForecastTable) -> list[str]:
    """A file of forecasts may have been cut short, or may leave symbols out on purpose."""
    given = ~np.isnan(forecasts.value)
    recent = given[given.any(axis=1)][-2:] & bars.universe[-1]
    before, now = recent[0].sum(), recent[-1].sum()
    fewer = f"The last bar has forecasts for {counted(now, 'symbol')}, against {before:,} the time before."
    return [fewer] if now < (1 - MANY) * before else []


def _last_decision(trader: Trader, forecasts: ForecastTable, held: np.ndarray) -> np.ndarray:
    targets = np.full(forecasts.value.shape, np.nan)
    trader.decide(len(targets) - 1, forecasts, held, targets)
    return targets[-1]


def _replayed(
    prepared: PreparedRun, trader: Trader, forecasts: ForecastTable, held: np.ndarray | None, notes: list[str]
) -> np.ndarray:
    """The last targets of the whole backtest. A rule that remembered nothing of it is asked about `held`."""
    memory = None if held is None else _memory(trader.rule)
    ledger = trader.trade(forecasts, prepared.market(), prepared.terms())
    if ledger.ruined_on is not None:
        raise UserError(f"The backtest ended in ruin on {ledger.market.bars.date_text(ledger.ruined_on)}.")
    targets = ledger.targets[-1]
    if held is None:
        notes.append("The rule looks at what is held, so the whole backtest was rerun.")
        return targets
    # Asking again shows state that is kept out of sight, as in another module.
    unchanged = memory is not None and memory == _memory(trader.rule)
    if unchanged and np.array_equal(_last_decision(trader, forecasts, ledger.held), targets, equal_nan=True):
        return _last_decision(trader, forecasts, held)
    notes.append("The rule keeps state, so the whole backtest was rerun, and the targets are its own.")
    apart = np.flatnonzero(np.isnan(targets) & (np.sign(held) != np.sign(ledger.held)))
    if len(apart):
        weights = [f"{prepared.bars.symbols[at]} {ledger.held[at]:.1%}" for at in apart]
        notes.append(
            f"No order is given for these, where the backtest keeps other weights: {listing(weights)}."
        )
    return targets


def _memory(rule: Rule) -> bytes | None:
    """All that a rule can be seen to remember: its attributes, its classes' and the globals that they use."""
    classes = [kind for kind in type(rule).__mro__ if kind not in Rule.__mro__]
    shared = [value for kind in classes for name, value in vars(kind).items() if not name.startswith("__")]
    used = [
        [method.__globals__.get(name) for name in method.__code__.co_names]
        for method in shared
        if isinstance(method, FunctionType)
    ]
    try:
        return cloudpickle.dumps([vars(rule), shared, used])
    except Exception:  # whatever cannot be looked into may be state
        return None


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


def _account(
    prepared: PreparedRun,
    prices: np.ndarray,
    idle: np.ndarray | None,
    shares: np.ndarray,
    cash: float | None,
    typed_cash: Any,
) -> Ledger:
    """The user's account in a market that stands still at the last unadjusted prices. It decides on row 1.

    Row 0 carries the last known prices, to value a holding that has none on the last bar.
    """
    bars = prepared.bars
    for symbol, date in prepared.dataset.ended.items():
        if date <= bars.dates[-1] and shares[bars.symbols.index(symbol)]:
            raise UserError(
                f"The holding {symbol} has had a close of 0 since {stamp_text(date)}, so its value is "
                "unknown. Correct its prices, or leave it out of the holdings."
            )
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
    market = Market(still, 0, 2, "close")
    if idle is not None:  # a sale that cannot happen must not fund a purchase
        market.quotes = np.where(idle[-1], np.nan, market.quotes)
    account = Ledger(market, dataclasses.replace(prepared.terms(), cash=cash))
    account.start_with(shares)
    if account.equity[0] <= 0:
        raise UserError("The holdings and cash are worth nothing. Add a row called cash to the holdings.")
    account.advance(1)
    return account
