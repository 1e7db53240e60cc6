"""Holding one asset, against that same asset as a benchmark on other dates."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import linregress

import nextbar
from nextbar.core.errors import UserError
from nextbar.feeds.sources.simulated import simulate

PRICES = simulate(2, 900).frame()
PRICES = PRICES[np.arange(len(PRICES)) % 41 != 40]  # holidays
ASSET, OTHER = PRICES["S00"], PRICES["S01"]
FREE = {"commission_bps": 0, "slippage_bps": 0, "fill": "close"}


def held(benchmark, prices=ASSET, **settings):
    buy = pd.DataFrame({"date": prices.index[[7]], "forecast": 1.0})
    return nextbar.backtest(data=prices, forecasts=buy, benchmark=benchmark, **FREE | settings)


@pytest.mark.parametrize(
    "benchmark",
    [
        ASSET.resample("ME").last()[:-1],
        ASSET.resample("BME").last()[:-1],
        ASSET.resample("QE").last()[:-1],
        ASSET.resample("W-FRI").last()[:-1],
        ASSET.groupby(ASSET.index.to_period("M")).tail(1),
        ASSET[np.random.default_rng(0).random(len(ASSET)) < 0.95],
        ASSET[:-25],
        ASSET[60:],
        ASSET.drop(ASSET.index[300:360]),
    ],
)
def test_an_asset_has_beta_one_to_itself(benchmark, tmp_path):
    summary = held(benchmark, risk_free=0.03, out=tmp_path / "run").summary
    assert (summary["beta"], summary["alpha"]) == approx((1, 0), abs=1e-9)
    assert summary["benchmarks"]["index"]["volatility"] == approx(summary["volatility"], rel=0.45)


def test_a_daily_benchmark_meets_each_days_last_hour():
    hourly = simulate(1, 1500, freq="h").frame()["S00"]
    assert held(hourly.resample("D").last(), hourly).summary["beta"] == approx(1)


def test_monthly_alpha_and_beta_match_a_regression():
    monthly = PRICES.resample("ME").last()[:-1]
    line = linregress(*monthly.pct_change()[1:][["S01", "S00"]].to_numpy().T)
    summary = held(monthly["S01"], bars_per_year=261 * 40 / 41).summary
    assert summary["beta"] == approx(line.slope)
    assert summary["alpha"] == approx((1 + line.intercept) ** 12 - 1, rel=0.01)


@pytest.mark.parametrize("period", ["MS", "W-SUN"])
def test_longer_bars_that_may_be_dated_by_their_start_are_refused(period):
    with pytest.raises(UserError, match=r"the data daily.* last weekday"):
        held(ASSET.resample(period).last())


def test_a_short_benchmark_is_compared_over_the_shared_dates():
    result, cut = held(OTHER[40:-30]), held(OTHER, ASSET[33:-30])
    assert result.summary["beta"] == approx(cut.summary["beta"])
    assert result.summary["benchmarks"]["index"]["total_return"] == approx(
        OTHER.iloc[-31] / OTHER.iloc[40] - 1
    )
    assert result.account["index"].dropna().index.equals(ASSET.index[40:-30])
    assert f"and the strategy {cut.summary['total_return']:.1%}." in result.summary["notes"][-1]
    assert not any("benchmark" in note for note in cut.summary["notes"])


@pytest.mark.parametrize("benchmark", [OTHER[:-25], OTHER[90:], OTHER[:120], OTHER.resample("ME").last()])
def test_so_it_is_in_a_study(benchmark, tmp_path):
    grid = {"train": 20, "rule": "A,B", **FREE}
    summary = nextbar.study("mean", PRICES, benchmark=benchmark, out=tmp_path / "study", **grid).summary
    assert summary["benchmark"]["partial"] and "only part of that time" in summary["verdict"][0]
    assert any("has prices on" in note for note in summary["notes"])
    assert summary["spa_p_value"] == nextbar.study("mean", PRICES, **grid).summary["spa_p_value"]
    if len(benchmark) > 100:
        period = {"start": max(benchmark.index[0], PRICES.index[20]), "end": benchmark.index[-1]}
        cut = nextbar.study("mean", PRICES, benchmark=OTHER, **grid, **period).summary
        assert summary["benchmark"]["total_return"] == approx(cut["benchmark"]["total_return"])


def test_a_variant_that_stays_in_cash_has_no_sharpe_ratio():
    falling = -PRICES[20:] * 1.0
    study = nextbar.study(data=PRICES, forecasts=falling, rule="long-flat,A", risk_free=0.05)
    assert study.results.set_index("rule")["sharpe"].isna().to_dict() == {"long-flat": True, "A": False}
    assert all(row["median"] == approx(row["best"]) for row in study.summary["by_regime"])
