"""A user's factor returns, compounded over each bar of a run."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import UserError
from ...core.formats import listing
from ..calendar import (
    DAY_SECONDS,
    bar_size,
    bars_per_year,
    period_ends,
    size_name,
    stamp_text,
    stamped_at_start,
)
from ..prices.returns import MISSING
from ..tables.columns import KEYS, Hints, find_roles
from ..tables.dates import dated_rows
from ..tables.files import read_table
from ..tables.numbers import numeric_columns, read_numbers
from .joins import is_timed, require_same_zoning
from .other_columns import reading_notes

RISK_FREE = ("rf", "riskfree", "riskfreerate", "tbill")
MOST_FACTORS = 100
PERCENT_VOLATILITY = 2.0  # a year; no factor moves this much, so such numbers are percentages


@dataclass(frozen=True)
class Factors:
    """Simple returns into each bar after the first; NaN where they are unknown."""

    source: str
    returns: dict[str, np.ndarray]
    risk_free: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)


def read_factors(source: Any, bars: np.ndarray, date_format: str | None, zoned: bool) -> Factors:
    """`source` has dates, and a column of returns for each factor. `bars` are the run's stamps."""
    table, hints = read_table(source, label="The factors DataFrame"), Hints(date_format=date_format)
    keys = find_roles(table.names, KEYS, hints, table.origin)
    table, stamps = dated_rows(table, keys, hints)
    free = [at for at, name in enumerate(table.names) if name and at not in keys.values()]
    read_columns = read_numbers(table, numeric_columns(table, free))
    numbers = {at: values for at, values in read_columns.items() if not np.isnan(values).all()}
    names, origin = [table.names[at] for at in numbers], table.origin
    rates = [name for name in names if "".join(filter(str.isalpha, name.lower())) in RISK_FREE][:1]
    if table.headless or "symbol" in keys or not 0 < len(set(names)) - len(rates) <= MOST_FACTORS:
        raise UserError(
            f"{origin} needs a header, dates, and 1 to {MOST_FACTORS} columns of factors' returns."
        )
    if len(set(names)) < len(names):
        raise UserError(f"{origin} has two columns of the same name. Rename one of them.")
    timed = stamps.timed and is_timed(bars)
    if timed:
        require_same_zoning(origin, stamps.utc is not None, zoned)
    dates = stamps.instants if timed else stamps.local.astype("M8[D]").astype(bars.dtype)
    frame = pd.DataFrame(dict(zip(names, numbers.values())), dates).replace(MISSING, np.nan).sort_index()
    if frame.index.has_duplicates:
        raise UserError(f"{origin} has two rows for {stamp_text(frame.index[frame.index.duplicated()][0])}.")
    factors = frame.drop(columns=rates)
    if len(frame) > 20 and len(levels := factors.columns[~(factors <= 0).any()]):
        raise UserError(f"{origin}: '{levels[0]}' is never a loss, so it cannot be a factor's returns.")
    percent = factors.std().max() * bars_per_year(frame.index) ** 0.5 > PERCENT_VOLATILITY
    joined = _over_bars(frame / (100 if percent else 1), bars, origin)
    rate = joined.pop(rates[0]) if rates else None
    read = f"Factors: {listing(joined)}, read as {'percentages' if percent else 'fractions'}"
    read += f"; {rates[0]} is the risk-free rate." if rates else "."
    notes = [read, *reading_notes(table, [*keys.values(), *numbers], "factors")]
    return Factors(table.stem, joined, rate, notes)


def _over_bars(frame: pd.DataFrame, bars: np.ndarray, origin: str) -> dict[str, np.ndarray]:
    dates, closes = _closes(frame.index.to_numpy()), _closes(bars)
    own, theirs = bar_size(dates), bar_size(bars)
    if own and theirs and own > theirs:
        raise UserError(f"{origin} is {size_name(own)}, which is too coarse for {size_name(theirs)} bars.")
    ends = np.searchsorted(dates, closes, side="right")
    # A bar needs rows from its start to its end.
    slack = np.timedelta64(int(4 * DAY_SECONDS * ((theirs or 0) > DAY_SECONDS)), "s")
    whole = (np.diff(ends) > 0) & ((ends[:-1] > 0) | (own == theirs)) & (closes[1:] <= dates[-1] + slack)
    if not whole.any():
        raise UserError(
            f"{origin} runs from {stamp_text(dates[0])} to {stamp_text(dates[-1])}, and covers no bar from "
            f"{stamp_text(bars[0])} to {stamp_text(bars[-1])}."
        )
    growth = np.multiply.reduceat(np.vstack([1 + frame.to_numpy(), np.ones(frame.shape[1])]), ends)[:-1]
    return dict(zip(frame.columns, np.where(whole[:, None], growth - 1, np.nan).T))


def _closes(stamps: np.ndarray) -> np.ndarray:
    size = bar_size(stamps)
    return period_ends(stamps, size) if stamped_at_start(stamps, size) else stamps
