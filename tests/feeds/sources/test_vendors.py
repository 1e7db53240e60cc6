"""Real files, against what pandas reads when it is told each file's layout."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from nextbar import UserError
from nextbar.feeds.load import load_data

# Options for read_csv and to_datetime, and the positions of the date, open, close and adjusted close.
ISO = {"format": "%Y-%m-%d"}
LAYOUTS = {
    "alphavantage_MSFT.csv": ({}, ISO, (0, 1, 4, 5)),
    "binance_klines_BTCUSDT_1h.csv": ({}, {"unit": "ms"}, (0, 1, 4, 4)),
    "fred_NASDAQCOM.csv": ({"na_values": "."}, ISO, (0, None, 1, 1)),
    "investing_com_BVSP_daily.csv": ({"thousands": ","}, ISO, (0, 2, 1, 1)),
    "kaggle_long_AAL.csv": ({}, ISO, (0, 1, 4, 4)),
    "metatrader4_EURUSD1440.csv": ({"header": None}, {"format": "%Y.%m.%d"}, (0, 2, 5, 5)),
    "nasdaq_com_AAPL.csv": (
        {"converters": dict.fromkeys((1, 3), lambda cell: float(cell.strip(" $")))},
        {"format": "%m/%d/%Y"},
        (0, 3, 1, 1),
    ),
    "nasdaq_nordic_OMXS30_sv.csv": ({"sep": ";", "decimal": ",", "skiprows": 1}, ISO, (0, None, 3, 3)),
    "quandl_wiki_AAPL_2014.csv": ({}, ISO, (0, 1, 4, 11)),
    "stooq_aapl_us_d.csv": ({}, ISO, (0, 1, 4, 4)),
    "stooq_bulk_aapl.us.txt": ({"dtype": {"<DATE>": str}}, {"format": "%Y%m%d"}, (2, 4, 7, 7)),
    "tradingview_SPX.csv": ({}, {"unit": "s"}, (0, 1, 4, 4)),
    "yahoo_classic_null_BVSP.csv": ({}, ISO, (0, 1, 4, 5)),
    "yfinance_3row_header_BVSP.csv": ({"skiprows": [1, 2]}, ISO, (0, 4, 1, 1)),
    "yfinance_tz_SLB.csv": ({"converters": {0: lambda cell: cell[:10]}}, ISO, (0, 1, 4, 4)),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_vendors_file(real_data, name):
    path = real_data / "vendor" / name
    reading, dating, (date, opening, close, adjusted) = LAYOUTS[name]
    table = pd.read_csv(path, **reading)
    table.columns = range(table.shape[1])
    dates = pd.DatetimeIndex(pd.to_datetime(table[date], **dating))
    table = table.set_axis(dates if "1h" in name else dates.normalize()).sort_index()
    table = table[table[close] > 0]
    bars = load_data(path).bars
    assert list(bars.dates) == list(table.index)
    assert_allclose(bars.close[:, 0], table[adjusted], rtol=1e-12)
    if opening is None:
        assert "open" not in bars.fields
    else:
        assert_allclose(bars.open[:, 0], table[opening] * table[adjusted] / table[close], rtol=1e-12)
    if "high" in bars.fields:
        assert (bars.high >= bars.close * 0.999).all() and (bars.low <= bars.close * 1.001).all()


def test_raw_columns_with_events_give_the_vendors_adjusted_returns(real_data):
    table = pd.read_csv(real_data / "vendor" / "quandl_wiki_AAPL_2014.csv")
    bars = load_data(table.iloc[:, :8]).bars
    for field in ("open", "close"):
        expected = np.diff(np.log(table[f"Adj. {field.title()}"]))
        assert_allclose(np.diff(np.log(bars[field][:, 0])), expected, atol=1e-9)
    for columns in (["Date", "Close"], table.columns[:6]):
        with pytest.raises(UserError, match=r"-8[56]% on 2014-06-09"):
            load_data(table[columns])


def test_a_large_file_with_its_membership(real_data):
    data = load_data(real_data / "us500.parquet", membership=real_data / "sp500_membership.csv")
    table = pd.read_parquet(real_data / "us500.parquet", columns=["date", "ticker", "adj_close"])
    assert_allclose(data.bars.close, table.pivot(index="date", columns="ticker", values="adj_close"))
    tesla = data.bars.universe[:, data.bars.symbols.index("TSLA")]
    assert data.bars.date_text(int(tesla.argmax())) == "2020-12-21"
    assert data.flagged.empty and not data.survivors
