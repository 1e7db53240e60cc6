"""One fit of each of Golovachev's models against the usual library call, on one thread.

Both sides get the same windows of the sample stocks and the same starting points, and the script stops if
their results disagree. nextbar fits a window's stocks in one batch, as it does in a backtest.
"""

import warnings

import numpy as np
import statsmodels.api as sm
from measure import cpu_seconds, print_race
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import least_squares
from scipy.special import expit
from sklearn.decomposition import PCA, FastICA
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from nextbar.feeds.load import load_data
from nextbar.signals.kernels.ica import independent_components
from nextbar.signals.kernels.lm_training import train_all
from nextbar.signals.kernels.pca import principal_components
from nextbar.signals.linear import autoregress

WINDOW, WINDOWS, LAGS, COMPONENTS, STEPS = 252, 6, 10, 5, 50


def race(job, peer, target, theirs, ours, *batches):
    """Prints a row. `theirs` takes one item of each batch and `ours` a whole batch. Returns both results."""
    items = list(zip(*map(np.concatenate, batches)))
    slow, their_results = cpu_seconds(lambda: [theirs(*item) for item in items])
    fast, our_results = cpu_seconds(lambda: [ours(*batch) for batch in zip(*batches)])
    print_race(job, peer, slow / len(items), fast / len(items), target)
    return their_results, our_results


def autoregression(windows):
    theirs, ours = race(
        "AR(1) fit",
        "statsmodels AutoReg",
        100,
        lambda series: sm.tsa.AutoReg(series, 1).fit().params,
        lambda batch: autoregress(batch, 1),
        windows,
    )
    np.testing.assert_allclose(np.vstack([np.column_stack(fit) for fit in ours]), theirs, atol=1e-12)


def pca(windows):
    theirs, ours = race(
        "PCA fit",
        "scikit-learn PCA",
        10,
        lambda runs, _: PCA(COMPONENTS).fit(runs).components_,
        lambda _, batch: principal_components(batch, LAGS, COMPONENTS).axes,
        sliding_window_view(windows, LAGS, axis=2),
        windows,
    )
    np.testing.assert_allclose(np.abs(np.concatenate(ours)), np.abs(theirs), atol=1e-8)


def ica(windows, rng):
    theirs, ours = race(
        "FastICA fit",
        "scikit-learn FastICA",
        10,
        lambda runs, _, start: FastICA(COMPONENTS, w_init=start).fit(runs),
        lambda _, batch, starts: independent_components(batch, LAGS, starts),
        sliding_window_view(windows, LAGS, axis=2),
        windows,
        rng.standard_normal((*windows.shape[:2], COMPONENTS, COMPONENTS)),
    )
    iterations = np.concatenate([found.iterations for found in ours])
    demixing = np.concatenate([found.demixing for found in ours])
    agree = [
        fit.n_iter_ == count and np.allclose(np.sort(fit.components_, 0), np.sort(rows, 0), atol=1e-3)
        for fit, count, rows in zip(theirs, iterations, demixing)
        if fit.n_iter_ < fit.max_iter
    ]
    assert np.mean(agree) > 0.95  # a long search is chaotic: rounding can send it elsewhere


def scipy_loss(table, start):
    """The same 2-2-1 network and Jacobian in numpy."""
    inputs, targets = np.column_stack([np.ones(table.shape[1]), *table[:-1]]), table[-1]

    def errors(weights):
        units = weights[1:].reshape(2, 4)
        return weights[0] + expit(inputs @ units[:, 1:].T) @ units[:, 0] - targets

    def jacobian(weights):
        units = weights[1:].reshape(2, 4)
        activity = expit(inputs @ units[:, 1:].T)
        slope = activity * (1 - activity) * units[:, 0]
        first, second = slope[:, :1] * inputs, slope[:, 1:] * inputs
        return np.hstack([inputs[:, :1], activity[:, :1], first, activity[:, 1:], second])

    return np.mean(least_squares(errors, start, jacobian, method="lm", max_nfev=STEPS).fun ** 2)


def levenberg_marquardt(windows, rng):
    runs = sliding_window_view(windows, LAGS + 1, axis=2)
    tables = np.stack([runs[..., :-1].sum(axis=3), runs[..., -2], runs[..., -1]], axis=2)
    tables = (tables - tables.mean(axis=3, keepdims=True)) / tables.std(axis=3, keepdims=True)
    theirs, ours = race(
        f"Levenberg-Marquardt fit, {STEPS} steps",
        "SciPy least_squares with a Jacobian",
        10,
        scipy_loss,
        lambda batch, starts: train_all(batch, starts.copy(), STEPS)[2][:, 0],
        np.ascontiguousarray(tables),
        0.5 * rng.standard_normal((*windows.shape[:2], 9)),
    )
    assert np.mean(ours) <= np.mean(theirs)


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    returns = load_data("sample").bars.returns[1:]
    firsts = np.linspace(0, len(returns) - WINDOW, WINDOWS, dtype=int)
    windows = np.array([returns[first : first + WINDOW].T for first in firsts], order="C")
    rng = np.random.default_rng(0)
    with threadpool_limits(1):
        autoregression(windows)
        pca(windows)
        ica(windows, rng)
        levenberg_marquardt(windows, rng)


if __name__ == "__main__":
    main()
