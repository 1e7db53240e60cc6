"""The columns of dates in a table whose rows hold from one day to another."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..calendar import DAY
from ..prices.panel import Panel
from ..tables.columns import NAMES, plain
from ..tables.dates import Stamps, not_a_date, read_dates
from ..tables.numbers import is_missing
from ..tables.spellings import NOT_A_TIME, read_day
from ..tables.table import Table, as_text, matches
from .joins import require_same_zoning
from .timing import is_timed

type Side = Literal["start", "end", "last"]  # the first day in, the first day out, the last day in

ALWAYS = np.array(["0001-01-01", "9999-12-31"], dtype="datetime64[us]")
SAMPLE_CELLS = 20
_LIKELY = np.array(["1950", "2100"], dtype="datetime64[us]")
_SIDES: dict[Side, str] = {  # whole names, without the words of _FILLER
    "last": r"last|thru|through|ending",
    "end": r"end|to|until|till|out|left|leave|exit(ed)?|stop|(delet|remov|drop|exclu|delist)\w*|bis",
    "start": r"start|from|since|begin|in|first|add(ed|ition)?|entry|entered|join(ed)?|inclu\w*|von",
}
_FILLER = r"date(time)?|day|dt|year|valid|effective|member(ship)?|mbr|ind(ex)?|of|on|at"
_LAST_DAYS = ("enddatetime", "mbrenddt")  # Qlib's and CRSP's
_DATE_WORD = r"(?<!up)(?<!candi)(?<!li)date|datum|日"
_FLAG = r"[01](\.0)?|true|false|y|n|yes|no"


def side_of(name: str) -> Side | None:
    """Which end of a span a column of this name holds."""
    spelling = plain(name)
    if spelling in _LAST_DAYS:
        return "last"
    for side, words in _SIDES.items():
        if re.fullmatch(rf"({_FILLER})*({words})({_FILLER}|in|from|to)*", spelling):
            return side
    return None


def date_columns(table: Table, taken: Collection[int], date_format: str | None) -> list[int]:
    """The other columns that hold dates, whatever they are called, or that are called as if they did."""

    def called_so(name: str, cells: pa.ChunkedArray) -> bool:
        text = as_text(cells)
        if side_of(name) or plain(name) in NAMES["date"]:
            return not matches(text, _FLAG).all()
        return bool(re.search(_DATE_WORD, plain(name))) and not _is_open(text).all()

    return [
        at
        for at, (name, cells) in enumerate(zip(table.names, table.columns))
        if at not in taken and (called_so(name, cells) or holds_dates(cells, date_format))
    ]


def holds_dates(cells: pa.ChunkedArray, date_format: str | None) -> bool:
    """Whether a third of the first distinct values are spelled as dates."""
    if pa.types.is_floating(cells.type):  # too many distinct values to list them all
        cells = cells.drop_null()[: 100 * SAMPLE_CELLS]
    text = as_text(pa.chunked_array([cells.unique()[:SAMPLE_CELLS]]))
    sample = text.filter(pa.array(~_is_open(text))).to_pylist()
    return 3 * sum(_is_date(cell.strip(), date_format) for cell in sample) > len(sample)


def numbered_days(table: Table, column: int) -> np.ndarray | None:
    """The times in a column of whole numbers, if all could be spreadsheet day numbers or Unix times."""
    text = as_text(table.columns[column])
    numbers = matches(text, r"\s*(\d{5}|\d{9,19})(\.0*)?\s*")
    if not numbers.any() or not (numbers | _is_open(text)).all():
        return None
    times = read_dates(table, pc.if_else(numbers, text, None), None).local[numbers]
    if not ((times >= _LIKELY[0]) & (times < _LIKELY[1])).all():
        return None
    days = np.full(len(table), np.datetime64("NaT", "us"))
    days[numbers] = times
    return days


def _is_date(cell: str, date_format: str | None) -> bool:
    if (
        date_format
        and "%" in date_format
        and pd.notna(pd.to_datetime(cell, format=date_format, errors="coerce"))
    ):
        return True
    day = re.sub(r"[ T]+\d\d?:\d\d.*|(?<=^\d{8})\.0$", "", cell)
    number = re.fullmatch(r"\d{1,7}|-?\d*[.,]\d+(e.*)?|(?!19|20|99)\d{8}", day)
    return not number and max(read_day(day)) != NOT_A_TIME


def _is_open(text: pa.ChunkedArray) -> np.ndarray:
    return is_missing(text) | matches(text, r"\s*(present|current|now|today|active|ongoing)\s*")


def moments(table: Table, stamps: Stamps, panel: Panel) -> np.ndarray:
    """Days; but on intraday bars a row with a time of day must not hold from that morning."""
    if not is_timed(panel.dates) or not is_timed(stamps.local[~np.isnat(stamps.local)]):
        return stamps.days(panel.evenings)
    require_same_zoning(table.origin, stamps.utc is not None, panel.zoned)
    return stamps.instants


def just_after(lasts: np.ndarray) -> np.ndarray:
    """The first moment out, from the last day or moment in."""
    return lasts + np.where(lasts == lasts.astype("datetime64[D]"), DAY, np.timedelta64(1, "us"))


def read_days(table: Table, columns: Sequence[int], panel: Panel, date_format: str | None) -> np.ndarray:
    """A row of `moments` for each column, NaT where a cell leaves the day open."""
    texts = [as_text(table.columns[at]).cast(pa.string()) for at in columns]
    together = pa.chunked_array([chunk for text in texts for chunk in text.chunks])  # one order for all
    days = moments(table, read_dates(table, together, date_format), panel).reshape(len(columns), -1)
    left_open = np.array([_is_open(text) for text in texts])
    wrong = np.isnat(days) & ~left_open
    if wrong.any():
        side, row = np.argwhere(wrong)[0]
        raise not_a_date(table, row, columns[side], date_format)
    return np.where(left_open, np.datetime64("NaT", "us"), days)
