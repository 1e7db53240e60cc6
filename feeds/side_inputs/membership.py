"""When each symbol belonged to the index."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ...core.errors import UserError
from ...core.formats import counted, listing
from ..calendar import stamp_text
from ..prices.panel import Panel
from ..tables.columns import NAMES, Hints, find_roles
from ..tables.dates import dated_rows, not_a_date, read_dates
from ..tables.files import read_table
from ..tables.numbers import is_missing
from ..tables.table import Table, as_text, matches

type Spell = tuple[str, np.datetime64, np.datetime64]  # a symbol, its first day in and its first day out
_ALWAYS = np.array(["0001-01-01", "9999-12-31"], dtype="datetime64[us]")


def read_membership(source: Any, panel: Panel, date_format: str | None) -> np.ndarray:
    """Dates by symbols. Notes how many members have no prices."""
    table = read_table(source, NAMES["start"] + NAMES["date"], "The membership DataFrame")
    hints = Hints(date_format=date_format)
    roles = find_roles(table.names, ("symbol", "start", "end", "date"), hints, table.origin)
    if "symbol" not in roles or not roles.keys() & {"start", "date"} or not len(table):
        raise UserError(
            f"{table.origin} needs rows of symbol,start_date,end_date, or of date,symbol with all members on "
            f"each date. Its columns are: {listing(table.names)}."
        )
    spells = _spells(table, roles, date_format) if "start" in roles else _snapshots(table, roles, hints)
    position = {_loosely(symbol): at for at, symbol in enumerate(panel.symbols)}
    position |= {symbol: at for at, symbol in enumerate(panel.symbols)}
    members = np.zeros((len(panel.dates), len(panel.symbols)), dtype=bool)
    priced = ~np.isnan(panel.fields["close"])
    found: dict[str, bool] = {}
    for symbol, start, end in spells:
        rows = slice(panel.dates.searchsorted(start), panel.dates.searchsorted(end))
        if rows.start < rows.stop:
            column = position.get(symbol, position.get(_loosely(symbol)))
            found[symbol] = found.get(symbol) or bool(column is not None and priced[rows, column].any())
            if column is not None:
                members[rows, column] = True
    if not any(found.values()):
        raise UserError(
            f"{table.origin} makes none of the data's symbols ({listing(panel.symbols, 3)}) a member from "
            f"{stamp_text(panel.dates[0])} to {stamp_text(panel.dates[-1])}."
        )
    _note_coverage(panel, found, members)
    return members


def _note_coverage(panel: Panel, found: dict[str, bool], members: np.ndarray) -> None:
    absent = sorted(symbol for symbol, priced in found.items() if not priced)
    if absent:
        panel.notes.append(
            f"{len(absent):,} of the {len(found):,} members in this period have no prices "
            f"({listing(absent, 5)}), so some survivorship bias remains."
        )
    else:
        panel.notes.append(f"All {len(found):,} members in this period have prices.")
    outsiders = [panel.symbols[at] for at in np.flatnonzero(~members.any(axis=0))]
    if outsiders:
        panel.notes.append(f"Never a member: {counted(len(outsiders), 'symbol')} ({listing(outsiders, 5)}).")


def _loosely(symbol: str) -> str:
    """BRK.B, BRK/B and brk-b are one share."""
    return re.sub(r"[./ ]", "-", symbol.upper())


def _spells(table: Table, roles: dict[str, int], date_format: str | None) -> Iterator[Spell]:
    columns = [roles[role] for role in ("start", "end") if role in roles]
    texts = [as_text(table.columns[at]).cast(pa.string()) for at in columns]
    together = pa.chunked_array([chunk for text in texts for chunk in text.chunks])  # one order for both
    dates = read_dates(table, together, date_format).days().reshape(len(columns), -1)
    symbols, codes = table.labels(roles["symbol"])
    blank = np.array([is_missing(text) | matches(text, "present|current|now") for text in texts])
    wrong = np.isnat(dates) & ~blank
    if wrong.any():
        side, row = np.argwhere(wrong)[0]
        raise not_a_date(table, row, columns[side], date_format)
    bounds = np.repeat(_ALWAYS[:, None], len(table), axis=1)
    bounds[: len(columns)][~blank] = dates[~blank]
    for row, (code, start, end) in enumerate(zip(codes, *bounds)):
        if end < start:
            raise table.error(row, f"{symbols[code]} leaves on {stamp_text(end)}, before it joins.")
        if not symbols[code] and not blank[:, row].all():
            raise table.error(row, "the symbol is missing.")
        if symbols[code] and not (blank[:, row].all() and " " in symbols[code]):  # not a note
            yield symbols[code], start, end


def _snapshots(table: Table, roles: dict[str, int], hints: Hints) -> Iterator[Spell]:
    """Each date's list of members holds until the next."""
    table, stamps = dated_rows(table, roles, hints)
    for at in (at for at, name in enumerate(table.names) if name and at not in roles.values()):
        out = matches(as_text(table.columns[at]), r"0(\.0)?|false|no|out|(remov|delet|drop|exclu)\w*")
        if out.any():
            raise table.error(
                int(out.argmax()),
                f"'{table.cell(int(out.argmax()), at)}' in column '{table.names[at]}' seems to mark a "
                "symbol as out. List only the members on each date, or give symbol,start_date,end_date.",
            )
    cells, codes = table.labels(roles["symbol"])
    lists: dict[np.datetime64, set[str]] = {}
    for day, code in zip(stamps.days(), codes):
        lists.setdefault(day, set()).update(re.findall(r"[^,;\s]+", cells[code]))
    since: dict[str, np.datetime64] = {}
    for day, members in [*sorted(lists.items()), (_ALWAYS[1], set())]:
        for symbol in since.keys() - members:
            yield symbol, since.pop(symbol), day
        since |= dict.fromkeys(members - since.keys(), day)
