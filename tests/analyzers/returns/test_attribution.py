"""Where a run's return came from."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import nextbar
from nextbar import Bars, UserError
from nextbar.analyzers.returns.styles import style_returns
from nextbar.analyzers.significance import newey_west_lags
from nextbar.feeds.sources.simulated import simulate
from nextbar.strategies.market import Market

FREE = {"commission_bps": 0, "slippage_bps": 0, "borrow_bps": 0}
MARKET = simulate(24, 700, seed=2)


def with_premium(seed, bars=1000):
    """Closes whose loadings on a factor with a Sharpe ratio of 3 rise from -1 to 1, and that factor."""
    rng, dates = np.random.default_rng(seed), pd.bdate_range("2015-01-05", periods=bars)
    factors = pd.DataFrame(
        {"Mkt": rng.normal(0, 0.01, bars), "Value": rng.normal(0.0011, 0.006, bars)}, dates
    )
    returns = factors.to_numpy() @ [np.ones(10), np.linspace(-1, 1, 10)] + rng.normal(0, 0.01, (bars, 10))
    return pd.DataFrame(np.cumprod(1 + returns, axis=0), dates).add_prefix("S"), factors


def tilted(close, factors):
    scores = close * 0 + np.arange(10)
    return nextbar.backtest(data=close, forecasts=scores, rule="top-bottom", k=2, factors=factors, **FREE)


def test_loadings_and_t_statistics_agree_with_statsmodels():
    close, factors = with_premium(0)
    result = tilted(close, factors)
    found, returns = result.summary["attribution"], result.returns
    errors = {"maxlags": newey_west_lags(len(returns), 1)}
    fit = sm.OLS(returns, sm.add_constant(factors.loc[returns.index])).fit(cov_type="HAC", cov_kwds=errors)
    assert found["loadings"] == pytest.approx(fit.params.drop("const").to_dict())
    assert found["t_statistics"] == pytest.approx(fit.tvalues.drop("const").to_dict(), rel=0.01)
    assert found["r2"] == pytest.approx(fit.rsquared)
    assert found["alpha"] == pytest.approx(fit.params["const"] * result.summary["bars_per_year"])


def test_a_factors_premium_is_named_and_leaves_no_alpha():
    summaries = [tilted(*with_premium(seed)).summary for seed in range(12)]
    assert all(each["luck_p_value"] <= 0.05 for each in summaries)
    plain = [each for each in summaries if each["attribution"]["luck_p_value"] > 0.05]
    assert len(plain) >= 10
    assert all("only a known style, mostly Value" in " ".join(each["verdict"]) for each in plain)


def test_a_file_in_percent_with_a_title_and_a_footer_gives_the_same(tmp_path):
    close, factors = with_premium(1, 300)
    rows = (factors * 100).assign(RF=0.0).to_csv(date_format="%Y%m%d")
    (tmp_path / "factors.csv").write_text(
        f"Returns of invented portfolios.\nIn percent.\n\n{rows}\nAll invented\n"
    )
    expected, found = (
        tilted(close, each).summary["attribution"] for each in (factors, tmp_path / "factors.csv")
    )
    assert found["loadings"] == pytest.approx(expected["loadings"])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda table: (1 + table).cumprod(), "never a loss"),
        (lambda table: table.resample("ME").sum(), "too coarse"),
        (lambda table: table.shift(5000, "D"), "covers no bar"),
    ],
)
def test_unusable_factors_are_refused(spoil, cause):
    close, factors = with_premium(1, 300)
    with pytest.raises(UserError, match=cause):
        tilted(close, spoil(factors))


@pytest.mark.parametrize(
    ("signal", "days", "style"), [("momentum", 252, "momentum"), ("reversal", 21, "reversal")]
)
def test_a_style_loads_on_itself(signal, days, style):
    found = nextbar.backtest(signal, MARKET, set={"days": days}, rule="top-bottom", k=6).summary[
        "attribution"
    ]
    assert list(found["loadings"]) == ["market", "momentum", "reversal", "low_volatility", "liquidity"]
    assert max(found["t_statistics"], key=found["t_statistics"].get) == style and found["r2"] > 0.6


def test_a_small_universe_has_no_styles():
    found = nextbar.backtest("reversal", simulate(19, 300)).summary
    assert found["attribution"] is None and "20 symbols" in found["undefined"]["attribution"]


def test_styles_do_not_see_later_bars():
    fields = {name: MARKET[name].copy() for name in MARKET.fields}
    for values in fields.values():
        values[500:] *= np.random.default_rng(0).uniform(0.8, 1.2, (200, 24))
    before, after = (
        style_returns(bars, Market(bars, 300, 699, "next-open"), 252)
        for bars in (MARKET, Bars(MARKET.dates, MARKET.symbols, fields))
    )
    for name, returns in before.items():
        np.testing.assert_array_equal(returns[:199], after[name][:199])
        assert returns[199] != after[name][199]


def test_kenneth_frenchs_file_loads_as_it_is(real_data):
    data, file = real_data / "golovachev30", real_data / "french_5_factors_daily.csv"
    found = nextbar.backtest("momentum", data, rule="A", k=25, factors=file).summary["attribution"]
    assert list(found["loadings"]) == ["Mkt-RF", "SMB", "HML", "RMW", "CMA"]
    assert 0.8 < found["loadings"]["Mkt-RF"] < 1.2 and found["r2"] > 0.85
