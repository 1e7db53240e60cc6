"""Bars as Backtrader feeds."""

from array import array

import backtrader as bt
import numpy as np
import pandas as pd

from .bars import Bars

UNIX_EPOCH = 719163.0  # as Backtrader counts days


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


def timeframe(dates: pd.DatetimeIndex) -> int:
    days = np.median(np.diff(dates.to_numpy())) / np.timedelta64(1, "D") if len(dates) > 1 else 1
    frames = bt.TimeFrame
    limits = ((0.9, frames.Minutes), (5, frames.Days), (25, frames.Weeks))
    return next((frame for limit, frame in limits if days < limit), frames.Months)


def symbol_feeds(bars: Bars, forecasts: np.ndarray) -> dict[str, ForecastFeed]:
    """A feed for each symbol, of its own bars. A missing open, high or low is the close."""
    feeds = {}
    for column, symbol in enumerate(bars.symbols):
        given = {name: bars[name][:, column] for name in bars.fields}
        table = pd.DataFrame(given, index=bars.dates).reindex(
            columns=["open", "high", "low", "close", "volume"]
        )
        table = table.fillna({"volume": 0.0} | dict.fromkeys(("open", "high", "low"), table["close"]))
        table = table.assign(forecast=forecasts[:, column]).dropna(subset="close")
        if len(table):
            feeds[symbol] = ForecastFeed(dataname=table, name=symbol, timeframe=timeframe(bars.dates))
    return feeds
