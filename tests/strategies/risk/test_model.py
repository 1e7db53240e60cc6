import numpy as np
import pandas as pd
import pytest
from numpy import nan
from pytest import approx
from sklearn.decomposition import PCA

import nextbar
from nextbar import Bars
from nextbar.feeds.sources.simulated import simulate
from nextbar.strategies.risk.model import RiskModel, factor_loadings
from nextbar.strategies.risk.sizing import Sizing


def bars_of(returns):
    close = np.exp(np.nancumsum(returns, axis=0)) + 0 * returns
    names = [f"S{at:03}" for at in range(close.shape[1])]
    return Bars(pd.bdate_range("2020-01-01", periods=len(close)), names, {"close": close})


def correlated(rows, symbols):
    """Every pair has a correlation of a half, and no return is wild."""
    rng = np.random.default_rng(0)
    return rng.uniform(-0.01, 0.01, (rows, 1)) + rng.uniform(-0.01, 0.01, (rows, symbols))


@pytest.mark.parametrize("symbols", [2, 5, 40])
def test_correlations_are_those_of_probabilistic_pca(symbols):
    returns = correlated(252, symbols)
    pca = PCA(min(10, symbols - 1)).fit(returns / returns.std(axis=0, ddof=1))
    loadings, apart = factor_loadings(returns), ~np.eye(symbols, dtype=bool)
    assert (loadings @ loadings.T)[apart] == approx(pca.get_covariance()[apart])


@pytest.mark.parametrize("symbols", [30, 300])
def test_late_listings_and_gaps_keep_their_correlation(symbols):
    returns = correlated(300, symbols)
    returns[:-15, 0] = returns[:-3, 1] = nan
    returns[np.random.default_rng(1).random(300) < 0.4, 2] = nan
    returns[:, 3] = 0
    risk = RiskModel(bars_of(returns), 299).at(299)
    correlations = risk.covariance() / np.outer(risk.volatility, risk.volatility)
    assert np.diag(correlations) == approx(1)
    assert correlations[:3, 4:].mean(axis=1) == approx([0.5] * 3, abs=0.12)
    assert risk.measured[:5].tolist() == [True, False, True, False, True]


def test_later_bars_and_later_symbols_change_nothing():
    bars = simulate(15, 400, late=0.5, gaps=0.02)
    for bar in (5, 40, 70, 130):
        seen = bars.frame()[: bar + 1].dropna(axis=1, how="all")
        at = pd.Index(bars.symbols).get_indexer(seen.columns)
        early = RiskModel(Bars(seen.index, list(seen), {"close": seen.to_numpy()}), 3).at(bar)
        late = RiskModel(bars, 3).at(bar)
        assert np.array_equal(early.loadings, late.loadings[at]) and len(at) < 15
        assert np.array_equal(early.specific, late.specific[at])


def test_a_portfolio_is_as_risky_as_the_factors_or_its_recent_returns_say():
    returns = correlated(300, 40)
    risk, recent = RiskModel(bars_of(returns), 299).at(299), np.cov(returns[-63:].T)
    portfolios = np.random.default_rng(2).normal(size=(20, 40))
    variances = np.array([[w @ risk.covariance() @ w, w @ recent @ w] for w in portfolios])
    assert [risk.volatility_of(w) ** 2 for w in portfolios] == approx(variances.max(axis=1))
    assert set(variances.argmax(axis=1)) == {0, 1}


RETURNS = np.random.default_rng(0).uniform(-1, 1, (64, 3)) * [0.01, 0.02, 0.04]
MODEL = RiskModel(bars_of(RETURNS), 63)


def test_inverse_volatility_keeps_each_sides_total():
    sized = Sizing(inverse_vol=True).apply(np.array([0.25, 0.25, -0.5]), MODEL.at(63))
    inverse = 1 / RETURNS[1:, :2].std(axis=0)
    assert sized == approx([*(inverse / inverse.sum() / 2), -0.5])


def test_a_volatility_target_is_met_up_to_the_leverage_limit():
    start = np.array([0.5, 0.25, -0.25])
    sized = Sizing(target_vol=0.05).apply(start, MODEL.at(63))
    assert np.sqrt(252 * sized @ np.cov(RETURNS[1:].T) @ sized) == approx(0.05)
    assert Sizing(target_vol=1.0, max_leverage=1.5).apply(start, MODEL.at(63)) == approx(1.5 * start)


def test_the_signals_volatility_comes_before_the_recent_one():
    sized = Sizing(target_vol=0.1).apply(np.array([1.0, 0, nan]), MODEL.at(63, np.array([0.02, nan, nan])))
    assert sized == approx([0.1 / (0.02 * 252**0.5), 0, nan], nan_ok=True)


@pytest.mark.parametrize("rule", ["long-flat", "optimal"])
def test_forecasts_are_near_what_followed_on_real_prices(rule):
    result = nextbar.backtest("reversal", "sample", start="2016", rule=rule, sizing="equal", target_vol=0.1)
    risk = result.summary["risk"]
    assert risk["realized_volatility"] == approx(result.summary["volatility"], rel=0.02)
    assert 0.85 < risk["ratio"] < 1.2
