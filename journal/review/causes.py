"""How today's data differs from what an evening saw."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...feeds.bars import PRICE_FIELDS, Bars
from ...feeds.calendar import stamp_text
from ..seen_prices import JITTER, as_now, ratios, rounding_of, seen_frame

REVISED, LATE, CODE, UNKNOWN = "revised price", "late bar", "changed code", "unknown"
INPUT = "revised input"


class Revision(NamedTuple):
    """`now` is on the scale of `then`."""

    date: str
    symbol: str
    field: str
    then: float
    now: float

    @property
    def cause(self) -> str:
        if self.field == "close" and np.isnan(self.then):
            return LATE
        return REVISED if self.field in PRICE_FIELDS else INPUT

    def __str__(self) -> str:
        if self.cause == LATE:
            return f"{self.symbol} had no bar on {self.date}, and has one now"
        name = "membership" if self.field == "universe" else self.field
        then, now = ("missing" if np.isnan(value) else f"{value:.6g}" for value in (self.then, self.now))
        return f"{self.symbol}'s {name} on {self.date} was {then}, and is {now}"


class Revisions:
    """Takes the evenings' prices in order. `found` then has what differs from the latest sight of each bar.

    `readjusted` says whether the vendor has scaled any of them since, for a split or a dividend.
    """

    def __init__(self, bars: Bars) -> None:
        self.bars, self.readjusted = bars, False
        self.found: list[Revision] = []

    def see(self, table: pd.DataFrame) -> list[Revision]:
        """Returns the revisions of these prices."""
        bars, closes = self.bars, seen_frame(table, "close")
        dates = closes.index.union(
            bars.dates[(bars.dates > closes.index[0]) & (bars.dates < closes.index[-1])]
        )
        symbols, days = closes.columns.union(pd.Index(bars.symbols)), [stamp_text(date) for date in dates]
        names = [name for name in table.columns[2:] if name in (*bars.fields, "universe") and name != "close"]
        new: list[Revision] = []
        taken, scale = np.zeros((len(dates), len(symbols)), dtype=bool), np.ones(len(symbols))
        for name in ("close", *names):
            then = seen_frame(table, name).reindex(index=dates, columns=symbols)
            before, now = then.to_numpy(), as_now(then, bars, bars[name])
            if name == "close":  # the other fields are adjusted by it
                rounding = rounding_of(before, now)
            whole = rounding_of(before, now, 1.0) if name == "volume" else rounding * (name != "close")
            found = ratios(before, now, rounding + whole)
            usual, odd = np.nan_to_num(found.usual, nan=1.0), found.odd
            if name == "close":
                scale = usual
                self.readjusted |= bool((np.abs(usual - 1) > 0).any())
            if name not in PRICE_FIELDS:  # an extra input may be a price, but has no scale of its own
                own = np.abs(usual / scale - 1) > 100 * JITTER
                odd = np.where(own, np.abs(found.cells - 1) > JITTER, odd)
                usual = np.where(own, 1.0, usual)
            if name == "universe":
                odd = (before + now == 1) & ~np.isnan(as_now(then, bars, bars.close))
            else:
                odd = odd | (np.isnan(before) != np.isnan(now)) | ((before == 0) != (now == 0))
            for row, column in np.argwhere(odd & ~taken).tolist():
                values = before.item(row, column), now.item(row, column) / usual.item(column)
                new.append(Revision(days[row], symbols[column], name, *values))
            taken |= odd
        self.found = [each for each in self.found if each.date < days[0]] + new
        return new

    def likeliest(self, moved: pd.Series) -> list[Revision]:
        """The revisions, from those of the symbols whose forecasts have `moved` most, and then the latest."""
        sizes = moved.to_dict()
        return sorted(self.found, key=lambda each: (sizes.get(each.symbol, 0.0), each.date), reverse=True)
