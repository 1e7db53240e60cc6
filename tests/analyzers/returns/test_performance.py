import subprocess
import sys

import numpy as np
import pandas as pd
from numpy import nan
from pytest import approx
from scipy.stats import linregress

import nextbar
from nextbar import Bars
from nextbar.analyzers.forecasts.accuracy import hit_rate
from nextbar.analyzers.returns.performance import performance
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.inputs.targets import realized_returns


def figures(returns, **options):
    equity = np.cumprod([1, *(1 + np.array(returns))])
    return performance(equity, pd.bdate_range("2024-01-01", periods=len(equity)), 252, **options)


def test_sharpe_is_annualised():
    assert figures([0.01, -0.01, 0.02, 0])["sharpe"] == approx(6.148, abs=5e-4)


def test_the_risk_free_rate_is_yearly():
    assert figures([0.01, -0.01, 0.02, 0], risk_free=0.365)["sharpe"] == approx(6.148 * 0.8, abs=5e-4)


def test_interest_on_cash_is_no_excess_return_however_long_the_weekend():
    class Sliver(nextbar.Rule):
        size: float = 0.0

        def weights(self, forecast, past, held):
            return np.full(2, self.size)

    free = {"train": 5, "risk_free": 0.04, "commission_bps": 0, "slippage_bps": 0, "fill": "close"}
    idle, small, large = (
        nextbar.backtest("mean", simulate(2, 200), rule=Sliver(size=size), **free).summary
        for size in (0.0, 0.001, 0.5)
    )
    assert [idle[name] for name in ("sharpe", "sortino", "sharpe_low", "probabilistic_sharpe")] == [None] * 4
    assert (idle["alpha"], idle["beta"]) == approx((0, 0), abs=1e-10)
    assert small["sharpe"] == approx(large["sharpe"], rel=1e-6)


def test_cagr_uses_calendar_time():
    dates = pd.bdate_range("2023-01-02", "2024-01-02")
    assert performance(np.geomspace(1, 2, len(dates)), dates, 252)["cagr"] == approx(1, abs=0.002)


def test_a_loss_on_the_first_day_is_a_drawdown():
    assert figures([-0.1, 0.05])["max_drawdown"] == approx(-0.1)


def test_alpha_and_beta_match_a_regression():
    market, own = np.random.default_rng(0).normal(0, 0.01, (2, 500))
    found = figures(0.7 * market + own, benchmark=np.cumprod([1, *(1 + market)]))
    line = linregress(market, 0.7 * market + own)
    assert (found["beta"], found["alpha"]) == approx((line.slope, (1 + line.intercept) ** 252 - 1))


def test_undefined_figures_are_none():
    assert [figures([0.01] * 5)[name] for name in ("sharpe", "sortino", "calmar")] == [None] * 3
    assert (figures([])["total_return"], figures([])["cagr"]) == (0, None)


def test_nothing_counts_after_ruin():
    found = figures([0.1, -1, 0, 0])
    assert (found["total_return"], found["max_drawdown"], found["cagr"]) == (-1, -1, -1)


def test_a_return_runs_over_a_holiday_and_zeros_are_no_hits():
    close = np.array([[10], [nan], [11], [11], [10], [12]])
    bars = Bars(pd.bdate_range("2024-07-03", periods=6), ["US"], {"close": close})
    realized = realized_returns(bars)
    assert np.exp(realized[:, 0]) == approx([1.1, nan, 1, 10 / 11, 1.2, nan], nan_ok=True)
    assert np.exp(realized_returns(bars, 3)[:, 0]) == approx([1, nan, 12 / 11, nan, nan, nan], nan_ok=True)
    assert hit_rate(np.array([[1], [1], [1], [1], [0], [1]]), realized) == 0.5


def test_empyrical_stays_whole_for_the_user():
    code = (
        "import sys, nextbar.analyzers.returns.performance, empyrical\n"
        "assert 'scipy.stats' not in sys.modules\n"
        "print(round(empyrical.stability_of_timeseries([0.01] * 9), 9))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1.0\n"
