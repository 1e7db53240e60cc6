"""The columns beside those that a table is read for. One that could change its meaning stops the run."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from ...core.formats import listing
from ..calendar import DAY
from ..tables.columns import NAMES, plain
from ..tables.dates import Stamps, read_dates
from ..tables.numbers import is_missing
from ..tables.table import Table, as_text, is_text, matches
from .spans import holds_dates, numbered_days
from .symbols import symbol_finder

_ABOUT_TIME = re.compile(r"dat[eu]|time|file|filing|publi|releas|report|announc|known|asof|creat|made|cutoff")
_NEAR = 400 * DAY  # numbers that stay so close to the rows' own dates are dates


def with_symbols(table: Table, keys: dict[str, int], symbols: Collection[str]) -> dict[str, int]:
    """Adds a column of text that names the data's symbols, whatever it is called."""
    if "symbol" in keys or table.owners:
        return keys
    find = symbol_finder(list(symbols))
    for at, cells in enumerate(table.columns):
        if at not in keys.values() and is_text(cells) and find(table.names[at]) is None:
            names = [name for name in table.labels(at)[0] if name]
            if 2 * sum(find(name) is not None for name in names) >= max(min(len(names), len(symbols)), 1):
                return keys | {"symbol": at}
    return keys


def second_dates(
    table: Table, keys: dict[str, int], stamps: Stamps, columns: Collection[int], date_format: str | None
) -> Iterator[tuple[int, np.ndarray]]:
    """Those of `columns` that hold dates too, with their times on the clock of the rows' own."""
    counted = table.cell(0, keys["date"]).isdigit()
    for at in columns:
        cells, name = table.columns[at], plain(table.names[at])
        if holds_dates(cells, date_format):
            other = read_dates(table, cells, date_format)
            zoned = stamps.timed and stamps.utc is not None and other.utc is not None
            yield at, other.instants + (stamps.local - stamps.instants) if zoned else other.local
            continue
        days = numbered_days(table, at) if counted or _ABOUT_TIME.search(name) else None
        if days is not None and not (np.abs(days - stamps.local) > _NEAR).any():
            yield at, days


def refuse_dates(table: Table, keys: dict[str, int], column: int, wrong: np.ndarray, cause: str) -> None:
    """`cause` has {} for the name of the rows' own date."""
    if wrong.any():
        row, own = int(wrong.argmax()), f"the row's '{table.names[keys['date']]}'"
        raise table.error(
            row, f"'{table.cell(row, column)}' in column '{table.names[column]}' {cause.format(own)}"
        )


def refuse_side_by_side(table: Table, keys: dict[str, int], column: int, differs: np.ndarray) -> None:
    """Values on both sides of a second date would all be put on the first."""
    name = plain(table.names[column]).rstrip("0123456789")
    alike = name in ("", "unnamed", *NAMES["date"])
    if keys["date"] + 1 < column < len(table.names) - 1 and (alike or "symbol" not in keys):
        cause = "is not {}, as if series stood side by side. Put them all on one column of dates."
        refuse_dates(table, keys, column, differs, f"{cause} If it is about something else, remove it.")


def refuse_marks(table: Table, columns: Collection[int], pattern: str, cause: str, rows: Any = True) -> None:
    """Stops at the first of `rows` with a cell that matches."""
    for at in columns:
        marked = matches(as_text(table.columns[at]), rf"\s*(?:{pattern})\s*") & rows
        if marked.any():
            row = int(marked.argmax())
            raise table.error(row, f"'{table.cell(row, at)}' in column '{table.names[at]}' seems to {cause}")


def unused_note(table: Table, used: Collection[int], purpose: str) -> list[str]:
    names = [
        name
        for at, name in enumerate(table.names)
        if name and at not in used and not is_missing(as_text(table.columns[at])).all()
    ]
    return [f"Not used for {purpose}: {listing(names)}."] if names else []
