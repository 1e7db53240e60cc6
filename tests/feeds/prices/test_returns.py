import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nextbar
from nextbar import UserError
from nextbar.cli import main
from nextbar.feeds.load import load_data

RETURNS = pd.DataFrame(
    np.random.default_rng(2).normal(0, 0.04, (30, 3)).round(4),
    pd.date_range("2019-01-01", periods=30, freq="MS", name="date"),
    ["High", "Low", "Mid"],
)
LEVELS = 100 * (1 + RETURNS).cumprod() / (1 + RETURNS.iloc[0])


@pytest.mark.parametrize(
    ("unit", "values"), [("percent", RETURNS * 100), ("fraction", RETURNS), ("log", np.log1p(RETURNS))]
)
def test_returns_in_any_unit_and_layout(unit, values):
    long = values.rename_axis(columns="symbol").stack()
    for source in (
        values[::-1],
        long.rename("ret").reset_index().assign(size=3.0),
        long.rename("Tuotto").reset_index(),
        {symbol: column.rename("Close") for symbol, column in values.items()},
    ):
        assert_allclose(load_data(source, returns=unit).bars.close, LEVELS)


def test_a_library_file_with_titles_gaps_and_a_second_table(tmp_path, capsys):
    percent = (RETURNS * 100).round(2).set_axis(RETURNS.index.strftime("%Y%m").rename(None))
    percent.iloc[:4, 2] = -99.99
    text = percent.to_csv()
    file = tmp_path / "portfolios.csv"
    file.write_text(f"Three portfolios.\n\n  Value Weighted\n{text}\n\n  Equal Weighted\n{text}\nCopyright\n")
    closes = load_data(file, returns="percent").bars.frame()
    assert_allclose(closes["Low"], LEVELS["Low"])
    assert_allclose(closes["Mid"], [np.nan] * 4 + list(100 * LEVELS["Mid"][4:] / LEVELS["Mid"].iloc[4]))
    assert main(["data", str(file)]) == 2 and "--returns percent" in capsys.readouterr().err
    assert main(["data", str(file), "--returns", "percent"]) == 0


def test_a_holding_earns_the_returns():
    free = {"cash": 100, "commission_bps": 0, "slippage_bps": 0}
    forecasts = pd.DataFrame({"Low": 1.0}, RETURNS.index[:1])
    result = nextbar.backtest(data=RETURNS, returns="fraction", forecasts=forecasts, rule="A", **free)
    assert_allclose(result.equity, LEVELS["Low"])


@pytest.mark.parametrize(
    ("source", "unit", "cause"),
    [
        (RETURNS * 100, "fraction", "more than everything.*--returns percent"),
        (LEVELS, "percent", "seem to be prices"),
        (1 + RETURNS, "fraction", "returns plus one"),
        (RETURNS, "percents", "Did you mean 'percent'"),
        ("sample", "log", "holds prices"),
    ],
)
def test_the_wrong_unit_is_refused(source, unit, cause):
    with pytest.raises(UserError, match=cause):
        load_data(source, returns=unit)


def test_frenchs_factors(real_data):
    file = real_data / "french_5_factors_daily.csv"
    table = pd.read_csv(file, skiprows=4, skipfooter=2, index_col=0, engine="python")
    closes = load_data(file, returns="percent").bars.frame()
    assert_allclose(closes[table.columns].pct_change()[1:], table[1:] / 100, atol=1e-12)
