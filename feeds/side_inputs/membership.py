"""When each symbol belonged to the index."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ...core.errors import UserError
from ...core.formats import counted, listing
from ..calendar import stamp_text
from ..prices.panel import Panel
from ..tables.columns import NAMES, Hints, plain
from ..tables.dates import dated_rows
from ..tables.files import read_table
from ..tables.numbers import is_missing
from ..tables.table import Table, as_text, is_text, matches
from .other_columns import reading_notes, refuse_marks, without_remarks
from .spans import ALWAYS, SAMPLE_CELLS, date_columns, just_after, moments, numbered_days, read_days, side_of
from .symbols import symbol_column, symbol_finder

type Spell = tuple[str, np.datetime64, np.datetime64]  # a symbol, its first day in and its first day out
_LEFT = r"remov(ed?|al)|delet(ed?|ion)|drop(ped)?|exclu(ded?|sion)|delist(ed|ing)?|exit(ed)?"
_GONE = rf"out|inactive|former|left|{_LEFT}|({_LEFT}|left)\b.*\d{{4}}.*"
_IN = r"\s*(1(\.0*)?|true|y(es)?|x)\s*"
_OUT = rf"0(\.0*)?|false|no?|{_GONE}"
_CHANGE = r"add(ed|ition)?|join(ed)?|inclusion"
_WHICH_INDEX = re.compile(r"(index|idx|universe)(name|code|id|symbol|ticker)?|gvkeyx|indno|指数(代码|名称)")


def read_membership(source: Any, panel: Panel, date_format: str | None) -> np.ndarray:
    """Dates by symbols. Notes how the columns were read, and how many members have no prices."""
    table = read_table(source, NAMES["start"] + NAMES["date"] + NAMES["symbol"], "The membership DataFrame")
    if not len(table := without_remarks(table, panel.symbols)):
        raise UserError(f"{table.origin} has no rows of data.")
    if table.headless and len(table.names) == 3:  # Qlib's instruments file
        table = replace(table, names=["symbol", "first_date", "last_date"])
    roles = _roles(table, panel, date_format)
    unused = [at for at, name in enumerate(table.names) if name and at not in roles.values()]
    _require_one_index(table, unused)
    spells = (_snapshots if "date" in roles else _spells)(table, roles, unused, panel, date_format)
    find = symbol_finder(panel.symbols)
    members = np.zeros((len(panel.dates), len(panel.symbols)), dtype=bool)
    priced = ~np.isnan(panel.fields["close"])
    found: dict[str, bool] = {}
    for symbol, start, end in spells:
        rows = slice(panel.dates.searchsorted(start), panel.dates.searchsorted(end))
        if rows.start < rows.stop:
            column = find(symbol)
            found[symbol] = found.get(symbol) or bool(column is not None and priced[rows, column].any())
            if column is not None:
                members[rows, column] = True
    if not any(found.values()):
        raise UserError(
            f"{table.origin} makes none of the data's symbols ({listing(panel.symbols, 3)}) a member from "
            f"{stamp_text(panel.dates[0])} to {stamp_text(panel.dates[-1])}."
        )
    _note_columns(panel, table, roles)
    _note_coverage(panel, found, members)
    return members


def _roles(table: Table, panel: Panel, date_format: str | None) -> dict[str, int]:
    """The column of symbols, and a meaning for every column of dates."""
    symbol = symbol_column(table, panel.symbols)
    dated = [] if symbol is None else date_columns(table, [symbol], date_format)
    if symbol is None or not dated:
        raise UserError(
            f"{table.origin} needs rows of symbol,start_date,end_date, or of date,symbol with all members on "
            f"each date. Its columns are: {listing(table.names)}."
        )
    roles = {"symbol": symbol}
    for at in dated:
        name = table.names[at]
        role: str | None = side_of(name)
        if role is None and (plain(name) in ("", "effectivedate", *NAMES["date"]) or table.headless):
            role = "date" if len(dated) == 1 else None if table.headless else "start"
        if role is None or role in roles or {role, *roles} >= {"end", "last"}:
            others = [table.names[other] for other in dated if other != at]
            raise UserError(
                f"{table.origin}: it is not clear what the dates in column '{name}' mean"
                f"{f' beside {listing(others)}' if others else ''}. Keep at most two: start_date for the "
                "first day in, and end_date for the first day out or last_date for the last day in."
            )
        roles[role] = at
    return roles


def _require_one_index(table: Table, unused: list[int]) -> None:
    for at in unused:
        if _WHICH_INDEX.fullmatch(plain(table.names[at])):
            names = [name for name in table.labels(at)[0] if name]
            row_numbers = len(names) == len(table) and all(map(str.isdigit, names))
            if len(names) > 1 and not row_numbers:
                raise UserError(
                    f"{table.origin} seems to list several indices in column '{table.names[at]}': "
                    f"{listing(names, 3)}. Keep the rows of one, or remove the column to join them."
                )


def _refuse_blank_flags(
    table: Table, unused: list[int], codes: np.ndarray, symbols: list[str], cause: str
) -> None:
    """Where the others have a 1 or a Yes, an empty cell is a No."""
    named = np.array([bool(symbol) for symbol in symbols])[codes]
    for at in unused:
        cells = table.columns[at]
        sample = as_text(pa.chunked_array([cells.unique()[:SAMPLE_CELLS]]))
        if (ticked := matches(sample, _IN)).any() and (ticked | is_missing(sample)).all():
            refuse_marks(table, [at], ".*", cause, is_missing(as_text(cells)) & named)


def _refuse_numbered_ends(table: Table, unused: list[int], starts: np.ndarray) -> None:
    """Day numbers that come after the starts may be the ends, and so may years or months in some rows."""
    for at in unused:
        text = as_text(table.columns[at])
        years, blank = matches(text, r"\s*(19|20)\d\d(0[1-9]|1[0-2])?(\.0)?\s*"), is_missing(text)
        if blank.all() or plain(table.names[at]) in NAMES["symbol"]:
            continue
        if blank.any() and (years | blank).all():
            cells = text.filter(years).to_pylist()
            ends = np.array([f"{cell.strip()[:4]}-12-31" for cell in cells], dtype="datetime64[us]")
        elif (days := numbered_days(table, at)) is not None:
            ends = days[~blank]
        else:
            continue
        if (ends >= starts[~blank]).all():
            cause = "be when it left. If so, give that day in a column end_date. If not, remove the column."
            refuse_marks(table, [at], ".+", cause, ~blank)


def _spells(
    table: Table, roles: dict[str, int], unused: list[int], panel: Panel, date_format: str | None
) -> Iterator[Spell]:
    sides = {role: at for role, at in roles.items() if role != "symbol"}
    symbols, codes = table.labels(roles["symbol"])
    bounds = np.repeat(ALWAYS[:, None], len(table), axis=1)
    days = read_days(table, list(sides.values()), panel, date_format)
    for role, given in zip(sides, days):
        side = int(role != "start")
        bounds[side] = np.where(np.isnat(given), bounds[side], just_after(given) if role == "last" else given)
    # Beside end dates, a 0 or a No is about something else.
    endless = bounds[1] >= ALWAYS[1]
    cause = "mark a symbol as out, but no end_date says from when. Give that, or remove the column."
    refuse_marks(table, unused, _OUT if endless.all() else _GONE, cause, endless)
    if endless.all():
        _refuse_blank_flags(table, unused, codes, symbols, cause)
        _refuse_numbered_ends(table, unused, bounds[0])
    if "end" in roles and plain(table.names[roles["end"]]).startswith(("end", "to", "until", "validto")):
        _refuse_last_days(table, roles["end"], codes, bounds)
    for row, (code, start, end, blank) in enumerate(zip(codes, *bounds, np.isnat(days).all(axis=0))):
        if end < start or (end == start and "last" in roles):
            left = table.cell(row, roles.get("end", roles.get("last", 0)))
            raise table.error(row, f"{symbols[code]} leaves on {left}, before it joins.")
        if not symbols[code] and not blank:
            raise table.error(row, "the symbol is missing.")
        if symbols[code] and not (blank and " " in symbols[code]):  # not a note
            yield symbols[code], start, end


def _refuse_last_days(table: Table, column: int, codes: np.ndarray, bounds: np.ndarray) -> None:
    """Members that mostly come back after one day out never left: their end dates are their last days."""
    order = np.lexsort((bounds[0], codes))
    rows, following = order[:-1], order[1:]
    again = codes[rows] == codes[following]
    ends, starts = (days.astype("datetime64[D]") for days in (bounds[1, rows], bounds[0, following]))
    next_day = again & (starts > ends) & (starts <= np.busday_offset(ends, 1, roll="backward"))
    if 2 * next_day.sum() > again.sum():
        raise table.error(
            int(rows[next_day][0]),
            f"this symbol joins again one day after its '{table.names[column]}'. If that column has the last "
            "day in, call it last_date. If it has the first day out, call it date_removed.",
        )


def _snapshots(
    table: Table, roles: dict[str, int], unused: list[int], panel: Panel, date_format: str | None
) -> Iterator[Spell]:
    """Each date's list of members holds until the next."""
    table, stamps = dated_rows(table, roles, Hints(date_format=date_format))
    advice = "List only the members on each date, all of them, or give symbol,start_date,end_date."
    refuse_marks(table, unused, _OUT, f"mark a symbol as out. {advice}")
    refuse_marks(table, unused, _CHANGE, f"mark a change. {advice}")
    cells, codes = table.labels(roles["symbol"])
    if not any(cells):
        raise UserError(f"{table.origin} has no symbols in column '{table.names[roles['symbol']]}'.")
    _refuse_blank_flags(table, unused, codes, cells, f"mark a symbol as out. {advice}")
    _refuse_more_members(table, unused, cells, panel.symbols)
    listed = [re.findall(r"[^,;|\s\[\]'\"]+", cell) for cell in cells]
    days, places = np.unique(moments(table, stamps, panel), return_inverse=True)
    parts = np.split(codes[places.argsort(kind="stable")], np.bincount(places).cumsum()[:-1])
    lists = {day: set().union(*(listed[code] for code in part.tolist())) for day, part in zip(days, parts)}
    if len(lists) > 2 and sum(map(len, lists.values())) == len(set().union(*lists.values())):
        raise UserError(
            f"{table.origin} has no symbol on two dates, so '{table.names[roles['date']]}' seems to be when "
            f"each joined. {advice}"
        )
    since: dict[str, np.datetime64] = {}
    for day, members in [*sorted(lists.items()), (ALWAYS[1], set())]:
        for symbol in since.keys() - members:
            yield symbol, since.pop(symbol), day
        since |= dict.fromkeys(members - since.keys(), day)


def _refuse_more_members(table: Table, unused: list[int], listed: list[str], symbols: list[str]) -> None:
    """A list may go on to the right, with a column for each member."""
    find = symbol_finder(symbols)
    for at in (at for at in unused if is_text(table.columns[at])):
        names, codes = table.labels(at)
        places, seen = list(map(find, names)), {None, *map(find, listed)}
        if 2 * places.count(None) <= len(names):
            more = np.array([place not in seen for place in places])[codes]
            refuse_marks(table, [at], ".+", "be a member too. Put all the members in one column.", more)


def _note_columns(panel: Panel, table: Table, roles: dict[str, int]) -> None:
    meanings = {"end": "first day out", "last": "last day in"}
    for role in roles.keys() & meanings:
        column = "the third column" if table.headless else f"'{table.names[roles[role]]}'"
        panel.notes.append(f"Membership: {column} is a symbol's {meanings[role]}.")
    if roles.keys() == {"symbol", "start"}:
        panel.notes.append(
            "The membership has no end dates. If it lists today's members, they are survivors."
        )
    panel.notes += reading_notes(table, roles.values(), "membership")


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
    if not members[-1].any():
        last = panel.dates[members.any(axis=1)][-1]
        panel.notes.append(
            f"No symbol is a member after {stamp_text(last)}. The membership may be out of date."
        )
