"""Bar sizes, and the number of bars in a year."""

import numpy as np
import pandas as pd

DAY = np.timedelta64(1, "D")
YEAR_DAYS = 365.25
USUAL_COUNTS = (12, 52, 252, 365)
SNAP = 0.04
DAY_SECONDS = 86_400
WEEK_SECONDS = 7 * DAY_SECONDS
USUAL_SHARE = 0.4  # of the gaps; with two bars a day, half are overnight
_SIZES = {  # days: the name, and the shortest and longest gap that weekends and holidays make of it
    1: ("daily", 0.9, 4.1),
    7: ("weekly", 5.9, 8.1),
    30: ("monthly", 25, 36),
    91: ("quarterly", 85, 97),
    182: ("half-yearly", 176, 189),
    365: ("yearly", 358, 372),
}
_MONTHS: dict[float, int] = {30: 1, 91: 3, 182: 6, 365: 12}


def bars_per_year(dates: pd.DatetimeIndex) -> float:
    """Counted from the dates; under a year of data, inferred from the pattern of weekdays and hours."""
    if len(dates) < 2:
        return 252.0
    span = (dates[-1] - dates[0]) / DAY
    count = (len(dates) - 1) * YEAR_DAYS / span if span >= 365 else _from_pattern(dates)
    return float(next((usual for usual in USUAL_COUNTS if abs(count / usual - 1) <= SNAP), count))


def _from_pattern(dates: pd.DatetimeIndex) -> float:
    step = float(np.median(np.diff(dates.to_numpy()) / DAY))
    if step > 4.5:  # longer than a long weekend
        months = round(step / 30.44)
        return 12 / months if months and abs(step / months - 30.44) < 4 else YEAR_DAYS / step
    per_day = dates.normalize().value_counts().sort_index()
    if len(per_day) > 2 and step < 1:
        per_day = per_day.iloc[1:-1]  # the first and last days may be cut short
    weekdays = set(dates.day_of_week)
    if len(per_day) < 7 or len(weekdays) < 5:
        days = 365 if weekdays >= {5, 6} else 313 if len(weekdays) == 6 else 252
        return float(days * per_day.max())
    per_weekday = per_day.groupby(per_day.index.day_of_week).median()
    weeks = {7: 365 / 7, 6: 313 / 6}.get(len(per_weekday), 252 / len(per_weekday))
    return float(per_weekday.sum() * weeks)


def gap_sizes(stamps: np.ndarray) -> np.ndarray:
    """The gaps between rising stamps in seconds, rounded to a day, week, month and so on if near one."""
    seconds = np.diff(stamps) / np.timedelta64(1, "s")
    sizes = seconds.copy()
    for days, (_, shortest, longest) in _SIZES.items():
        sizes[(seconds >= shortest * DAY_SECONDS) & (seconds <= longest * DAY_SECONDS)] = days * DAY_SECONDS
    return sizes


def bar_size(stamps: np.ndarray) -> float | None:
    """The usual gap in seconds, or None if there is no such thing."""
    sizes, counts = np.unique(gap_sizes(stamps), return_counts=True)
    common = sizes[counts >= USUAL_SHARE * counts.sum()]
    return float(common[0]) if len(common) else None


def size_name(seconds: float | None) -> str:
    if seconds is None:
        return "irregular"
    if seconds / DAY_SECONDS in _SIZES:
        return _SIZES[int(seconds / DAY_SECONDS)][0]
    units = {"day": DAY_SECONDS, "hour": 3600, "minute": 60}
    unit = next((unit for unit, length in units.items() if seconds % length == 0), "second")
    return f"{seconds / units.get(unit, 1):g}-{unit}"


def is_regular(days: np.ndarray) -> bool:
    """Whether gaps of one usual size cover most of the time that these days span."""
    days = np.unique(days)
    size = bar_size(days)
    if size is None or size / DAY_SECONDS not in _SIZES:
        return False
    return bool(np.diff(days)[gap_sizes(days) == size].sum() / (days[-1] - days[0]) >= 0.8)


def period_ends(stamps: np.ndarray, size: float | None) -> np.ndarray:
    """The last day of each stamp's week, month, quarter or year, for bars of such a size."""
    days = stamps.astype("datetime64[D]")
    if size == WEEK_SECONDS:
        return (days + (6 - weekdays(days)).astype("timedelta64[D]")).astype(stamps.dtype)
    months = _MONTHS.get((size or 0) / DAY_SECONDS)
    if months is None:
        return stamps
    following = (days.astype("datetime64[M]").view(np.int64) // months + 1) * months
    return (following.astype("datetime64[M]") - np.timedelta64(1, "D")).astype(stamps.dtype)


def stamped_at_start(stamps: np.ndarray, size: float | None) -> bool:
    """Whether weekly or longer bars carry the first day, or first trading day, of their period."""
    days = stamps.astype("datetime64[D]")
    if size == WEEK_SECONDS:
        return bool((weekdays(days) == 0).mean() >= 0.6)
    if (size or 0) / DAY_SECONDS not in _MONTHS:
        return False
    return bool((days - days.astype("datetime64[M]") < 5 * DAY).mean() >= 0.6)


def accrual_years(dates: pd.DatetimeIndex) -> np.ndarray:
    """The share of a yearly rate that accrues into each date after the first."""
    return np.diff(dates.to_numpy()) / DAY / 365


def weekdays(stamps: np.ndarray) -> np.ndarray:
    """0 for Monday to 6 for Sunday."""
    return (stamps.astype("datetime64[D]").view(np.int64) + 3) % 7


def stamp_text(stamp: np.datetime64) -> str:
    return str(pd.Timestamp(stamp)).removesuffix(" 00:00:00")
