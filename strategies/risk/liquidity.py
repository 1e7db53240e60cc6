"""How far an order moves the price: the square-root law, on the bars up to its decision."""

import numpy as np

from ...core.compiled import kernel
from ...core.errors import UserError
from ...core.formats import listing
from ...feeds.bars import Bars

LIQUIDITY_BARS = 21


def has_volume(bars: Bars) -> bool:
    return "volume" in bars.fields and bool((bars.volume > 0).any())


def liquidity(bars: Bars, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One bar's volatility and the mean volume in money, at each of these cells. NaN where unknown."""
    found = np.empty((2, len(rows)))
    _measure(found, bars.returns, bars.close, bars.volume, rows.astype(np.int64), columns.astype(np.int64))
    return found[0], found[1]


def impact_rates(bars: Bars, first: int, last: int) -> np.ndarray:
    """On rows `first` to `last`, the share that an order pays for each square root of its value, at Y = 1.

    A symbol with no recent volume or returns pays as the costliest other symbol of that bar.
    """
    period, advice = bars[first : last + 1], "Use data with volume, or leave out --impact."
    if not has_volume(period):
        raise UserError(f"--impact needs volume, and the data has none. {advice}")
    priced = period.universe & ~np.isnan(period.close)
    never = np.flatnonzero(priced.any(axis=0) & ~(bars[: last + 1].volume > 0).any(axis=0))
    if len(never):
        names = listing([bars.symbols[column] for column in never], 5)
        raise UserError(f"--impact needs volume, and there is none for {names}. {advice}")
    rows, columns = np.indices(priced.shape).reshape(2, -1)
    volatility, volume = (each.reshape(priced.shape) for each in liquidity(bars, first + rows, columns))
    if (blind := priced.any(axis=1) & np.isnan(volume).all(axis=1)).any():
        raise UserError(
            f"--impact needs volume, and there is none in the {LIQUIDITY_BARS} bars up to "
            f"{period.date_text(int(blind.argmax()))}. Choose --start and --end where there is."
        )
    rates = volatility / np.sqrt(volume)
    return np.where(np.isnan(rates), np.nan_to_num(rates).max(axis=1, keepdims=True), rates)


@kernel(_nrt=False)
def _measure(
    found: np.ndarray, returns: np.ndarray, close: np.ndarray, volume: np.ndarray,
    rows: np.ndarray, columns: np.ndarray,
) -> None:  # fmt: skip
    """Each window is summed anew, so that a figure does not depend on where the data starts."""
    for cell in range(len(rows)):
        column, moves, traded = columns[cell], 0, 0
        origin = total = squares = money = 0.0
        for row in range(max(rows[cell] + 1 - LIQUIDITY_BARS, 0), rows[cell] + 1):
            move, value = returns[row, column], close[row, column] * volume[row, column]
            if not np.isnan(move):
                origin = origin if moves else move  # keeps the variance of steady returns exact
                total += move - origin
                squares += (move - origin) * (move - origin)
                moves += 1
            if not np.isnan(value):
                money += value
                traded += 1
        found[0, cell] = (
            np.sqrt(max(squares - total * total / moves, 0) / (moves - 1)) if moves > 1 else np.nan
        )
        found[1, cell] = money / traded if money > 0 else np.nan
