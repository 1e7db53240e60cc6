"""The prices that an evening saw, and how a vendor has adjusted them since."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..feeds.bars import Bars, carried_forward
from ..feeds.rescaling import rescaled

ANCHOR_BARS = 5  # a split or dividend moves all of these, and a correction only some
JITTER = 1e-5  # between two downloads of one adjusted price
CENT = 0.01


def seen_table(bars: Bars) -> pd.DataFrame:
    """A row for each date and symbol."""
    keys = {
        "date": np.repeat(bars.stamps, len(bars.symbols)),
        "symbol": pd.Categorical.from_codes(np.tile(np.arange(len(bars.symbols)), len(bars)), bars.symbols),
    }
    return pd.DataFrame({name: bars[name].ravel() for name in (*bars.fields, "universe")} | keys)[
        [*keys, *bars.fields, "universe"]
    ]


def seen_frame(table: pd.DataFrame, field: str) -> pd.DataFrame:
    """One field of a `seen_table`, as dates by symbols."""
    dates = pd.DatetimeIndex(table["date"].unique())
    symbols = pd.Index(table["symbol"][: len(table) // len(dates)].tolist())
    return pd.DataFrame(table[field].to_numpy(float).reshape(len(dates), -1), dates, symbols)


def as_now(then: pd.DataFrame, bars: Bars, values: np.ndarray) -> np.ndarray:
    """`values`, which are laid out like `bars`, on the dates and symbols of `then`."""
    rows, columns = bars.dates.get_indexer(then.index), pd.Index(bars.symbols).get_indexer(then.columns)
    return np.where((rows >= 0)[:, None] & (columns >= 0), values[np.ix_(rows, columns)], np.nan)


class Ratios(NamedTuple):
    """Each cell's value now over its value then, and its symbol's `usual` one. `odd` ones are revised."""

    cells: np.ndarray
    usual: np.ndarray
    odd: np.ndarray


def ratios(then: np.ndarray, now: np.ndarray, rounding: np.ndarray) -> Ratios:
    """Values that were adjusted again have been rounded again, by up to these shares of themselves."""
    with np.errstate(all="ignore"):
        cells = np.where((then != 0) & (now != 0), now / then, np.nan)
        usual = pd.DataFrame(cells).quantile(interpolation="lower").to_numpy()
        allowed = JITTER + rounding * (np.abs(usual - 1) > JITTER)
        return Ratios(cells, usual, np.abs(cells / usual - 1) > allowed)


def rounding_of(then: np.ndarray, now: np.ndarray, step: float = CENT) -> np.ndarray:
    """Both values may be half a `step` off, and so may the two that give their usual ratio."""
    return np.nan_to_num(step / np.abs(then).clip(step) + step / np.abs(now).clip(step))


def adjustments(closes: pd.DataFrame, bars: Bars, values: np.ndarray | None = None) -> pd.Series:
    """By symbol, what splits and dividends have multiplied these closes by. NaN where they cannot tell."""
    then = closes[-ANCHOR_BARS:]
    pair = then.to_numpy(), as_now(then, bars, bars.close if values is None else values)
    found = ratios(*pair, rounding_of(*pair))
    last = found.cells[-1]
    return pd.Series(np.where(found.odd[-1] | np.isnan(last), found.usual, last), then.columns)


def anchors(bars: Bars) -> pd.DataFrame:
    """The last closes, by which `on_scale_of` finds their scale again."""
    return pd.DataFrame(carried_forward(bars.close)[-ANCHOR_BARS:], bars.dates[-ANCHOR_BARS:], bars.symbols)


def on_scale_of(closes: pd.DataFrame, bars: Bars) -> Bars:
    """`bars` without the adjustments since these `anchors`, so that a remembered price still holds."""
    factors = adjustments(closes, bars, carried_forward(bars.close)).reindex(bars.symbols).fillna(1.0)
    return bars if (factors == 1).all() else rescaled(bars, 1 / factors.to_numpy())
