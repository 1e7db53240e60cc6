"""The columns beside those that a table is read for. One that could change its meaning stops the run."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from ...core.formats import counted, listing
from ..calendar import DAY
from ..tables.columns import NAMES, plain
from ..tables.dates import Stamps, read_dates
from ..tables.numbers import is_missing
from ..tables.table import Table, as_text, is_text, matches
from .spans import holds_dates, numbered_days
from .symbols import symbol_finder

_ABOUT_TIME = re.compile(r"dat[eu]|time|file|filing|publi|releas|report|announc|known|asof|creat|made|cutoff")
_NEAR = 400 * DAY  # numbers that stay so close to the rows' own dates are dates
_PROSE = r"\s*([^\d\s]\S*(\s+\S+){2,}|\pL[^:]*:(\s.*)?|#.*|[[:punct:]]+)\s*"


def without_remarks(table: Table, symbols: Collection[str]) -> Table:
    """Leaves out rows that hold only a sentence, such as a source or a disclaimer."""
    remarks, find = matches(as_text(table.columns[0]), _PROSE), symbol_finder([*symbols, "cash"])
    for cells in table.columns[1:]:
        remarks[remarks] = is_missing(as_text(cells.filter(remarks)))
    for row in np.flatnonzero(remarks).tolist():
        cell = table.cell(row, 0)  # it may be a row of data that lacks its separators
        remarks[row] = find(cell) is None and find(cell.split()[0].rstrip(":")) is None
    if remarks.any():
        rows = [str(row) for row in table.rows[remarks]]
        table.notes.append(
            f"{table.origin}: skipped {counted(len(rows), 'row')} of text: {listing(rows, 5)}."
        )
    return table.keep(~remarks)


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


def reading_notes(table: Table, used: Collection[int], purpose: str) -> list[str]:
    """What the reader skipped or had to choose, and the columns that were not used."""
    names = [
        name
        for at, (name, cells) in enumerate(zip(table.names, table.columns))
        if name and at not in used and not all(is_missing(as_text(part)).all() for part in (cells[:1], cells))
    ]
    return [*table.notes, *([f"Not used for {purpose}: {listing(names)}."] if names else [])]
