import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.integrate import solve_ivp
from sklearn.decomposition import PCA, FastICA

from nextbar.feeds.bars import Bars
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.haken import HakenICA, HakenPCA, recall, settle
from nextbar.signals.kernels.ica import random_start


def closed_form(library, latest):
    """Reconstruction minus returns: the largest order parameter ends at +1 or -1 and the others at 0."""
    prototypes = library / np.linalg.norm(library, axis=1, keepdims=True)
    order = latest @ np.linalg.pinv(prototypes)
    winner = np.abs(order).argmax()
    return np.sign(order[winner]) * prototypes[winner] * np.linalg.norm(latest) - latest


def own_runs(past):
    return [sliding_window_view(series[~np.isnan(series)], 10) for series in past.returns.T]


def fitted_forecast(signal, past):
    signal.fit(past)
    return signal.predict(past)


def bars_of(returns):
    dates = np.datetime64("2020-01-01") + np.arange(len(returns))
    return Bars(dates, ["A"], {"close": 100 * np.exp(np.cumsum(returns))[:, None]})


@pytest.mark.parametrize(("readout", "read"), [("last", lambda signal: signal[-1]), ("sum", np.sum)])
def test_haken_pca_matches_the_closed_form(readout, read):
    past = simulate(40, 260, late=0.3, gaps=0.05)
    expected = [read(closed_form(PCA(5).fit(runs).components_, runs[-1])) for runs in own_runs(past)]
    np.testing.assert_allclose(fitted_forecast(HakenPCA(noise=0, readout=readout), past), expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_haken_ica_matches_the_closed_form():
    past = simulate(16, 260, gaps=0.05)
    signal = HakenICA(noise=0, components=3)
    quick = signal.fit(past)["ica_iterations"] < 50  # a long search is chaotic
    expected = np.array(
        [
            closed_form(FastICA(3, w_init=start).fit(runs).components_, runs[-1])[-1]
            for runs, start in zip(own_runs(past), random_start(past, 3))
        ]
    )
    assert quick.sum() >= 8
    np.testing.assert_allclose(signal.predict(past)[quick], expected[quick], atol=1e-7)


@pytest.mark.parametrize("likeness", [0, 2])
def test_a_stored_pattern_is_recalled_from_a_noisy_copy(likeness):
    rng = np.random.default_rng(0)
    library = np.linalg.qr(rng.standard_normal((30, 5)))[0].T
    library = library + likeness * library.sum(axis=0)  # at 2, any two have a cosine of 0.96
    library /= np.linalg.norm(library, axis=1, keepdims=True)
    copies = library + 0.03 * rng.standard_normal(library.shape)
    prototypes, adjoints = (np.array([rows] * 5) for rows in (library, np.linalg.pinv(library).T))
    recalled = recall(copies, 0 * copies, prototypes, adjoints, np.ones(5), 1.0, 1.0)
    np.testing.assert_allclose(recalled, library * np.linalg.norm(copies, axis=1, keepdims=True), atol=1e-8)


def test_with_equal_attention_the_largest_wins_from_any_start_and_any_allowed_constants():
    rng = np.random.default_rng(0)
    for _ in range(300):
        attention, c, ratio, size = 10 ** rng.uniform([-3, -3, -2, -8], [3, 3, 2, 3])
        order = size * rng.standard_normal(5)
        expected = np.sign(order) * (np.abs(order) == np.abs(order).max())
        assert settle(order, np.full(5, attention), ratio * c, c)
        np.testing.assert_allclose(order / np.sqrt(attention / c), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("attention", "b", "c", "winner"),
    [([1, 1, 1], 1, 1, 0), ([1, 1, 3], 1, 1, 2), ([1, 1.5, 1], 0.1, 2, 1), ([1, 1.1, 1], 8, 0.5, 0)],
)
def test_the_dynamics_end_where_an_ode_solver_does(attention, b, c, winner):
    def rate(_, x):
        return x * (attention - b * (x @ x - x**2) - c * (x @ x))

    order = np.array([0.7, -0.3, 0.1])
    expected = solve_ivp(rate, (0, 100), order, rtol=1e-9, atol=1e-12).y[:, -1]
    assert settle(order, np.array(attention, dtype=float), float(b), float(c))
    np.testing.assert_allclose(order, expected, atol=1e-7)
    assert np.abs(order).argmax() == winner


def test_attention_can_favour_one_component():
    past = simulate(8, 260)
    favoured = fitted_forecast(HakenPCA(noise=0, attention="[4,1,1,1,1]", C=4), past)
    np.testing.assert_allclose(favoured, fitted_forecast(HakenPCA(noise=0, components=1), past), atol=1e-9)


def test_noise_follows_the_seed_and_only_sways_the_choice_of_prototype():
    past = simulate(200, 100)
    quiet = fitted_forecast(HakenPCA(noise=0), past)
    one, again, other = (fitted_forecast(HakenPCA(noise=0.05), past.seeded(seed)) for seed in (1, 1, 2))
    assert (one == again).all() and not np.allclose(one, other)
    assert 0.5 < np.isclose(one, quiet, atol=1e-8).mean() < 1


@pytest.mark.parametrize("signal", [HakenPCA, HakenICA])
def test_flat_latest_prices_have_no_forecast(signal):
    returns = np.r_[np.random.default_rng(0).normal(0, 0.01, 100), np.zeros(10)]
    assert np.isfinite(fitted_forecast(signal(), bars_of(returns[:-1]))).all()
    assert np.isnan(fitted_forecast(signal(), bars_of(returns))).all()


@pytest.mark.parametrize("signal", [HakenPCA, HakenICA])
def test_a_planted_cycle_is_recalled_from_under_the_noise(signal):
    cycle = 0.02 * np.sin(np.arange(400) * 2 * np.pi / 5)
    bars = bars_of(cycle + np.random.default_rng(0).normal(0, 0.005, 400))
    days = range(300, 400)
    recalled = [fitted_forecast(signal(components=2), bars[: day + 1]) + bars.returns[day] for day in days]
    assert np.corrcoef(np.ravel(recalled), cycle[300:])[0, 1] > 0.8
