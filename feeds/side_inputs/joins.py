"""Joining dated values to bars without showing any of them early."""

import numpy as np

from ...core.errors import UserError
from ..calendar import DAY_SECONDS, bar_size, period_ends, stamped_at_start
from .timing import is_timed, known_from


def latest(known: np.ndarray, values: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """At each moment, the last value that was known by then. It replaces any that are still waiting."""
    replaced = np.minimum.accumulate(known[::-1])[::-1]
    return np.r_[np.nan, values][np.searchsorted(replaced, moments, side="right")]


def price_at_closes(stamps: np.ndarray, prices: np.ndarray, bars: np.ndarray) -> np.ndarray:
    """Another series' price at the close of each bar; NaN before it starts and well after it ends."""
    size, bars_size = bar_size(stamps), bar_size(bars)
    starts = stamped_at_start(bars, bars_size)
    if size == bars_size and (starts or stamped_at_start(stamps, size)):
        known, closes = period_ends(stamps, size), period_ends(bars, size)
    else:
        closes = period_ends(bars, bars_size) if starts else bars
        by_day = is_timed(stamps) and not is_timed(bars)
        known = stamps.astype("datetime64[D]").astype(bars.dtype) if by_day else known_from(stamps, bars)
    patience = np.timedelta64(int(max(5 * DAY_SECONDS, 0.9 * (size or 0))), "s")
    return np.where(closes > known[-1] + patience, np.nan, latest(known, prices, closes))


def require_same_zoning(origin: str, zoned: bool, prices_zoned: bool) -> None:
    """For times of day on both sides. Read in the wrong zone, a value could show hours early."""
    if zoned != prices_zoned:
        raise UserError(
            f"{origin} and the prices both have times of day, but only one of them has a time zone, so "
            "they cannot be lined up. Give both a zone, or neither."
        )
