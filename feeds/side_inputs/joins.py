"""Joining dated values to bars without showing any of them early."""

import numpy as np

from ...core.errors import UserError
from ..calendar import DAY, DAY_SECONDS, WEEK_SECONDS, bar_size, period_ends, stamped_at_start, weekdays


def is_timed(stamps: np.ndarray) -> bool:
    return bool((stamps != stamps.astype("datetime64[D]")).any())


def known_from(stamps: np.ndarray, bars: np.ndarray, bars_size: float | None) -> np.ndarray:
    """When each value is certain to be known, on the scale of the bars' own stamps."""
    size = bar_size(stamps)
    if is_timed(stamps) and is_timed(bars) and (size or 0) <= DAY_SECONDS:
        # Vendors stamp a bar with its start, so an hour's value waits for the last short bar in that hour.
        wait = size - bars_size if size and bars_size else 0
        return stamps + np.timedelta64(int(max(wait, 0)), "s")
    if is_timed(stamps):
        # It may have come after that day's close, or mark the midnight that starts a period further east.
        after = (stamps - np.timedelta64(1, "us")).astype("datetime64[D]").astype(stamps.dtype) + DAY
        return np.maximum(
            _period_over(after - DAY, size) + DAY, _period_over(after, size) + DAY * is_timed(bars)
        )
    if not _same_stamping(stamps, size, bars, bars_size):
        stamps = _period_over(stamps, size)
    return stamps + DAY if is_timed(bars) else stamps


def _on_sundays(stamps: np.ndarray, size: float | None) -> bool:
    return size == WEEK_SECONDS and bool((weekdays(stamps) == 6).mean() >= 0.6)


def _same_stamping(stamps: np.ndarray, size: float | None, bars: np.ndarray, bars_size: float | None) -> bool:
    styles = (stamped_at_start, _on_sundays)
    return size == bars_size and any(style(stamps, size) and style(bars, size) for style in styles)


def _period_over(stamps: np.ndarray, size: float | None) -> np.ndarray:
    """The last day of each period, if the stamps may be its first. A Sunday may start a week or end one."""
    if _on_sundays(stamps, size):
        return stamps + 6 * DAY
    return period_ends(stamps, size) if stamped_at_start(stamps, size) else stamps


def latest(known: np.ndarray, values: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """At each moment, the last value that was known by then."""
    return np.r_[np.nan, values][np.searchsorted(known, moments, side="right")]


def price_at_closes(stamps: np.ndarray, prices: np.ndarray, bars: np.ndarray) -> np.ndarray:
    """Another series' price at the close of each bar; NaN before it starts and well after it ends."""
    size, bars_size = bar_size(stamps), bar_size(bars)
    starts = stamped_at_start(bars, bars_size)
    if size == bars_size and (starts or stamped_at_start(stamps, size)):
        known, closes = period_ends(stamps, size), period_ends(bars, size)
    else:
        closes = period_ends(bars, bars_size) if starts else bars
        by_day = is_timed(stamps) and not is_timed(bars)
        known = (
            stamps.astype("datetime64[D]").astype(bars.dtype)
            if by_day
            else known_from(stamps, bars, bars_size)
        )
    patience = np.timedelta64(int(max(5 * DAY_SECONDS, 0.9 * (size or 0))), "s")
    return np.where(closes > known[-1] + patience, np.nan, latest(known, prices, closes))


def require_same_zoning(origin: str, zoned: bool, prices_zoned: bool) -> None:
    """For times of day on both sides. Read in the wrong zone, a value could show hours early."""
    if zoned != prices_zoned:
        raise UserError(
            f"{origin} and the prices both have times of day, but only one of them has a time zone, so "
            "they cannot be lined up. Give both a zone, or neither."
        )
