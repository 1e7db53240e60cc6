"""Each statistic against SciPy, statsmodels, arch or scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from arch.bootstrap import CircularBlockBootstrap
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats
from sklearn.metrics import confusion_matrix, recall_score
from statsmodels.stats.diagnostic import pesaran_timmermann
from statsmodels.tsa.stattools import diebold_mariano_test

import nextbar
from nextbar.analyzers.forecasts import accuracy, ranks
from nextbar.analyzers.returns import sharpe
from nextbar.analyzers.significance import Undefined, binomial_tail, mean_test, newey_west_lags, student_tail


def pair(bars=300, symbols=1, seed=0, edge=0.1):
    forecasts, noise = np.random.default_rng(seed).normal(0.001, 0.01, (2, bars, symbols))
    return forecasts * edge, noise + edge * forecasts


@pytest.mark.parametrize("horizon", [1, 5])
@pytest.mark.parametrize("rival", [None, 0.0])
def test_diebold_mariano(horizon, rival):
    forecasts, realized = pair()
    lags = None if horizon == 1 else newey_west_lags(300, horizon)
    constant = np.full(300, realized.mean() if rival is None else rival)
    expected = diebold_mariano_test(realized[:, 0], constant, forecasts[:, 0], lags=lags)
    assert accuracy.diebold_mariano(forecasts, realized, horizon, rival)[0] == pytest.approx(
        expected.statistic
    )


@pytest.mark.parametrize("mean", [-0.005, 0.002, 0.01])
def test_in_a_long_run_the_mean_test_is_the_t_test(mean):
    series = np.random.default_rng(0).standard_normal(50_000)
    series += mean - series.mean()
    expected = stats.ttest_1samp(series, 0, alternative="greater").pvalue
    assert mean_test(series).p_value == pytest.approx(expected, rel=0.15)
    assert mean_test(-series).p_value == pytest.approx(1 - mean_test(series).p_value)


@pytest.mark.parametrize(("bars", "horizon"), [(20, 1), (50, 1), (100, 5)])
@pytest.mark.parametrize("kind", ["guesses", "crashes", "reversal"])
def test_equally_good_forecasts_are_seldom_told_apart_in_short_runs(bars, horizon, kind):
    rng, shape = np.random.default_rng(0), (1500, 20 + bars + horizon - 1)
    steps = 1 - rng.exponential(size=shape) if kind == "crashes" else rng.standard_normal(shape)
    realized = sliding_window_view(steps[:, 20:], horizon, axis=1).sum(axis=2)
    forecasts = {
        "guesses": rng.standard_normal(realized.shape),
        "crashes": np.ones(realized.shape),
        "reversal": -sliding_window_view(steps, 20, axis=1)[:, :bars].mean(axis=2),
    }[kind]
    p_values = [
        accuracy.diebold_mariano(own, actual, horizon, rival=-own).p_value
        for own, actual in zip(forecasts[..., None], realized[..., None])
    ]
    assert 0.005 < np.mean(np.array(p_values) <= 0.05) <= 0.07


@pytest.mark.parametrize("freedom", [1, 2, 3, 6, 7, 500])
def test_the_tail_of_students_t(freedom):
    sizes = [0, 0.3, 1.7, 5]
    assert [student_tail(size, freedom) for size in sizes] == pytest.approx(stats.t.sf(sizes, freedom))


@pytest.mark.parametrize("seed", range(3))
def test_pesaran_timmermann_and_the_binomial_test(seed):
    forecasts, realized = pair(seed=seed, edge=0.4)
    expected = pesaran_timmermann(realized[:, 0], forecasts[:, 0], "larger")
    assert accuracy.pesaran_timmermann(forecasts, realized) == pytest.approx(expected[:2])
    hit = forecasts * realized > 0

    def exact(hits):
        return stats.binomtest(hits.sum(), hits.size, alternative="greater").pvalue

    assert accuracy.binomial_test(forecasts, realized, coin=True) == pytest.approx(exact(hit))
    # Against one direction, only the forecasts of the other count.
    against_both = max(exact(hit[forecasts < 0]), exact(hit[forecasts > 0]))
    assert accuracy.binomial_test(forecasts, realized) == pytest.approx(against_both)


@pytest.mark.parametrize("symbols", [1, 8])
@pytest.mark.parametrize("drift", [0.003, -0.003])
@pytest.mark.parametrize("scatter", [0, 0.8])
def test_knowing_only_the_drift_passes_no_test(symbols, drift, scatter):
    """A constant forecast, or one that goes against the drift at random and so hits less often."""
    noise, guesses = np.random.default_rng(0).standard_normal((2, 1000, symbols))
    dates = pd.bdate_range("2020-01-01", periods=1000)
    prices = pd.DataFrame(np.exp(np.cumsum(drift + noise / 100, axis=0)), dates).add_prefix("S")
    forecasts = pd.DataFrame(drift * (1 + scatter * guesses), dates, prices.columns)
    result = nextbar.backtest(data=prices, forecasts=forecasts, forecast_kind="return")
    quality, scored = result.summary["forecast_quality"], (forecasts.to_numpy(), result.record.realized)
    up = quality["always_up_rate"]
    assert 0.55 < result.summary["hit_rate"] <= max(up, 1 - up) + 1e-12
    assert accuracy.binomial_test(*scored, coin=True) < 0.001
    assert scatter or accuracy.diebold_mariano(*scored, rival=0.0).p_value < 0.001
    p_values = {name: value for name, value in quality.items() if name.endswith("p_value")}
    assert len(p_values) == 4 and all(value is None or value > 0.05 for value in p_values.values())


def test_narrow_wins_on_most_bars_do_not_make_up_for_fewer_hits():
    forecasts, realized = np.ones((2, 400, 10))
    forecasts[:, 0] = realized[:, 0] = -1  # one hit more than always "up"
    forecasts[::5, 1:] = -1  # nine fewer
    assert accuracy.hit_rate(forecasts, realized) < accuracy.always_up_rate(forecasts, realized)
    assert accuracy.binomial_test(forecasts, realized) >= 0.5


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
                    accuracy.binomial_test(forecasts, realized, assumed, coin=True) <= 0.05,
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
        (accuracy.diebold_mariano, (np.zeros((30, 2)), pair(30, 2)[1], 1, 0.0), "same on every bar"),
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
