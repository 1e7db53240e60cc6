"""Comparing with an index that has prices on only some of the bars, and is NaN on the others."""

import numpy as np
import pandas as pd

from ...core.formats import percent
from ...feeds.calendar import stamp_text

MOST_BARS = 0.9  # an index with fewer has longer bars, not just holidays of its own


def priced_rows(curve: np.ndarray) -> np.ndarray:
    return np.flatnonzero(~np.isnan(curve))


def thinned_rate(bars_per_year: float, rows: np.ndarray) -> float:
    """How many of these rows there are in a year."""
    return bars_per_year * (len(rows) - 1) / (rows[-1] - rows[0]) if len(rows) > 1 else bars_per_year


def rebased(index: np.ndarray, equity: np.ndarray) -> np.ndarray:
    """The index as an account that is level with `equity` at its first price."""
    first = np.isnan(index).argmin()
    return index / index[first] * equity[first]


def bridged(curve: np.ndarray) -> np.ndarray:
    """The last level on each bar from the first price to the last."""
    return pd.Series(curve).ffill(limit_area="inside").to_numpy()


def returns_between(returns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each bar's returns, along the last axis, compounded from each of `rows` to the next."""
    if len(rows) == returns.shape[-1] + 1:
        return returns
    return np.multiply.reduceat(1 + returns[..., : rows[-1]], rows[:-1], axis=-1) - 1


def coverage_note(name: str, index: np.ndarray, equity: np.ndarray, dates: pd.DatetimeIndex) -> str | None:
    """What the comparison covers, unless that is the whole run."""
    rows = priced_rows(index)
    first, last = rows[[0, -1]]
    if not equity[first] or (last - first == len(index) - 1 and len(rows) >= MOST_BARS * len(index)):
        return None
    return (
        f"The benchmark {name} has prices on {len(rows):,} of the {len(index):,} bars, from "
        f"{stamp_text(dates[first])} to {stamp_text(dates[last])}. Its figures, alpha and beta use only "
        f"those. Over that time it returned {percent(index[last] / index[first] - 1)}, and the strategy "
        f"{percent(equity[last] / equity[first] - 1)}."
    )
