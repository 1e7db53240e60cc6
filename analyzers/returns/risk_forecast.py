"""The risk model's forecasts for what a run held, against what followed."""

from collections.abc import Callable

import numpy as np

from ...strategies.ledger import Ledger
from ..significance import Undefined, require_bars
lazy from ...strategies.risk.model import Risk


def forecast_and_realized(ledger: Ledger, risk_on: Callable[[int], Risk]) -> np.ndarray:
    """Two rows: for each close's holdings, the volatility forecast and the return up to the next close."""
    marks, rows = ledger.market.marks, ledger.row
    shares = ledger.history[:rows] / ledger.equity[:rows, None]
    forecasts = np.zeros(rows)
    for row in np.flatnonzero(shares.any(axis=1)).tolist():
        forecasts[row] = risk_on(row).volatility_of(shares[row] * marks[row])
    return np.array([forecasts, (shares * np.diff(marks[: rows + 1], axis=0)).sum(axis=1)])


def volatility_figures(series: np.ndarray, bars_per_year: float) -> dict[str, float]:
    """Yearly root mean squares. `ratio` is realised over forecast."""
    require_bars(series.shape[1])
    forecast, realized = np.sqrt((series**2).mean(axis=1) * bars_per_year).tolist()
    if not forecast:
        raise Undefined("nothing was held")
    return {"forecast_volatility": forecast, "realized_volatility": realized, "ratio": realized / forecast}
