"""Loaded prices, with what a reader of the results should know about them."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from .bars import Bars

MANY_STALE = 0.2  # the share of stale opens from which a fill at the open flatters a result


def no_flags() -> pd.DataFrame:
    return pd.DataFrame({"date": pd.DatetimeIndex([]), "symbol": pd.Series(dtype=str), "ratio": []})


@dataclass(frozen=True)
class Dataset:
    """`notes` say what was read, adjusted and dropped. `benchmark` is the set's own index, if it has one.

    `survivors` is true for many symbols that all last to the end, with no membership file. `stale_opens` is
    the share of opens that equal the previous close. `flagged` lists the bars that look like unadjusted
    splits: `date`, `symbol`, and the `ratio` of the price to the previous close. `columns` gives the
    source's own name for each field. With `zoned`, the bars' times came with a zone and are in UTC.
    `ended` has the symbols whose closes fall to zero and stay there, each with the date of its first zero.
    With `evenings`, daily bars came stamped on the evening before their day.
    """

    bars: Bars
    name: str
    benchmark: str | None = None
    notes: list[str] = field(default_factory=list)
    survivors: bool = False
    stale_opens: float | None = None
    flagged: pd.DataFrame = field(default_factory=no_flags)
    columns: dict[str, str] = field(default_factory=dict)
    zoned: bool = False
    ended: dict[str, pd.Timestamp] = field(default_factory=dict)
    evenings: bool = False

    def with_zone(self, dates: Any) -> pd.DatetimeIndex:
        """Dates of the bars as results show them."""
        return pd.DatetimeIndex(dates).tz_localize("UTC" if self.zoned else None)
