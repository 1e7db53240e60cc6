"""Finding the data's symbols in a table from another vendor."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence

from ..tables.columns import NAMES, plain
from ..tables.table import Table


def symbol_finder(symbols: Sequence[str]) -> Callable[[str], int | None]:
    """From a name to its position among `symbols`. BRK.B, BRK/B and brk-b are one share."""
    position = {_loosely(symbol): at for at, symbol in enumerate(symbols)}
    position |= {symbol: at for at, symbol in enumerate(symbols)}
    return lambda name: position.get(name, position.get(_loosely(name)))


def respellings(names: Collection[str], symbols: Sequence[str]) -> dict[str, int]:
    """The position of each name among `symbols`, unless the names also have that symbol's own spelling."""
    find, given = symbol_finder(symbols), set(names)
    found = {name: at for name in names if (at := find(name)) is not None}
    return {name: at for name, at in found.items() if name == symbols[at] or symbols[at] not in given}


def _loosely(symbol: str) -> str:
    return re.sub(r"[./ ]", "-", unicodedata.normalize("NFKC", symbol).upper().rstrip("."))


def symbol_column(table: Table, symbols: Sequence[str]) -> int | None:
    """Of the columns that are called like one of symbols, or else of all, the one that names the most."""
    if not len(table):
        return None
    find, names = symbol_finder(symbols), [plain(name) for name in table.names]
    called = [names.index(name) for name in NAMES["symbol"] if name in names]
    for columns in (called, range(len(names))):
        hits = {at: len(set(map(find, table.labels(at)[0])) - {None}) for at in columns}
        if any(hits.values()):
            return max(hits, key=hits.__getitem__)
    return called[0] if called else None
