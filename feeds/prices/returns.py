"""Prices from returns."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ...core.errors import UserError
from ..calendar import bars_per_year, stamp_text
from .panel import Panel

FIRST_PRICE = 100.0
MISSING = (-99.99, -999.0)  # as Kenneth French marks them
CRSP_MISSING = (-44.0, -55.0, -66.0, -77.0, -88.0, -99.0)
UNITS: dict[str, Callable[[np.ndarray], np.ndarray]] = {  # each as a simple return
    "fraction": np.array,
    "percent": lambda values: values / 100,
    "log": np.expm1,
}


def compound(panel: Panel, unit: str, origin: str) -> None:
    """Turns the field `returns` into an adjusted close. It starts at the first close, or else at 100."""
    given = panel.fields.pop("returns")
    given[np.isin(given, MISSING if unit == "percent" else MISSING + CRSP_MISSING)] = np.nan
    with np.errstate(over="ignore"):
        returns = UNITS[unit](given)
    known = ~np.isnan(returns)
    _require_returns(panel, given, returns, unit, origin)
    close = panel.fields.get("close", np.broadcast_to(np.nan, returns.shape))
    first, columns = (known | (close > 0)).argmax(axis=0), np.arange(len(panel.symbols))
    start = close[first, columns]
    growth = np.where(known, 1 + returns, 1.0)
    growth[first, columns], known[first, columns] = np.where(start > 0, start, FIRST_PRICE), known.any(axis=0)
    with np.errstate(over="ignore"):
        level = np.where(known, np.cumprod(growth, axis=0), np.nan)
    if np.isinf(level).any():
        raise UserError(f"{origin}: these returns compound to more than any price. Check --returns {unit}.")
    panel.fields["adj_close"] = level
    panel.notes.append(f"Prices are compounded from {unit} returns, from each symbol's first bar on.")


def _require_returns(panel: Panel, given: np.ndarray, returns: np.ndarray, unit: str, origin: str) -> None:
    for row, column in np.argwhere(returns < -1)[:1]:
        raise UserError(
            f"{origin}: {panel.symbols[column]} has {given[row, column]:g} on "
            f"{stamp_text(panel.dates[row])}, a loss of more than everything. "
            + ("Correct it." if unit == "percent" else "For percentages, pass --returns percent.")
        )
    known = returns[~np.isnan(returns)]
    if (
        len(known) > 4
        and known.min() > 0
        and np.median(known) * bars_per_year(pd.DatetimeIndex(panel.dates)) > 0.5
    ):
        raise UserError(
            f"{origin} holds only large gains, so these seem to be prices, or returns plus one. Leave out "
            "--returns, or name the returns with --columns returns=NAME."
        )
