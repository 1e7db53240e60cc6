"""Prices in the wrong unit, such as pounds among pence."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ...core.errors import UserError
from ..bars import Bars

LEAST_RATIO = 1.8
CLEAR_RATIO = 5  # no market moves so far and straight back
FEW_BARS = 10
SMALLEST_PRICE = 0.1  # below it, one tick may double a price
_STRAYS = {"open": CLEAR_RATIO, "high": 50, "low": 50}


def refuse_wrong_units(bars: Bars, name: str) -> None:
    for symbol, cause in _faults(bars):
        raise UserError(
            f"{name} seems to have prices in the wrong unit, as pounds among pence: {symbol} {cause}. "
            "Correct or remove those rows, or leave the symbol out with --symbols. If they are right, pass "
            "--adjusted."
        )


def _faults(bars: Bars) -> Iterator[tuple[str, str]]:
    for field in ("close", "raw_close"):
        if field not in bars.fields:
            continue
        prices = bars[field]
        if field == "close":
            columns = np.flatnonzero(
                np.fmax(np.fmax.reduce(bars.returns), -np.fmin.reduce(bars.returns)) > np.log(LEAST_RATIO)
            )
        else:
            columns = _far_apart(prices[1:], prices[:-1], LEAST_RATIO)
        for column in columns:
            rows = np.flatnonzero(~np.isnan(prices[:, column]))
            moves = np.diff(np.log(prices[rows, column])) * ~np.isnan(bars.returns[rows[1:], column])
            found = _there_and_back(moves, prices[rows, column])
            for steps in found or (_for_good(moves) if field == "close" else []):
                ends = [
                    (prices[rows[at], column], prices[rows[at + 1], column], rows[at + 1]) for at in steps
                ]
                told = [f"from {old:.6g} to {new:.6g} on {bars.date_text(row)}" for old, new, row in ends]
                yield bars.symbols[column], f"goes {', and back '.join(told)}"
    for field, limit in _STRAYS.items():
        if field not in bars.fields:
            continue
        for column in _far_apart(bars[field], bars.close, limit):
            prices, closes = bars[field][:, column], bars.close[:, column]
            apart = np.log(prices / closes)
            near_last = np.abs(apart + bars.returns[:, column]) < np.log(limit)
            strays = (np.abs(apart) > np.log(limit)) & ~near_last & (closes > SMALLEST_PRICE / 10)
            for row in np.flatnonzero(strays).tolist():
                both = f"the {field} {prices[row]:.6g} and the close {closes[row]:.6g}"
                yield bars.symbols[column], f"has {both} on {bars.date_text(row)}"


def _far_apart(first: np.ndarray, second: np.ndarray, limit: float, band: int = 1 << 16) -> np.ndarray:
    """The columns in which one is ever `limit` times the other. Bands of cells need no new memory."""
    found, rows = np.zeros(first.shape[1], dtype=bool), max(band // first.shape[1], 1)
    for start in range(0, len(first), rows):
        ratios = first[start : start + rows] / second[start : start + rows]
        found |= (np.fmax.reduce(ratios) > limit) | (np.fmin.reduce(ratios) < 1 / limit)
    return np.flatnonzero(found)


def _there_and_back(moves: np.ndarray, prices: np.ndarray) -> list[tuple[int, ...]]:
    """Jumps that the next one undoes. A small one counts only if it is brief and all around it is calm."""
    sizes = np.abs(moves)
    jumps = np.flatnonzero(sizes > np.log(LEAST_RATIO)).tolist()
    found: list[tuple[int, ...]] = []
    for there, back in pairwise(jumps):
        size = min(sizes[there], sizes[back])
        around = np.r_[sizes[max(there - 3, 0) : there], sizes[there + 1 : back], sizes[back + 1 : back + 4]]
        calm = (around[around < np.log(LEAST_RATIO)] < size / 5).all()
        clear = size > np.log(0.95 * CLEAR_RATIO) and back - there <= 26 * FEW_BARS
        undone = abs(moves[there] + moves[back]) < 0.15 * size
        above_ticks = prices[there : there + 2].max() > SMALLEST_PRICE or size > np.log(50)
        if undone and above_ticks and (clear or (calm and back - there <= FEW_BARS)):
            found.append((there, back))
    return found


def _for_good(moves: np.ndarray) -> list[tuple[int, ...]]:
    """A lone jump by a hundred or a thousand, or a twentyfold rise. Other falls may be bankruptcies."""
    powers = np.abs(moves) / np.log(10)
    round_ratio = (powers > 1.5) & (np.abs(powers - np.round(powers)) < 0.04)
    return [(at,) for at in np.flatnonzero(round_ratio | (moves > np.log(25))).tolist()]
