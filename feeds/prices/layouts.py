"""Which column of a price table is what: one symbol, long, wide, or wide with several fields."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import UserError
from ...core.formats import listing
from ..tables.columns import (
    ADJUSTED,
    CLOSE_NAMES,
    FIELD_NAMES,
    FIELDS,
    KEYS,
    NAMES,
    PRICES,
    Hints,
    find_roles,
    plain,
)
from ..tables.date_columns import other_dates, side_by_side
from ..tables.dates import Stamps, dated_rows, require_rows
from ..tables.numbers import read_numbers
from ..tables.table import Table, as_text, clean_label, is_text, matches
from . import symbols, wide
from .panel import EVENT_FIELDS, DatedValues, long_block

_LETTERS = {"o": "open", "h": "high", "l": "low", "c": "close", "v": "volume", "t": "date"}
_BOOKKEEPING = re.compile(r"|index|level\d|unnamed\d+|ignore|closetime|capitalgains|repaired")
_CRSP_NAMES = {"prc", "dlyprc", "mthprc", "permno"}
_LEVELS = {"close", "adj_close", "returns"}


@dataclass(frozen=True)
class Reading:
    """A table's rows, the name of the column behind each field, and notes on how it was read."""

    blocks: list[DatedValues]
    columns: dict[str, str]
    notes: list[str]


def read_prices(table: Table, hints: Hints, own_name: bool = False) -> Reading:
    """With `own_name`, a lone column of prices is called after its file and not after its header."""
    require_rows(table)
    parts = side_by_side(table, hints)
    if len(parts) > 1 and len({_names_a_close(part, hints) for part in parts}) == 1:
        return _read_parts(table, parts, hints)
    return _read_table(table, hints, own_name)


def _names_a_close(table: Table, hints: Hints) -> bool:
    tickers, named = wide.tickers(table), {plain(hints.columns.get("close", "close"))} | CLOSE_NAMES
    return any(plain(name) in named for at, name in enumerate(table.names) if at not in tickers)


def _read_parts(table: Table, parts: list[Table], hints: Hints) -> Reading:
    """Series side by side. One that names no symbol is called after the title above it."""
    own = {role: name for role, name in hints.columns.items() if role != "date"}
    readings = [
        _read_table(replace(part, stem=title), replace(hints, columns=own), own_name=False)
        for part, title in zip(parts, _titles(parts))
    ]
    blocks = [block for reading in readings for block in reading.blocks]
    if not all(block.symbols[0] for block in blocks):
        raise UserError(
            f"{table.origin} has {len(parts)} series side by side, each with its own dates, and does not "
            f"name them. Put each symbol in a row above its columns, which are: {listing(table.names)}."
        )
    each = dict.fromkeys(("date", "returns" if hints.returns else "close"), "a column for each symbol")
    return Reading(blocks, readings[0].columns | each, table.notes)


def _titles(parts: list[Table]) -> list[str]:
    """From the first row above the header that has something else over each part."""
    for rows in zip(*(part.titles for part in parts)):
        cells = [[clean_label(cell) for cell in row if cell.strip()] for row in rows]
        shared = set(cells[0]).intersection(*cells[1:])
        titles = [next((cell for cell in row if cell not in shared), "") for row in cells]
        if all(titles) and len(set(titles)) == len(parts):
            return titles
    return [""] * len(parts)


def _read_table(table: Table, hints: Hints, own_name: bool) -> Reading:
    table, hints = symbols.joined(_with_owners(_with_full_names(table), hints), hints)
    owners = table.owners or [""] * len(table.names)
    tickers = set() if table.owners or hints.columns.keys() & PRICES else wide.tickers(table)
    names = ["" if owners[at] or at in tickers else name for at, name in enumerate(table.names)]
    keys = find_roles(names, KEYS, hints, table.origin)
    if table.headless:
        keys = _headless_keys(table) | keys
    table, stamps = dated_rows(symbols.shares_only(table, keys), keys, hints)
    free = [at for at in range(len(owners)) if at not in keys.values()]
    roles = {} if table.owners else _price_roles(table, [at for at in free if at not in tickers], hints)
    spare = [at for at in free if at not in roles.values()]
    clock = [keys["time"]] if "time" in keys else []
    dates = other_dates(table, spare + clock, keys["date"], stamps, hints)
    free = [at for at in free if at not in dates]
    if not table.owners:
        free = symbols.settle(table, keys, free, roles, stamps, hints)
    used = {role: table.names[at] or "the index" for role, at in keys.items()}
    if table.owners:
        return _read_groups(table, stamps, free, hints, used)
    spare = [at for at in free if at not in roles.values()]
    level = "returns" if hints.returns else "close"
    if table.headless and not roles:
        roles, spare = _headless_prices(table, free, level), []
    if not roles.keys() & _LEVELS:
        numbers = wide.closes(table, free, tickers, stamps, hints, "symbol" in keys)
        _note_unused(table, [at for at in dates + free if at not in numbers])
        if len(numbers) > 1:
            blocks = [_block(table, stamps, table.names[at], {level: v}) for at, v in numbers.items()]
            return Reading(blocks, used | {level: "a column for each symbol"}, table.notes)
        roles, spare, dates = {level: next(iter(numbers))}, [], []
        name = table.names[roles[level]]
        if not own_name and plain(name) not in ("value", "0", ""):
            table = replace(table, stem=name)
    values = _values(table, roles, spare, [at for at in dates if at not in keys.values()])
    used |= _names(table, roles)
    if "symbol" in keys:
        block = long_block(table, stamps, keys["symbol"], values)
    else:
        block = _block(table, stamps, table.stem, values)
    if spare:
        symbols.refuse_mixed_rows(table, keys, spare, stamps, values)
    return Reading([block], used, table.notes)


def _names(table: Table, roles: dict[str, int]) -> dict[str, str]:
    return {role: table.names[at] for role, at in roles.items() if role not in ADJUSTED}


def _block(table: Table, stamps: Stamps, symbol: str, values: dict[str, np.ndarray]) -> DatedValues:
    return DatedValues(table.origin, table.rows, stamps, [symbol], values)


def _price_roles(table: Table, columns: list[int], hints: Hints) -> dict[str, int]:
    names = [table.names[at] for at in columns]
    found = find_roles(names, (*FIELDS, "returns") if hints.returns else FIELDS, hints, table.origin)
    if hints.returns and "returns" not in found and (role := min(found.keys() & _LEVELS, default=None)):
        found["returns"] = found.pop(role)  # returns under the name of a price
    return {role: columns[at] for role, at in found.items()}


def _values(table: Table, roles: dict[str, int], spare: list[int], dates: list[int]) -> dict[str, np.ndarray]:
    """The price fields by role, and the other numeric columns by name."""
    columns = list(table.columns)
    if "split" in roles and is_text(columns[roles["split"]]):
        columns[roles["split"]] = _as_ratios(columns[roles["split"]])
    returns = [at for at in spare if plain(table.names[at]) in NAMES["returns"]]
    for at in [roles["returns"]] if "returns" in roles else returns:
        if is_text(columns[at]):  # CRSP gives the reason for a missing return as a letter
            columns[at] = pc.if_else(matches(as_text(columns[at]), r"\s*[a-z]\s*"), None, columns[at])
    table = replace(table, columns=columns)
    named = [at for at in spare if not is_bookkeeping(table.names[at]) or wide.is_an_index(table, at)]
    numbers = read_numbers(table, roles.values(), named)
    _note_unused(table, [at for at in dates + spare if at not in numbers])
    values = {EVENT_FIELDS.get(role, role): numbers[at] for role, at in roles.items()}
    if "close" in roles and not _CRSP_NAMES.isdisjoint(map(plain, table.names)):
        # A minus sign marks the middle of bid and ask, on a day without trades.
        values |= {role: np.abs(values[role]) for role in values.keys() & {"open", "high", "low", "close"}}
        total = [
            at for at in returns if at in numbers and plain(table.names[at]) in ("ret", "dlyret", "mthret")
        ]
        values |= {EVENT_FIELDS["total_return"]: numbers[total[0]]} if total else {}
    return values | {extra_name(table.names[at]): numbers[at] for at in named if at in numbers}


def _note_unused(table: Table, columns: list[int]) -> None:
    """Empty columns and row numbers go without saying."""
    filled = [at for at in columns if table.columns[at].null_count < len(table)]
    names = [table.names[at] or f"column {at + 1}" for at in filled if not wide.counts_rows(table, at)]
    if names:
        groups = any(re.search("sector|sektor|secteur|industr|branche", plain(name)) for name in names)
        table.notes.append(f"Columns not used: {listing(names)}.{' Sectors go in --groups.' * groups}")


def is_bookkeeping(name: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(plain(name))) or plain(name) in NAMES["date"]


def extra_name(name: str) -> str:
    """An extra input keeps its column's name, unless that is the name of a field."""
    taken = (*PRICES, *ADJUSTED, "dividend", "split", "returns", "listed", "universe")
    return f"extra_{name}" if name in taken else name


def _as_ratios(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Splits written as 3:2, 3/2 or 3-for-2."""
    pattern = r"\s*(\d+(?:\.\d+)?)\s*(?::|/|-?for-?)\s*(0*[1-9]\d*(?:\.\d+)?)\s*"
    written = matches(as_text(cells), pattern)
    if not written.any():
        return cells
    pairs = pc.if_else(written, cells, "1:1")
    new, old = (pc.replace_substring_regex(pairs, f"(?i){pattern}", part) for part in (r"\1", r"\2"))
    return pc.if_else(
        written, pc.divide(new.cast(pa.float64()), old.cast(pa.float64())).cast(cells.type), cells
    )


def _with_full_names(table: Table) -> Table:
    """Spells out o, h, l, c and v. In capitals and among many others, those are tickers."""
    if not set("ohlc") <= set(table.names) and table.names[1:5] != list("OHLC"):
        return table
    if len(table.names) > wide.FEW_COLUMNS:
        return table
    spelled = {name: _LETTERS[name.lower()] for name in table.names if name.lower() in _LETTERS}
    if "t" in spelled and "T" in spelled:
        spelled["T"] = "symbol"
    return replace(table, names=[spelled.get(name, name) for name in table.names])


def _with_owners(table: Table, hints: Hints) -> Table:
    """Splits names such as `AAPL.Close` or `Close_AAPL` into field and symbol."""
    if table.owners or hints.columns.keys() & PRICES or not CLOSE_NAMES.isdisjoint(map(plain, table.names)):
        return table
    if any(plain(name) in NAMES["symbol"] or plain(name) in NAMES["high"] for name in table.names):
        return table
    pairs = [_field_and_owner(name) for name in table.names]
    if not any(plain(field) in CLOSE_NAMES for field, _ in pairs):
        return table
    return replace(table, names=[field for field, _ in pairs], owners=[owner for _, owner in pairs])


def _field_and_owner(name: str) -> tuple[str, str]:
    cuts = [(name[: mark.start()], name[mark.end() :]) for mark in re.finditer(r"[._ ]", name)]
    pairs = [pair for cut in cuts for pair in (cut, cut[::-1]) if plain(pair[0]) in FIELD_NAMES and pair[1]]
    return max(pairs, key=lambda pair: len(pair[0]), default=(name, ""))


def _read_groups(
    table: Table, stamps: Stamps, free: list[int], hints: Hints, used: dict[str, str]
) -> Reading:
    groups: dict[str, list[int]] = {}
    for at in free:
        groups.setdefault((table.owners or [])[at], []).append(at)
    shared = groups.pop("", [])
    blocks = []
    for symbol, columns in groups.items():
        roles = _price_roles(table, columns, hints)
        if not roles.keys() & _LEVELS:
            raise wide.no_close(table, f"has no close for {symbol}")
        spare = [at for at in columns + shared if at not in roles.values()]
        blocks.append(_block(table, stamps, symbol, _values(table, roles, spare, [])))
        used |= _names(table, roles)
    return Reading(blocks, used, table.notes)


def _headless_keys(table: Table) -> dict[str, int]:
    first = [table.cell(0, at) for at in range(min(len(table.names), 3))]
    patterns = {"time": r"\d\d?:\d\d(:\d\d)?", "symbol": r"(?!null|nan)[A-Za-z^][\w.^=/-]*"}
    return {
        role: at
        for role, pattern in patterns.items()
        for at, cell in reversed(list(enumerate(first)))
        if re.fullmatch(pattern, cell)
    }


def _headless_prices(table: Table, free: list[int], level: str) -> dict[str, int]:
    """A lone close, or open, high, low, close and volume if the highs and lows bear that out."""
    if len(free) == 1:
        return {level: free[0]}
    if len(free) >= 4:
        opening, high, low, close = read_numbers(table, free[:4]).values()
        outside = (np.maximum(opening, close) > high) | (np.minimum(opening, close) < low)
        if outside.mean() < 0.05:
            roles = dict(zip(PRICES[:5], free))
            if (
                len(free) == 6
                and abs(np.log(np.nanmedian(read_numbers(table, free[4:5])[free[4]] / close))) < 2
            ):
                roles = {}  # the fifth may be an adjusted close
            if roles:
                table.notes.append(f"Without a header, the columns were taken as {', '.join(roles)}.")
                return roles
    raise UserError(
        f"{table.origin} has no header. Add one, or number the columns, as in --columns date=1,close=5."
    )
