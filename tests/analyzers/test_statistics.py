"""Each statistic against SciPy, statsmodels, arch or scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from arch.bootstrap import CircularBlockBootstrap
from scipy import stats
from sklearn.metrics import confusion_matrix, recall_score
from statsmodels.stats.diagnostic import pesaran_timmermann
from statsmodels.tsa.stattools import diebold_mariano_test

from nextbar.analyzers.forecasts import accuracy, ranks
from nextbar.analyzers.returns import sharpe
from nextbar.analyzers.significance import Undefined, binomial_tail, newey_west_lags


def pair(bars=300, symbols=1, seed=0, edge=0.1):
    forecasts, noise = np.random.default_rng(seed).normal(0.001, 0.01, (2, bars, symbols))
    return forecasts * edge, noise + edge * forecasts


@pytest.mark.parametrize("horizon", [1, 5])
def test_diebold_mariano(horizon):
    forecasts, realized = pair()
    lags = None if horizon == 1 else newey_west_lags(300, horizon)
    expected = diebold_mariano_test(realized[:, 0], np.zeros(300), forecasts[:, 0], lags=lags)
    statistic, p_value = accuracy.diebold_mariano(forecasts, realized, horizon)
    assert statistic == pytest.approx(expected.statistic)
    assert p_value == pytest.approx(stats.norm.sf(statistic))


@pytest.mark.parametrize("seed", range(3))
def test_pesaran_timmermann_and_the_binomial_test(seed):
    forecasts, realized = pair(seed=seed)
    expected = pesaran_timmermann(realized[:, 0], forecasts[:, 0], "larger")
    assert accuracy.pesaran_timmermann(forecasts, realized) == pytest.approx(expected[:2])
    hits = int((forecasts * realized > 0).sum())
    exact = stats.binomtest(hits, 300, alternative="greater").pvalue
    assert accuracy.binomial_test(forecasts, realized) == pytest.approx(exact)


@pytest.mark.parametrize(("wins", "trials"), [(0, 1), (1, 1), (9, 10), (500_900, 1_000_000)])
def test_the_binomial_tail(wins, trials):
    assert binomial_tail(wins, trials) == pytest.approx(stats.binom.sf(wins - 1, trials, 0.5), rel=1e-6)


def test_copies_of_a_symbol_add_no_evidence():
    forecasts, realized = pair(3000)
    few, many = ([np.tile(values, copies) for values in (forecasts, realized)] for copies in (2, 50))
    for test in (accuracy.diebold_mariano, accuracy.binomial_test):
        assert test(*many) == pytest.approx(test(forecasts, realized))
    assert accuracy.pesaran_timmermann(*many) == pytest.approx(accuracy.pesaran_timmermann(*few))
    classic = accuracy.pesaran_timmermann(forecasts, realized).statistic
    assert accuracy.pesaran_timmermann(*many).statistic == pytest.approx(classic, rel=0.1)


def test_overlapping_returns_raise_false_alarms_only_if_the_horizon_is_ignored():
    rng, horizon = np.random.default_rng(0), 21
    alarms = []
    for _ in range(300):
        steps = pd.DataFrame(rng.standard_normal((1500 + horizon, 2)))
        forecasts, realized = np.hsplit(steps.rolling(horizon).sum().to_numpy()[horizon:], 2)
        alarms.append(
            [
                (
                    accuracy.binomial_test(forecasts, realized, assumed) <= 0.05,
                    accuracy.pesaran_timmermann(forecasts, realized, assumed).p_value <= 0.05,
                )
                for assumed in (horizon, 1)
            ]
        )
    allowed_for, ignored = np.mean(alarms, axis=0)
    assert (allowed_for < 0.09).all() and (ignored > 0.2).all()


def test_errors_and_always_up_on_a_worked_example():
    forecasts = np.array([[1.0, np.nan], [-1.0, 0.0], [2.0, 1.0]])
    realized = np.array([[2.0, 9.0], [-3.0, 1.0], [0.0, np.nan]])
    assert accuracy.squared_errors(forecasts, realized) == pytest.approx((10, 14, 4 / 14))
    assert accuracy.always_up_rate(forecasts, realized) == 0.5


def test_the_confusion_matrix():
    rng, edges = np.random.default_rng(0), (-0.005, 0.0, 0.005)
    probabilities, realized = rng.dirichlet(np.ones(4), (200, 3)), rng.normal(0, 0.01, (200, 3))
    probabilities[:20, 0] = np.nan
    known = ~np.isnan(probabilities[:, :, 0])
    actual = pd.cut(realized[known], [-1, *edges, 1], labels=False)
    named = probabilities[known].argmax(axis=1)
    confusion = accuracy.confusion(probabilities, edges, realized)
    assert (confusion.counts == confusion_matrix(actual, named)).all()
    assert confusion.class_accuracy() == pytest.approx(recall_score(actual, named, average=None))
    assert confusion.accuracy() == np.mean(actual == named)
    assert confusion.commonest_share() == np.bincount(actual).max() / len(actual)


def test_qlike_is_the_normal_likelihood_without_its_constant():
    variance, realized = np.array([1e-4, 4e-4, 0.0]), np.array([0.0, -0.03, 0.01])
    expected = -2 * stats.norm.logpdf(realized[:2], scale=np.sqrt(variance[:2])) - np.log(2 * np.pi)
    assert accuracy.qlike(variance, realized) == pytest.approx([*expected, np.nan], nan_ok=True)


def test_rank_ic_across_symbols_with_ties_and_gaps(monkeypatch):
    monkeypatch.setattr(ranks, "CELLS_AT_ONCE", 100)
    forecasts, realized = (values.round(3) for values in pair(40, 12))
    forecasts[::3, 2] = realized[::4, 5] = forecasts[7] = np.nan
    forecasts[9] = 1
    found = ranks.ranking(forecasts, realized)
    assert found.across_symbols and found.rows.tolist() == [r for r in range(40) if r not in (7, 9)]
    expected = [stats.spearmanr(forecasts[r], realized[r], nan_policy="omit")[0] for r in found.rows]
    assert found.ic == pytest.approx(expected)


@pytest.mark.parametrize(("bars", "symbols", "axis"), [(200, 1, 0), (30, 10, 1)])
def test_returns_by_quantile(bars, symbols, axis):
    forecasts, realized = pair(bars, symbols)
    fifths = np.apply_along_axis(lambda values: pd.qcut(values, 5, labels=False), axis, forecasts)
    expected = [realized[fifths == fifth].mean() for fifth in range(5)]
    assert ranks.ranking(forecasts, realized).quantile_returns == pytest.approx(expected)


def test_rank_ic_of_one_symbol_is_over_time():
    forecasts, realized = pair()
    found = ranks.ranking(forecasts, realized)
    assert not found.across_symbols
    assert found.ic.mean() == pytest.approx(stats.spearmanr(forecasts, realized)[0])


def test_the_sharpe_interval_agrees_with_arch_on_autocorrelated_returns():
    noise = np.random.default_rng(0).standard_t(5, 1002) / 100
    returns = noise[2:] + noise[1:-1] + noise[:-2] + 0.002
    bootstrap = CircularBlockBootstrap(sharpe.block_length(1000), returns, seed=0)
    expected = bootstrap.conf_int(lambda r: r.mean() / r.std(ddof=1) * 252**0.5, 3000, "percentile")
    assert sharpe.sharpe_interval(returns, 252) == pytest.approx(expected.ravel(), abs=0.2)


def test_the_probabilistic_sharpe_ratio():
    returns = 0.0112 - np.random.default_rng(0).exponential(0.01, 500)
    ratio, skew, kurtosis = returns.mean() / returns.std(ddof=1), stats.skew(returns), stats.kurtosis(returns)
    error = np.sqrt((1 - skew * ratio + (kurtosis + 2) / 4 * ratio**2) / 499)
    for hurdle in (0, 0.05):
        expected = stats.norm.cdf((ratio - hurdle) / error)
        assert sharpe.probabilistic_sharpe(returns, hurdle) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("statistic", "arguments", "reason"),
    [
        (sharpe.sharpe_interval, (np.full(50, 0.01), 252), "do not vary"),
        (sharpe.sharpe_interval, (np.r_[np.zeros(99), 0.01], 252), "too few bars"),
        (sharpe.probabilistic_sharpe, (np.array([0.1, 0.2, -0.1]),), "needs 20 bars and has 3"),
        (accuracy.squared_errors, (np.ones((30, 2)), np.zeros((30, 2))), "never moved"),
        (accuracy.diebold_mariano, (np.zeros((30, 2)), pair(30, 2)[1]), "same on every bar"),
        (accuracy.diebold_mariano, (*pair(90), 5), "needs 100 bars"),
        (accuracy.pesaran_timmermann, (np.ones((30, 1)), pair(30)[1]), "same sign"),
        (accuracy.binomial_test, (np.zeros((30, 1)), pair(30)[1]), "is zero"),
        (ranks.ranking, (np.ones((30, 9)), pair(30, 9)[1]), "tied"),
        (ranks.ranking, (np.full((30, 9), np.nan), pair(30, 9)[1]), "no forecast"),
    ],
)
def test_an_undefined_statistic_says_why(statistic, arguments, reason):
    with pytest.raises(Undefined, match=reason):
        statistic(*arguments)
