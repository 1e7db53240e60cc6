"""A table of forecasts made elsewhere, lined up with the prices."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import UserError, unknown
from ...core.formats import listing
from ..bars import Bars
from ..calendar import stamp_text
from ..prices.layouts import is_bookkeeping
from ..prices.panel import DatedValues, align, long_block
from ..tables.columns import KEYS, Hints, find_roles, plain
from ..tables.dates import Stamps, dated_rows
from ..tables.files import read_table
from ..tables.numbers import numeric_columns, read_numbers
from ..tables.table import Table, clean_label, is_text, symbol_columns
from .joins import require_same_zoning
from .other_columns import reading_notes, refuse_dates, refuse_marks, second_dates, with_symbols
from .symbols import respellings
from .timing import is_timed

_PARTS = {"forecast": "value", "prob_up": "prob_up", "volatility": "volatility"}
_LIMITS = {"prob_up": (0, 1, "from 0 to 1"), "volatility": (0, np.inf, "zero or more")}
_IN_SAMPLE = {  # names of columns, and their cells
    ".*": "train(ing)?|in[-_ ]?sample",
    "(is)?(train(ing)?|insample)": r"true|y(es)?|1(\.0)?",
    "(is)?(test|oos|outofsample)": r"false|no?|0(\.0)?",
}
_TRAINING = re.compile("train|fit")
_TARGET = re.compile("target|horizon|label|next|until|expir|matur|exit|^end|^for(date|day)?$|for$")


def read_forecasts(
    source: Any,
    bars: Bars,
    *,
    date_format: str | None = None,
    known_symbols_only: bool = False,
    zoned: bool = False,
    evenings: bool = False,
    notes: list[str] | None = None,
) -> dict[str, np.ndarray]:
    """`value`, and any `prob_up` and `volatility`, on every row of `bars`; NaN where there is no forecast."""
    table = read_table(source, label="The forecasts DataFrame")
    dates = bars.dates.to_numpy()
    times = (lambda stamps: stamps.instants) if is_timed(dates) else (lambda stamps: stamps.days(evenings))
    read = _forecast_blocks(table, bars, Hints(date_format=date_format), [] if notes is None else notes)
    blocks = []
    names = [symbol for block in read for symbol in block.symbols]
    position = respellings(names, bars.symbols) | symbol_columns(bars.symbols, table)
    for block in read:
        if block.stamps.timed and is_timed(dates):
            require_same_zoning(table.origin, block.stamps.utc is not None, zoned)
        strangers = [symbol for symbol in block.symbols if symbol not in position]
        if strangers and not known_symbols_only:
            raise UserError(f"{table.origin}: {unknown('symbol', strangers[0], bars.symbols)}")
        if (known := block.only(position.__contains__)) is not None:
            known = known.keep(np.any([~np.isnan(values) for values in known.values.values()], axis=0))
            _check_forecasts(known, times(known.stamps), bars)
            blocks.append(replace(known, symbols=[bars.symbols[position[s]] for s in known.symbols]))
    if not any((~np.isnan(block.values["value"])).any() for block in blocks):
        raise UserError(f"{table.origin} has no forecast for {listing(bars.symbols, 5)}.")
    given = align(blocks, times)
    cells = np.ix_(dates.searchsorted(given.dates), pd.Index(bars.symbols).get_indexer(given.symbols))
    parts = {
        name: np.full(bars.close.shape, np.nan) for name, v in given.fields.items() if not np.isnan(v).all()
    }
    for name, values in parts.items():
        values[cells] = given.fields[name]
    return parts


def _forecast_blocks(table: Table, bars: Bars, hints: Hints, notes: list[str]) -> list[DatedValues]:
    symbols = set(bars.symbols)
    names = ["" if name in symbols else name for name in table.names]
    roles = find_roles(names, (*KEYS, *_PARTS), hints, table.origin)
    table, stamps = dated_rows(table, roles, hints)
    roles = with_symbols(table, roles, bars.symbols)
    if _TARGET.search(plain(own := names[roles["date"]])):
        raise UserError(
            f"{table.origin}: column '{own}' seems to hold the day that a forecast is for. Give a column "
            "'date', with the bar at whose close it was made."
        )
    parts = {part: roles[role] for role, part in _PARTS.items() if role in roles}
    free = [at for at in range(len(names)) if at not in roles.values()]
    tickers = {at for at in free if table.names[at] in symbols}
    dated = _check_dates(table, roles, stamps, [at for at in free if at not in tickers], hints)
    _refuse_in_sample(table, [at for at in free if at not in tickers])
    if "value" not in parts:
        free = [at for at in free if at not in tickers and at not in dated and not is_bookkeeping(names[at])]
        free = sorted([*tickers, *numeric_columns(table, free)])
        lone = len(free) == 1 and ("symbol" in roles or (len(bars.symbols) == 1 and names[free[0]]))
        if not free or ("symbol" in roles and not lone):
            raise UserError(f"{table.origin} has no column 'forecast'. It has: {listing(table.names)}.")
        if not lone:
            wide = read_numbers(table, free).items()
            notes += reading_notes(table, [*free, *(roles[key] for key in KEYS if key in roles)], "forecasts")
            return [
                DatedValues(table.origin, table.rows, stamps, [table.names[at]], {"value": v})
                for at, v in wide
            ]
        parts["value"] = free[0]
    if plain(name := table.names[parts["value"]]) != "forecast":
        notes.append(f"The forecasts are the column '{name}'.")
    numbers = read_numbers(table, parts.values())
    notes += reading_notes(table, [*roles.values(), parts["value"]], "forecasts")
    values = {part: numbers[at] for part, at in parts.items()}
    if "symbol" in roles:
        return [long_block(table, stamps, roles["symbol"], values)]
    if len(bars.symbols) > 1:
        raise UserError(
            f"{table.origin} does not say which symbol its forecasts are for. Add a column 'symbol', or "
            "choose one with --symbols."
        )
    return [DatedValues(table.origin, table.rows, stamps, [clean_label(bars.symbols[0])], values)]


def _check_dates(
    table: Table, roles: dict[str, int], stamps: Stamps, columns: list[int], hints: Hints
) -> list[int]:
    """The other columns of dates. Any that may be when a forecast was made must agree with the row's."""
    dated = dict(second_dates(table, roles, stamps, columns, hints.date_format))
    days = stamps.local.astype("datetime64[D]")
    for at, times in dated.items():
        name, other_days = plain(table.names[at]), times.astype("datetime64[D]")
        training = bool(_TRAINING.search(name))  # the end of training may be earlier, and a target later
        later, earlier = times > stamps.local if stamps.timed else other_days > days, other_days < days
        wrong = (later & (not _TARGET.search(name) or training)) | (earlier & (not training))
        cause = (
            "is not {}, so it is not clear when the forecast was made. Keep one column 'date', with the bar "
            "at whose close it was made. The day that it is for may stay as 'target_date'."
        )
        refuse_dates(table, roles, at, wrong, cause)
    return list(dated)


def _refuse_in_sample(table: Table, columns: list[int]) -> None:
    """A model's answers on its own training rows would pass for skill."""
    cause = "mark a row that the model was trained on. Remove such rows, or the column if it means otherwise."
    for at in columns:
        for names, marks in _IN_SAMPLE.items():
            if re.fullmatch(names, plain(table.names[at])) and (names != ".*" or is_text(table.columns[at])):
                refuse_marks(table, [at], marks, cause)


def _check_forecasts(block: DatedValues, times: np.ndarray, bars: Bars) -> None:
    strays = bars.dates.get_indexer(times) < 0
    if strays.any():
        row = int(strays.argmax())
        raise block.error(
            row,
            f"{stamp_text(times[row])} is not a bar of the data, which runs from {bars.date_text(0)} to "
            f"{bars.date_text(-1)} (forecasts without a bar: {strays.sum():,}). Date each forecast by the "
            "bar at whose close it was made, and remove the others.",
        )
    for name in _LIMITS.keys() & block.values.keys():
        low, high, allowed = _LIMITS[name]
        wrong = (block.values[name] < low) | (block.values[name] > high)
        if wrong.any():
            row = int(wrong.argmax())
            raise block.error(row, f"{name} must be {allowed}, not {block.values[name][row]:g}.")
