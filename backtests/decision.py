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
lazy from ..strategies.rules.optimal import Optimal


@dataclass(frozen=True)
class Decision:
    """`table` has, by symbol, `forecast`, `target_weight` (NaN: leave as it is) and the unadjusted `price`.

    Given holdings, it adds `shares`, `weight`, `order_value` and `order_shares`, estimated at that price.
    With stops, `stop_price` and `take_profit_price` are the next bar's levels for what is held now.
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

    scale = last_prices / carried_forward(bars.close)[-1]  # from adjusted prices to unadjusted ones
    own = None if account is None else _adjusted_account(prepared, account, scale)
    stops, backtest = len(prepared.terms().stops) > 0, None
    enough = trader.ignores_holdings or (own is not None and _stateless(trader.rule))
    if not stops and (enough or not trader.rebalances[row]):
        forecasts = _forecasts(prepared, int(prepared.schedule.refits[-1]))
        targets = _last_decision(trader, forecasts, own or _adjusted_account(prepared))
    else:
        forecasts = _forecasts(prepared, prepared.schedule.first)
        targets, backtest = _replayed(prepared, trader, forecasts, own, notes)
    if trader.counts["failed_solves"] and trader.rebalances[row] and np.isnan(targets).all():
        notes.append("The optimiser failed on this bar, so the holdings stay as they are.")
    if not trader.rebalances[row]:
        notes.append("No rebalance is due on this bar, so the holdings stay as they are.")
    elif prepared.given is not None:
        notes += _dropped_forecasts(bars, forecasts)

    if stops and backtest is not None:
        targets = _after_stops(targets, backtest, own, notes)
    wanted = np.where(np.isnan(bars.close[-1]), np.nan, np.where(bars.universe[-1], targets, 0.0))
    columns = {"forecast": forecasts.value[row], "target_weight": wanted, "price": last_prices}
    if stops and backtest is not None:
        columns |= dict(zip(("stop_price", "take_profit_price"), (own or backtest).stop_levels() * scale))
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


def _stateless(rule: Rule) -> bool:
    """Whether the rule is one of ours, which need only the weights held and the equity."""
    return rule.by_table() if isinstance(rule, TableRule) else rule.sizes_itself and type(rule) is Optimal


def _last_decision(trader: Trader, forecasts: ForecastTable, account: Ledger) -> np.ndarray:
    trader.decide(len(forecasts.value) - 1, forecasts, account)
    return account.targets[-1].copy()


def _after_stops(targets: np.ndarray, backtest: Ledger, own: Ledger | None, notes: list[str]) -> np.ndarray:
    """A stop that the last close hit overrules the decision, and an earlier one stands until a new weight."""
    symbols = np.array(backtest.market.symbols)
    out = backtest.stopped & (((own or backtest).stopped & (backtest.shares != 0)) | np.isnan(targets))
    notes.append("The stop levels come from the backtest's entry prices.")
    if out.any():
        notes.append(f"Stopped out until the next decision: {listing(symbols[out].tolist())}.")
    if own is not None and (new := (own.shares != 0) & (own.shares * backtest.shares <= 0) & ~out).any():
        notes.append(
            f"The backtest has no such position in {listing(symbols[new].tolist())}, so those levels come "
            "from the last close."
        )
    return np.where(out, 0.0, targets)


def _replayed(
    prepared: PreparedRun, trader: Trader, forecasts: ForecastTable, own: Ledger | None, notes: list[str]
) -> tuple[np.ndarray, Ledger]:
    """The whole backtest, and its last targets. A rule that remembered nothing of it is asked about `own`."""
    memory = None if own is None else _memory(trader.rule)
    ledger = trader.trade(forecasts, prepared.market(), prepared.terms())
    if ledger.ruined_on is not None:
        raise UserError(f"The backtest ended in ruin on {ledger.market.bars.date_text(ledger.ruined_on)}.")
    targets = ledger.targets[-1].copy()
    if own is None:
        if not trader.ignores_holdings:
            notes.append("The rule looks at what is held, so the whole backtest was rerun.")
        return targets, ledger
    own.take_entries(ledger)
    # Asking again shows state that is kept out of sight, as in another module.
    unchanged = memory is not None and memory == _memory(trader.rule)
    if unchanged and np.array_equal(_last_decision(trader, forecasts, ledger), targets, equal_nan=True):
        return _last_decision(trader, forecasts, own), ledger
    notes.append("The rule keeps state, so the whole backtest was rerun, and the targets are its own.")
    apart = np.flatnonzero(np.isnan(targets) & (np.sign(own.held) != np.sign(ledger.held)))
    if len(apart):
        weights = [f"{prepared.bars.symbols[at]} {ledger.held[at]:.1%}" for at in apart]
        notes.append(
            f"No order is given for these, where the backtest keeps other weights: {listing(weights)}."
        )
    return targets, ledger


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


def _adjusted_account(prepared: PreparedRun, real: Ledger | None = None, scale: Any = 1.0) -> Ledger:
    """The user's account as a rule sees it: on the last bar, at adjusted prices. By default it is in cash."""
    market, terms = _last_bar(prepared), prepared.terms()
    if real is None:
        return Ledger(market, terms)
    account = Ledger(market, dataclasses.replace(terms, cash=real.terms.cash))
    account.start_with(np.nan_to_num(real.shares * scale))
    account.book[0], account.held[:] = real.book[0], real.held
    return account


def _last_bar(prepared: PreparedRun) -> Market:
    market = Market(prepared.bars, prepared.schedule.last, prepared.schedule.last, "close")
    market.marks = np.nan_to_num(carried_forward(prepared.bars.close)[-1:])
    return market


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
    if prepared.settings["impact"]:
        market.impact_rates = np.tile(_last_bar(prepared).impact_rates, (3, 1))
    account = Ledger(market, dataclasses.replace(prepared.terms().without_stops(), cash=cash))
    account.start_with(shares)
    if account.equity[0] <= 0:
        raise UserError("The holdings and cash are worth nothing. Add a row called cash to the holdings.")
    account.advance(1)
    return account
