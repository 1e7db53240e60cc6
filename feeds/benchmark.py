"""A benchmark's level, lined up with the prices."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.console import note
from ..core.errors import UserError, unknown
from ..core.formats import listing
from .bars import Bars, carried_forward
from .calendar import (
    DAY,
    DAY_SECONDS,
    WEEK_SECONDS,
    bar_size,
    gap_sizes,
    size_name,
    stamped_at_start,
    weekdays,
)
from .load import load_with
from .prices.checks import describe_flags
from .side_inputs.joins import is_timed, price_at_closes, require_same_zoning
from .sources.named_sets import NAMED_SETS
from .sources.readers import source_name
from .tables.columns import Hints

_LABELS = {"SP500": "S&P 500", "^GSPC": "S&P 500"}


def load_benchmark(source: Any, bars: Bars, **reading: Any) -> tuple[str, np.ndarray]:
    """A label, and the last known level at each close. `source` is any data, or a symbol of `bars`."""
    if isinstance(source, str) and source in bars.symbols:
        column = [bars.symbols.index(source)]
        level = np.where(bars.listed[:, column], carried_forward(bars.close[:, column]), np.nan)
        return source, level[:, 0]
    label, stamps, prices = _read(source, bars, **reading)
    return label, price_at_closes(stamps, prices, bars.stamps)


def benchmark_prices(source: Any, bars: Bars, **reading: Any) -> tuple[str, np.ndarray]:
    """A label, and each price on the bar that closed with it; NaN on the others. Not for signals to see.

    A price that is carried forward would pass for a return of zero, and hide how the two move together.
    """
    if isinstance(source, str) and source in bars.symbols:
        return source, bars.close[:, bars.symbols.index(source)]
    label, stamps, prices = _read(source, bars, **reading)
    size, bars_size = _usual_gap(stamps), _usual_gap(bars.stamps)
    if size > bars_size and not is_timed(stamps):
        days, at = bars.stamps.astype("datetime64[D]"), stamps.astype("datetime64[D]")
        sundays = size == WEEK_SECONDS and (weekdays(stamps) == 6).mean() > 0.5
        if bars_size > DAY_SECONDS or sundays or stamped_at_start(stamps, size):
            raise UserError(
                f"The benchmark {source_name(source)} is {size_name(size)} and the data "
                f"{size_name(bars_size)}, and its dates do not show which bars its prices belong to. Give it "
                "in bars as short as the data's"
                + ", or date each price by its period's last weekday."
                * (bars_size <= DAY_SECONDS)
            )
        # A month may end on a weekend or a holiday, and its price is then that of the bar before.
        rows = np.searchsorted(days, at, side="right") - 1
        holidays = (rows < len(days) - 1) & (size > DAY_SECONDS)
        near = (rows >= 0) & (np.busday_count(days[rows] + DAY, at + DAY) <= holidays)
        level = np.full(len(bars), np.nan)
        level[rows[near]] = prices[near]
        return label, level
    latest = price_at_closes(stamps, np.arange(len(prices), dtype=float), bars.stamps)
    new = ~np.isnan(latest) & (np.diff(latest, prepend=np.nan) != 0)
    return label, np.where(new, prices[np.nan_to_num(latest).astype(int)], np.nan)


def _usual_gap(stamps: np.ndarray) -> float:
    return bar_size(stamps) or (float(np.median(gap_sizes(stamps))) if len(stamps) > 1 else DAY_SECONDS)


def _read(
    source: Any,
    bars: Bars,
    *,
    columns: Mapping[str, str] | None = None,
    date_format: str | None = None,
    refresh: bool = False,
    zoned: bool = False,
) -> tuple[str, np.ndarray, np.ndarray]:
    """The label, and the series' own dates and prices."""
    if (
        isinstance(source, str)
        and source.isalnum()
        and not os.path.exists(source)
        and source not in NAMED_SETS
    ):
        raise unknown("benchmark", source, [*bars.symbols, *NAMED_SETS])
    data = load_with(
        source, Hints.of(columns, date_format, strict=False), refresh=refresh, stop_on_splits=False
    )
    index, name = data.bars, source_name(source)
    if len(index.symbols) > 1:
        raise UserError(f"A benchmark is one series, but {name} has {listing(index.symbols, 5)}.")
    if is_timed(index.stamps) and is_timed(bars.stamps):
        require_same_zoning(f"The benchmark {name}", data.zoned, zoned)
    if len(data.flagged):
        note(f"The benchmark may not be adjusted for splits: {describe_flags(data.flagged)}.")
    priced = ~np.isnan(index.close[:, 0])
    stamps, prices = index.stamps[priced], index.close[priced, 0]
    if np.isnan(price_at_closes(stamps, prices, bars.stamps)).all():
        raise UserError(
            f"The benchmark {name} runs from {index.date_text(0)} to {index.date_text(-1)}, outside the "
            f"data's {bars.date_text(0)} to {bars.date_text(-1)}."
        )
    symbol = index.symbols[0]
    return "benchmark" if symbol == "asset" else _LABELS.get(symbol, symbol), stamps, prices
