"""Dated rows from any number of tables, on one calendar."""

import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ...core.errors import UserError
from ...core.formats import counted
from ..calendar import stamp_text
from ..tables.columns import EVENTS
from ..tables.dates import TIME, Stamps
from ..tables.evenings import evening_before
from ..tables.memory import require_memory
from ..tables.table import Table

BAND = 64  # symbols
# Where these wait to be applied, out of the way of an extra input called `factor`.
EVENT_FIELDS = {role: f"{role} column" for role in (*EVENTS, "total_return")}


@dataclass(frozen=True)
class DatedValues:
    """Rows of one table. `codes` gives each row's position in `symbols`; one symbol needs none."""

    origin: str
    rows: np.ndarray
    stamps: Stamps
    symbols: list[str]
    values: dict[str, np.ndarray]
    codes: np.ndarray | None = None

    def keep(self, wanted: np.ndarray) -> DatedValues:
        values = {name: column[wanted] for name, column in self.values.items()}
        codes = None if self.codes is None else self.codes[wanted]
        return replace(self, rows=self.rows[wanted], stamps=self.stamps[wanted], values=values, codes=codes)

    def only(self, wanted: Callable[[str], bool]) -> DatedValues | None:
        chosen = np.array([wanted(symbol) for symbol in self.symbols])
        if chosen.all() or not chosen.any() or self.codes is None:
            return self if chosen.any() else None
        symbols = [symbol for symbol, kept in zip(self.symbols, chosen) if kept]
        renumbered = replace(self, symbols=symbols, codes=(np.cumsum(chosen) - 1)[self.codes])
        return renumbered.keep(chosen[self.codes])

    def symbol_at(self, row: int) -> str:
        return self.symbols[0 if self.codes is None else self.codes[row]]

    def error(self, row: int, cause: str) -> UserError:
        return UserError(f"{self.origin}, row {self.rows[row]}: {cause}")


@dataclass
class Panel:
    """Arrays of dates by symbols, NaN where there is no value. `zoned` dates are times in UTC.

    With `evenings`, bars came stamped on the evening before their day. `ended` gives the first and the last
    date of the zeros in which a symbol's closes end.
    """

    dates: np.ndarray
    symbols: list[str]
    fields: dict[str, np.ndarray]
    zoned: bool = False
    notes: list[str] = field(default_factory=list)
    evenings: bool = False
    ended: dict[str, np.ndarray] = field(default_factory=dict)

    def keep_rows(self, wanted: np.ndarray) -> None:
        if not wanted.all():
            self.dates = self.dates[wanted]
            self.fields = {name: values[wanted] for name, values in self.fields.items()}

    def keep_symbols(self, wanted: np.ndarray) -> None:
        if not wanted.all():
            self.symbols = [symbol for symbol, kept in zip(self.symbols, wanted) if kept]
            self.fields = {name: values[:, wanted] for name, values in self.fields.items()}


def long_block(table: Table, stamps: Stamps, column: int, values: dict[str, np.ndarray]) -> DatedValues:
    """The rows of a table that has a column of symbols."""
    symbols, codes = table.labels(column)
    block = DatedValues(table.origin, table.rows, stamps, symbols, values, codes)
    _refuse_misspellings(block)
    if "" not in symbols:
        return block
    nameless = (codes == symbols.index("")) & np.any([~np.isnan(v) for v in values.values()], axis=0)
    named = block.only(bool)
    if nameless.any() or named is None:
        raise table.error(
            int(nameless.argmax()),
            f"the symbol in column '{table.names[column]}' is missing. (pandas.read_csv turns a ticker "
            "called NA into a missing value, unless keep_default_na=False.)",
        )
    return named


def _refuse_misspellings(block: DatedValues) -> None:
    """AAPL and aapl that never share a date are one symbol, which would silently be cut in two."""
    seen: dict[str, int] = {}
    for code, symbol in enumerate(block.symbols):
        twin = seen.setdefault(unicodedata.normalize("NFKC", symbol).upper().rstrip("."), code)
        if twin != code:
            rows, others = sorted((np.flatnonzero(block.codes == c) for c in (code, twin)), key=len)
            if not np.isin(block.stamps.local[rows], block.stamps.local[others]).any():
                odd, usual = block.symbol_at(rows[0]), block.symbol_at(others[0])
                raise block.error(
                    rows[0], f"'{odd}' looks like a misspelling of '{usual}'. Use one spelling."
                )


def is_intraday(blocks: Iterable[DatedValues]) -> bool:
    """Whether some symbols commonly have several bars a day."""
    for block in blocks:
        if block.stamps.timed:
            local = block.stamps.local
            bars = pd.DataFrame({"code": 0 if block.codes is None else block.codes, "time": local})
            days = bars.assign(time=local.astype("datetime64[D]"))
            if (~bars.duplicated()).sum() > 1.2 * (~days.duplicated()).sum():
                return True
    return False


def on_trading_days(blocks: list[DatedValues]) -> tuple[list[DatedValues], bool]:
    """Daily bars without their times, and whether any were stamped on the evening before their day."""
    timed = [at for at, block in enumerate(blocks) if block.stamps.timed]
    if not timed:
        return blocks, False
    numbers: dict[str, int] = {}
    series, traded = [], []
    for block in (blocks[at] for at in timed):
        own = np.array([numbers.setdefault(symbol, len(numbers)) for symbol in block.symbols])
        series.append(own.repeat(len(block.rows)) if block.codes is None else own[block.codes])
        volume = block.values.get("volume", np.zeros(len(block.rows)))
        traded.append((volume != 0) | ~(volume > 0).any())
    local = np.concatenate([blocks[at].stamps.local for at in timed])
    offsets = np.concatenate([blocks[at].stamps.offsets for at in timed])
    moved = evening_before(local, offsets, np.concatenate(series), np.concatenate(traded))
    days, blocks = (local.astype("datetime64[D]") + moved).astype(TIME), list(blocks)
    for at, own in zip(timed, np.split(days, np.cumsum([len(rows) for rows in series])[:-1])):
        blocks[at] = replace(blocks[at], stamps=Stamps(own))
    return blocks, bool(moved.any())


def align(blocks: list[DatedValues], times: Callable[[Stamps], np.ndarray]) -> Panel:
    """`times` turns a block's stamps into its place on the calendar."""
    dates, rows = _calendar(blocks, times)
    symbols = sorted({symbol for block in blocks for symbol in block.symbols})
    names = list(dict.fromkeys(name for block in blocks for name in block.values))
    cells = len(dates) * len(symbols)
    shape = f"{counted(len(dates), 'date')} by {counted(len(symbols), 'symbol')}"
    require_memory(8 * cells * (2 * len(names) + 4), f"Lining up {shape}")  # with working copies

    position = {symbol: at for at, symbol in enumerate(symbols)}
    bands, repeats = _bands(blocks, position), 0
    fields = {name: np.empty((len(dates), len(symbols))) for name in names}
    room = np.empty((max(len(band) for band, _ in bands), len(dates)))
    for band, members in bands:
        grid = room[: len(band)]
        taken = np.zeros(grid.shape, dtype=bool)
        places = [_place(blocks[at], rows[at], position, band.start, taken) for at in members]
        repeats += sum(repeated for _, repeated in places)
        for name, values in fields.items():
            grid.fill(np.nan)
            for block, (where, repeated) in zip((blocks[at] for at in members), places):
                if name in block.values and repeated:
                    _merge(grid.reshape(-1), where, block, name, dates)
                elif name in block.values:
                    grid.reshape(-1)[where] = block.values[name]
            for start in range(0, len(band), BAND):
                part = grid[start : start + BAND]
                values[:, band.start + start : band.start + start + len(part)] = part.T
    notes = [f"Counted {counted(repeats, 'repeated row')} once."] if repeats else []
    return Panel(dates, symbols, fields, notes=notes)


def _bands(blocks: list[DatedValues], position: dict[str, int]) -> list[tuple[range, list[int]]]:
    """Runs of symbols, each with its blocks, that are lined up together in the processor's cache."""
    if any(block.codes is not None and len(block.symbols) > 1 for block in blocks):
        return [(range(len(position)), list(range(len(blocks))))]
    bands: list[tuple[range, list[int]]] = [
        (range(len(position))[at : at + BAND], []) for at in range(0, len(position), BAND)
    ]
    for at, block in enumerate(blocks):
        bands[position[block.symbols[0]] // BAND][1].append(at)
    return bands


def _place(
    block: DatedValues, rows: np.ndarray, position: dict[str, int], first: int, taken: np.ndarray
) -> tuple[np.ndarray, int]:
    """Each row's cell in a band of symbols by dates, and how many of those are `taken` twice."""
    columns = np.array([position[symbol] - first for symbol in block.symbols])
    where = (columns * taken.shape[1])[0 if block.codes is None else block.codes] + rows
    before = np.count_nonzero(taken[columns])
    taken.reshape(-1)[where] = True
    return where, int(len(where) - (np.count_nonzero(taken[columns]) - before))


def _calendar(
    blocks: list[DatedValues], times: Callable[[Stamps], np.ndarray]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The union of all dates, and each block's rows in it. Most blocks have the same dates as others."""
    distinct: list[np.ndarray] = []
    alike: dict[tuple[int, ...], int] = {}
    kinds = []
    for block in blocks:
        stamps = times(block.stamps).view(np.int64)
        key = len(stamps), int(stamps.sum())
        if key not in alike or not np.array_equal(stamps, distinct[alike[key]]):
            alike[key] = len(distinct)
            distinct.append(stamps)
        kinds.append(alike[key])
    calendar = pd.Index(np.sort(pd.unique(np.concatenate([pd.unique(stamps) for stamps in distinct]))))
    rows = [calendar.get_indexer(pd.Index(stamps, copy=False)) for stamps in distinct]
    return calendar.to_numpy().view("datetime64[us]"), [rows[kind] for kind in kinds]


def _merge(grid: np.ndarray, where: np.ndarray, block: DatedValues, name: str, dates: np.ndarray) -> None:
    """Writes rows of which some repeat a date. They must agree."""
    values = block.values[name]
    present = ~np.isnan(values)
    fresh = np.flatnonzero(present & np.isnan(grid[where]))
    fresh = fresh[~pd.Index(where[fresh]).duplicated()]
    grid[where[fresh]] = values[fresh]
    differing = present & (grid[where] != values)
    if differing.any():
        row = int(differing.argmax())
        symbol, date = block.symbol_at(row), stamp_text(dates[where[row] % len(dates)])
        raise block.error(
            row,
            f"{symbol + ' has ' if symbol else ''}{date} twice, with {name} {grid[where[row]]:.10g} and "
            f"{values[row]:.10g}. Remove the wrong row. If the rows are different symbols or times, name "
            "that column with --columns symbol=NAME or time=NAME; symbol=none names each symbol after its "
            "file.",
        )
