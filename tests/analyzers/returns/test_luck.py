import itertools

import numpy as np
import pytest
from scipy import stats

from nextbar.analyzers.returns import luck
from nextbar.analyzers.significance import Undefined


@pytest.mark.parametrize("seed", range(4))
def test_the_p_value_agrees_with_scipys_sign_flips(seed):
    active = np.random.default_rng(seed).standard_t(4, 200) + 0.08
    expected = stats.permutation_test(
        (active,), np.sum, permutation_type="samples", alternative="greater", rng=seed
    ).pvalue
    assert luck.luck_p_value(active, seed) == pytest.approx(expected, abs=0.035)


def test_equal_bets_give_the_binomial_tail_with_ties_counted():
    active = np.r_[np.full(14, 0.01), np.full(10, -0.01)]
    assert luck.luck_p_value(active) == pytest.approx(stats.binom.sf(13, 24, 0.5), abs=0.03)


def test_the_p_value_is_never_zero_and_repeats_with_its_seed():
    active = np.random.default_rng(0).standard_normal(300)
    assert luck.luck_p_value(active + 5) == 1 / (luck.DRAWS + 1)
    assert luck.luck_p_value(active, 1) == luck.luck_p_value(active, 1) != luck.luck_p_value(active, 2)


def test_a_matrix_of_variants_gives_what_each_gives_alone():
    active = np.random.default_rng(1).normal(0, 0.01, (99, 3))
    alone = [luck.luck_p_value(column) for column in active.T]
    assert luck.luck_p_values(active).tolist() == alone
    assert np.isnan(luck.luck_p_values(np.c_[active, np.zeros(99)])[-1])


def test_a_long_run_flipped_in_stretches_agrees_with_the_normal_limit():
    active = np.random.default_rng(2).standard_normal(100_001)
    active += 1.5 / np.sqrt(len(active)) - active.mean()
    assert luck.luck_p_value(active) == pytest.approx(stats.norm.sf(1.5), abs=0.02)


@pytest.mark.parametrize(
    ("active", "reason"),
    [
        (np.ones(3), "needs 20 bars"),
        (np.zeros(50), "never differ"),
        (np.r_[np.zeros(50), 1, 1], "only 2"),
    ],
)
def test_too_few_bets_have_no_p_value(active, reason):
    with pytest.raises(Undefined, match=reason):
        luck.luck_p_value(active)


def test_the_band_matches_every_possible_path():
    rng = np.random.default_rng(3)
    passive, active = rng.normal(0.01, 0.02, (2, 12))
    paths = np.cumprod(1 + passive + np.array(list(itertools.product((-1, 1), repeat=12))) * active, axis=1)
    band = luck.no_skill_band(passive + active, active)
    assert band.bars.tolist() == list(range(13))
    for drawn, share in ((band.low, 0.05), (band.median, 0.5), (band.high, 0.95)):
        assert drawn[0] == 1
        assert np.mean(paths[:, -1] <= drawn[-1]) == pytest.approx(share, abs=0.025)


def test_the_band_stays_finite_through_ruin_and_absurd_gains():
    for returns in (np.r_[np.full(30, 0.01), -1.0], np.full(9000, 0.9)):
        band = luck.no_skill_band(returns, returns / 9)
        assert np.isfinite(band).all() and band.bars[-1] == len(returns)
