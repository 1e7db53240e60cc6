"""What a backtest decides at the data's last close."""

from types import FunctionType
from typing import Never, Unpack

import numpy as np

from ..backtests.config import plain_settings, plain_source, read_config
from ..backtests.output.folder import check_folder
from ..backtests.prepare import prepare
from ..backtests.provenance import input_paths
from ..backtests.settings import Options, SignalSpec, settings_from
from ..core.formats import listing
from ..core.limits import Natural
from ..core.values import convert
from ..feeds.sources.kinds import DataSource, FilePath
from ..signals.walk.forecast_table import ForecastTable
from ..strategies.ledger import Ledger
from ..strategies.rules import Rule
from ..strategies.trader import Trader
from .decision import FILE_STEMS, Decision
from .forecasts import forecasts_from
from .kept import pickled
from .last_close import Holdings, LastClose, Request
from .paper import is_stateless, refuse_ruin
lazy from .evening import record_evening


def today(
    signal: SignalSpec | None = None,
    data: DataSource | None = None,
    *,
    config: FilePath | None = None,
    holdings: Holdings | None = None,
    journal: FilePath | None = None,
    allow_missing: bool = False,
    max_age: int | None = None,
    **settings: Unpack[Options[Never]],
) -> Decision:
    """What a backtest with these settings decides at the data's last close.

    A `config` keeps its start, and so its schedule, but not its end. `holdings` is a file or DataFrame of
    `symbol,shares`; the cash is its row called cash, or else the `cash` setting if that is given. The folder
    `journal` records the decision, and keeps a paper account. `StaleData` is raised for a last bar that is
    over `max_age` days old, or that lacks many symbols, unless `allow_missing`.
    """
    values, _ = read_config(config, {"signal": signal, "data": data, **settings})
    chosen = settings_from(values | {"end": settings.get("end"), "out": settings.get("out")})
    age = convert("--max-age", max_age, Natural | None)
    request = Request(holdings, settings.get("cash") is not None, allow_missing, age)
    if chosen["out"] is not None:
        read = {**plain_settings(chosen), "holdings": plain_source("holdings", holdings)}
        check_folder(chosen["out"], FILE_STEMS, input_paths(read))
    if journal is not None:
        return record_evening(journal, chosen, request)
    decision = _decided(LastClose(prepare(chosen), request))
    if chosen["out"] is not None:
        decision.save(chosen["out"])
    return decision


def _decided(close: LastClose) -> Decision:
    """Fits only the latest window, unless the rule or the stops need the whole backtest."""
    prepared, trader, real = close.prepared, close.prepared.trader(), close.holdings()
    own, stops = None if real is None else close.adjusted(real), len(prepared.terms().stops) > 0
    enough = trader.ignores_holdings or (own is not None and is_stateless(trader.rule))
    if not stops and (enough or not trader.rebalances[close.row]):
        forecasts = forecasts_from(prepared, int(prepared.schedule.refits[-1]))
        targets = _last_decision(trader, forecasts, own or close.adjusted())
        return close.decision(trader, forecasts, targets, real, None)
    forecasts = forecasts_from(prepared, prepared.schedule.first)
    targets, backtest = _replayed(close, trader, forecasts, own)
    stopped = _stopped(targets, backtest, own, close.notes) if stops else None
    return close.decision(trader, forecasts, targets, real, own or backtest, stopped)


def _last_decision(trader: Trader, forecasts: ForecastTable, account: Ledger) -> np.ndarray:
    trader.decide(len(forecasts.value) - 1, forecasts, account)
    return account.targets[-1].copy()


def _stopped(targets: np.ndarray, backtest: Ledger, own: Ledger | None, notes: list[str]) -> np.ndarray:
    """A stop that the last close hit overrules the decision, and an earlier one stands until a new weight."""
    symbols = np.array(backtest.market.symbols)
    out = backtest.stopped & (((own or backtest).stopped & (backtest.shares != 0)) | np.isnan(targets))
    notes.append("The stop levels come from the backtest's entry prices.")
    if own is not None and (new := (own.shares != 0) & (own.shares * backtest.shares <= 0) & ~out).any():
        notes.append(
            f"The backtest has no such position in {listing(symbols[new].tolist())}, so those levels come "
            "from the last close."
        )
    return out


def _replayed(
    close: LastClose, trader: Trader, forecasts: ForecastTable, own: Ledger | None
) -> tuple[np.ndarray, Ledger]:
    """The whole backtest, and its last targets. A rule that remembered nothing of it is asked about `own`."""
    prepared, notes = close.prepared, close.notes
    memory = None if own is None else _memory(trader.rule)
    ledger = trader.trade(forecasts, prepared.market(), prepared.terms())
    refuse_ruin(ledger, "The backtest")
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
    return pickled([vars(rule), shared, used])  # None if it cannot be looked into, and so may be state
