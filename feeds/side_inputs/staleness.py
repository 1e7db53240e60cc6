"""Extra inputs whose next value is overdue. This only ever leads to a note."""

from collections.abc import Mapping

import numpy as np

from ...core.formats import counted, listing
from ..bars import PRICE_FIELDS, Bars
from ..calendar import stamp_text

STALE = "Stale on the last bar"
RECENT_VALUES = 30
PATIENCE = 1.25  # times the usual wait


def is_overdue(known: np.ndarray, bars: np.ndarray) -> bool:
    """Whether the last bar comes later after the last value than values usually follow each other."""
    recent = np.sort(known[-RECENT_VALUES:])
    if len(recent) < 2:
        return False
    rows = bars.searchsorted(recent)
    usual_bars = max(int(PATIENCE * np.quantile(np.diff(rows), 0.9, method="nearest")), 1)
    return bool(
        len(bars) - 1 - rows[-1] >= usual_bars and bars[-1] - recent[-1] >= np.median(np.diff(recent))
    )


def stale_example(name: str, last_dates: Mapping[str, np.datetime64]) -> str:
    """`last_dates` has each stale symbol's; a market-wide input has its own under ''."""
    whose = (
        "" if "" in last_dates else f" for {counted(len(last_dates), 'symbol')} ({listing(last_dates, 3)})"
    )
    return f"{name} has no value after {stamp_text(max(last_dates.values()))}{whose}"


def stale_columns(bars: Bars) -> list[str]:
    """A note on the extra inputs that came with the prices, if their last rows are empty."""
    examples = []
    for name in (name for name in bars.fields if name not in (*PRICE_FIELDS, "group")):
        last_dates = {}
        for at in np.flatnonzero(np.isnan(bars[name][-1]) & ~np.isnan(bars.close[-1]) & bars.universe[-1]):
            dates = bars.stamps[~np.isnan(bars[name][:, at])]
            if is_overdue(dates, bars.stamps):
                last_dates[bars.symbols[at]] = dates[-1]
        if last_dates:
            examples.append(stale_example(name, last_dates))
    return [f"{STALE}: {listing(examples, 3, width=200)}."] if examples else []
