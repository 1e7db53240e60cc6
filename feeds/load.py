"""From whatever `--data` names to a `Dataset`."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..core.errors import UserError, unknown
from ..core.formats import counted, listing
from .bars import PRICE_FIELDS, Bars
from .dataset import Dataset
from .prices import checks
from .prices.adjust import adjust, has_any
from .prices.layouts import Reading
from .prices.panel import Panel, align, is_intraday, on_trading_days
from .prices.returns import UNITS, compound
from .prices.units import refuse_wrong_units
from .sources.kinds import DataSource, ReturnUnit, TableSource
from .sources.named_sets import named_set
from .sources.readers import read_source, source_name
from .tables.columns import Hints
lazy from .side_inputs.features import add_features
lazy from .side_inputs.groups import read_groups
lazy from .side_inputs.membership import read_membership
lazy from .sources.simulated import simulate

MAX_FILE_NOTES = 6


def load_data(
    source: DataSource,
    *,
    symbols: Collection[str] | None = None,
    columns: Mapping[str, str] | None = None,
    date_format: str | None = None,
    adjusted: bool = False,
    returns: ReturnUnit | None = None,
    membership: TableSource | None = None,
    features: TableSource | None = None,
    groups: TableSource | None = None,
    group_column: str | None = None,
    refresh: bool = False,
) -> Dataset:
    """Reads a named set, a file, a folder, `yahoo:TICKERS`, a DataFrame or Series, a dict, or `Bars`.

    `adjusted` says that the prices are right, and `returns` that the values are returns in that unit.
    `membership`, `features` and `groups` are tables.
    """
    if returns not in (None, *UNITS):
        raise unknown("unit of returns", returns, UNITS)
    hints = replace(Hints.of(columns, date_format), returns=returns)
    symbols = [symbols] if isinstance(symbols, str) else symbols
    return load_with(
        source, hints, symbols or (), adjusted, membership, features, groups, group_column, refresh
    )


def load_with(
    source: Any,
    hints: Hints,
    symbols: Collection[str] = (),
    adjusted: bool = False,
    membership: Any = None,
    features: Any = None,
    groups: Any = None,
    group_column: str | None = None,
    refresh: bool = False,
    stop_on_splits: bool = True,
) -> Dataset:
    name, named = source_name(source), named_set(source)
    invented = isinstance(source, str) and source == "simulated"
    ready = simulate() if invented else source if isinstance(source, Bars) else None
    if hints.returns and (ready is not None or named is not None or name.lower().startswith("yahoo:")):
        raise UserError(f"{name} holds prices, so leave out --returns.")
    used: dict[str, str] = {}
    if ready is not None:
        panel, members = _from_bars(ready, symbols)
        if invented:
            panel.notes.append("Invented prices with nothing to predict.")
        stale, vouched = _stale_opens(panel), set()
    else:
        readings = read_source(
            source, replace(hints, symbols=symbols), symbols, refresh, skip=(membership, features, groups)
        )
        used = _columns_used(readings)
        panel, members = _from_readings(readings, symbols, hints.returns, name), None
        del readings
        pa.default_memory_pool().release_unused()  # Arrow would keep the room of the tables that it read
        stale = _stale_opens(panel)
        covered = adjust(panel, adjusted, used, hints.columns)
        vouched = {symbol for symbol, has in zip(panel.symbols, covered) if has}
        if not covered.any() and named is None and not used.keys() & {"dividend", "prev_close"}:
            panel.notes.append("There is no adjusted close or split column, so prices are taken as adjusted.")
        _tidy(panel, name)
    if membership is not None:
        members = read_membership(membership, panel, hints.date_format)
    if features is not None:
        add_features(panel, features, hints.date_format)
    if groups is not None:
        panel.fields["group"] = read_groups(groups, panel, hints.date_format, group_column)
    elif group_column is not None:
        raise UserError("--group-column names a column of --groups, which was not given.")
    untouched = not symbols and membership is None and features is None and groups is None
    bars = ready if untouched else None
    ended = {symbol: pd.Timestamp(days[0]) for symbol, days in panel.ended.items() if symbol in panel.symbols}
    if bars is None:
        bars = Bars(panel.dates, panel.symbols, panel.fields, members, copy=False, ended=ended)
    checked = ready is None and not adjusted
    if checked and not hints.returns:
        refuse_wrong_units(bars, name)
    flagged = checks.flag_splits(bars)
    if (real := flagged["symbol"].isin(vouched)).any():
        moves = checks.describe_flags(flagged[real])
        panel.notes += (
            [] if hints.returns else [f"Taken as real moves, since the prices are adjusted: {moves}."]
        )
        flagged = flagged[~real].reset_index(drop=True)
    if checked and stop_on_splits and named is None:
        checks.refuse_unadjusted(bars, flagged, np.array([s not in vouched for s in bars.symbols]), name)
    survivors = members is None and not invented and checks.all_survive(bars)
    benchmark = None if named is None else named.benchmark
    return Dataset(
        bars,
        name,
        benchmark,
        panel.notes,
        survivors,
        stale,
        flagged,
        used,
        panel.zoned,
        ended,
        panel.evenings,
    )


def _from_bars(bars: Bars, symbols: Collection[str]) -> tuple[Panel, np.ndarray | None]:
    _require_known(symbols, bars.symbols)
    if not len(bars) or not bars.symbols:
        raise UserError("The Bars hold no prices.")
    panel = Panel(bars.dates.to_numpy(), list(bars.symbols), {name: bars[name] for name in bars.fields})
    chosen = np.array([not symbols or symbol in symbols for symbol in bars.symbols])
    panel.keep_symbols(chosen)
    return panel, None if np.array_equal(bars.universe, bars.listed) else bars.universe[:, chosen]


def _require_known(symbols: Iterable[str], known: Collection[str]) -> None:
    for symbol in symbols:
        if symbol not in known:
            raise unknown("symbol", symbol, sorted(known))


def _columns_used(readings: list[Reading]) -> dict[str, str]:
    roles = dict.fromkeys(role for reading in readings for role in reading.columns)
    return {r: listing(dict.fromkeys(x.columns[r] for x in readings if r in x.columns), 3) for r in roles}


def _from_readings(
    readings: list[Reading], symbols: Collection[str], returns: str | None, name: str
) -> Panel:
    blocks = [block for reading in readings for block in reading.blocks]
    if symbols:
        _require_known(symbols, {symbol for block in blocks for symbol in block.symbols})
        blocks = [kept for block in blocks if (kept := block.only(set(symbols).__contains__)) is not None]
    intraday = is_intraday(blocks)
    zones = {block.stamps.utc is not None: block.origin for block in blocks if block.stamps.timed}
    if intraday and len(zones) > 1:
        raise UserError(
            f"{zones[True]} has times with a zone and {zones[False]} has times without, so they cannot be "
            "lined up. Give all a zone, or none."
        )
    blocks, evenings = (blocks, False) if intraday else on_trading_days(blocks)
    panel = align(blocks, lambda stamps: stamps.instants if intraday else stamps.local)
    panel.zoned, panel.evenings = intraday and True in zones, evenings
    if evenings:
        panel.notes.append(
            "Bars stamped from Sunday evening to Thursday evening are those of Monday to Friday."
        )
    notes = list(dict.fromkeys(note for reading in readings for note in reading.notes))
    if len(notes) > MAX_FILE_NOTES:
        notes[MAX_FILE_NOTES:] = [f"And {counted(len(notes) - MAX_FILE_NOTES, 'more note')} of this kind."]
    panel.notes[:0] = notes + (["Times are in UTC."] if panel.zoned else [])
    if returns:
        compound(panel, returns, name)
    checks.remove_impossible(panel, name)
    return panel


def _stale_opens(panel: Panel) -> float | None:
    if "open" not in panel.fields or "close" not in panel.fields:
        return None
    return checks.stale_share(panel.fields["open"], panel.fields["close"])


def _tidy(panel: Panel, name: str) -> None:
    """Leaves out the symbols, dates and fields that have no values."""
    priced = has_any(panel.fields["close"])
    if not priced.any():
        raise UserError(f"{name} holds no prices: every close is missing, zero or negative.")
    if not priced.all():
        empty = [symbol for symbol, has in zip(panel.symbols, priced) if not has]
        panel.notes.append(f"Left out {counted(len(empty), 'symbol')} with no prices: {listing(empty, 5)}.")
        panel.keep_symbols(priced)
    traded = has_any(panel.fields["close"].T)
    if "open" in panel.fields:
        traded |= has_any(panel.fields["open"].T)
    for first, last in panel.ended.values():  # a holding needs bars on which to be settled
        traded |= (panel.dates >= max(first, panel.dates[traded][-1])) & (panel.dates <= last)
    if not traded.all():
        panel.notes.append(f"Left out {counted(int((~traded).sum()), 'date')} on which nothing has a price.")
        panel.keep_rows(traded)
    names = [*(field for field in PRICE_FIELDS if field in panel.fields), *panel.fields]
    panel.fields = {
        field: panel.fields[field]
        for field in dict.fromkeys(names)
        if not np.isnan(panel.fields[field]).all()
    }
    checks.merge_periods(panel)
    checks.require_one_bar_size(panel)
    extras = [field for field in panel.fields if field not in PRICE_FIELDS]
    if extras:
        panel.notes.append(f"Extra inputs: {listing(extras)}.")
