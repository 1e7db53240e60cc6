"""Whole runs of every signal and rule, and on every kind of calendar."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import nextbar
from nextbar.backtests.prepare import prepare
from nextbar.backtests.run import run
from nextbar.backtests.settings import settings_from
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.catalog import SIGNALS

FREE = {"cash": 1000, "commission_bps": 0, "slippage_bps": 0}
MARKETS = {1: simulate(1, 1040, gaps=0.01), 30: simulate(30, 1040, late=0.3, gaps=0.01)}
RULES = {
    1: ["long-flat", "long-short", "A", "B"],
    30: ["long-flat", "long-short", "A", "B", "top-bottom", "bottom-top"],
}


@pytest.mark.parametrize("symbols", MARKETS)
@pytest.mark.parametrize("name", SIGNALS.built_in)
def test_every_signal_runs_under_every_rule(name, symbols):
    bars = MARKETS[symbols]
    settings = {"signal": name, "data": bars, "start": bars.date_text(1010), "jobs": 1}
    if "epochs" in SIGNALS.find(name).parameter_types():
        pytest.importorskip("torch")
        settings["set"] = {"epochs": 2}
    if name == "chronos":
        pytest.importorskip("chronos")
        settings["set"] = {"model": "amazon/chronos-bolt-tiny", "context": 16}
    forecasts = None
    for rule in RULES[symbols]:
        result = run(prepare(settings_from(settings | {"rule": rule})), forecasts)
        forecasts = result.record.forecasts
        assert result.summary["trades"] > 0 or rule == "long-flat"
        assert result.summary["fits"]["failed"] == 0
    assert np.mean(~np.isnan(forecasts.value)) > 0.6


@pytest.mark.parametrize(
    ("freq", "per_year"), [("B", 252), ("D", 365), ("W-FRI", 52), ("ME", 12), ("h", 8760)]
)
def test_each_bar_size_is_annualised(tmp_path, freq, per_year):
    prices = simulate(3, 300, freq=freq).frame()
    (prices if freq != "B" else prices.drop(prices.index[::29])).to_csv(tmp_path / "prices.csv")
    result = nextbar.backtest("ar", tmp_path / "prices.csv", train=30, rule="A", out=tmp_path / "run")
    assert result.summary["bars_per_year"] == approx(per_year, rel=1e-3)
    assert result.summary["sharpe"] == approx(
        result.returns.mean() / result.returns.std() * per_year**0.5, rel=1e-3
    )
    assert nextbar.backtest(config=tmp_path / "run").equity.equals(result.equity)


def test_a_split_and_a_dividend_do_not_move_equity(tmp_path):
    rows = ["2024-01-05,49,1,1", "2024-01-04,50,2,0", "2024-01-03,100,1,0", "2024-01-02,100,1,0"]
    (tmp_path / "A.csv").write_text("\n".join(["date,close,split,dividend", *rows]))
    buy = pd.DataFrame({"date": ["2024-01-02"], "symbol": ["A"], "forecast": [1]})
    result = nextbar.backtest(data=tmp_path / "A.csv", forecasts=buy, **FREE)
    assert result.trades["shares"].tolist() == approx([10])
    assert result.equity.tolist() == approx([1000] * 4)


def test_only_members_are_held_and_counted_in_the_benchmark():
    bars = simulate(2, 80)
    members = pd.DataFrame(
        {"ticker": ["S00", "S01"], "start_date": ["2000-01-03", bars.date_text(50)], "end_date": None}
    )
    result = nextbar.backtest("random", bars, train=10, rule="A", membership=members, fill="close", **FREE)
    assert result.positions.query("symbol == 'S01'")["date"].min() >= bars.dates[50]
    assert result.account["equal_weights"].iloc[:41].tolist() == approx(
        1000 * bars.close[10:51, 0] / bars.close[10, 0]
    )


def test_a_feature_reaches_the_signal_from_its_own_date_on():
    class Echo(nextbar.Signal):
        def predict(self, past):
            return past["vix"][-1]

    bars = simulate(2, 30)
    features = pd.DataFrame({"date": bars.dates[:21], "vix": [1.0] * 20 + [2.0]})
    made = nextbar.backtest(Echo, bars, train=10, features=features).record.forecasts.value
    assert made[:, 1].tolist() == [1] * 10 + [2] * 10


def test_later_bars_do_not_resize_a_volatility_target_on_an_odd_calendar():
    prices = simulate(2, 1200, freq="D").frame()
    prices = prices[np.random.default_rng(0).random(len(prices)) < 0.85]
    short, whole = (nextbar.backtest("ar", part, target_vol=0.05) for part in (prices[:600], prices))
    assert short.summary["bars_per_year"] != whole.summary["bars_per_year"]
    assert short.equity.equals(whole.equity[: len(short.equity)])
