"""Tables with more than one column of dates."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from ..calendar import DAY
from .columns import FIELD_NAMES, NAMES, Hints, plain, without_counter
from .dates import AmbiguousDateError, Stamps, read_dates
from .headers import is_date
from .numbers import is_missing, numeric_columns
from .table import Table, is_text

_DATE_WORD = re.compile(
    r"(?<!up)(?<!candi)(?<!li)date|datum|fecha|日期|日付|timestamp|^(open|close|start|end|gmt|local)?time\d*$"
)
_WITHIN_THE_BAR = re.compile(r"(close|end|high|low)(time|date|ts)|(time|date)(period)?(close|end|high|low)")
_DAY_NUMBER = re.compile(r"(19|20)\d\d[01]\d[0-3]\d|[2-5]\d{4}|(19|20)\d\d[-/][01]\d")
_KNOWN = frozenset(name for names in NAMES.values() for name in names)
_FIRST_CELLS = 10  # labels and units may stand between the header and the first date


def side_by_side(table: Table, hints: Hints) -> list[Table]:
    """The table cut into the series that each have their own dates, or whole if it has none."""
    unknown = [at for at, name in enumerate(table.names) if plain(name) not in FIELD_NAMES]
    likely = _likely_dates(table, unknown) if len(unknown) > 1 else []
    if len(likely) < 2:
        return [table]
    dated = [at for at in likely if _is_calendar(table, at, hints)]
    if len(dated) < 2:
        return [table]
    names = [plain(without_counter(name)) for name in table.names]
    repeated = names[0] and all(names[at - dated[0]] == names[0] for at in dated)
    lead = dated[0] if repeated or (not any(names[dated[-1] + 1 :]) and _is_last(table, dated[-1])) else 0
    edges = [0, *(at - lead for at in dated[1:]), len(names)]
    parts = [_part(table, range(*ends), at) for ends, at in zip(pairwise(edges), dated)]
    return [table] if None in parts else [part for part in parts if part is not None]


def _is_last(table: Table, column: int) -> bool:
    return all(cells.null_count == len(cells) for cells in table.columns[column + 1 :])


def _part(table: Table, columns: range, dates: int) -> Table | None:
    """With its dates first. None if it has no numbers."""
    filled = [at for at in columns if at != dates and table.columns[at].null_count < len(table)]
    if not numeric_columns(table, filled):
        return None
    part = table.select([dates, *filled])
    names = [without_counter(name) if plain(without_counter(name)) in _KNOWN else name for name in part.names]
    if len(names) == 2 and plain(names[1]) in ("", f"unnamed{filled[0]}"):  # the name is above the dates
        names[1] = "" if plain(names[0]) in NAMES["date"] else names[0]
    owners = part.owners and ["", *part.owners[1:]]
    return replace(part, names=["date", *names[1:]], owners=owners)


def other_dates(table: Table, free: Collection[int], used: int, stamps: Stamps, hints: Hints) -> list[int]:
    """The other columns of dates. Stops if one could just as well be the dates of the bars."""
    found = []
    for at in _likely_dates(table, free):
        own = _dates(table, at, hints)
        if own is None:
            continue
        found.append(at)
        if "date" in hints.columns or _WITHIN_THE_BAR.fullmatch(plain(table.names[at])):
            continue
        days = np.unique(stamps.local.astype("datetime64[D]"))
        step = np.median(np.diff(days)) if len(days) > 1 else DAY
        apart = np.abs(own - stamps.local) >= (step if step > 4 * DAY else DAY)
        if apart.any() and 2 * pd.Index(own.astype("datetime64[D]")).nunique() > max(len(days), 2):
            row, first, second = int(apart.argmax()), table.names[used], table.names[at]
            raise table.error(
                row,
                f"column '{second or at + 1}' has the date {table.cell(row, at)}, and '{first or used + 1}' "
                f"has {table.cell(row, used)}. If all values of a row belong to one of these, name it with "
                "--columns date=NAME. If not, put each series in a file of its own.",
            )
    return found


def _likely_dates(table: Table, columns: Collection[int]) -> list[int]:
    """A quick look at names and first cells, which most tables do not get past."""

    def likely(at: int) -> bool:
        cells = table.columns[at]
        if pa.types.is_temporal(cells.type) or _DATE_WORD.search(name := plain(table.names[at])):
            return True
        if not is_text(cells) and not pa.types.is_integer(cells.type):
            return False
        bare = re.fullmatch(r"|unnamed\d+", name) or _is_twin(table, at)
        first = [str(cell) for cell in cells[:_FIRST_CELLS].to_pylist() if cell is not None]
        if bare and any(map(_DAY_NUMBER.fullmatch, first)):
            return True
        return any(is_date(cell) for cell in first if not cell.isdigit())

    return [at for at in columns if likely(at)]


def _is_twin(table: Table, column: int) -> bool:
    name = without_counter(table.names[column])
    return name == table.names[0] or plain(name) in NAMES["date"]


def _dates(table: Table, column: int, hints: Hints) -> np.ndarray | None:
    cells = table.columns[column]
    if pa.types.is_time(cells.type) or pa.types.is_duration(cells.type):
        return None
    try:
        dates = read_dates(table, cells, hints.date_format).local
    except AmbiguousDateError as error:  # a column that is used will ask
        dates = error.first_reading
    known = ~np.isnat(dates)
    if known.all():
        return dates
    return dates if known.sum() > (~known & ~is_missing(cells)).sum() else None


def _is_calendar(table: Table, column: int, hints: Hints) -> bool:
    """Whether the column could hold the dates of one series."""
    dates = _dates(table, column, hints)
    return dates is not None and 4 * pd.Index(dates).nunique() > 3 * (~np.isnat(dates)).sum()
