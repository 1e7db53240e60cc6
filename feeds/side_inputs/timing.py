"""When a dated value is certain to be known.

A value may cover a period that starts at its stamp. Only the stamps up to its own say how long that is, so
later rows never change what an earlier bar saw. The first row has none before it, and goes by the second.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..calendar import DAY, DAY_SECONDS, gap_sizes, weekdays

RECENT = 5  # rows
LONGEST_MONTHS = 12
SECOND = np.timedelta64(1, "s")


class Periods(NamedTuple):
    """For each day, the months that it may start (0 for none), and whether it may start a week."""

    months: np.ndarray
    weekly: np.ndarray


def is_timed(stamps: np.ndarray) -> bool:
    return bool((stamps != _days(stamps)).any())


def known_from(stamps: np.ndarray, bars: np.ndarray, calendar: np.ndarray | None = None) -> np.ndarray:
    """When each value shows, on the scale of the bars' own stamps.

    `calendar` has the stamps of all symbols in the same column, which tell what a symbol's first value is.
    """
    calendar = stamps if calendar is None else calendar
    days, intraday, bar_sizes = _days(stamps), is_timed(bars), _shortest_so_far(bars)
    bar = np.minimum(bars.searchsorted(stamps), len(bars) - 1)
    ends = _last_days(stamps, calendar, _days)
    over = _before_next(ends, days)
    known = over + DAY * intraday
    if not intraday and (long_bars := bar_sizes > 4 * DAY_SECONDS).any():
        # A month's value is known at the close of a monthly bar, even one that is stamped at its start.
        closes = np.where(long_bars, _period_ends(bars, periods(bars)), bars)
        known = np.where(closes[bar] >= ends, days, known)
    if not is_timed(calendar):
        return known
    # It may have come after that day's close, or mark the midnight that starts a period further east.
    midnights = _next_midnights(stamps)
    eastern = _before_next(_last_days(stamps, calendar, _next_midnights), midnights)
    late, timed = np.maximum(over + DAY, eastern + DAY * intraday), stamps != days
    if intraday:
        steps = _steps(stamps)
        steps[0] = _steps(_around(calendar, stamps[0]))[-1]
        timed |= (steps > 0) & (steps < DAY_SECONDS)  # midnight is one of the hours
        # Vendors stamp a bar with its start, so an hour's value waits for the last short bar in that hour.
        waits = np.maximum(steps - bar_sizes[bar], 0).astype(np.int64) * SECOND
        late = np.where(steps <= DAY_SECONDS, _before_next(stamps + waits, stamps), late)
    return np.where(timed, late, known)


def in_doubt_until(stamp: np.datetime64) -> np.datetime64:
    """Until then, a second row could show that a first one with this stamp began a week or more."""
    days = np.unique([_days(np.array([stamp]))[0], _next_midnights(np.array([stamp]))[0]])
    if (_day_of_month(days) <= 5).any():
        return stamp + (31 * LONGEST_MONTHS + 1) * DAY
    return stamp + (9 if np.isin(weekdays(days), (6, 0, 1)).any() else 0) * DAY


def turns_longer(stamps: np.ndarray) -> np.ndarray:
    """The rows that began a week, month or more, as only the two after them reveal."""
    days = _days(stamps)
    months, weekly = periods(days)
    length = np.where(months > 0, 4 * months, weekly)
    opens = np.where(months[1:-1] > 0, _starts_month(days[:-2]), np.isin(weekdays(days[:-2]), (6, 0)))
    return np.flatnonzero(opens & (length[:-2] == 0) & (length[1:-1] > 0) & (length[2:] == length[1:-1]))


def periods(days: np.ndarray) -> Periods:
    """A row may start a period if it comes early in one, and recent rows came a period apart."""
    months, day = days.astype("datetime64[M]").view(np.int64), _day_of_month(days)
    apart = np.diff(months, prepend=months[0] - 1)
    early, exact = day <= 5, _starts_month(days)
    # Reports that happen to come early in two months are no monthly series.
    usual = _recent(early).sum(axis=1) >= 0.6 * np.minimum(np.arange(len(days)) + 1, RECENT)
    linked = (_and_previous(exact) | (_and_previous(early) & usual)) & (apart <= LONGEST_MONTHS)
    lengths = _recent(_first_as_second(np.where(linked, apart, 0))).max(axis=1)

    weekday, gaps = weekdays(days), np.diff(days, prepend=days[0] - 7 * DAY) / DAY
    mondays = _and_previous(weekday <= 1) & ~_and_previous(weekday == 1)  # one of two may follow a holiday
    linked = (mondays | _and_previous(weekday == 6)) & (np.abs(gaps - 7) <= 1)
    weekly = _recent(_first_as_second(linked)).any(axis=1) & (gaps > 4) & (gaps <= 22)
    return Periods(np.where((apart > 0) & (day <= 10), lengths, 0), weekly & ~np.isin(weekday, (4, 5)))


def _last_days(
    stamps: np.ndarray, calendar: np.ndarray, to_days: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The last day of the period that each stamp may start."""
    days = to_days(stamps)
    own = periods(days)
    if len(stamps) < len(calendar):
        near = _around(calendar, stamps[0])
        shared, at = periods(to_days(near)), near.searchsorted(stamps[0])
        own.months[0], own.weekly[0] = shared.months[at], shared.weekly[at]
        if not np.array_equal(stamps[:2], calendar[:2]):  # it may be monthly among daily ones
            own.months[0] = max(own.months[0], _starts_month(days[:1])[0])
    return _period_ends(days, own)


def _around(calendar: np.ndarray, stamp: np.datetime64) -> np.ndarray:
    """The stamps that say what kind this one is."""
    at = int(calendar.searchsorted(stamp))
    return calendar[max(at - 2 * RECENT, 0) : max(at, 1) + 1]


def _period_ends(days: np.ndarray, periods: Periods) -> np.ndarray:
    """A Sunday may start a week, and the first of any month a fiscal year."""
    month, length = days.astype("datetime64[M]").view(np.int64), np.maximum(periods.months, 1)
    following = np.where(_day_of_month(days) == 1, month + length, (month // length + 1) * length)
    weeks = days + np.where(weekdays(days) == 6, 6, 6 - weekdays(days)) * DAY
    months = following.astype("datetime64[M]").astype(days.dtype) - DAY
    return np.maximum(np.where(periods.months > 0, months, days), np.where(periods.weekly, weeks, days))


def _before_next(ends: np.ndarray, stamps: np.ndarray) -> np.ndarray:
    """A period is over at the latest when the next one starts."""
    return np.r_[np.minimum(ends[:-1], stamps[1:]), ends[-1:]]


def _steps(stamps: np.ndarray) -> np.ndarray:
    """For each stamp, the shortest recent gap that repeats, in seconds; 0 if none does."""
    gaps = _recent(np.r_[0, gap_sizes(stamps)])
    young = np.arange(len(stamps)) < RECENT - 1  # too few gaps to expect a repeat
    steps = np.full(len(stamps), np.inf)
    for gap in gaps.T:
        counts = (gap > 0) & (young | ((gaps == gap[:, None]).sum(axis=1) > 1))
        steps = np.where(counts, np.minimum(steps, gap), steps)
    return _first_as_second(np.where(np.isinf(steps), 0, steps))


def _shortest_so_far(bars: np.ndarray) -> np.ndarray:
    return _first_as_second(np.r_[0, np.minimum.accumulate(gap_sizes(bars))])


def _recent(values: np.ndarray) -> np.ndarray:
    """A row for each value, of it and those just before it."""
    return sliding_window_view(np.pad(values, (RECENT - 1, 0)), RECENT)


def _and_previous(flags: np.ndarray) -> np.ndarray:
    return np.r_[False, flags[1:] & flags[:-1]]


def _first_as_second(values: np.ndarray) -> np.ndarray:
    return np.r_[values[1], values[1:]] if len(values) > 1 else values


def _days(stamps: np.ndarray) -> np.ndarray:
    return stamps.astype("datetime64[D]").astype(stamps.dtype)


def _next_midnights(stamps: np.ndarray) -> np.ndarray:
    return _days(stamps - np.timedelta64(1, "us")) + DAY


def _day_of_month(days: np.ndarray) -> np.ndarray:
    return (days - days.astype("datetime64[M]")) // DAY + 1


def _starts_month(days: np.ndarray) -> np.ndarray:
    """The first of a month, or the Monday after if that is on a weekend."""
    day = _day_of_month(days)
    return (day == 1) | ((day <= 3) & (weekdays(days) == 0))
