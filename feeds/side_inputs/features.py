"""Extra inputs from a table of their own."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...core.errors import UserError
from ...core.formats import counted, listing
from ..calendar import DAY, stamp_text
from ..prices.layouts import extra_name, is_bookkeeping
from ..prices.panel import DatedValues, Panel, align, long_block
from ..tables.columns import KEYS, Hints, find_roles, plain
from ..tables.dates import Stamps, dated_rows
from ..tables.files import read_table
from ..tables.memory import require_memory
from ..tables.numbers import numeric_columns, read_numbers
from ..tables.table import Table, as_text, is_text, matches
from .joins import latest, require_same_zoning
from .other_columns import (
    reading_notes,
    refuse_dates,
    refuse_marks,
    refuse_side_by_side,
    second_dates,
    with_symbols,
)
from .spans import SAMPLE_CELLS
from .staleness import STALE, is_overdue, stale_example
from .symbols import respellings
from .timing import in_doubt_until, is_timed, known_from, turns_longer

_ANY_VALUE = ("value", "values", "val", "obsvalue", "amount", "actual")
_AFTER_THE_CLOSE = r"amc|(time-)?(after|post)[-_ ]?(the )?(market|hours?|close).*"
_DELAYED = "Features show only once their day or period is over"
_TURNED = "Date these values by the end of their period, since the rows before them do not show its length"


def add_features(panel: Panel, source: Any, date_format: str | None) -> None:
    """Each value holds from when it is known until the next one."""
    blocks = _read(source, panel.symbols, Hints(date_format=date_format), panel.notes)
    origin, stamps = blocks[0].origin, blocks[0].stamps
    if stamps.timed and is_timed(panel.dates):
        require_same_zoning(origin, stamps.utc is not None, panel.zoned)
    given = align(blocks, _moments)
    columns = 1 if given.symbols == [""] else len(panel.symbols)
    require_memory(16 * len(panel.dates) * columns * len(given.fields), f"Lining up {origin}")
    remarks: dict[str, dict[str, str]] = {_DELAYED: {}, _TURNED: {}, STALE: {}}
    for name in given.fields:
        if name in panel.fields:
            raise UserError(f"{origin}: the prices have a column '{name}' too. Rename one of them.")
        panel.fields[name] = _joined(panel, given, name, origin, remarks)
    if all(np.isnan(panel.fields[name]).all() for name in given.fields):
        raise UserError(
            f"{origin} has no value that is known by the last bar, {stamp_text(panel.dates[-1])}."
        )
    panel.notes.append(f"Features: {listing(given.fields)}.")
    if columns > 1 and (without := sorted(set(panel.symbols) - set(given.symbols))):
        panel.notes.append(f"No features: {counted(len(without), 'symbol')} ({listing(without, 5)}).")
    panel.notes += [f"{lead}: {listing(x.values(), 3, width=200)}." for lead, x in remarks.items() if x]


def _moments(stamps: Stamps) -> np.ndarray:
    """Days as they are written, and from the first time of day on, instants."""
    if not stamps.timed or stamps.utc is None:
        return stamps.local
    first = stamps.local[stamps.local != stamps.local.astype("datetime64[D]")].min()
    from_the_start = first - stamps.local.min() < DAY
    return np.where(from_the_start | (stamps.local >= first), stamps.utc, stamps.local)


def _joined(
    panel: Panel, given: Panel, name: str, origin: str, remarks: dict[str, dict[str, str]]
) -> np.ndarray:
    """One feature on the panel's bars. Adds an example to each kind of remark that it deserves."""
    bars, grid, market_wide = panel.dates, given.fields[name], given.symbols == [""]
    calendar = given.dates[~np.isnan(grid).all(axis=1)]
    if len(calendar) == 1 and calendar[0] <= bars[-1] < in_doubt_until(calendar[0]) > bars[0]:
        raise UserError(
            f"{origin} has '{name}' on {stamp_text(calendar[0])} alone, so it is not clear whether that is "
            "the value of a day or of a longer period that starts then. Add the row before or after it."
        )
    position = {symbol: at for at, symbol in enumerate(panel.symbols)}
    joined = np.full((len(bars), 1 if market_wide else len(position)), np.nan)
    stale, dates = {}, calendar[:0]
    for symbol, values in zip(given.symbols, grid.T):
        present, at = ~np.isnan(values), position.get(symbol, 0)
        if not present.any():
            continue
        if not np.array_equal(dates, given.dates[present]):  # most symbols have the same
            dates = given.dates[present]
            known = known_from(dates, bars, calendar)
            overdue = is_overdue(known, bars)
            if (waiting := known != dates).any():
                row = int(waiting.argmax())
                remarks[_DELAYED].setdefault(
                    name, f"{name} ({stamp_text(dates[row])} from {stamp_text(known[row])})"
                )
            for row in turns_longer(dates)[:1]:
                remarks[_TURNED].setdefault(name, f"{name} on {stamp_text(dates[row])}")
        joined[:, at] = latest(known, values[present], bars)
        if overdue and (market_wide or not np.isnan(panel.fields["close"][-1, at])):
            stale[symbol] = dates[-1]
    if stale:
        remarks[STALE][name] = stale_example(name, stale)
    return joined[:, 0] if market_wide else joined


def _read(source: Any, symbols: list[str], hints: Hints, notes: list[str]) -> list[DatedValues]:
    """Long; wide, as one feature named after the file; or market-wide, under the symbol ''."""
    table = read_table(source, label="The features DataFrame")
    keys = find_roles(table.names, KEYS, hints, table.origin)
    keys = _clock(table) | keys
    table, stamps = dated_rows(table, keys, hints)
    keys, known = with_symbols(table, keys, symbols), set(symbols)
    if not stamps.timed:
        texts = [at for at, cells in enumerate(table.columns) if at != keys.get("symbol") and is_text(cells)]
        cause = "say that it came after the close. Date such rows by the next day, and remove the column."
        refuse_marks(table, texts, _AFTER_THE_CLOSE, cause)
    free = [at for at in range(len(table.names)) if at not in keys.values()]
    dated = _check_dates(table, keys, stamps, [at for at in free if table.names[at] not in known], hints)
    free = [at for at in free if at not in dated]
    named = [at for at in free if table.names[at] in known or not is_bookkeeping(table.names[at])]
    numbers = read_numbers(table, numeric_columns(table, named))
    if not numbers or table.headless:
        raise UserError(f"{table.origin} needs a header, a date column and at least one column of numbers.")
    if len(numbers) == 1 and plain(table.names[min(numbers)]) in _ANY_VALUE:
        _require_one_series(table, keys, [at for at in named if at not in numbers])
    notes += reading_notes(table, [*keys.values(), *numbers], "features")
    names = [table.names[at] for at in numbers]
    owners = table.owners and [table.owners[at] for at in numbers]
    if (
        not owners
        and "symbol" not in keys
        and 2 * len(known.intersection(names)) >= min(len(names), len(known))
    ):
        names, owners = ["feature" if table.stem == "asset" else table.stem] * len(names), names
    if len(set(zip(names, owners or names))) < len(names):
        raise UserError(f"{table.origin} has two columns of the same name. Rename one of them.")
    values = zip(map(extra_name, names), numbers.values())
    if owners:
        blocks = [
            DatedValues(table.origin, table.rows, stamps, [o], {n: v}) for o, (n, v) in zip(owners, values)
        ]
    elif "symbol" in keys:
        blocks = [long_block(table, stamps, keys["symbol"], dict(values))]
    else:
        return [DatedValues(table.origin, table.rows, stamps, [""], dict(values))]
    position = respellings([symbol for block in blocks for symbol in block.symbols], symbols)
    kept = [narrowed for block in blocks if (narrowed := block.only(position.__contains__)) is not None]
    if not kept:
        raise UserError(
            f"{table.origin} names none of the data's symbols: it has {listing(blocks[0].symbols, 3)}, "
            f"and the data has {listing(symbols, 3)}."
        )
    if strangers := [s for block in blocks for s in block.symbols if s not in position]:
        notes.append(f"Not used for features, being no symbols of the data: {listing(strangers, 5)}.")
    return [replace(block, symbols=[symbols[position[s]] for s in block.symbols]) for block in kept]


def _clock(table: Table) -> dict[str, int]:
    """A column of times of day, whatever it is called."""
    for at, cells in enumerate(table.columns):
        timed = matches(as_text(cells[:SAMPLE_CELLS]), r"\s*\d\d?:\d\d[^/]{0,12}")
        if 2 * timed.sum() > len(timed):
            return {"time": at}
    return {}


def _check_dates(
    table: Table, keys: dict[str, int], stamps: Stamps, columns: list[int], hints: Hints
) -> list[int]:
    """The other columns of dates. One, such as a filing's, may say that a value was not yet known."""
    dated = dict(second_dates(table, keys, stamps, columns, hints.date_format))
    for at, times in dated.items():
        if plain(table.names[at]) != "closetime":  # an exchange's name for the end of the same bar
            cause = (
                "is later than {}, so its values might show too early. Keep one column 'date', with the "
                "day on which they became known."
            )
            refuse_dates(table, keys, at, times > stamps.local, cause)
            refuse_side_by_side(table, keys, at, times < stamps.local)
    return list(dated)


def _require_one_series(table: Table, keys: dict[str, int], texts: list[int]) -> None:
    """Beside a column called `value`, text that changes from row to row says what each is the value of."""
    owners = table.labels(keys["symbol"])[1] if "symbol" in keys else np.zeros(len(table), dtype=int)
    for at in texts:
        names, codes = table.labels(at)
        if "" not in names and len(np.unique(owners + codes * np.int64(len(table)))) > len(np.unique(owners)):
            raise UserError(
                f"{table.origin} seems to hold several series, named in column '{table.names[at]}': "
                f"{listing(names, 3)}. Give each a column of its own, or remove that column if they are one."
            )
