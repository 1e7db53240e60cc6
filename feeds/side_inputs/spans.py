"""The columns of dates in a table whose rows hold from one day to another."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from ..tables.dates import not_a_date, read_dates
from ..tables.numbers import is_missing
from ..tables.spellings import NOT_A_TIME, read_day
from ..tables.table import Table, as_text, matches

ALWAYS = np.array(["0001-01-01", "9999-12-31"], dtype="datetime64[us]")
SAMPLE_CELLS = 20


def date_columns(table: Table, taken: Collection[int]) -> list[int]:
    """The other columns whose cells are mostly dates, whatever they are called."""
    return [at for at in range(len(table.names)) if at not in taken and _holds_dates(table.columns[at])]


def _holds_dates(cells: pa.ChunkedArray) -> bool:
    text = as_text(cells)
    sample = text.filter(pa.array(~_is_open(text))).unique()[:SAMPLE_CELLS].to_pylist()
    days = [re.sub(r"[ T]+\d\d?:\d\d.*|(?<=^\d{8})\.0$", "", cell.strip()) for cell in sample]
    dated = [not re.fullmatch(r"\d{1,6}|-?\d+\.\d+", d) and max(read_day(d)) != NOT_A_TIME for d in days]
    return 2 * sum(dated) > len(dated)


def _is_open(text: pa.ChunkedArray) -> np.ndarray:
    return is_missing(text) | matches(text, "present|current|now")


def read_days(table: Table, columns: Sequence[int], date_format: str | None) -> np.ndarray:
    """A row of days for each column, NaT where a cell leaves the day open."""
    texts = [as_text(table.columns[at]).cast(pa.string()) for at in columns]
    together = pa.chunked_array([chunk for text in texts for chunk in text.chunks])  # one order for all
    days = read_dates(table, together, date_format).days().reshape(len(columns), -1)
    left_open = np.array([_is_open(text) for text in texts])
    wrong = np.isnat(days) & ~left_open
    if wrong.any():
        side, row = np.argwhere(wrong)[0]
        raise not_a_date(table, row, columns[side], date_format)
    return np.where(left_open, np.datetime64("NaT", "us"), days)
