import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.decomposition import FastICA

from nextbar.signals.kernels.ica import independent_components
from nextbar.signals.kernels.tanh import tanh

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize(("lags", "components"), [(10, 5), (4, 4), (6, 1)])
def test_components_match_scikit_learn_from_the_same_start(lags, components):
    rng = np.random.default_rng(lags)
    returns = 0.01 * rng.standard_t(2, (6, 300))
    returns[1, :77] = np.nan
    starts = rng.standard_normal((6, components, components))
    found = independent_components(returns, lags, starts)
    assert not found.failed.any() and found.unconverged.sum() <= 1
    for row in np.flatnonzero(~found.unconverged):
        runs = sliding_window_view(returns[row, ~np.isnan(returns[row])], lags)
        reference = FastICA(components, w_init=starts[row]).fit(runs)
        order = np.argsort(-np.linalg.norm(reference.mixing_, axis=0))
        assert found.iterations[row] == reference.n_iter_
        np.testing.assert_allclose(found.demixing[row], reference.components_[order], atol=1e-5)
        np.testing.assert_allclose(found.mixing[row], reference.mixing_.T[order], atol=1e-8)


def test_gaussian_returns_reach_the_iteration_limit_and_still_give_white_sources():
    rng = np.random.default_rng(0)
    returns = rng.standard_normal((8, 250))
    found = independent_components(returns, 10, rng.standard_normal((8, 10, 10)))
    assert found.unconverged.any() and (found.iterations[found.unconverged] == 200).all()
    for series, demixing in zip(returns, found.demixing):
        sources = demixing @ sliding_window_view(series, 10).T
        np.testing.assert_allclose(np.cov(sources, bias=True), np.eye(10), atol=1e-9)


def test_constant_returns_and_a_singular_start_fail_alone():
    rng = np.random.default_rng(0)
    returns, starts = rng.laplace(size=(3, 200)), rng.standard_normal((3, 2, 2))
    returns[0], starts[1, 0] = 0, 0
    found = independent_components(returns, 4, starts)
    assert found.failed.tolist() == [True, True, False]
    assert np.isfinite(found.demixing[2]).all()


def test_tanh_matches_numpy():
    points = np.r_[np.linspace(-30, 30, 2001), 1e-300, 1e300, -np.inf, np.nan]
    np.testing.assert_allclose([tanh(x) for x in points], np.tanh(points), rtol=1e-14)
