"""Bars as Backtrader feeds."""

from array import array
from typing import Never

import backtrader as bt
import numpy as np
import pandas as pd

from ..core.errors import UserError
from .bars import Bars
from .calendar import DAY_SECONDS, bar_size, gap_sizes

UNIX_EPOCH = 719163.0  # as Backtrader counts days
_UNITS = {  # in seconds
    bt.TimeFrame.Years: 365 * DAY_SECONDS,
    bt.TimeFrame.Months: 30.4 * DAY_SECONDS,
    bt.TimeFrame.Weeks: 7 * DAY_SECONDS,
    bt.TimeFrame.Days: DAY_SECONDS,
    bt.TimeFrame.Minutes: 60,
    bt.TimeFrame.Seconds: 1,
}


class NotInBasket(UserError):
    """Something asked for orders, or for one symbol's feed, prices or position."""

    def __init__(self, reader: str = "An analyzer") -> None:
        super().__init__(reader)

    def __str__(self) -> str:
        return (
            f"{self.args[0]} needs Backtrader's orders or a feed for each symbol, and this run trades "
            "baskets. Read result.trades and result.positions, or run your own Cerebro on "
            "nextbar.feeds_for()."
        )


class _NoValues:
    def __getitem__(self, key: object) -> Never:
        raise NotInBasket

    def __len__(self) -> int:
        return 0


class ArrayFeed(bt.feed.DataBase):
    """A preloaded feed whose lines are given arrays. With only dates, it is the clock of a whole universe."""

    params = (("dates", None), ("arrays", None))

    def preload(self) -> None:
        days = self.p.dates.to_numpy().astype("datetime64[us]").view(np.int64) / 86_400e6 + UNIX_EPOCH
        self._filled = []
        for name, values in {"datetime": days, **(self.p.arrays or {})}.items():
            line = getattr(self.lines, name)
            line.array = array("d", np.asarray(values, dtype=float).tobytes())
            self._filled.append(line)
            setattr(self, name, line)  # spares Backtrader's slow search for it
        if self.p.arrays is None:
            for name in set(self.lines.getlinealiases()) - {"datetime"}:
                getattr(self.lines, name).array = _NoValues()
        self._upcoming = self.lines.datetime.array + array("d", [float("inf")])
        self._row = 0

    # Backtrader's own versions of the next three take most of an idle bar's time.
    def __len__(self) -> int:
        return getattr(self, "_row", 0)

    def advance_peek(self) -> float:
        return self._upcoming[self._row]

    def advance(self, size: int = 1, datamaster: object = None, ticks: bool = True) -> None:
        self.seek(self._row)

    def seek(self, row: int) -> None:
        self._row = row + 1
        for line in self._filled:
            line._idx, line.lencount = row, row + 1


class ForecastFeed(bt.feeds.PandasData):
    """An ordinary feed with one more line: the forecast made at the bar's close, or NaN."""

    lines = ("forecast",)
    params = (("forecast", -1),)


def bar_labels(dates: pd.DatetimeIndex) -> dict[str, int]:
    """A feed's `timeframe` and `compression`: the largest unit that the usual bar is a whole number of."""
    gaps = gap_sizes(dates.to_numpy())
    seconds = bar_size(dates.to_numpy()) or (float(np.median(gaps)) if len(gaps) else DAY_SECONDS)
    for frame, unit in _UNITS.items():
        count = round(seconds / unit)
        if count and abs(seconds / unit - count) <= (0.1 if unit >= DAY_SECONDS else 1e-6):
            return {"timeframe": frame, "compression": count}
    return {"timeframe": bt.TimeFrame.Seconds, "compression": 1}  # its analyzers crash on finer frames


def symbol_feeds(bars: Bars, forecasts: np.ndarray) -> dict[str, ForecastFeed]:
    """A feed for each symbol, of its own bars. A missing open, high or low is the close."""
    feeds, labels = {}, bar_labels(bars.dates)
    for column, symbol in enumerate(bars.symbols):
        given = {name: bars[name][:, column] for name in bars.fields}
        table = pd.DataFrame(given, index=bars.dates).reindex(
            columns=["open", "high", "low", "close", "volume"]
        )
        table = table.fillna({"volume": 0.0} | dict.fromkeys(("open", "high", "low"), table["close"]))
        table = table.assign(forecast=forecasts[:, column]).dropna(subset="close")
        if len(table):
            feeds[symbol] = ForecastFeed(dataname=table, name=symbol, **labels)
    return feeds
