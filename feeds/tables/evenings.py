"""Daily bars that are stamped with their start, on the evening before their trading day."""

import numpy as np
import pandas as pd

from ...core.errors import UserError
from ..calendar import DAY, stamp_text, weekdays

FEW_WEEKS = 28 * DAY
_FRIDAY, _SUNDAY = 4, 6


def evening_before(
    local: np.ndarray, offset: np.ndarray, series: np.ndarray, traded: np.ndarray, known: bool = False
) -> np.ndarray:
    """Which stamps belong to the next day: the late ones of a series that runs from Sunday to Thursday.

    `offset` is each stamp's hours ahead of UTC, NaN without a zone. `series` numbers their symbols. Only
    `traded` bars show the weekdays, since vendors pad weekends. With `known`, all late stamps move.
    """
    days = local.astype("datetime64[D]")
    hour = (local - days) / np.timedelta64(1, "h")
    # Riyadh, Cairo and Tel Aviv do trade on those days, and close by 17:30 in their own time.
    on_the_hour, naive = hour % 1 == 0, np.isnan(offset)
    doubtful = naive & on_the_hour & (hour >= 11) & (hour < 16)
    late = np.where(
        offset == 0, hour >= 10, (hour >= 18) | ((hour >= 16) & on_the_hour & ~(offset > 0)) | doubtful
    )
    if known:
        return late
    moved = np.zeros(len(local), dtype=bool)
    if (weekdays(days[late]) == _SUNDAY).any():
        moved[late] = _from_sunday_to_thursday(local[late], series[late], traded[late])
    if moved.any() and doubtful[moved].all():
        raise UserError(
            f"Daily bars such as {stamp_text(local[moved.argmax()])} run from Sunday to Thursday. They may "
            "be of a market that trades on those days, or begin the next day in the Far East. Leave out the "
            "times, or give them a zone, as in 15:00+03:00 or 15:00Z."
        )
    return moved


def _from_sunday_to_thursday(stamps: np.ndarray, series: np.ndarray, traded: np.ndarray) -> np.ndarray:
    day = weekdays(stamps)
    votes = traded * np.where(day == _SUNDAY, 1, -2 * (day >= _FRIDAY))  # a special session is outvoted
    by_series = pd.Series(stamps).groupby(series)
    early = stamps < by_series.transform("min").to_numpy() + FEW_WEEKS
    recent = stamps > by_series.transform("max").to_numpy() - FEW_WEEKS
    whole, first, last = (np.bincount(series, votes * rows)[series] for rows in (True, early, recent))
    moved = np.where(whole == 0, votes.sum(), whole) > 0  # a symbol with a few bars follows the others
    changed = np.where(moved, np.minimum(first, last) < -4, np.maximum(first, last) > 2)
    if changed.any():
        own = stamps[series == series[changed.argmax()]]
        raise UserError(
            f"Of the daily bars from {stamp_text(own.min())} to {stamp_text(own.max())}, some weeks run from "
            "Sunday evening to Thursday evening and others do not. Date each bar by its trading day."
        )
    return moved
