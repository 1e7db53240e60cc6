import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import nextbar
from nextbar import UserError
from nextbar.core.folders import cache_folder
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


def stock(rows=slice(0), ratio=1, fields=("Open", "High", "Low", "Close", "Adj Close")):
    close = 420 * np.exp(np.random.default_rng(1).normal(0, 0.015, 120).cumsum())
    prices = {"Open": close * 1.002, "High": close * 1.01, "Low": close * 0.99, "Close": close}
    frame = pd.DataFrame(prices | {"Adj Close": close * 0.9}, pd.bdate_range("2022-01-03", periods=120))
    frame.loc[frame.index[rows], list(fields)] *= ratio
    return frame


@pytest.mark.parametrize("ratio", [0.01, 100, 0.001, 10, 1 / 7.8, 37, 3, 0.4, 2])
@pytest.mark.parametrize("length", [1, 4])
def test_a_few_bars_in_the_wrong_unit_stop_the_run(ratio, length):
    frame = stock(slice(50, 50 + length), ratio)
    for source in (frame, frame[["Close"]], frame.drop(columns="Adj Close")):
        with pytest.raises(UserError, match=r"wrong unit.*VOD goes from .* on 2022-03-14, and back"):
            load_data({"BT": stock(), "VOD": source})
    assert_array_equal(load_data(frame, adjusted=True).bars.close[:, 0], frame["Adj Close"])


@pytest.mark.parametrize(
    ("frame", "date"),
    [
        (stock(slice(50, 110), 0.01), "2022-03-14"),
        (stock(slice(50, None), 0.01), "2022-03-14"),
        (stock(slice(119, None), 100), "2022-06-17"),
        (stock(slice(1), 0.01), "2022-01-04"),
        *(
            (stock(slice(50, 51), 0.01, [name]), "2022-03-14")
            for name in ("Open", "Low", "Close", "Adj Close")
        ),
    ],
)
def test_a_lasting_change_of_unit_or_one_in_a_single_column_stops_the_run(frame, date):
    with pytest.raises(UserError, match=rf"wrong unit.*VOD .* on {date}"):
        load_data({"VOD": frame})


@pytest.mark.parametrize(
    "path",
    [
        [100, 98, 40, 0.9, 0.7, 0.9, 0.6, 0.5],  # a bank fails
        [10, 10.4, 19, 45, 26, 43, 17, 12],  # a squeeze
        [3, 3.1, 3, 11, 9.5, 9, 8.7, 9.2],  # a drug works
        [0.002, 0.001, 0.003, 0.001, 0.002, 0.001, 0.001, 0.002],  # ticks
    ],
)
def test_wild_but_real_prices_load(path):
    assert_array_equal(load_data(closes(close=path, adj_close=path)).bars.close[:, 0], path)


def test_a_crash_in_adjusted_prices_is_not_held_against_a_result():
    frame = stock(slice(50, None), 0.5)
    data = load_data({"OIL": frame})
    assert data.flagged.empty and "real moves" in data.notes[-1] and "2022-03-14" in data.notes[-1]
    frame = frame.drop(columns="Adj Close")
    assert len(load_data(frame, adjusted=True).flagged) == 1
    frame.loc[frame.index[50], "Low"] *= 0.8  # no split comes with such a swing
    assert load_data(frame).flagged.empty


def test_prices_from_yahoo_get_the_same_check():
    folder = cache_folder("yahoo")
    folder.mkdir(parents=True, exist_ok=True)
    stock(slice(50, 52), 0.01).rename_axis("Date").to_parquet(folder / "daily-VOD.L.parquet")
    with pytest.raises(UserError, match=r"wrong unit.*VOD\.L .* on 2022-03-14"):
        load_data("yahoo:VOD.L")
