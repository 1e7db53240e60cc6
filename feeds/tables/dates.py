"""A table's column of dates."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import UserError
from ...core.formats import counted, listing
from ..calendar import is_regular
from .columns import FIELD_NAMES, NAMES, Hints, plain
from .evenings import evening_before
from .numbers import holds_number, is_missing
from .spellings import MICROSECONDS_A_DAY, NOT_A_TIME, ORDERS, read_clock, read_day
from .table import NoRowsError, Table, as_text, is_text, matches

TIME = "datetime64[us]"
_DAY_AND_CLOCK = r"(?s)^(?P<day>.*?)(?:[ T_,]+(?P<clock>\d\d?:\d\d.*|\d{6}))?$"
_CLOCK_ALONE = r"\d\d?:\d\d.*|\d{1,6}|"
_ROW_LABELS = "|".join([*NAMES["symbol"], "currency|sedol|cusip|mnemonic|datatype"])  # under a header
_IN_UTC = re.compile(r"(?i)(?<![a-z])(gmt|utc)(?![a-z]|\s*[-+]\s*\d)")
_EXCEL_1970 = 25569


class AmbiguousDateError(UserError):
    """Dates that fit more than one order of day and month."""

    first_reading: np.ndarray


@dataclass(frozen=True)
class Stamps:
    """Times as written, NaT where a cell has none, and in UTC too if they came with a zone.

    `headed_utc` times have no zone of their own, but stand under a name such as `Gmt time`.
    """

    local: np.ndarray
    utc: np.ndarray | None = None
    headed_utc: bool = False

    def __getitem__(self, rows: np.ndarray) -> Stamps:
        return Stamps(self.local[rows], None if self.utc is None else self.utc[rows], self.headed_utc)

    @cached_property
    def timed(self) -> bool:
        ticks = self.local.view(np.int64)
        midnights = ticks // MICROSECONDS_A_DAY  # NumPy divides far faster than it takes remainders
        midnights *= MICROSECONDS_A_DAY
        return bool((midnights != ticks).any())

    @property
    def instants(self) -> np.ndarray:
        return self.local if self.utc is None else self.utc

    @property
    def offsets(self) -> np.ndarray:
        """Hours ahead of UTC, NaN without a zone."""
        if self.utc is None:
            return np.full(len(self.local), 0 if self.headed_utc else np.nan)
        return (self.local - self.utc) / np.timedelta64(1, "h")

    def days(self, evenings: bool = False) -> np.ndarray:
        """The trading day of each daily bar: the date as written, unless it is stamped the evening before.

        `evenings` says that the prices are stamped so, which a few dates cannot show by themselves.
        """
        if not self.timed:
            return self.local
        ones = np.ones(len(self.local), dtype=int)
        moved = evening_before(self.local, self.offsets, ones, ones, evenings)
        return (self.local.astype("datetime64[D]") + moved).astype(TIME)


def dated_rows(table: Table, roles: dict[str, int], hints: Hints) -> tuple[Table, Stamps]:
    """The table without its empty rows and notes, and the stamps of the rest. Settles `roles["date"]`."""
    require_rows(table)
    if "date" not in roles:
        roles["date"] = _unnamed_dates(table, roles, hints)
        if roles.get("symbol") == roles["date"]:  # "Name" above the dates says what the header holds
            del roles["symbol"]
    stamps = read_dates(table, table.columns[roles["date"]], hints.date_format)
    if (end := _end_of_first_table(table, roles["date"], stamps)) is not None:
        table.notes.append(
            f"{table.origin}: another table begins at row {table.rows[end]}, and was not read."
        )
        table, stamps = table.keep(np.arange(len(table)) < end), stamps[np.arange(end)]
    undated = np.isnat(stamps.local)
    if undated.any():
        _check_undated(table, roles["date"], undated, hints)
        table, stamps = table.keep(~undated), stamps[~undated]
    if "time" in roles and not stamps.timed:
        stamps = _with_clock(table, roles["time"], stamps)
    if _IN_UTC.search(table.names[roles["date"]]):
        stamps = replace(stamps, headed_utc=True)
    return table, stamps


def require_rows(table: Table) -> None:
    blank = not any(table.cell(0, at) for at in range(len(table.names))) if len(table) else True
    if blank and all(is_missing(cells).all() for cells in table.columns if len(cells)):
        raise NoRowsError(f"{table.origin} has no rows of data.")


def _end_of_first_table(table: Table, column: int, stamps: Stamps) -> int | None:
    """Where a title and the header again bring the same dates, or years: another table, not a next page."""
    undated = np.isnat(stamps.local)
    last = max((at for at, name in enumerate(table.names) if name and at != column), default=column)
    if not undated.any() or table.names[column] or not is_text(table.columns[last]):
        return None
    again = pc.equal(pc.utf8_trim_whitespace(as_text(table.columns[last])), table.names[last]).to_numpy()
    for row in np.flatnonzero(again[2:-1] & undated[2:-1] & undated[1:-2]) + 2:
        anew = undated[row + 1] or stamps.local[row + 1] == stamps.local[undated.argmin()]
        if anew and table.cell(int(row) - 1, column) and not undated[:row].all():
            return int(row - 1)
    return None


def _unnamed_dates(table: Table, roles: dict[str, int], hints: Hints) -> int:
    for at, cells in enumerate(table.columns[:3]):
        taken = at in roles.values() and (at > 0 or plain(table.names[0]) not in ("name", "code"))
        if taken or pa.types.is_floating(cells.type) or plain(table.names[at]) in FIELD_NAMES:
            continue
        local = read_dates(table, cells, hints.date_format).local
        known = np.flatnonzero(~np.isnat(local))
        dates = pd.Index(local[known[known - known[:1].sum() == np.arange(len(known))]])  # the first table's
        ordered = dates.is_monotonic_increasing or dates.is_monotonic_decreasing
        # Prices and volumes can pass for day numbers and Unix times, but not in order.
        numeric = re.fullmatch(r"\d+(\.\d+)?", table.cell(0, at))
        if 2 * len(known) >= len(cells) and (not numeric or (ordered and len(dates) >= min(len(known), 5))):
            return at
    raise UserError(
        f"{table.origin}: found no dates. The columns are: {listing(table.names)}. Name the one with dates, "
        "as in --columns date=NAME, and spell out unusual dates, as in --date-format %d/%m/%Y."
    )


def _check_undated(table: Table, column: int, undated: np.ndarray, hints: Hints) -> None:
    """A row without a date may be empty, a note, or a total under the table, but not data."""
    rest = table.keep(undated)
    text = [as_text(cells) for cells in rest.columns]
    others = text[:column] + text[column + 1 :]
    numeric = np.any([holds_number(cells) for cells in others] or [np.zeros(len(rest), dtype=bool)], axis=0)
    footer = (np.flatnonzero(undated) >= len(undated) - undated[::-1].argmin()) & ~undated.all()
    wrong = numeric & ~(footer & ~matches(text[column], r"\s*\d.*"))
    wrong &= ~((np.flatnonzero(undated) < undated.argmin()) & matches(text[column], _ROW_LABELS))
    if wrong.any() or undated.all():
        raise not_a_date(rest, int(wrong.argmax()), column, hints.date_format)
    notes = rest.rows[~np.all([is_missing(cells) for cells in text], axis=0)]
    if len(notes):
        rows = listing([str(row) for row in notes], 5)
        table.notes.append(f"{table.origin}: skipped {counted(len(notes), 'row')} without a date: {rows}.")


def not_a_date(table: Table, row: int, column: int, date_format: str | None) -> UserError:
    cell, name = table.cell(row, column), table.names[column]
    if not cell:
        return table.error(row, f"the date in column '{name}' is missing.")
    like = f"in the format {date_format}" if date_format else "like the others, or in any usual spelling"
    return table.error(
        row,
        f"'{cell}' in column '{name}' is not a date {like}. Correct it, give its format with "
        "--date-format, or name another column with --columns date=NAME.",
    )


def _with_clock(table: Table, column: int, stamps: Stamps) -> Stamps:
    cells = pc.utf8_trim_whitespace(as_text(table.columns[column]))
    if 2 * matches(cells, _CLOCK_ALONE).sum() <= len(cells):
        return stamps  # a second column of whole dates
    width = 6 if matches(cells, r"\d{5,6}").any() else 4
    cells = pc.if_else(matches(cells, r"\d+"), pc.utf8_lpad(cells, width, "0"), cells)
    clock, offset = _each_distinct(cells, read_clock)
    if (clock == NOT_A_TIME).any():
        row = int(clock.argmin())
        raise table.error(row, f"'{table.cell(row, column)}' is not a time of day such as 09:30.")
    return _zoned(stamps.local + clock.view("timedelta64[us]"), offset)


def read_dates(table: Table, cells: pa.ChunkedArray, date_format: str | None) -> Stamps:
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        return Stamps(_numpy(pc.local_timestamp(cells)), _numpy(cells))
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return Stamps(_numpy(cells))
    if date_format is None and is_text(cells) and (stamps := _iso(cells)) is not None:
        return stamps
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_finite(cells), cells, None).cast(pa.decimal256(60, 8))
    text = pc.utf8_trim(pc.utf8_normalize(as_text(cells), "NFKC"), " \t\n\0\u200b\ufeff'")
    text = pc.replace_substring_regex(text, r"^(\d+)\.0*$", r"\1")
    if date_format is not None:
        stamps = _formatted(text, date_format)
        # The format is for the files that need it; others of the same run may be in ISO order.
        if not np.isnat(stamps.local).all() or not matches(text, r"\d{4}-\d\d-\d\d.*").any():
            return stamps
    return _counted(text) or _spelled(table, text)


def _numpy(cells: pa.ChunkedArray) -> np.ndarray:
    return cells.to_numpy().astype(TIME, copy=False)


def _iso(cells: pa.ChunkedArray) -> Stamps | None:
    """The quick way, for a whole column in ISO 8601."""
    length = len(cells[0].as_py() or "")
    with suppress(pa.ArrowInvalid):
        if length in (10, 19):
            return Stamps(_numpy(cells.cast(pa.timestamp("us"))))
        if length == 25:
            local = pc.binary_slice(cells.cast(pa.binary()), 0, 19).cast(pa.string())
            return Stamps(
                _numpy(local.cast(pa.timestamp("us"))), _numpy(cells.cast(pa.timestamp("s", "UTC")))
            )
    return None


def _formatted(text: pa.ChunkedArray, date_format: str) -> Stamps:
    def parse(cells: pa.ChunkedArray, layout: str, utc: bool) -> np.ndarray:
        times = pd.to_datetime(cells.to_pandas(), format=layout, errors="coerce", utc=utc)
        return times.dt.tz_localize(None).to_numpy(TIME)

    try:
        if "%" not in date_format:
            raise ValueError("it has no % codes")
        if date_format.endswith("%z"):
            bare = pc.replace_substring_regex(text, r"(Z|[-+]\d\d:?\d\d)$", "")
            bare = pc.utf8_rtrim_whitespace(bare)
            return Stamps(parse(bare, date_format[:-2].rstrip(), False), parse(text, date_format, True))
        if any(code in date_format for code in ("%H", "%I")):
            return Stamps(parse(text, date_format, False))
        parts = pc.extract_regex(text, _DAY_AND_CLOCK)  # a format for the day leaves the time to us
        clock, offset = _each_distinct(pc.struct_field(parts, "clock"), read_clock)
        days = parse(pc.struct_field(parts, "day"), date_format, False)
        return _zoned(days + clock.view("timedelta64[us]"), offset)
    except (ValueError, re.error) as error:
        raise UserError(f"--date-format '{date_format}' is not a format such as %d/%m/%Y: {error}.") from None


def _counted(text: pa.ChunkedArray) -> Stamps | None:
    """Spreadsheet day numbers, Unix times and 202401311530. Dates such as 20240131 count as spelled."""
    numeric = matches(text, r"-?\d+(\.\d+)?")
    if not numeric.any() or 2 * numeric.sum() < (~matches(text, "")).sum():
        return None
    text = pc.if_else(numeric, text, None)
    values = text.cast(pa.float64()).to_numpy()
    size = np.nanmedian(np.abs(values))
    if 10_000 <= size < 80_000:
        values = np.where((values > 60) & (values < 80_000), values, np.nan)
        return Stamps(
            np.round((values - _EXCEL_1970) * 86_400).astype("timedelta64[s]") + np.datetime64(0, "us")
        )
    if size < 1e8:
        return None
    for layout, digits in (("%Y%m%d%H%M", 8), ("%Y%m%d%H%M%S", 10)):
        if matches(text.drop_null(), rf"(19|20)\d\d[01]\d[0-3]\d\d{{{digits - 4}}}").all():
            return Stamps(_numpy(pc.strptime(text, layout, "us", error_is_null=True)))
    # A vendor may change its unit midway. Near 1970 a value's size does not give its unit, but the rest do.
    own = values * 1e3 ** np.floor(np.log10(1e16 / np.maximum(np.abs(values), 1)) / 3)
    shared = values * next(scale for scale in (1e6, 1e3, 1, 1e-3, 0) if size * scale < 1e16)
    values = shared if ((own < 3e14) | (own > 5e15) | (values < 1e8)).any() else own
    times = np.round(np.where(np.abs(values) < 1e16, values, np.nan)).astype("timedelta64[us]")
    return Stamps(times + np.datetime64(0, "us"), times + np.datetime64(0, "us"))


def _spelled(table: Table, text: pa.ChunkedArray) -> Stamps:
    parts = pc.extract_regex(text, _DAY_AND_CLOCK)
    readings = _each_distinct(pc.struct_field(parts, "day"), read_day).view(TIME)
    clock, offset = _each_distinct(pc.struct_field(parts, "clock"), read_clock)
    return _zoned(_one_reading(table, text, readings) + clock.view("timedelta64[us]"), offset)


def _one_reading(table: Table, text: pa.ChunkedArray, readings: np.ndarray) -> np.ndarray:
    """The only order of day and month that fits the column, or else the only one with regular bars."""
    fits = (~np.isnat(readings)).sum(axis=1)
    best = {readings[at].tobytes(): at for at in reversed(range(len(ORDERS))) if fits[at] == fits.max()}
    orders = sorted(best.values())
    regular = [at for at in orders if len(orders) == 1 or is_regular(readings[at][~np.isnat(readings[at])])]
    if len(regular) == 1:
        return readings[regular[0]]
    first, second = readings[(regular or orders)[:2]]
    row = int((first.view(np.int64) != second.view(np.int64)).argmax())
    cell = text[row].as_py()
    mark = next((character for character in cell if not character.isdigit()), "/")
    short = not matches(text[row : row + 1], r"\d+\D\d+\D\d{4}.*")[0]
    formats = [
        ORDERS[at].replace("/", mark).replace("%Y", "%y" if short else "%Y") for at in regular or orders
    ]
    cause = table.error(
        row % len(table),
        f"'{cell}' could be {first[row].astype('datetime64[D]')} or {second[row].astype('datetime64[D]')}. "
        f"Say which with --date-format {' or '.join(formats)}.",
    )
    error = AmbiguousDateError(*cause.args)
    error.first_reading = first
    raise error


def _each_distinct(cells: pa.ChunkedArray, read: Callable[[str], tuple[int, ...]]) -> np.ndarray:
    """One row for each part of `read`'s answer, with a column for each cell."""
    encoded = cells.combine_chunks().dictionary_encode()
    answers = np.array([read(text) for text in encoded.dictionary.to_pylist()], dtype=np.int64)
    return np.ascontiguousarray(answers[encoded.indices.to_numpy()].T)


def _zoned(local: np.ndarray, offset: np.ndarray) -> Stamps:
    known = offset != NOT_A_TIME
    if not known.any():
        return Stamps(local)
    return Stamps(local, local - np.where(known, offset, 0).view("timedelta64[us]"))
