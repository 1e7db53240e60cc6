"""A description of loaded prices, for checking them before a run."""

import textwrap

import numpy as np
import pandas as pd

from ..core.console import printable
from ..core.formats import counted, listing
from .bars import Bars
from .calendar import DAY, bar_size, bars_per_year, size_name, stamp_text
from .dataset import MANY_STALE, Dataset
from .prices.checks import describe_flags, stale_share

LARGE_MOVE = 0.25
MAX_SYMBOLS = 40


def overview(data: Dataset) -> str:
    bars = data.bars
    size = size_name(bar_size(bars.dates.to_numpy()))
    table = _by_symbol(bars)
    facts = {
        "Data": data.name,
        "Symbols": f"{len(bars.symbols):,}",
        "Period": f"{bars.date_text(0)} to {bars.date_text(-1)}",
        "Bars": f"{len(bars):,} {size}, {bars_per_year(bars.dates):,.0f} a year",
        "Fields": ", ".join(bars.fields),
        "Columns": ", ".join(f"{role} = {name}" for role, name in data.columns.items()),
        "Gaps": _gaps(bars, table),
        "Large jumps": _jumps(bars),
        "Like splits": describe_flags(data.flagged) or "none",
        "Stale opens": _stale(data.stale_opens),
    }
    notes = list(data.notes)
    if data.survivors:
        notes.append("Every symbol lasts to the end, so these are probably survivors. See --membership.")
    lines = [_wrapped(f"{label:<13}", text) for label, text in facts.items() if text]
    shown = table if len(table) <= MAX_SYMBOLS else table.nsmallest(MAX_SYMBOLS // 2, "bars").sort_index()
    lines += [
        "",
        *(_wrapped("- ", note) for note in notes),
        *[""] * bool(notes),
        shown.to_string(index=False),
    ]
    if len(shown) < len(table):
        lines.append(f"These are the {len(shown)} with the fewest bars; choose others with --symbols.")
    return "\n".join(lines)


def _wrapped(label: str, text: str) -> str:
    indent = " " * len(label)
    return textwrap.fill(
        printable(text), 110, initial_indent=label, subsequent_indent=indent, break_on_hyphens=False
    )


def _by_symbol(bars: Bars) -> pd.DataFrame:
    priced = ~np.isnan(bars.close)
    first, last = priced.argmax(axis=0), len(bars) - 1 - priced[::-1].argmax(axis=0)
    columns = np.arange(len(bars.symbols))
    moves = np.nan_to_num(bars.returns)
    largest = np.abs(moves).argmax(axis=0)
    table = pd.DataFrame(
        {
            "symbol": [printable(symbol) for symbol in bars.symbols],
            "first": [bars.date_text(row) for row in first],
            "last": [bars.date_text(row) for row in last],
            "bars": priced.sum(axis=0),
            "missing": last + 1 - first - priced.sum(axis=0),
            "last close": [f"{close:.8g}" for close in bars.close[last, columns]],
            "largest move": [f"{move:+.1%}" for move in np.expm1(moves[largest, columns])],
            "on": [bars.date_text(row) for row in largest],
        }
    )
    if "open" in bars.fields:
        shares = [stale_share(bars.open[:, column], bars.close[:, column]) for column in columns]
        table["stale opens"] = ["no opens" if share is None else f"{share:.0%}" for share in shares]
    return table


def _gaps(bars: Bars, table: pd.DataFrame) -> str:
    missing = table["missing"]
    text = "no symbol misses a bar between its first and last"
    if missing.any():
        text = f"{counted(missing.sum(), 'bar')} missing in {counted((missing > 0).sum(), 'symbol')}"
    if len(bars) > 1:
        pauses = np.diff(bars.dates.to_numpy()) / DAY
        row = int(pauses.argmax())
        length = (
            counted(round(pauses[row]), "day") if pauses[row] >= 1 else size_name(round(pauses[row] * 86400))
        )
        text += f"; the longest step in the calendar ({length}) follows {bars.date_text(row)}"
    return text


def _jumps(bars: Bars) -> str:
    moves = np.expm1(bars.returns)
    rows, columns = np.nonzero(np.abs(moves) >= LARGE_MOVE)
    if not len(rows):
        return f"none of {LARGE_MOVE:.0%} or more"
    order = np.argsort(-np.abs(bars.returns[rows, columns]), kind="stable")[:5]
    largest = [
        f"{bars.symbols[column]} {moves[row, column]:+.0%} on {stamp_text(bars.dates[row])}"
        for row, column in zip(rows[order], columns[order])
    ]
    return f"{len(rows):,} of {LARGE_MOVE:.0%} or more, led by {listing(largest, width=200)}"


def _stale(share: float | None) -> str:
    if share is None:
        return "there are no opens"
    warning = ", so a fill at the open is in effect a fill at that close" if share >= MANY_STALE else ""
    return f"{share:.1%} of opens equal the previous close{warning}"
