"""The active return: what is left of a run once its exposure and its beta are taken out."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nextbar
from nextbar.analyzers.returns.luck import luck_p_value
from nextbar.analyzers.returns.track import Track
from nextbar.feeds.sources.simulated import simulate

CALIBRATION = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "risk_calibration.py"))


def track(returns, exposure, market, cash=0.0):
    return Track(returns, returns, exposure, market, 0 * market, cash + 0 * market)


def test_the_active_return_worked_by_its_definition():
    rng = np.random.default_rng(0)
    exposure, (market, noise), cash = rng.random(200), rng.normal(0, 0.01, (2, 200)), 1e-4
    above = exposure * 1.4 * market + noise
    so_far = pd.Series(exposure).shift().bfill().expanding().mean().to_numpy()
    beta, lag = stats.linregress(market, above - exposure * market).slope, (exposure - so_far).mean()
    found = track(above + cash, exposure, market + cash, cash)
    assert found.active == pytest.approx(above - (so_far + beta + lag) * market)
    assert found.benchmark + found.active == pytest.approx(found.returns)


@pytest.mark.parametrize("weight", [-1, 0.5, 2])
def test_a_constant_weight_is_not_skill(weight):
    p_values = []
    for market in np.random.default_rng(4).normal(0, 0.02, (60, 200)):
        exposure = weight * (1 + market) / (1 + weight * market)
        p_values.append(luck_p_value(track(weight * market, exposure, market).active))
    assert 0.25 < np.median(p_values) < 0.75


def test_risk_and_drift_do_not_pass_for_skill():
    rates = CALIBRATION["false_alarms"](markets=12, years=4)
    assert 0.01 < rates.mean(axis=None) < 0.07 and rates.mean(axis=1).max() < 0.17


def test_the_most_volatile_stocks_are_judged_against_a_levered_market():
    close = CALIBRATION["prices"](0, 1, False, 6).add_prefix("S")
    risk = close.pct_change().rolling(126).std().dropna()
    found = nextbar.backtest(data=close, forecasts=risk, rule="A", k=8).summary
    assert found["market_exposure"] == pytest.approx(1.7 / 1.1, abs=0.1)
    assert f"market exposure of {found['market_exposure']:.0%}" in found["verdict"][1]


def test_one_bar_in_a_falling_market_is_not_skill():
    for seed in range(6):
        close = simulate(1, 600, seed, drift=-0.8).frame()
        once = (close * 0 - 1).mask(close.index.to_series() == close.index[300], 1.0, axis=0)
        assert nextbar.backtest(data=close, forecasts=once).summary["skill"] == "untested"
