"""Whether the last bar is whole enough to trade from."""

import numpy as np
import pandas as pd

from ..core.errors import UserError
from ..core.formats import counted, listing
from .bars import Bars
from .calendar import DAY, DAY_SECONDS, YEAR_DAYS, bar_size

MANY = 0.1  # of the symbols that should have a price
LIKE_BARS = 8  # earlier bars of the same weekday and time, which show who trades then
SAME_MARKET = 0.9  # how far two sets of missing symbols must overlap


class StaleData(UserError):
    """The data is not up to date. The same command may succeed later."""


def check_last_bar(bars: Bars, idle: np.ndarray | None, allow_missing: bool) -> list[str]:
    """Stops if many symbols lack a price that they should have, and else returns notes on those that do.

    A price that is `idle` only repeats the one before, so it counts as none.
    """
    if not bars.universe[-1].any():
        raise StaleData(f"No symbol is a member on {bars.date_text(-1)}. Bring --membership up to date.")
    priced, slots = ~np.isnan(bars.close), _slots(bars)
    stopped = _stopped_together(bars, priced)
    if idle is not None:
        priced &= ~idle
    late = bars.universe[-1] & ~priced[-1] & _usually_trade(bars, priced, slots)
    closed = _is_many(late, bars, priced) and _is_holiday(bars, priced, slots, late)
    missing = stopped | (late & (not closed))
    notes = []
    if closed:
        notes.append(
            f"No new price on the last bar for {_named(bars, late)}. They have paused together before, so "
            "this is taken for their market's holiday. If it is none, update the data."
        )
    if not missing.any():
        return notes
    lacking = f"The last bar, {bars.date_text(-1)}, has no new price for {_named(bars, missing)}"
    if allow_missing or not _is_many(missing, bars, priced):
        return [*notes, f"{lacking}, which cannot be traded."]
    whole = np.flatnonzero(2 * priced[:, missing].sum(axis=1) > missing.sum())[-1:]
    earlier = "".join(f", or pass --end {bars.date_text(row).replace(' ', 'T')}" for row in whole)
    raise StaleData(
        f"{lacking} that should have traded, against {(bars.universe[-1] & priced[-1]).sum():,} that did. "
        f"Update the data{earlier}. If they really did not trade, pass --allow-missing."
    )


def _named(bars: Bars, chosen: np.ndarray) -> str:
    symbols = [bars.symbols[at] for at in np.flatnonzero(chosen)]
    return f"{counted(len(symbols), 'symbol')} ({listing(symbols, 3)})"


def _is_many(missing: np.ndarray, bars: Bars, priced: np.ndarray) -> bool:
    count = missing.sum()
    return bool(count > 1 and count > MANY * (count + (bars.universe[-1] & priced[-1]).sum()))


def _slots(bars: Bars) -> np.ndarray:
    """Each bar's weekday and time, as one number. Bars of a week or more are all alike."""
    if (bar_size(bars.stamps) or 0) > DAY_SECONDS:
        return np.zeros(len(bars))
    return (bars.stamps - np.datetime64(0, "us")) % (7 * DAY) / DAY


def _usually_trade(bars: Bars, priced: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """Who had a price on most of the recent bars like the last. Stocks have none on a Sunday among coins."""
    like = np.flatnonzero(slots[:-1] == slots[-1])[-LIKE_BARS:]
    chances = bars.listed[like].sum(axis=0)
    return np.where(chances > 0, 2 * priced[like].sum(axis=0) > chances, priced[-2:][0])


def _is_holiday(bars: Bars, priced: np.ndarray, slots: np.ndarray, late: np.ndarray) -> bool:
    """Whether just these symbols paused together twice before, or once at this time of another year."""
    trading = bars.universe[-1] & priced[-1]
    absent = bars.listed & ~priced
    theirs, others = (absent[:, columns].sum(axis=1) for columns in (late, trading))
    paused = (theirs > 0) & (theirs >= SAME_MARKET * bars.listed[:, late].sum(axis=1))
    paused &= others <= (1 - SAME_MARKET) * theirs
    paused &= priced[:, trading].any(axis=1)
    open_slot = pd.Series(paused).groupby(slots).transform("mean").to_numpy() < 0.5  # not their weekend
    resumed = np.flatnonzero(2 * priced[:, late].sum(axis=1) > late.sum()).max(initial=0)
    days = np.unique(bars.stamps[:resumed][(paused & open_slot)[:resumed]].astype("datetime64[D]"))
    years = (bars.stamps[-1] - days) / DAY / YEAR_DAYS
    anniversary = (years > 0.5) & (np.abs(years - years.round()) < 7 / YEAR_DAYS)
    return bool((np.diff(days) > DAY).any() or anniversary.any())


def _stopped_together(bars: Bars, priced: np.ndarray) -> np.ndarray:
    """Those that count as delisted, but ended on one day of the last year with none in their place."""
    last = len(bars) - 1 - priced[::-1].argmax(axis=0)
    gone = ~bars.listed[-1] & bars.universe[last, np.arange(len(last))] & priced.any(axis=0)
    gone &= bars.stamps[last] > bars.stamps[-1] - 366 * DAY
    stopped = np.zeros(len(last), dtype=bool)
    for row in np.unique(last[gone]):
        ended, before = gone & (last == row) & bars.universe[row + 1], bars.universe[row].sum()
        if ended.sum() > max(1, MANY * before) and bars.universe[-1].sum() < (1 - MANY) * before:
            stopped |= ended
    return stopped
