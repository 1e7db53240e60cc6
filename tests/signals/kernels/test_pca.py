import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.decomposition import PCA

from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.inputs.lags import latest_returns
from nextbar.signals.kernels.eigen import largest_eigenpairs
from nextbar.signals.kernels.pca import principal_components


@pytest.mark.parametrize(("lags", "components"), [(10, 5), (10, 10), (1, 1), (3, 2), (40, 6)])
def test_components_match_scikit_learn(lags, components):
    returns = latest_returns(simulate(6, 300, seed=lags, late=0.5, gaps=0.05), 300)
    found = principal_components(returns, lags, components)
    assert not found.failed.any()
    for series, means, axes, variances in zip(returns, found.means, found.axes, found.variances):
        runs = sliding_window_view(series[~np.isnan(series)], lags)
        reference = PCA(components, svd_solver="full").fit(runs)
        signs = np.sign(reference.components_[:, :1])
        np.testing.assert_allclose(axes, reference.components_ * signs, atol=1e-9)
        np.testing.assert_allclose(variances, reference.explained_variance_ * (1 - 1 / len(runs)), rtol=1e-10)
        np.testing.assert_allclose(means, reference.mean_, atol=1e-15)


def test_runs_that_vary_in_too_few_directions_fail():
    rng = np.random.default_rng(0)
    returns = rng.normal(0, 0.01, (7, 100))
    returns[0] = 0
    returns[1] = np.diff(np.log(1.01 ** np.arange(101)))  # constant but for rounding
    returns[2] = np.sin(np.arange(100))  # two directions
    returns[3] = np.nan
    returns[4, :-4] = np.nan  # no run at all
    returns[5, :-14] = np.nan  # five runs span four directions
    assert principal_components(returns, 10, 5).failed.tolist() == [True] * 6 + [False]


def covariances(count, size):
    """Of every rank and of very different scales, with the awkward ones first."""
    rng = np.random.default_rng(size)
    factors = rng.standard_normal((count, size, size)) * (rng.random((count, 1, size)) < 0.7)
    matrices = factors @ factors.mT * 10.0 ** rng.integers(-20, 20, (count, 1, 1))
    matrices[:4] = 0 * np.eye(size), np.eye(size), np.ones((size, size)), np.eye(size) + 1e-7
    return matrices


@pytest.mark.parametrize("size", [1, 2, 5, 10, 33])
def test_eigenpairs_match_lapack_even_with_repeated_and_zero_eigenvalues(size):
    matrices = covariances(70, size)
    values, vectors = largest_eigenpairs(matrices, size)
    scale = np.trace(matrices, axis1=1, axis2=2)[:, None] + 1e-200
    assert np.abs((values - np.linalg.eigvalsh(matrices)[:, ::-1]) / scale).max() < 1e-12
    assert np.abs(vectors @ vectors.mT - np.eye(size)).max() < 1e-9
    assert np.abs((vectors @ matrices - values[:, :, None] * vectors) / scale[:, None]).max() < 1e-9


def test_eigenpairs_do_not_depend_on_the_batch_to_the_last_bit():
    matrices = covariances(70, 10)
    values, vectors = largest_eigenpairs(matrices, 5)
    for item in range(len(matrices)):
        alone = largest_eigenpairs(matrices[item : item + 1], 5)
        assert (alone[0] == values[item]).all() and (alone[1] == vectors[item]).all()
