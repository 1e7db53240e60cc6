"""The deepest falls of an equity curve, with their dates."""

from typing import Any

import numpy as np
import pandas as pd

from ...feeds.calendar import stamp_text

LISTED = 5
ROUNDING = 1e-12


def below_peak(equity: np.ndarray) -> np.ndarray:
    return equity / np.fmax.accumulate(equity) - 1


def worst_drawdowns(equity: np.ndarray, dates: pd.DatetimeIndex, most: int = LISTED) -> list[dict[str, Any]]:
    """The deepest first. Each runs from the last bar at a high to the first that is back at it.

    `recovery` and `bars_to_recovery` are None while the curve is still below that high.
    """
    falls = np.nan_to_num(below_peak(equity))
    under = np.r_[False, falls < -ROUNDING, False]
    starts, ends = np.flatnonzero(np.diff(under)).reshape(-1, 2).T
    depths = np.minimum.reduceat(falls, starts) if len(starts) else np.empty(0)
    found = []
    for at in np.argsort(depths, kind="stable")[:most]:
        peak, end = int(starts[at]) - 1, int(ends[at])
        trough, recovered = peak + int(falls[peak:end].argmin()), end < len(falls)
        found.append(
            {
                "depth": float(depths[at]),
                "peak": stamp_text(dates[peak]),
                "trough": stamp_text(dates[trough]),
                "recovery": stamp_text(dates[end]) if recovered else None,
                "bars_to_trough": trough - peak,
                "bars_to_recovery": end - trough if recovered else None,
            }
        )
    return found
