"""Extra inputs from a table of their own."""

from typing import Any

import numpy as np

from ...core.errors import UserError
from ...core.formats import listing
from ..calendar import bar_size, size_name, stamp_text
from ..prices.layouts import extra_name, is_bookkeeping, numeric_columns
from ..prices.panel import DatedValues, Panel, align, long_block
from ..tables.columns import KEYS, Hints, find_roles
from ..tables.dates import dated_rows
from ..tables.files import read_table
from ..tables.memory import require_memory
from ..tables.numbers import read_numbers
from .joins import is_timed, known_from, latest, require_same_zoning


def add_features(panel: Panel, source: Any, date_format: str | None) -> None:
    """Each value holds from when it is known until the next one."""
    blocks = _read(source, panel.symbols, Hints(date_format=date_format))
    origin, stamps = blocks[0].origin, blocks[0].stamps
    if stamps.timed and is_timed(panel.dates):
        require_same_zoning(origin, stamps.utc is not None, panel.zoned)
    given = align(blocks, lambda stamps: stamps.instants if stamps.timed else stamps.local)
    shape, size = (len(panel.dates), len(panel.symbols)), bar_size(panel.dates)
    position = {symbol: at for at, symbol in enumerate(panel.symbols)}
    market_wide = given.symbols == [""]
    require_memory(
        16 * shape[0] * (1 if market_wide else shape[1]) * len(given.fields), f"Lining up {origin}"
    )
    delayed, added = {}, []
    for name, grid in given.fields.items():
        joined = np.full((shape[0], 1) if market_wide else shape, np.nan)
        for symbol, values in zip(given.symbols, grid.T):
            dates = given.dates[~np.isnan(values)]
            if not len(dates):
                continue
            known = known_from(dates, panel.dates, size)
            joined[:, position.get(symbol, 0)] = latest(known, values[~np.isnan(values)], panel.dates)
            if known[0] != dates[0] and name not in delayed:
                example = f"{stamp_text(dates[0])} from {stamp_text(known[0])}"
                delayed[name] = f"{name} ({size_name(bar_size(dates))}: {example})"
        if name in panel.fields:
            raise UserError(f"{origin}: the prices have a column '{name}' too. Rename one of them.")
        panel.fields[name] = joined[:, 0] if market_wide else joined
        added.append(not np.isnan(joined).all())
    if not any(added):
        raise UserError(
            f"{origin} has no value that is known by the last bar, {stamp_text(panel.dates[-1])}."
        )
    panel.notes.append(f"Features: {listing(given.fields)}.")
    if delayed:
        examples = listing(delayed.values(), 3, width=200)
        panel.notes.append(f"Features show only once their day or period is over: {examples}.")


def _read(source: Any, symbols: list[str], hints: Hints) -> list[DatedValues]:
    """Long; wide, as one feature named after the file; or market-wide, under the symbol ''."""
    table = read_table(source, label="The features DataFrame")
    keys = find_roles(table.names, KEYS, hints, table.origin)
    table, stamps = dated_rows(table, keys, hints)
    free = [at for at, name in enumerate(table.names) if at not in keys.values() and not is_bookkeeping(name)]
    numbers = read_numbers(table, numeric_columns(table, free))
    if not numbers or table.headless:
        raise UserError(f"{table.origin} needs a header, a date column and at least one column of numbers.")
    names, known = [table.names[at] for at in numbers], set(symbols)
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
    kept = [narrowed for block in blocks if (narrowed := block.only(known.__contains__)) is not None]
    if not kept:
        raise UserError(
            f"{table.origin} names none of the data's symbols: it has {listing(blocks[0].symbols, 3)}, "
            f"and the data has {listing(symbols, 3)}."
        )
    return kept
