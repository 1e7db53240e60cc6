"""The walk-forward schedule: which bars are out of sample, when to refit, and who can be forecast."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.errors import UserError
from ..core.values import Interval
from .bars import Bars

PERIOD_ENDS = {"weekly": "W-FRI", "monthly": "BME", "quarterly": "BQE", "yearly": "BYE"}


@dataclass(frozen=True)
class Schedule:
    """Bars `first` to `last` are out of sample; the first window has `train` rows."""

    first: int
    last: int
    train: int
    expanding: bool
    min_history: int
    refits: np.ndarray

    def window_start(self, bar: int) -> int:
        return max((self.first if self.expanding else bar) + 1 - self.train, 0)

    def spans(self) -> list[range]:
        """The bars that each refit serves."""
        starts = self.refits.tolist()
        return [range(*ends) for ends in zip(starts, [*starts[1:], self.last + 1])]


def plan(
    bars: Bars,
    train: int,
    refit: Interval,
    *,
    expanding: bool = False,
    min_history: int | None = None,
    look_back: int = 0,
    start: str | None = None,
    end: str | None = None,
) -> Schedule:
    """Without a `start`, it leaves room for the `look_back` bars that inputs read before the first window."""
    min_history = train if min_history is None else min_history
    first, last = period(bars, start, end, max(train + look_back, min_history), earliest=min_history)
    return Schedule(first, last, train, expanding, min_history, due_bars(bars.dates, first, last, refit))


def period(
    bars: Bars, start: str | None, end: str | None, default_first: int = 0, earliest: int = 0
) -> tuple[int, int]:
    """The first and last out-of-sample bars. Both dates are inclusive."""
    dates = bars.dates
    span = f"the data runs from {bars.date_text(0)} to {bars.date_text(-1)}"
    opening = None if start is None else _moment("start", start).start_time
    closing = None if end is None else _moment("end", end).end_time
    if opening is not None and closing is not None and opening > closing:
        raise UserError(f"--start {start} is after --end {end}.")
    first = default_first if opening is None else int(dates.searchsorted(opening))
    last = len(dates) - 1 if closing is None else int(dates.searchsorted(closing.floor("us"), "right")) - 1
    if opening is not None and first >= len(dates):
        raise UserError(f"--start {start} is after the last bar: {span}.")
    if last < 0:
        raise UserError(f"--end {end} is before the first bar: {span}.")
    needed = default_first if start is None else earliest
    if needed >= len(dates) or (start is None and first > last):
        raise UserError(
            f"Too little history: training needs {needed} returns and there are {last} "
            f"up to {bars.date_text(last)}. Lower --train or use more data."
        )
    if first < earliest:
        raise UserError(
            f"Too little history before --start {start}: training needs {earliest} returns and there are "
            f"{first}. Start on {bars.date_text(earliest)} or later, or lower --train."
        )
    if first > last:
        raise UserError(f"There is no bar from --start {start} to --end {end}.")
    return first, last


def _moment(flag: str, text: str) -> pd.Period:
    """A year, month, day or time, as the span that it covers."""
    try:
        moment = pd.to_datetime(text, format="ISO8601")
        if moment.tzinfo is not None:
            raise ValueError(text)
        return pd.Period(text if "-" in text or len(text) == 4 else moment.date().isoformat())
    except ValueError, AttributeError:
        raise UserError(f"--{flag} must be a date such as 2020-12-31, not '{text}'.") from None


def due_bars(dates: pd.DatetimeIndex, first: int, last: int, interval: Interval) -> np.ndarray:
    """The bars on which something recurs, starting with `first`.

    A period ends on its last weekday, or on the first bar after that if it was a holiday: only later
    data could tell that the day before was the period's last bar.
    """
    if interval == "never":
        return np.array([first])
    if isinstance(interval, int):
        return np.arange(first, last + 1, interval)
    days = dates[first : last + 1].normalize()
    ends = pd.date_range(days[0], days[-1], freq=PERIOD_ENDS[interval])
    return first + np.union1d([0], days.searchsorted(ends)).astype(np.int64)


def seasoned(bars: Bars, min_history: int) -> np.ndarray:
    """Where a symbol's first price is `min_history` bars back, with returns on half of those bars."""
    started = np.logical_or.accumulate(~np.isnan(bars.close), axis=0)
    if min_history == 0:
        return started
    counts = np.cumsum(~np.isnan(bars.returns), axis=0, dtype=np.int32)
    enough = np.zeros_like(started)
    recent = counts[min_history:] - counts[:-min_history]
    enough[min_history:] = started[:-min_history] & (2 * recent >= min_history)
    return enough


def tradable(bars: Bars) -> np.ndarray:
    """Where a symbol has a price and is in the universe."""
    return bars.universe & ~np.isnan(bars.close)
