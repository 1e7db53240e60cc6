import numpy as np
import pandas as pd
import pytest

from nextbar import Bars
from nextbar.strategies.ledger import run_ledger
from nextbar.strategies.market import AccountTerms, Market


@pytest.fixture
def account():
    """Follows a list of weights on small invented prices, with 1,000 in cash. Later rows trade nothing."""

    def follow(close, weights, fill="next-open", dates=None, members=None, fields=None, **terms):
        arrays = {"close": close, "open": close} | (fields or {})
        arrays = {name: pd.DataFrame(table, dtype=float).to_numpy() for name, table in arrays.items()}
        rows = len(arrays["close"])
        dates = pd.bdate_range("2024-01-01", periods=rows) if dates is None else pd.to_datetime(dates)
        bars = Bars(dates, list(close), arrays, members)
        targets = np.full(bars.close.shape, np.nan)
        for row, wanted in enumerate(weights):
            if wanted is not None:
                targets[row] = [wanted.get(symbol, 0.0) for symbol in bars.symbols]
        return run_ledger(
            Market(bars, 0, rows - 1, fill), AccountTerms(cash=1000, **terms), targets, record=True
        )

    return follow
