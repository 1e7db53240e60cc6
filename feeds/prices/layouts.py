"""Which column of a price table is what: one symbol, long, wide, or wide with several fields."""

import re
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import UserError
from ...core.formats import listing
from ..tables.columns import ADJUSTED, FIELD_NAMES, KEYS, NAMES, PRICES, Hints, find_roles, plain
from ..tables.dates import Stamps, dated_rows
from ..tables.numbers import holds_number, read_numbers
from ..tables.table import Table, as_text, is_text, matches
from .panel import DatedValues, long_block

_LETTERS = {"o": "open", "h": "high", "l": "low", "c": "close", "v": "volume", "t": "date"}
_NEVER_TICKERS = re.compile(
    "|".join(
        [*NAMES["high"], *NAMES["volume"], "volume.+|ask|ret|returns?|%?(change|chg)%?|marketcap|turnover"]
    )
)
_BOOKKEEPING = re.compile(r"|index|level\d|unnamed\d+|ignore|closetime|capitalgains|repaired")
_TICKER = re.compile(r"[A-Z]{1,4}([.-][A-Z]{1,2})?")
_FEW_COLUMNS = 14  # one symbol's fields; a table with more may well be a symbol to a column


@dataclass(frozen=True)
class Reading:
    """A table's rows, the name of the column behind each field, and notes on how it was read."""

    blocks: list[DatedValues]
    columns: dict[str, str]
    notes: list[str]


def read_prices(table: Table, hints: Hints, own_name: bool = False) -> Reading:
    """With `own_name`, a lone column of prices is called after its file and not after its header."""
    if not len(table):
        raise UserError(f"{table.origin} has no rows of data.")
    table = _with_owners(_with_full_names(table), hints)
    owners = table.owners or [""] * len(table.names)
    tickers = set() if table.owners or hints.columns.keys() & PRICES else _tickers(table)
    names = ["" if owners[at] or at in tickers else name for at, name in enumerate(table.names)]
    keys = find_roles(names, KEYS, hints, table.origin)
    if table.headless:
        keys = _headless_keys(table) | keys
    table, stamps = dated_rows(table, keys, hints)
    free = [at for at in range(len(owners)) if at not in keys.values()]
    used = {role: table.names[at] or "the index" for role, at in keys.items()}
    if table.owners:
        return _read_groups(table, stamps, free, hints, used)
    roles = _price_roles(table, [at for at in free if at not in tickers], hints)
    spare = [at for at in free if at not in roles.values()]
    if table.headless and not roles:
        roles, spare = _headless_prices(table, free), []
    if not roles.keys() & {"close", "adj_close"}:
        numbers = _closes(table, free, tickers, "symbol" in keys)
        if len(numbers) > 1:
            blocks = [_block(table, stamps, table.names[at], {"close": v}) for at, v in numbers.items()]
            return Reading(blocks, used | {"close": "a column for each symbol"}, table.notes)
        roles, spare = {"close": next(iter(numbers))}, []
        name = table.names[roles["close"]]
        if not own_name and plain(name) not in ("value", "0", ""):
            table = replace(table, stem=name)
    values = _values(table, roles, spare)
    used |= {role: table.names[at] for role, at in roles.items() if role in PRICES}
    if "symbol" in keys:
        return Reading([long_block(table, stamps, keys["symbol"], values)], used, table.notes)
    return Reading([_block(table, stamps, table.stem, values)], used, table.notes)


def _tickers(table: Table) -> set[int]:
    """The columns of a table that is headed by tickers, among which NAV, LOW and DATA are tickers too."""
    spellings = [plain(name) for name in table.names]
    if any(len(spelling) > 4 and spelling in FIELD_NAMES for spelling in spellings):
        return set()
    short = {at for at, name in enumerate(table.names) if at and _TICKER.fullmatch(name)}
    short -= {at for at in short if spellings[at] == "date" or re.search("[A-Z:]", table.cell(0, at)[1:])}
    known = sum(spelling in FIELD_NAMES for spelling in spellings)
    return short if sum(spellings[at] not in FIELD_NAMES for at in short) > max(known, 1) else set()


def _block(table: Table, stamps: Stamps, symbol: str, values: dict[str, np.ndarray]) -> DatedValues:
    return DatedValues(table.origin, table.rows, stamps, [symbol], values)


def _price_roles(table: Table, columns: list[int], hints: Hints) -> dict[str, int]:
    names = [table.names[at] for at in columns]
    found = find_roles(names, (*PRICES, *ADJUSTED), hints, table.origin)
    return {role: columns[at] for role, at in found.items()}


def _values(table: Table, roles: dict[str, int], spare: list[int]) -> dict[str, np.ndarray]:
    """The price fields by role, and the other numeric columns by name."""
    if "split" in roles and is_text(table.columns[roles["split"]]):
        columns = list(table.columns)
        columns[roles["split"]] = _as_ratios(columns[roles["split"]])
        table = replace(table, columns=columns)
    spare = [at for at in spare if not is_bookkeeping(table.names[at])]
    numbers = read_numbers(table, roles.values(), spare)
    extras = {extra_name(table.names[at]): numbers[at] for at in spare if at in numbers}
    return {role: numbers[at] for role, at in roles.items()} | extras


def is_bookkeeping(name: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(plain(name))) or plain(name) in NAMES["date"]


def extra_name(name: str) -> str:
    """An extra input keeps its column's name, unless that is the name of a field."""
    return f"extra_{name}" if name in (*PRICES, *ADJUSTED, "returns", "listed", "universe") else name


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
    if len(table.names) > _FEW_COLUMNS:
        return table
    spelled = {name: _LETTERS[name.lower()] for name in table.names if name.lower() in _LETTERS}
    if "t" in spelled and "T" in spelled:
        spelled["T"] = "symbol"
    return replace(table, names=[spelled.get(name, name) for name in table.names])


def _with_owners(table: Table, hints: Hints) -> Table:
    """Splits names such as `AAPL.Close` or `Close_AAPL` into field and symbol."""
    closes = {*NAMES["close"], *NAMES["adj_close"]}
    if table.owners or hints.columns.keys() & PRICES or any(plain(name) in closes for name in table.names):
        return table
    if any(plain(name) in NAMES["symbol"] or plain(name) in NAMES["high"] for name in table.names):
        return table
    pairs = [_field_and_owner(name) for name in table.names]
    if not any(plain(field) in closes for field, _ in pairs):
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
        if not roles.keys() & {"close", "adj_close"}:
            raise _no_close(table, f"has no close for {symbol}")
        spare = [at for at in columns + shared if at not in roles.values()]
        blocks.append(_block(table, stamps, symbol, _values(table, roles, spare)))
        used |= {role: table.names[at] for role, at in roles.items() if role in PRICES}
    return Reading(blocks, used, table.notes)


def _closes(table: Table, free: list[int], tickers: set[int], long: bool) -> dict[int, np.ndarray]:
    """In a table that names no close, every numeric column is one, unless they are one symbol's fields."""
    if any(_NEVER_TICKERS.fullmatch(plain(table.names[at])) for at in free if at not in tickers):
        raise _no_close(table, "has no column that is known as the close")
    named = [at for at in free if at in tickers or not is_bookkeeping(table.names[at])] or free
    numbers = read_numbers(table, numeric_columns(table, named))
    if not numbers or (long and len(numbers) > 1):
        raise _no_close(table, "has no column that is known as the close")
    if len(numbers) <= _FEW_COLUMNS and _has_range(list(numbers.values())):
        raise _no_close(table, "seems to hold one symbol's highs, lows and closes under unknown names")
    return numbers


def numeric_columns(table: Table, columns: list[int]) -> list[int]:
    """Those that hold any number. One stray word must be an error, not the loss of a column."""

    def numeric(cells: pa.ChunkedArray) -> bool:
        if not is_text(cells):
            return not pa.types.is_temporal(cells.type)
        filled = cells.drop_null()
        if not len(filled) or re.fullmatch(r"-?[\d.,]*\d", filled[0].as_py()):
            return True
        return bool(holds_number(filled).any())

    return [at for at in columns if numeric(table.columns[at])]


def _has_range(columns: list[np.ndarray]) -> bool:
    """Whether one column stays between two others, and moves all over that range as a close does."""
    sample = [values[-250:] for values in columns]
    pairs = permutations(range(len(sample)), 2)
    under = {(a, b) for a, b in pairs if not (sample[a] > sample[b]).any()}
    for low, middle, high in ((a, b, c) for a, b in under for c in range(len(sample)) if (b, c) in under):
        spread = sample[high] - sample[low]
        rows = (spread > 0) & (spread < 0.2 * sample[low]) & ~np.isnan(sample[middle])
        place = (sample[middle] - sample[low])[rows] / spread[rows]
        if len(place) >= max(5, len(spread) / 2) and place.min() < 0.3 and place.max() > 0.7:
            return True
    return False


def _no_close(table: Table, cause: str) -> UserError:
    return UserError(
        f"{table.origin} {cause}. Its columns are: {listing(dict.fromkeys(filter(None, table.names)))}. "
        "Say which is which, as in --columns close=NAME,open=NAME,high=NAME,low=NAME."
    )


def _headless_keys(table: Table) -> dict[str, int]:
    first = [table.cell(0, at) for at in range(min(len(table.names), 3))]
    patterns = {"time": r"\d\d?:\d\d(:\d\d)?", "symbol": r"(?!null|nan)[A-Za-z^][\w.^=/-]*"}
    return {
        role: at
        for role, pattern in patterns.items()
        for at, cell in reversed(list(enumerate(first)))
        if re.fullmatch(pattern, cell)
    }


def _headless_prices(table: Table, free: list[int]) -> dict[str, int]:
    """A lone close, or open, high, low, close and volume if the highs and lows bear that out."""
    if len(free) == 1:
        return {"close": free[0]}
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
