"""What the names in a formula stand for in the bars."""

import re

import numpy as np

from ....core.compiled import kernel
from ....core.errors import UserError, unknown
from ....feeds.bars import PRICE_FIELDS, Bars

# No formula can spell these.
AGE = "<age>"  # 1 on a symbol's first price, then 2, and so on
BLANK = "<blank>"  # what a comparison with a missing value gives: 0, or no value before the first price
POSITION = "<position>"
OFF_SCALE = 0.05  # the share of a vwap's values that may lie outside their bars


def spelled(name: str) -> str:
    """As a formula names a column: `Mkt-RF` is `mkt_rf`."""
    return re.sub(r"\W+", "_", name.lower()).strip("_")


def columns_for(bars: Bars, name: str) -> list[str]:
    """The fields that `name` is the mean of."""
    available = (*bars.fields, "returns")
    matches = [name] if name in available else [each for each in available if spelled(each) == spelled(name)]
    if len(matches) > 1:
        raise UserError(f"'{name}' could be any of {', '.join(matches)}. Rename one in the data.")
    if matches:
        return matches
    has = f"It has: {', '.join(bars.fields)}."
    match spelled(name):
        case "vwap" if {"high", "low"} <= set(available):
            return ["high", "low", "close"]
        case "vwap":
            raise UserError(f"The data has no vwap, and no high and low to stand in for it. {has}")
        case "group":
            raise UserError("The symbols have no groups. Give each one's sector with --groups FILE.")
        case missing if missing in (*PRICE_FIELDS, "benchmark"):
            raise UserError(f"The data has no '{missing}' column. {has}")
    raise unknown("field", name, dict.fromkeys([*map(spelled, available), "vwap", "benchmark"]))


def read(bars: Bars, name: str | float, first: int) -> np.ndarray:
    """A source's values from row `first` on: (rows, symbols)."""
    rows = bars[first:]
    if not isinstance(name, str):
        return np.broadcast_to(name, rows.close.shape)
    position = np.arange(first, len(bars), dtype=float)[:, None]
    if name == POSITION:
        return np.broadcast_to(position, rows.close.shape)
    if name in (AGE, BLANK):
        age = position + 1 - _first_prices(bars.close)
        return np.where(age > 0, age if name == AGE else 0.0, np.nan)
    column, *others = columns_for(bars, name)
    if others:
        return sum((rows[each] for each in others), rows[column]) / (1 + len(others))
    if spelled(column) == "vwap":
        _require_same_scale(rows, rows[column])
    return rows[column]


def _require_same_scale(bars: Bars, vwap: np.ndarray) -> None:
    """A raw vwap beside adjusted prices would show the splits and dividends that are still to come."""
    if {"high", "low"} <= set(bars.fields):
        low, high = 0.99 * bars.low, 1.01 * bars.high
    else:
        low, high = bars.close / 1.25, bars.close * 1.25
    outside = ((vwap < low) | (vwap > high)).sum(axis=0)
    if (wrong := outside > 10 + OFF_SCALE * len(bars)).any():
        raise UserError(
            f"The vwap of {bars.symbols[wrong.argmax()]} lies away from its other prices on "
            f"{outside[wrong.argmax()]:,} of {len(bars):,} bars. "
            "Adjust it as the close is adjusted, or remove it."
        )


@kernel()
def _first_prices(close: np.ndarray) -> np.ndarray:
    first = np.zeros(close.shape[1])
    for column in range(close.shape[1]):
        row = 0
        while row < len(close) and np.isnan(close[row, column]):
            row += 1
        first[column] = row
    return first
