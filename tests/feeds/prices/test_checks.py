import numpy as np
import pandas as pd
import pytest

import nextbar
from nextbar.feeds.load import load_data

DAYS = pd.bdate_range("2024-05-06", periods=8)


def closes(**columns):
    return pd.DataFrame(columns, index=DAYS)


@pytest.mark.parametrize("others", [{}, {"B": 20}])
@pytest.mark.parametrize(("haircut", "final"), [(0, 1150), (0.6, 460), (1, 0)])
def test_closes_that_end_in_zeros_are_settled_with_the_haircut(others, haircut, final):
    prices = closes(A=[10, 10, 11, 11.5, 0, 0, np.nan, 0], **others)
    assert load_data(prices).ended == {"A": DAYS[4]}
    free = {"cash": 1000, "commission_bps": 0, "slippage_bps": 0, "fill": "close"}
    result = nextbar.backtest(data=prices, forecasts=closes(A=1)[:1], delisting_haircut=haircut, **free)
    assert result.equity.iloc[-1] == pytest.approx(final)


@pytest.mark.parametrize(
    "prices",
    [
        closes(A=[0, 0, 11, 11, 0, 0, 12, 12], B=20),
        closes(A=[10] * 7 + [0], B=[20] * 7 + [0]),
        closes(A=[10] * 4 + [np.nan] * 4, B=20),
    ],
)
def test_other_zeros_and_blanks_are_missing_prices(prices):
    assert load_data(prices).ended == {}
