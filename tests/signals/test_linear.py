import numpy as np
import pytest
from statsmodels.tsa.ar_model import AutoReg

from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.linear import AR, autoregress


@pytest.mark.parametrize("lags", [1, 2, 7])
def test_forecasts_match_statsmodels_on_each_symbols_own_returns(lags):
    past = simulate(5, 300, seed=lags, late=0.4, gaps=0.1, autocorrelation=0.2)
    signal = AR(lags=lags)
    assert not signal.fit(past)["failed"].any()
    expected = [AutoReg(r[~np.isnan(r)], lags).fit().forecast(1)[0] for r in past.returns.T]
    np.testing.assert_allclose(signal.predict(past), expected, rtol=1e-9)


def test_between_refits_the_old_coefficients_meet_the_new_return():
    bars = simulate(1, 200)
    signal = AR()
    signal.fit(bars[1:150])
    line = np.polyfit(bars.returns[1:149, 0], bars.returns[2:150, 0], 1)
    assert signal.predict(bars) == pytest.approx(np.polyval(line, bars.returns[-1]))


@pytest.mark.parametrize("size", [0.0123, -0.31, 0.007, 0.7])
def test_a_regression_without_a_unique_answer_fails(size):
    returns = np.zeros((6, 100))
    returns[0] = size
    returns[1, -1] = size  # a halted stock trades again
    returns[2, 0] = size
    returns[3, ::2] = size  # the two lags add up to a constant
    returns[4] = np.nan
    returns[5] = np.r_[np.full(96, np.nan), size, 0.02, -0.01, 0.03]
    assert np.isnan(autoregress(returns, 2)[0]).all()
