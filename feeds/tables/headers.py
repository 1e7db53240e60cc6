"""Finding the header among title rows, group names and units."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .columns import FIELD_NAMES, NAMES, plain
from .table import clean_label

_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?!\d)|\d{1,2}:\d\d|\d{1,2}[-. ]*[^\W\d]{3,9}[-., ]*\d{2,4}\b"
    r"|([^\W\d]{3,9},? )?[^\W\d]{3,9}[-. ]+\d{1,2},? \d{4}"
)
_NUMBER = re.compile(r"[-+$€£]*[.,]?\d[\d.,]*([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Header:
    """The column names, and the position of the first row under them."""

    names: list[str]
    body: int
    owners: list[str] | None = None
    headless: bool = False
    titles: Sequence[Sequence[str]] = ()


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def is_date(cell: str) -> bool:
    return bool(_DATE.match(cell.strip()))


def find_header(rows: list[list[str]], keys: Collection[str]) -> Header:
    """The header among a table's first rows. It probably has a column whose plain name is in `keys`."""
    widest = max(len(row) - row.count("") for row in rows)
    for at, row in enumerate(rows):
        if (levels := _two_levels(rows, at)) is not None:
            return levels
        if _is_full(row, widest) and not _is_dated(row) and any(plain(cell) in keys for cell in row):
            return _header_at(rows, at)
    full = [at for at, row in enumerate(rows) if _is_full(row, widest)] or [0]
    first = _first_of_data(rows, full)
    above = [at for at in full if at < first]
    if not above:
        return Header([str(number + 1) for number in range(len(rows[first]))], first, headless=True)

    def fitness(at: int) -> tuple[int, bool]:
        return len(set(rows[at]) - {""}), plain(rows[at][0]) in ("name", "ticker", "symbol")

    return _header_at(rows, max(reversed(above), key=fitness))


def _header_at(rows: list[list[str]], at: int) -> Header:
    return Header([clean_label(cell) for cell in rows[at]], at + 1, titles=rows[:at])


def _first_of_data(rows: list[list[str]], full: list[int]) -> int:
    """A summary above the table may hold dates and numbers too, but not in the table's column of dates."""
    places = Counter(column for at in full for column, cell in enumerate(rows[at][:20]) if is_date(cell))
    column, count = places.most_common(1)[0] if places else (0, 0)
    dated = [at for at in full if _is_dated(rows[at]) or any(map(is_number, rows[at][:2]))]
    if 2 * count > len(dated):
        dated = [
            at for at in dated if is_date("".join(rows[at][column : column + 1])) or rows[at][0][:1].isdigit()
        ]
    return next((at for at in dated if rows[at][0].strip() or _is_dated(rows[at])), full[0] + 1)


def _is_full(row: list[str], widest: int) -> bool:
    filled = len(row) - row.count("")
    return 2 * filled >= widest and len(row) > 1 and (filled > 1 or not row[0])


def _is_dated(row: list[str]) -> bool:
    return any(map(is_date, row[:20]))


def _two_levels(rows: list[list[str]], at: int) -> Header | None:
    """Fields above symbols or symbols above fields, as yfinance and pandas write them."""
    if at + 1 >= len(rows) or not 1 < len(rows[at]) == len(rows[at + 1]):
        return None
    upper, lower = rows[at], rows[at + 1]
    if _is_dated(lower) or is_number(lower[0]) or not upper[1] or not all(lower[1:]):
        return None
    upper = list(upper)
    for column in range(2, len(upper)):
        upper[column] = upper[column] or upper[column - 1]  # merged cells
    for fields, owners in ((upper, lower), (lower, upper)):
        known = [plain(name) for name in fields[1:] if plain(name) in FIELD_NAMES]
        labelled = plain(owners[0]) in NAMES["symbol"] and plain(fields[0]) not in NAMES["symbol"]
        distinct = len(set(zip(fields[1:], owners[1:]))) == len(fields) - 1
        if 2 * len(known) >= len(fields) - 1 and distinct and (labelled or len(set(known)) < len(known)):
            below = rows[at + 2] if at + 2 < len(rows) else []
            index_name = bool(below) and not any(below[1:]) and not _is_dated(below)
            names, symbols = ([clean_label(cell) for cell in level[1:]] for level in (fields, owners))
            return Header(["date", *names], at + 2 + index_name, ["", *symbols])
    return None
