import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from nextbar.screens.evidence import corrected, mean_test, p_values, random_directions, waves


def overlapping(rng, count, bars, horizon):
    totals = rng.standard_normal((count, bars + horizon)).cumsum(axis=1)
    return totals[:, horizon:] - totals[:, :-horizon]


def test_the_statistics_are_those_of_a_regression_on_cosine_waves():
    rng = np.random.default_rng(0)
    market = rng.normal(0.3, 1, 500)
    series = 0.1 + 0.5 * market + rng.standard_normal(500)
    found = mean_test(np.insert(series, 70, np.nan), 1, np.insert(market, 70, 9))
    basis = np.cos(np.pi * np.outer(np.arange(found.freedom + 1), np.arange(500) + 0.5) / 500)
    basis[1:] *= np.sqrt(2)
    plain = sm.OLS(basis @ series, basis @ np.ones(500)).fit()
    hedged = sm.OLS(basis @ series, basis @ sm.add_constant(market)).fit()
    assert_allclose(found[:4], [series.mean(), plain.bse[0], plain.tvalues[0], hedged.tvalues[0]])
    assert p_values(found.t, found.freedom) == pytest.approx(plain.pvalues[0])


@pytest.mark.parametrize("horizon", [1, 21])
def test_overlaps_leave_p_values_uniform(horizon):
    tests = [
        mean_test(series, horizon) for series in overlapping(np.random.default_rng(1), 5000, 500, horizon)
    ]
    p = p_values(np.array([test.t for test in tests]), tests[0].freedom)
    assert 0.04 < np.mean(p < 0.05) < 0.063
    assert np.mean(p < 0.002) < 0.0045


def test_too_few_horizons_give_a_mean_and_no_test():
    found = mean_test(np.arange(90.0), 5)
    assert found.mean == 44.5
    assert np.isnan(found.t)
    assert mean_test(np.where(np.arange(900) % 30, np.nan, np.arange(900.0)), 21).freedom == 4


def test_copies_count_once_and_unrelated_formulas_each():
    shapes, directions = (
        waves(np.random.default_rng(2).standard_normal((20, 900)), 200),
        random_directions(200, 0),
    )
    p = np.r_[0.004, np.nan, np.linspace(0.3, 0.9, 18)]
    unrelated = corrected(p, shapes, directions)
    assert unrelated[0] == pytest.approx(1 - (1 - 0.004) ** 19, abs=0.008)
    assert np.isnan(unrelated[1])
    assert (np.diff(unrelated[2:]) >= 0).all()
    assert corrected(p, np.tile(shapes[0], (20, 1)), directions)[0] == pytest.approx(0.004, abs=0.002)
