import math
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from nextbar.analyzers.returns.sharpe import probabilistic_sharpe
from nextbar.analyzers.selection import chunks
from nextbar.analyzers.selection.deflation import expected_best, luck_hurdle, sharpe_ratios
from nextbar.analyzers.selection.overfitting import backtest_overfitting
from nextbar.analyzers.selection.spa import confidence_set, spa_p_value
from nextbar.analyzers.significance import Undefined


def noise(variants, bars, seed=0):
    return np.random.default_rng(seed).normal(0, 0.01, (variants, bars))


def test_the_worked_example_of_bailey_and_lopez_de_prado():
    # A yearly Sharpe ratio of 2.5 over 1,250 days, the best of 100 trials with a yearly variance of 1/2.
    # Its skewness of -3 and kurtosis of 10 are those of returns that take one of two values.
    returns = np.where(np.arange(1250) < 105, -1.0, 0.0)
    assert stats.skew(returns) == pytest.approx(-3, abs=0.001)
    assert stats.kurtosis(returns, fisher=False) == pytest.approx(10, abs=0.01)
    returns = (returns - returns.mean()) / returns.std(ddof=1) + 2.5 / math.sqrt(250)
    hurdle = expected_best(100, 0.5 / 250)
    assert hurdle == pytest.approx(0.1132, abs=5e-5)
    assert probabilistic_sharpe(returns, hurdle) == pytest.approx(0.9004, abs=2e-4)
    assert probabilistic_sharpe(returns, expected_best(46, 0.5 / 250)) == pytest.approx(0.9505, abs=2e-4)
    normal = stats.zscore(stats.norm.ppf(np.arange(0.5, 1250) / 1250), ddof=1) + 2.5 / math.sqrt(250)
    assert probabilistic_sharpe(normal, expected_best(88, 0.5 / 250)) == pytest.approx(0.9505, abs=2e-4)


def test_the_hurdle_is_the_mean_best_of_trials_without_skill():
    bests = [sharpe_ratios(noise(100, 250, seed)).max() for seed in range(60)]
    assert luck_hurdle(sharpe_ratios(noise(100, 250)), 250) == pytest.approx(np.mean(bests), rel=0.08)
    assert luck_hurdle(np.array([0.3]), 250) == 0


def test_a_true_edge_and_its_opposite_do_not_raise_the_hurdle():
    assert luck_hurdle(np.linspace(-0.3, 0.3, 50), 1001) == pytest.approx(expected_best(50, 1 / 1000))


def test_pbo_equals_the_definition_worked_split_by_split():
    returns = noise(9, 203) + np.linspace(0, 0.002, 9)[:, None]
    groups = np.split(np.arange(203), np.arange(1, 8) * 203 // 8)
    logits = []
    for chosen in combinations(range(8), 4):
        inside = np.concatenate([groups[group] for group in chosen])
        best = sharpe_ratios(returns[:, inside]).argmax()
        rank = stats.rankdata(sharpe_ratios(np.delete(returns, inside, axis=1)))[best] / 10
        logits.append(math.log(rank / (1 - rank)))
    found = backtest_overfitting(returns, np.arange(9), groups=8)
    assert np.sort(np.log(found.ranks / (1 - found.ranks))) == pytest.approx(sorted(logits))
    assert found.probability == pytest.approx(np.mean((1 - np.sign(logits)) / 2))


def test_pbo_is_one_half_for_noise_and_zero_for_an_edge():
    found = [backtest_overfitting(noise(20, 200, seed), np.arange(20), 8).probability for seed in range(150)]
    assert np.mean(found) == pytest.approx(0.5, abs=0.05)
    returns = noise(20, 500)
    returns[7] += 0.005
    assert backtest_overfitting(returns, np.arange(20)).probability == 0


@pytest.mark.parametrize("edge", [0, 0.0006, 0.001, 0.003])
def test_spa_agrees_with_arch(edge):
    from arch.bootstrap import SPA

    benchmark, returns = noise(1, 700, 1)[0], noise(12, 700, 2) * np.linspace(0.5, 2, 12)[:, None]
    returns += benchmark + np.r_[edge, np.zeros(5), np.full(6, -0.004)][:, None]
    test = SPA(-benchmark, -returns.T, block_size=9, reps=1500, seed=0)
    test.compute()
    ours = spa_p_value(returns - benchmark, np.arange(12))
    assert ours == pytest.approx(test.pvalues["consistent"], abs=0.05)


def test_statistics_do_not_depend_on_the_size_of_chunks(monkeypatch):
    returns, rows = noise(30, 100), np.arange(1, 30, 2)

    def found():
        return spa_p_value(returns, rows), backtest_overfitting(returns, rows).probability

    whole = found()
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 200)
    assert found() == whole


def test_the_confidence_set_keeps_the_best_sharpe_ratios_whatever_their_scale():
    returns = noise(6, 1500)
    returns[:2] += 0.004 - returns[:2].mean(axis=1, keepdims=True)
    returns[1] /= 10
    assert confidence_set(returns).tolist() == [True, True, False, False, False, False]


def test_degenerate_input_has_a_reason():
    with pytest.raises(Undefined, match="two variants"):
        backtest_overfitting(noise(1, 100), np.arange(1))
    with pytest.raises(Undefined, match="40 bars"):
        backtest_overfitting(noise(3, 30), np.arange(3))
    with pytest.raises(Undefined, match="differs from its benchmark"):
        spa_p_value(np.zeros((1, 100)), np.arange(1))
