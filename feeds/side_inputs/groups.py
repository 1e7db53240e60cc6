"""The sector, or other group, of each symbol."""

import hashlib
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import UserError, unknown
from ...core.formats import counted, listing
from ..calendar import stamp_text
from ..prices.panel import Panel
from ..tables.columns import NAMES, plain
from ..tables.files import read_table
from ..tables.numbers import is_missing
from ..tables.table import Table, as_text
from .other_columns import reading_notes, without_remarks
from .spans import ALWAYS, date_columns, just_after, read_days, side_of
from .symbols import symbol_column, symbol_finder

_GROUP_WORDS = ("sector|sektor|secteur", "^group", "industr|branche|行业")  # the first that fits wins
_ABOUT_THE_COMPANY = re.compile("added|removed|found|incorp|incept|ipo|list")
_CHANGE = re.compile("(date)?(effective|asof|changed?)(date|on)?|")


def read_groups(source: Any, panel: Panel, date_format: str | None, column: str | None = None) -> np.ndarray:
    """Dates by symbols: a number for each group, NaN for none. Notes what was read."""
    if "group" in panel.fields:
        raise UserError("The data has a column 'group' already, so --groups cannot add one. Rename it.")
    if isinstance(source, Mapping):
        source = pd.Series(source, dtype=object).rename_axis("symbol").rename("group")
    table = without_remarks(read_table(source, NAMES["symbol"], "The groups DataFrame"), panel.symbols)
    if not len(table):
        raise UserError(f"{table.origin} has no rows of data.")
    symbol_at, find = symbol_column(table, panel.symbols), symbol_finder(panel.symbols)
    if symbol_at is None or table.headless or find(table.names[symbol_at]) is not None:
        raise UserError(
            f"{table.origin} needs a header such as symbol,sector, and rows for the data's symbols "
            f"({listing(panel.symbols, 3)}). Its columns are: {listing(table.names)}."
        )
    dated = date_columns(table, [symbol_at], date_format)
    group_at = _group_column(table, [symbol_at, *dated], column)
    starts, ends = _spans(table, dated, panel, date_format)
    symbols, owners = table.labels(symbol_at)
    names, codes = table.labels(group_at)
    numbers = np.array([_number(name) for name in names])[codes]
    numbers[is_missing(as_text(table.columns[group_at]))] = np.nan
    places = list(map(find, symbols))
    groups = np.full((len(panel.dates), len(panel.symbols)), np.nan)
    first_bars, stops = panel.dates.searchsorted(starts), panel.dates.searchsorted(ends)
    previous: dict[int, int] = {}
    for row in np.argsort(starts, kind="stable"):
        if (at := places[owners[row]]) is None:
            continue
        before, previous[at] = previous.get(at, row), row
        if starts[before] == starts[row] and len(np.unique(numbers[[before, row]])) > 1:
            when = "" if starts[row] == ALWAYS[0] else f" on {stamp_text(starts[row])}"
            raise table.error(
                row,
                f"{symbols[owners[row]]} is in both '{names[codes[before]]}' and '{names[codes[row]]}'"
                f"{when}. Remove one row, or give the day from which each holds in a column 'date'.",
            )
        groups[first_bars[row] :, at] = numbers[row]
        groups[stops[row] :, at] = np.nan
    _note(table, table.names[group_at], groups, panel, dated=bool((starts > ALWAYS[0]).any()))
    panel.notes += reading_notes(table, [symbol_at, group_at, *dated], "groups")
    return groups


def _number(name: str) -> float:
    """From the name alone, so that no other row can change it. A code such as 45 is its own number."""
    if re.fullmatch(r"\d{1,12}(\.0+)?", name):
        return float(name)
    spelling = "".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
    return float(int.from_bytes(hashlib.blake2b(spelling.encode(), digest_size=6).digest()))


def _group_column(table: Table, taken: list[int], chosen: str | None) -> int:
    free = {at: plain(name) for at, name in enumerate(table.names) if at not in taken and name}
    if chosen is not None:
        found = [at for at in free if table.names[at] == chosen] or [
            at for at in free if free[at] == plain(chosen)
        ]
        if not found:
            raise UserError(f"{table.origin}: {unknown('column', chosen, (table.names[at] for at in free))}")
        return found[0]
    fitting = ([at for at in free if re.search(words, free[at])] for words in _GROUP_WORDS)
    likely = next(filter(None, fitting), [at for at in free if free[at] not in NAMES["symbol"]])
    # A sector's code beside its name is no choice to make.
    if len({table.labels(at)[1].tobytes() for at in likely}) != 1:
        raise UserError(
            f"{table.origin} does not say which column holds the groups. Choose one with --group-column "
            f"NAME: {listing([table.names[at] for at in likely] or table.names)}."
        )
    return likely[0]


def _spans(table: Table, dated: list[int], panel: Panel, date_format: str | None) -> np.ndarray:
    """The first day on which each row holds, and the first on which it no longer does."""
    sides: dict[int, int] = {}
    for at in dated:
        name = plain(table.names[at])
        if _ABOUT_THE_COMPANY.search(name):
            panel.notes.append(
                f"'{table.names[at]}' in {table.origin} was not taken for the date of a group."
            )
            continue
        meaning = "start" if name in NAMES["date"] or _CHANGE.fullmatch(name) else side_of(name)
        side = None if meaning is None else int(meaning != "start")
        if side is None or sides.setdefault(side, at) != at:
            raise UserError(
                f"{table.origin} has dates in column '{table.names[at]}', and it is not clear what they "
                "mean. Keep one column 'date' for the day from which a row holds, and at most one 'end_date'."
            )
    spans = np.repeat(ALWAYS[:, None], len(table), axis=1)
    for side, days in zip(sides, read_days(table, list(sides.values()), panel, date_format) if sides else ()):
        spans[side] = np.where(np.isnat(days), spans[side], just_after(days) if side else days)
    if (backwards := spans[1] <= spans[0]).any():
        raise table.error(int(backwards.argmax()), "the row ends before it starts.")
    return spans


def _note(table: Table, column: str, groups: np.ndarray, panel: Panel, dated: bool) -> None:
    known = ~np.isnan(groups)
    if not known.any():
        raise UserError(
            f"{table.origin} gives none of the data's symbols ({listing(panel.symbols, 3)}) a group by the "
            f"last bar, {stamp_text(panel.dates[-1])}."
        )
    when = "each from its date" if dated else "the same on every bar"
    panel.notes.append(f"Groups: {len(pd.unique(groups[known])):,} from the column '{column}', {when}.")
    without = [panel.symbols[at] for at in np.flatnonzero(~known.any(axis=0))]
    if without:
        panel.notes.append(f"No group: {counted(len(without), 'symbol')} ({listing(without, 5)}).")
