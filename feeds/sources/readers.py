"""Where prices come from: named sets, Yahoo, folders, files and DataFrames."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core.console import progress
from ...core.errors import UserError, unknown
from ...core.formats import listing
from ..prices.layouts import Reading, read_prices
from ..tables.columns import Hints
from ..tables.files import is_table_file, read_table, stem_of
from ..tables.frames import as_pandas, frame_table
from ..tables.table import NoRowsError
from .named_sets import NAMED_SETS, NamedSet, named_set
lazy from .yahoo import fetch, split_tickers


def source_name(source: Any) -> str:
    return str(source) if isinstance(source, str | Path) else type(source).__name__


def read_source(
    source: Any, hints: Hints, symbols: Collection[str], refresh: bool, skip: Collection[Any] = ()
) -> list[Reading]:
    """Reads at least `symbols`, or everything. `skip` holds files of the same folder that are not prices."""
    if (named := named_set(source)) is not None:
        return _read_named(source, named, symbols, refresh)
    if isinstance(source, str) and source.lower().startswith("yahoo:"):
        return _read_yahoo(split_tickers(source[6:]), symbols, refresh)
    if isinstance(frame := as_pandas(source), pd.DataFrame | pd.Series):
        return [read_prices(frame_table(frame, f"The {source_name(source)}"), hints)]
    if isinstance(source, Mapping) and source:
        items = {
            str(symbol): partial(_read_item, str(symbol), frame, hints) for symbol, frame in source.items()
        }
        return _without_empty(list(items), map(_unless_empty, items.values()), symbols)
    if not isinstance(source, str | Path) or not str(source).strip():
        raise UserError(
            f"Cannot read prices from this {type(source).__name__}. Give a file, a folder, a "
            "named set, yahoo:TICKERS, a DataFrame or a dict of DataFrames."
        )
    path = Path(os.path.expanduser(source))
    if os.path.isdir(path):
        return _read_folder(path, hints, symbols, skip)
    if not os.path.exists(path):
        beside = [str(path.with_name(name)) for name in _names_in(path.parent)] if path.name else []
        nearest = unknown("data", source, [*NAMED_SETS, "simulated", *beside]).args[0].split(" Choose")[0]
        raise UserError(
            f"{nearest} There is no such file or folder. The named sets are {', '.join(NAMED_SETS)} and "
            "simulated; for tickers write yahoo:AAPL,MSFT."
        )
    return [_read_file(path, hints)]


def _names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError, ValueError:
        return []


def _read_file(path: Path, hints: Hints, own_name: bool = False) -> Reading:
    return read_prices(read_table(path, hints.date_names), hints, own_name)


def _read_item(symbol: str, frame: Any, hints: Hints) -> Reading:
    """An item of a dict. Its key is the symbol, whatever the frame calls it."""
    if not isinstance(frame := as_pandas(frame), pd.DataFrame | pd.Series):
        raise UserError(
            f"The prices of {symbol} must be a DataFrame or a Series, not {type(frame).__name__}."
        )
    reading = read_prices(frame_table(frame, f"The DataFrame of {symbol}", symbol), hints, own_name=True)
    if len(reading.blocks) > 1 or len(reading.blocks[0].symbols) > 1:
        raise UserError(f"The DataFrame of {symbol} holds several symbols. A dict takes one for each key.")
    return _renamed(reading, symbol)


def _renamed(reading: Reading, symbol: str) -> Reading:
    return replace(reading, blocks=[replace(reading.blocks[0], symbols=[symbol])])


def _read_folder(
    folder: Path, hints: Hints, symbols: Collection[str], skip: Collection[Any]
) -> list[Reading]:
    others = [Path(os.path.expanduser(other)) for other in skip if isinstance(other, str | Path)]
    skipped = {other.name for other in others if other.parent.resolve() == folder.resolve()}
    files = [folder / name for name in _names_in(folder) if is_table_file(Path(name)) and name not in skipped]
    if not files:
        raise UserError(
            f"{folder} holds no CSV, TSV, Parquet or workbook files. Subfolders are not searched."
        )
    wanted = [file for file in files if stem_of(file) in symbols] if symbols else []
    if symbols and set(symbols) == set(map(stem_of, wanted)):
        files = wanted
    readings = []
    reads = [partial(_read_file, file, hints, own_name=True) for file in files]
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 4))
    try:
        with progress(f"Reading {folder}", len(files)) as advance:
            for reading in pool.map(_unless_empty, reads):
                readings.append(reading)
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    return _without_empty([stem_of(file) for file in files], readings, symbols)


def _unless_empty(read: Callable[[], Reading]) -> Reading | NoRowsError:
    try:
        return read()
    except NoRowsError as error:
        return error


def _without_empty(
    names: list[str], results: Iterable[Reading | NoRowsError], symbols: Collection[str]
) -> list[Reading]:
    """A download that found nothing leaves a file without rows. It matters only if it was asked for."""
    readings: list[Reading] = []
    empty: list[str] = []
    for name, result in zip(names, results):
        if isinstance(result, Reading):
            readings.append(result)
        elif name in symbols or len(empty) + 1 == len(names):
            raise result
        else:
            empty.append(name)
    notes = [f"Left out for having no rows: {listing(empty)}."] if empty else []
    return [replace(readings[0], notes=notes + readings[0].notes), *readings[1:]]


def _read_named(name: str, named: NamedSet, symbols: Collection[str], refresh: bool) -> list[Reading]:
    if named.tickers:
        readings = _read_yahoo(split_tickers(named.tickers), symbols, refresh)
    else:
        path = Path(str(distribution(named.file.split("/")[0]).locate_file(named.file)))
        readings = [read_prices(replace(read_table(path), stem="SP500"), Hints())]
    notes = [named.about]
    if os.path.exists(name):
        notes.append(f"'{name}' is a named set. For the file or folder of that name, write ./{name}.")
    first_day = np.datetime64(named.first_day)
    return [
        Reading([b.keep(b.stamps.local >= first_day) for b in r.blocks], r.columns, notes + r.notes)
        for r in readings
    ]


def _read_yahoo(tickers: list[str], symbols: Collection[str], refresh: bool) -> list[Reading]:
    for symbol in symbols:
        if symbol not in tickers:
            raise unknown("symbol", symbol, tickers)
    files = fetch([ticker for ticker in tickers if not symbols or ticker in symbols], refresh)
    oldest = pd.Timestamp.fromtimestamp(min(file.stat().st_mtime for file in files.values()))
    notes = [f"Downloaded from Yahoo on {oldest:%Y-%m-%d}; --refresh fetches it again."]
    return [
        replace(_renamed(_read_file(file, Hints()), ticker), notes=notes) for ticker, file in files.items()
    ]
