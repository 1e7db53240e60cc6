from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from arch.univariate import GARCH as ArchVariance
from scipy import stats
from scipy.optimize import minimize

from nextbar import Bars, UserError
from nextbar.feeds.schedule import plan
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.garch import GARCH
from nextbar.signals.kernels.garch_likelihood import SIZE, log_likelihood
from nextbar.signals.walk.walk_forward import forecast

pytestmark = pytest.mark.filterwarnings("error")

NAMES = ["constant", "ar", "ma", "omega", "alpha", "gamma", "beta"]
TRUTH = dict(zip(NAMES, [0.03, 0.5, -0.25, 0.05, 0.04, 0.12, 0.85]))


def series(count, seed, dof=None, **changes):
    """Returns in percent."""
    constant, ar, ma, omega, alpha, gamma, beta = (TRUTH | changes).values()
    rng = np.random.default_rng(seed)
    draws = rng.standard_t(dof, count) * np.sqrt(1 - 2 / dof) if dof else rng.standard_normal(count)
    returns, value, shock, variance = [], 0.0, 0.0, 1.0
    for draw in draws:
        variance = omega + (alpha + gamma * (shock < 0)) * shock**2 + beta * variance
        mean, shock = constant + ar * value + ma * shock, draw * variance**0.5
        value = mean + shock
        returns.append(value)
    return np.array(returns)


def bars_of(*percents):
    close = np.exp(np.cumsum(np.vstack([np.zeros(len(percents)), np.column_stack(percents) / 100]), axis=0))
    return Bars(pd.date_range("2000-01-03", periods=len(close)), "ABCDE"[: len(percents)], {"close": close})


def run(signal, bars, train, refit="never", jobs=1):
    return forecast(signal, bars, plan(bars, train, refit), jobs)


def in_percent(fits):
    return fits.loc[0, NAMES].to_numpy(float) * [100, 1, 1, 1e4, 1, 1, 1]


def plain_log_likelihood(values, returns, backcast):
    """ARMA residuals by a plain loop, and their variances by arch."""
    shocks = [0.0]
    for before, value in pairwise(returns):
        shocks.append(value - values[0] - values[1] * before - values[2] * shocks[-1])
    shocks, process = np.array(shocks[1:]), ArchVariance(1, 1, 1)
    variance = process.compute_variance(
        np.array(values[3:]), shocks, np.empty(len(shocks)), backcast, process.variance_bounds(shocks)
    )
    return stats.norm.logpdf(shocks, scale=np.sqrt(variance)).sum()


def test_the_likelihood_with_an_ma_term_matches_a_plain_one():
    returns = series(400, 0)
    parameters = np.array([0.03, 0.5, -0.25, 0.05, 0.04, 0.16, 0.85, 0.0])
    ours = log_likelihood(parameters, returns, 1.3, np.empty((SIZE, 399)))
    assert ours == pytest.approx(plain_log_likelihood(list(TRUTH.values()), returns, 1.3), rel=1e-12)


@pytest.mark.parametrize("tail", [0.0, 0.15])
def test_scores_match_numerical_derivatives(tail):
    returns, scores = series(300, 1), np.empty((SIZE, 299))
    parameters = np.array([0.01, 0.3, -0.4, 0.08, 0.03, 0.2, 0.8, tail])
    numerical = [
        log_likelihood(parameters + nudge, returns, 1.3, scores)
        - log_likelihood(parameters - nudge, returns, 1.3, scores)
        for nudge in 1e-6 * np.eye(SIZE)[: SIZE if tail else -1]
    ]
    log_likelihood(parameters, returns, 1.3, scores)
    np.testing.assert_allclose(scores.sum(axis=1)[: len(numerical)], np.divide(numerical, 2e-6), rtol=1e-5)


@pytest.mark.parametrize("errors", ["normal", "t"])
@pytest.mark.parametrize(("ar", "asymmetric"), [(1, True), (1, False), (0, True)])
def test_likelihood_estimates_and_forecasts_match_arch(errors, ar, asymmetric):
    returns = series(1400, 2, dof=7, ar=0.1, ma=0.0)
    # The test period outlasts the window, so the recursion has to carry its state.
    ours = run(GARCH(ar=ar, ma=0, asymmetric=asymmetric, errors=errors), bars_of(returns), 600)
    options = {
        "mean": "AR",
        "lags": ar,
        "hold_back": 1,
        "o": int(asymmetric),
        "dist": errors,
        "rescale": False,
    }
    theirs = arch_model(returns[:600], **options).fit(disp="off", tol=1e-12)
    kept = [True, bool(ar), False, True, True, asymmetric, True]
    estimates = np.append(in_percent(ours.fits)[kept], ours.fits.get("dof", []))

    assert ours.fits.log_likelihood[0] - 599 * np.log(100) == pytest.approx(theirs.loglikelihood, abs=1e-5)
    np.testing.assert_allclose(estimates, theirs.params, rtol=2e-3, atol=2e-4)
    ahead = arch_model(returns, **options).fix(estimates).forecast(start=599)
    mean, volatility = ahead.mean.to_numpy(), np.sqrt(ahead.variance.to_numpy())
    np.testing.assert_allclose(100 * ours.value, mean, atol=1e-10)
    np.testing.assert_allclose(100 * ours.volatility, volatility, rtol=1e-8)
    shape = estimates[-1:] if errors == "t" else None
    falls = theirs.model.distribution.cdf((-mean / volatility).ravel(), shape)
    np.testing.assert_allclose(ours.prob_up[:, 0], 1 - falls, atol=1e-8)


@pytest.mark.parametrize("dof", [None, 6])
def test_known_parameters_are_recovered(dof):
    fits = run(GARCH(errors="t" if dof else "normal"), bars_of(series(30_000, 3, dof)), 30_000).fits
    np.testing.assert_array_less(
        abs(in_percent(fits) - list(TRUTH.values())), [0.015, 0.06, 0.06] + [0.02] * 4
    )
    assert not dof or fits.dof[0] == pytest.approx(dof, abs=0.6)


def test_scipy_cannot_improve_on_the_joint_estimate():
    returns = series(500, 4, alpha=0.08, gamma=0.1, beta=0.8)
    fits = run(GARCH(), bars_of(returns), 500).fits
    residuals = returns[1:] - np.polyval(np.polyfit(returns[:-1], returns[1:], 1), returns[:-1])
    backcast = ArchVariance().backcast(residuals)
    top = plain_log_likelihood(in_percent(fits), returns, backcast)
    found = minimize(
        lambda values: -plain_log_likelihood(values, returns, backcast),
        list(TRUTH.values()),
        method="SLSQP",
        bounds=[(-0.9, 0.9)] * 3 + [(1e-4, 0.95)] * 4,
    )
    assert top == pytest.approx(fits.log_likelihood[0] - 499 * np.log(100), abs=1e-8)
    assert top == pytest.approx(-found.fun, abs=1e-3)


def test_more_starts_find_higher_tops_and_never_lower_ones():
    samples = [series(400, seed, ar=0.0, ma=0.0) for seed in range(15)]
    gains = [
        GARCH().estimate(r).log_likelihood - GARCH(starts=()).estimate(r).log_likelihood for r in samples
    ]
    assert min(gains) >= 0
    assert max(gains) > 0.5


@pytest.mark.parametrize("errors", ["normal", "t"])
def test_awkward_series_give_finite_forecasts_within_the_constraints(errors):
    rng = np.random.default_rng(5)
    for trial in range(24):
        returns = rng.standard_t(2.5, 250) * 10 ** rng.uniform(-4, 0)
        returns[rng.random(250) < trial % 3 * 0.45] = 0.0
        returns[rng.integers(250)] *= 30
        returns[: trial % 4 * 50] = 0.0
        result = run(GARCH(errors=errors), bars_of(returns), 240)
        fit = result.fits.iloc[0]
        assert np.isfinite([result.value, result.volatility, result.prob_up]).all()
        assert min(fit.omega, fit.alpha, fit.alpha + fit.gamma, fit.beta) >= 0
        assert fit.alpha + fit.gamma / 2 + fit.beta <= 1 + 1e-12


@pytest.mark.parametrize(("planted", "low", "high"), [(0.0, -0.05, 0.05), (0.2, 0.12, 0.28)])
def test_a_planted_edge_is_found_and_noise_shows_none(planted, low, high):
    bars = simulate(8, 1500, seed=6, autocorrelation=planted)
    values = run(GARCH(), bars, 750, 250).value[:-1]
    assert low < np.corrcoef(values.ravel(), bars.returns[751:].ravel())[0, 1] < high


def test_a_forecast_ignores_other_symbols_and_later_bars():
    bars = simulate(4, 500, seed=7, late=0.5, gaps=0.05)
    together = run(GARCH(), bars, 120, 40)
    for column in range(4):
        alone = Bars(bars.dates[:470], bars.symbols[column:][:1], {"close": bars.close[:470, [column]]})
        volatility = run(GARCH(), alone, 120, 40).volatility[:, 0]
        assert np.isfinite(volatility).any()
        np.testing.assert_array_equal(volatility, together.volatility[:350, column])


def test_gaps_are_skipped():
    whole = bars_of(series(300, 8))
    close = np.insert(whole.close, [100, 100, 260], np.nan, axis=0)
    gappy = Bars(pd.date_range("2000-01-03", periods=len(close)), "A", {"close": close})
    values = run(GARCH(), gappy, 202).value
    np.testing.assert_array_equal(values[~np.isnan(values)], run(GARCH(), whole, 200).value[:, 0])


def test_asking_twice_changes_nothing_and_an_earlier_bar_is_refused():
    bars, model = bars_of(series(220, 9)), GARCH()
    model.fit(bars[:200])
    assert model.predict(bars[10:210]).value == model.predict(bars[10:210]).value
    with pytest.raises(UserError, match="passed this bar"):
        model.predict(bars[:200])


def test_failed_and_unconverged_fits_are_counted():
    bars = bars_of(series(220, 10), np.zeros(220), series(220, 11), np.full(220, 0.01))
    result = run(GARCH(steps=1), bars, 200)
    assert result.fits.loc[0, ["fitted", "failed", "unconverged"]].tolist() == [2, 2, 2]
    assert np.isnan(result.value).all(axis=0).tolist() == [False, True, False, True]
    assert run(GARCH(), bars, 200).fits.unconverged[0] == 0


@pytest.mark.parametrize("values", [{"ma": 2}, {"errors": "cauchy"}, {"steps": 0}, {"starts": "[0.5,1]"}])
def test_impossible_parameters_are_refused(values):
    with pytest.raises(UserError, match=next(iter(values))):
        GARCH(**values)


def test_a_tiny_window_is_refused():
    with pytest.raises(UserError, match="Raise --train"):
        run(GARCH(), bars_of(series(50, 0)), 20)


def index_run(folder, name, signal):
    close = pd.read_csv(folder / "indices" / f"{name}.csv", index_col=0, parse_dates=True)[["Close"]].dropna()
    close = close.loc["2009-01-02":"2017-04-28"]
    bars = Bars(close.index, [name], {"close": close.to_numpy()})
    train = int(0.67 * (len(bars) - 1))
    result = run(signal, bars, train)
    return result.fits, np.sum((bars.returns[train + 1 :] - result.value[:-1]) ** 2)


@pytest.mark.parametrize(("name", "expected"), [("GSPC", 0.0495), ("BVSP", 0.1752), ("OMX", 0.0978)])
def test_squared_residuals_on_real_indices_match_an_independent_fit(real_data, name, expected):
    assert index_run(real_data, name, GARCH(starts=[0.6]))[1] == pytest.approx(expected, abs=3e-4)


def test_omx_has_two_tops_and_the_default_takes_the_higher(real_data):
    local, best = (index_run(real_data, "OMX", model)[0] for model in (GARCH(starts=[0.6]), GARCH()))
    np.testing.assert_allclose(
        in_percent(local), [0.010, 0.691, -0.738, 0.019, 0.001, 0.114, 0.93], atol=0.015
    )
    assert best.log_likelihood[0] > local.log_likelihood[0] + 0.2
