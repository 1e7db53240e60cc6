import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import approx_fprime, least_squares
from scipy.special import expit
from sklearn.decomposition import PCA, FastICA

from nextbar.feeds.bars import Bars
from nextbar.feeds.schedule import plan
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.kernels.ica import random_start
from nextbar.signals.kernels.lm_training import differentiate, forward, train, weight_count
from nextbar.signals.kernels.noise import normal_noise
from nextbar.signals.levenberg_marquardt import LM
from nextbar.signals.linear import AR
from nextbar.signals.walk.walk_forward import forecast


def network(weights, inputs):
    units = weights[1:].reshape(-1, len(inputs) + 2)
    return weights[0] + units[:, 0] @ expit(units[:, 1:2] + units[:, 2:] @ inputs)


def errors(weights, table):
    return network(weights, table[:-1]) - table[-1]


def plain_training(table, weights, steps):
    damping = 0.01
    for _ in range(steps):
        error, jacobian = errors(weights, table), approx_fprime(weights, errors, 1e-8, table)
        system = jacobian.T @ jacobian + damping * np.eye(len(weights))
        trial = weights - np.linalg.solve(system, jacobian.T @ error)
        better = np.sum(errors(trial, table) ** 2) < np.sum(error**2)
        weights, damping = (trial, damping / 10) if better else (weights, damping * 10)
    return weights


@pytest.mark.parametrize(("inputs", "hidden"), [(2, 2), (1, 1), (10, 3)])
def test_the_jacobian_matches_a_numerical_one(inputs, hidden):
    rng = np.random.default_rng(0)
    table, weights = rng.standard_normal((inputs + 1, 51)), rng.standard_normal(weight_count(inputs, hidden))
    slopes = np.empty((len(weights) + 1, 51))
    assert forward(table, weights, slopes) == pytest.approx(np.sum(errors(weights, table) ** 2))
    differentiate(table, weights, slopes)
    np.testing.assert_allclose(slopes[:-1].T, approx_fprime(weights, errors, 1e-7, table), atol=1e-6)


def test_training_reaches_the_minimum_that_scipy_finds():
    rng = np.random.default_rng(0)
    truth, inputs = np.array([0.2, 2, 0.5, 3, -1, -1.5, -1, 1, 2.5]), rng.standard_normal((2, 400))
    table = np.vstack([inputs, network(truth, inputs) + rng.normal(0, 0.05, 400)])
    weights = truth + rng.normal(0, 0.5, 9)
    reference = least_squares(errors, weights, args=(table,), method="lm")
    loss, gain = train(table, weights, 50)
    assert loss == pytest.approx(np.mean(reference.fun**2), rel=1e-7) and gain < 1e-8
    np.testing.assert_allclose(weights, reference.x, atol=1e-3)


@pytest.mark.parametrize("preprocess", ["ica", "pca", "none"])
def test_the_forecast_matches_a_plain_pipeline(preprocess):
    past = simulate(1, 300, gaps=0.05)
    runs = sliding_window_view(past.returns[~np.isnan(past.returns)], 10)
    inputs = runs.T
    if preprocess != "none":
        model = FastICA(3, w_init=random_start(past, 3)[0]) if preprocess == "ica" else PCA(1)
        sources = model.fit_transform(runs)
        mixing = np.linalg.pinv(model.components_)
        longest = np.linalg.norm(mixing, axis=0).argmax()
        inputs = np.array([sources[:, longest] * np.sign(max(mixing[:, longest], key=abs)), runs[:, -1]])
    targets = runs[1:, -1]
    inputs = (inputs - inputs[:, :-1].mean(axis=1, keepdims=True)) / inputs[:, :-1].std(axis=1, keepdims=True)
    table = np.vstack([inputs[:, :-1], (targets - targets.mean()) / targets.std()])
    weights = plain_training(table, 0.5 * normal_noise(past.seeds(), weight_count(len(inputs), 2))[0], 8)

    signal = LM(preprocess=preprocess, components=3, steps=8)
    notes = signal.fit(past)
    assert notes["training_r2"] == pytest.approx(1 - np.mean(errors(weights, table) ** 2), rel=1e-3)
    expected = targets.mean() + targets.std() * network(weights, inputs[:, -1:])
    assert signal.predict(past) == pytest.approx(expected, rel=1e-3)


@pytest.fixture(scope="module")
def nonlinear():
    """A big move either way is followed by a rise. No straight line can see that."""
    returns = np.random.default_rng(0).normal(0, 0.01, (700, 4))
    for bar in range(1, 700):
        returns[bar] += 0.9 * np.minimum(np.abs(returns[bar - 1]), 0.025) - 0.012
    dates = np.datetime64("2020-01-01") + np.arange(700)
    return Bars(dates, list("ABCD"), {"close": np.exp(returns.cumsum(axis=0))})


def correlation(signal, bars):
    forecasts = forecast(signal, bars, plan(bars, 400, 50)).value
    return np.corrcoef(forecasts[:-1].ravel(), bars.returns[401:].ravel())[0, 1]


@pytest.mark.parametrize("preprocess", ["ica", "pca", "none"])
def test_it_finds_a_nonlinear_pattern_that_an_autoregression_misses(preprocess, nonlinear):
    # With 1,200 forecasts, chance gives a correlation of about 0.03.
    assert correlation(LM(preprocess=preprocess), nonlinear) > 0.2 > abs(correlation(AR(), nonlinear))


def test_more_hidden_units_fit_better_and_a_training_cut_short_is_unconverged(nonlinear):
    one, four, short = (
        LM(preprocess="pca", **given).fit(nonlinear) for given in ({"hidden": 1}, {"hidden": 4}, {"steps": 2})
    )
    assert (four["training_r2"] > one["training_r2"]).all()
    assert short["unconverged"].all() and not four["unconverged"].all()


def test_a_symbol_with_no_more_examples_than_weights_fails():
    close = simulate(2, 100).close.copy()
    close[:-20, 0] = close[:-21, 1] = np.nan  # 9 and 10 examples
    past = Bars(np.datetime64("2020-01-01") + np.arange(100), ["A", "B"], {"close": close})
    assert LM().fit(past)["failed"].tolist() == [True, False]
