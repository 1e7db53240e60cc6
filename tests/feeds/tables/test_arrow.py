"""Tables of polars and Arrow give what the same pandas DataFrames give."""

import pandas as pd
import pyarrow as pa
import pytest

import nextbar
from nextbar.feeds.sources.simulated import simulate

pl = pytest.importorskip("polars")
BARS = simulate(3, 80)
LONG = BARS.frame().stack().rename_axis(["date", "symbol"]).rename("close").reset_index()
LONG["date"] = LONG["date"].dt.date
TABLES = {
    "data": LONG,
    "benchmark": LONG[LONG["symbol"] == "S01"],
    "membership": pd.DataFrame({"symbol": ["S00", "S02"], "start_date": "2000-01-01", "end_date": None}),
    "features": LONG.rename(columns={"close": "mood"}),
}


@pytest.fixture(params=[pl.from_pandas, pa.table], ids=["polars", "arrow"])
def foreign(request):
    return request.param


class Moody(nextbar.Signal):
    train = 10

    def predict(self, past):
        return past["mood"][-1] - past["mood"][-2]


def test_prices_and_side_inputs(foreign):
    expected = nextbar.backtest(Moody, **TABLES).account
    found = nextbar.backtest(Moody, **{name: foreign(table) for name, table in TABLES.items()}).account
    pd.testing.assert_frame_equal(found, expected)
    assert expected["traded"].any() and "index" in expected


def test_forecasts_in_runs_and_studies_and_a_dict_of_prices(foreign):
    forecasts = nextbar.backtest("reversal", BARS, train=10).forecasts
    prices = {
        symbol: foreign(rows[["date", "close"]].reset_index(drop=True))
        for symbol, rows in LONG.groupby("symbol")
    }
    expected = nextbar.backtest(None, LONG, forecasts=forecasts).equity.iloc[-1]
    assert nextbar.backtest(None, prices, forecasts=foreign(forecasts)).equity.iloc[-1] == expected
    study = nextbar.study(None, foreign(LONG), forecasts=foreign(forecasts), rule=["long-flat", "A"])
    assert study.results["final_equity"][0] == pytest.approx(expected)


def test_holdings(foreign):
    holdings = pd.DataFrame({"symbol": ["S01", "cash"], "shares": [10.0, 500.0]})
    expected, found = (
        nextbar.today("reversal", BARS, train=10, holdings=h) for h in (holdings, foreign(holdings))
    )
    pd.testing.assert_frame_equal(found.table, expected.table)


def test_an_answer_is_matched_by_its_columns(foreign):
    class Labelled(nextbar.Signal):
        def predict(self, past):
            return foreign(pd.DataFrame({"S02": [2.0], "S00": [0.0], "S01": [1.0]}))

    assert nextbar.today(Labelled, BARS, train=10).table["forecast"].tolist() == [0, 1, 2]
