import backtrader as bt
import numpy as np
import pandas as pd
import pytest
from numpy import nan
from pytest import approx

import nextbar
from nextbar import Signal, UserError
from nextbar.feeds.sources.simulated import simulate

FREE = {"cash": 1000, "commission_bps": 0, "slippage_bps": 0, "borrow_bps": 0, "adjusted": True}
AT_CLOSE = FREE | {"fill": "close"}
BARS = simulate(4, 120, late=0.25)


def table(**columns):
    frame = pd.DataFrame(columns, dtype=float)
    return frame.set_index(pd.bdate_range("2024-07-01", periods=len(frame), name="date"))


def test_the_run_does_not_wait_for_the_youngest_stock():
    prices = table(A=[10, 11, 12, 13, 14], B=[nan, nan, nan, 20, 29])
    result = nextbar.backtest(data=prices, forecasts=table(A=[1] * 5, B=[2] * 5), rule="A", **AT_CLOSE)
    assert result.equity.tolist() == approx([1000, 1100, 1200, 1300, 1300 * 29 / 20])
    assert result.forecasts.query("symbol == 'B'")["date"].min() == prices.index[3]


def test_holdings_stay_on_a_date_without_forecasts():
    result = nextbar.backtest(
        data=table(A=[10, 11, 12, 13]), forecasts=table(A=[1, nan, -1, nan]), **AT_CLOSE
    )
    assert result.equity.tolist() == approx([1000, 1100, 1200, 1200])


def test_a_holiday_in_one_market_causes_no_order():
    prices = table(UK=[10] * 6, US=[20, 20, 20, nan, 22, 22])
    result = nextbar.backtest(data=prices, forecasts=table(UK=[1] * 5, US=[1, 1, 1, nan, 1]), **AT_CLOSE)
    assert result.trades["date"].unique().strftime("%m-%d").tolist() == ["07-01", "07-05"]
    assert result.record.realized[2, 1] == approx(np.log(1.1))
    assert np.isnan(result.positions.set_index(["date", "symbol"]).loc[("2024-07-04", "US"), "target_weight"])


def test_ruin_ends_the_run(tmp_path):
    options = {"forecasts": table(A=[-1]), "rule": "long-short", "verify": True, "out": tmp_path}
    result = nextbar.backtest(data=table(A=[10, 25, 40]), **options, **AT_CLOSE)
    assert result.equity.tolist() == [1000, 0]
    assert (result.summary["total_return"], result.summary["ruined_on"]) == (-1, "2024-07-02")


def test_a_signal_that_reads_the_next_open_trades_only_when_asked():
    class Gap(Signal):
        next_open = True

        def predict(self, past):
            return np.log(past.next_open / past.close[-1])

    scored = nextbar.backtest(Gap, BARS, train=10)
    assert scored.summary["trades"] == 0
    assert scored.summary["hit_rate"] > 0.55
    assert nextbar.backtest(Gap, BARS, train=10, fill="same-open").summary["trades"] > 0


def test_backtraders_analyzers_agree_with_ours():
    sharpe = {"timeframe": bt.TimeFrame.Days, "annualize": True, "riskfreerate": 0, "stddev_sample": True}
    analyzers = [bt.analyzers.TimeReturn, bt.analyzers.DrawDown, (bt.analyzers.SharpeRatio, sharpe)]
    result = nextbar.backtest("ar", BARS, train=20, analyzers=analyzers)
    daily = pd.Series(result.analyzers["timereturn"])
    assert daily.index.tolist() == result.equity.index.tolist()
    assert daily.tolist() == approx([0, *result.returns])
    assert result.analyzers["drawdown"].max.drawdown == approx(-100 * result.summary["max_drawdown"])
    assert result.analyzers["sharperatio"]["sharperatio"] == approx(daily.mean() / daily.std() * 252**0.5)


@pytest.mark.parametrize(
    "name",
    [
        "AnnualReturn",
        "Returns",
        "VWR",
        "Calmar",
        "GrossLeverage",
        "LogReturnsRolling",
        "PeriodStats",
        "TimeDrawDown",
        "SharpeRatio_A",
    ],
)
def test_other_analyzers_of_the_account_work(name):
    result = nextbar.backtest("ar", simulate(2, 600), train=20, analyzers=[getattr(bt.analyzers, name)])
    assert len(result.analyzers[name.lower()]) > 0


@pytest.mark.parametrize("name", ["TradeAnalyzer", "SQN", "Transactions", "PositionsValue", "PyFolio"])
def test_analyzers_that_would_stay_empty_are_refused(name):
    with pytest.raises(UserError, match=name):
        nextbar.backtest("ar", BARS, train=20, analyzers=[getattr(bt.analyzers, name)])


def test_feeds_carry_each_bars_own_forecast():
    seen = {}

    class Reader(bt.Strategy):
        def next(self):
            seen[pd.Timestamp(self.data.datetime.datetime())] = self.data.forecast[0]

    cerebro = bt.Cerebro()
    cerebro.adddata(nextbar.feeds_for("ar", BARS, train=20)["S01"])
    cerebro.addstrategy(Reader)
    cerebro.run()
    made = nextbar.backtest("ar", BARS, train=20).forecasts.query("symbol == 'S01'")
    assert seen == dict(zip(made["date"], made["forecast"]))


def hourly(zone):
    close = simulate(2, 200, freq="h").frame()
    return close.tz_localize(zone)


@pytest.mark.parametrize(("prices_zone", "other_zone"), [("Asia/Tokyo", None), (None, "Asia/Tokyo")])
def test_times_with_a_zone_never_meet_times_without(prices_zone, other_zone):
    prices, other = hourly(prices_zone), hourly(other_zone)
    with pytest.raises(UserError, match="only one of them has a time zone"):
        nextbar.backtest("ar", prices, train=30, benchmark=other.iloc[:, 0])
    with pytest.raises(UserError, match="only one of them has a time zone"):
        nextbar.backtest(data=prices, forecasts=other.iloc[50:150])


def test_results_keep_the_zone_so_that_their_forecasts_can_be_traded_again(tmp_path):
    prices = hourly("Asia/Tokyo")
    index = prices.iloc[:, 0].tz_convert("America/New_York")
    first = nextbar.backtest("ar", prices, train=30, benchmark=index, out=tmp_path / "run")
    assert (first.equity.index == prices.index[30:]).all()
    assert (first.account["index"] / 1e6).tolist() == approx((index[30:] / index.iloc[30]).tolist())
    assert first.trades["date"].isin(prices.index).all() and first.fits["date"].isin(prices.index).all()
    for forecasts in (first.forecasts, tmp_path / "run" / "forecasts.csv"):
        again = nextbar.backtest(data=prices, forecasts=forecasts)
        pd.testing.assert_series_equal(again.equity, first.equity)
    study = nextbar.study("ar", prices, train=30, rule="A,B", out=tmp_path / "study")
    assert (study.equity.index == prices.index[30:]).all()


PLUGIN = """
from nextbar import Signal

class Mine(Signal):
    sign: int = 1
    train = 30

    def predict(self, past):
        return self.sign * past.returns[-1]
"""


def test_a_config_finds_an_ensembles_files_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(PLUGIN)
    members = ["mine.py:Mine(sign=-1)", "ar"]
    first = nextbar.backtest("ensemble", BARS, train=30, set={"members": members}, out="run")
    monkeypatch.chdir("run")
    pd.testing.assert_series_equal(nextbar.backtest(data=BARS, config="config.toml").equity, first.equity)


def test_refits_outlive_a_failure_to_write_the_results(tmp_path, monkeypatch, capsys):
    def full(*_):
        raise OSError("No space left on device")

    (tmp_path / "mine.py").write_text(PLUGIN)
    settings = {"signal": tmp_path / "mine.py", "data": BARS, "out": tmp_path / "run"}
    with monkeypatch.context() as patch, pytest.raises(UserError, match="No space"):
        patch.setattr("nextbar.backtests.output.folder.write_table", full)
        nextbar.backtest(**settings)
    nextbar.backtest(**settings, resume=True)
    assert "Resuming: 1 of 1 blocks" in capsys.readouterr().err
