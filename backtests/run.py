"""One backtest, from end to end."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Never, Unpack

import numpy as np

from ..analyzers.recorders import RECORDERS
from ..analyzers.run_record import RunRecord
from ..core.plugins.user_state import leaving_no_state
from ..feeds.backtrader_feeds import ForecastFeed, symbol_feeds
from ..feeds.sources.kinds import DataSource, FilePath
from ..signals.walk.forecast_table import ForecastTable
from ..signals.walk.store import stored_walk
from ..signals.walk.tuning import tuning_notes
from ..signals.walk.walk_forward import WalkForward
from ..strategies.ledger import Ledger, run_ledger
from ..strategies.market import Market
from ..strategies.rules import Top
from ..strategies.strategy import AnalyzerSpec, run_cerebro
from .config import command_line, plain_settings, read_config
from .output.folder import check_folder
from .plugins import title
from .prepare import PreparedRun, prepare
from .provenance import changes, input_paths, origins
from .result import FILE_STEMS, Result
from .settings import Options, SignalSpec, settings_from
lazy from ..strategies.verify import verify


def backtest(
    signal: SignalSpec | None = None,
    data: DataSource | None = None,
    *,
    config: FilePath | None = None,
    analyzers: Sequence[AnalyzerSpec] = (),
    **settings: Unpack[Options[Never]],
) -> Result:
    """Walks `signal` forward over `data`, trades its forecasts and judges the result.

    `settings` are the command line's flags, with underscores: `rule="B", k=1, set={"lags": 5}`. Files are
    written only if `out` is given. `analyzers` are Backtrader analyzer classes, or (class, parameters) pairs.
    """
    given = {"signal": signal, "data": data, **settings}
    values, recorded = read_config(config, given)
    chosen = settings_from(values)
    if chosen["out"] is not None:
        check_folder(chosen["out"], FILE_STEMS, input_paths(plain_settings(chosen)))
    prepared = prepare(chosen)
    result = run(prepared, analyzers=analyzers)
    if recorded:
        result.record.notes += changes(recorded, result.config["recorded"], given)
    if chosen["out"] is not None:
        result.save(chosen["out"])
    prepared.store.finish()
    return result


def run(
    prepared: PreparedRun, forecasts: ForecastTable | None = None, analyzers: Sequence[AnalyzerSpec] = ()
) -> Result:
    """Runs Cerebro. A study passes the signal's `forecasts`, which it already has."""
    settings, trader = prepared.settings, prepared.trader()
    (index_name, index), factors = prepared.index(), prepared.factors()
    plain = plain_settings(prepared.resolved(), prepared.signal, prepared.rule)
    recorded = origins(plain, [prepared.signal, prepared.rule])
    ledger = Ledger(prepared.market(), prepared.terms(), record=True)
    with leaving_no_state(prepared.rule) as memory, _source(prepared, forecasts) as source:
        strategy = run_cerebro(source, trader, ledger, RECORDERS, analyzers)
        forecasts = source.finish()
        if memory:
            memory.keep_if_harmless(partial(_trades_again, prepared, forecasts, ledger))
    verified = verify(ledger, settings["jobs"]) if settings["verify"] else None
    if ledger.ruined_on is not None:
        rows, first = ledger.ruined_on + 1, prepared.schedule.first
        market = Market(prepared.bars, first, first + ledger.ruined_on, ledger.market.fill)
        ledger = run_ledger(market, ledger.terms, ledger.targets[:rows], record=True)
        forecasts, index = forecasts.head(rows), None if index is None else index[:rows]
    record = RunRecord(
        prepared.dataset,
        forecasts,
        ledger,
        prepared.bars_per_year,
        title=title(settings, prepared.rule),
        settings=plain | {"recorded": {"final_equity": float(ledger.equity[-1]), **recorded}},
        command=command_line(plain),
        index_name=index_name,
        index=index,
        factors=factors,
        verified=verified,
        scored_only=prepared.scored_only,
        ranks=isinstance(prepared.rule, Top),
        trader=trader,
        notes=[
            *prepared.dataset.notes,
            *prepared.notes,
            *(factors.notes if factors else ()),
            *tuning_notes(forecasts.fits),
        ],
    )
    return Result(record, strategy.analyzers, prepared)


def _trades_again(prepared: PreparedRun, forecasts: ForecastTable, ledger: Ledger) -> bool:
    again = prepared.trader().trade(forecasts, ledger.market, ledger.terms)
    return np.array_equal(again.targets, ledger.targets, equal_nan=True)


def feeds_for(
    signal: SignalSpec | None = None, data: DataSource | None = None, **settings: Unpack[Options[Never]]
) -> dict[str, ForecastFeed]:
    """Ordinary Backtrader feeds of the out-of-sample bars, by symbol, each with a `forecast` line."""
    prepared = prepare(settings_from({"signal": signal, "data": data, **settings}))
    with _source(prepared) as source:
        forecasts = source.finish()
    prepared.store.finish()
    return symbol_feeds(prepared.bars[prepared.schedule.first :], forecasts.value)


@contextmanager
def _source(
    prepared: PreparedRun, forecasts: ForecastTable | None = None
) -> Iterator[ForecastTable | WalkForward]:
    if known := forecasts or prepared.given:
        yield known
    else:
        assert prepared.signal is not None
        with stored_walk(
            prepared.signal, prepared.bars, prepared.schedule, prepared.store, prepared.workers()
        ) as walk:
            yield walk
