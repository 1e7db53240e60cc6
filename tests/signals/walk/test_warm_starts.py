import random

import cloudpickle
import numpy as np
import pandas as pd
import pytest

import nextbar
from nextbar import Signal, UserError
from nextbar.core.workers import Workers
from nextbar.feeds.schedule import plan
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.catalog import SIGNALS
from nextbar.signals.walk.refits import attempt_refits
from nextbar.signals.walk.store import Store, stored_walk
from nextbar.signals.walk.walk_forward import block_spans, fitted_on, forecast

MARKET = simulate(3, 160)
SMOOTHED = """
import numpy as np
import nextbar

class Smoothed(nextbar.Signal):
    warm_refits: int = 2
    train, refit, level = 30, 5, None

    def fit(self, past):
        mean = np.nan_to_num(past.returns).mean(axis=0)
        self.level = mean if self.level is None else (self.level + mean) / 2

    def predict(self, past):
        return self.level
"""


class Counts(Signal):
    warm_refits: int = 2
    fits = 0

    def fit(self, past):
        self.fits += 1

    def predict(self, past):
        return np.full(len(past.symbols), float(self.fits))


class Draws(Counts):
    def predict(self, past):
        self.sum = getattr(self, "sum", 0.0) + random.random()
        return super().predict(past) + np.random.rand(3) + self.sum


@pytest.fixture
def smoothed(tmp_path):
    (tmp_path / "smoothed.py").write_text(SMOOTHED)
    return tmp_path / "smoothed.py"


@pytest.mark.parametrize("warm", [0, 1, 2, 20, 10**30])
def test_a_chain_restarts_after_its_warm_refits(warm):
    found = forecast(Counts(warm_refits=warm), MARKET, plan(MARKET, 30, 2)).value[:, 0]
    assert found.tolist() == [row // 2 % (warm + 1) + 1 for row in range(130)]


def test_any_jobs_and_a_resumed_run_give_the_numbers_worked_by_hand(smoothed):
    signal, schedule, expected = SIGNALS.create(smoothed), plan(MARKET, 30, 5), []
    for number, bar in enumerate(range(30, 160, 5)):
        mean = MARKET.returns[bar - 29 : bar + 1].mean(axis=0)
        expected += [(expected[-1] + mean) / 2 if number % 3 else mean] * 5
    assert len(block_spans(signal, MARKET, schedule)) > 1
    with stored_walk(signal, MARKET, schedule, Store(), Workers(1)) as walk:
        walk.through(3)
    with stored_walk(signal, MARKET, schedule, Store(resume=True), Workers(1)) as walk:
        resumed = walk.finish().value
    np.testing.assert_allclose(resumed, expected, rtol=1e-12)
    np.testing.assert_array_equal(forecast(signal, MARKET, schedule, jobs=2).value, resumed)


def test_it_passes_check(smoothed):
    assert nextbar.check_signal(smoothed).passed


def test_a_negative_number_is_refused(smoothed):
    with pytest.raises(UserError, match="warm_refits of smoothed must be at least 0"):
        nextbar.backtest(smoothed, MARKET, set="warm_refits=-1")


@pytest.mark.parametrize(
    ("spec", "values"),
    [
        (Draws, {}),
        (Draws, {"warm_refits": 0}),
        ("ridge", {}),
        ("lstm", {"epochs": 2}),
        ("lstm", {"epochs": 2, "warm_refits": 2}),
    ],
)
def test_a_fit_kept_from_bar_to_bar_gives_the_backtests_forecasts(spec, values):
    if spec == "lstm":
        pytest.importorskip("torch")
    bars, signal, kept, found = MARKET[:56], SIGNALS.create(spec, values), None, []
    for bar in range(40, 56):
        known = bars[: bar + 1]
        block = attempt_refits(signal, known, plan(known, 40, 4), [range(bar, bar + 1)], kept, keep=True)
        kept = block.fitted
        vars(kept.model).update(cloudpickle.loads(cloudpickle.dumps(vars(kept.model))))
        found.append(block.columns["value"][0])
    np.testing.assert_allclose(found, forecast(signal, bars, plan(bars, 40, 4)).value, rtol=1e-12)


def test_a_fit_that_wrote_outside_itself_says_so():
    class Outside(Signal):
        def fit(self, past):
            Outside.level = past.returns[-1]

        def predict(self, past):
            return self.level

    assert not fitted_on(SIGNALS.create(Outside), MARKET, plan(MARKET, 30, 5), 41).whole
    assert fitted_on(SIGNALS.create(Counts), MARKET, plan(MARKET, 30, 5), 41).whole


def test_each_member_of_an_ensemble_keeps_its_own_chain():
    signal = SIGNALS.create("ensemble", {"members": [Counts(warm_refits=n) for n in (0, 1, 2)]})
    schedule = plan(MARKET, 30, 1)
    for number in range(8):
        members = fitted_on(signal, MARKET, schedule, 30 + number).model._models
        assert [member.fits for member in members] == [1, number % 2 + 1, number % 3 + 1]


@pytest.mark.parametrize("name", ["lstm", "dbn"])
def test_a_network_starts_from_the_weights_of_the_fit_before(name):
    pytest.importorskip("torch")
    schedule, values = plan(MARKET, 100, 20), {"epochs": 8, "learning_rate": 1e-9}
    warm, cold = (SIGNALS.create(name, values | {"warm_refits": n}) for n in (1, 0))

    def weights(signal, bar):
        return fitted_on(signal, MARKET, schedule, bar).model._fitted.weights[0].numpy()

    np.testing.assert_allclose(weights(warm, 120), weights(warm, 100), atol=1e-6)
    assert np.abs(weights(cold, 120) - weights(cold, 100)).max() > 0.01
    for head in (100, 140):
        np.testing.assert_array_equal(weights(warm, head), weights(cold, head))


def test_a_symbol_that_lists_inside_a_chain_is_trained_from_scratch():
    pytest.importorskip("torch")
    close = pd.DataFrame(MARKET.close.copy(), MARKET.dates, MARKET.symbols)
    close.iloc[:58, 0] = np.nan
    options = {"train": 50, "refit": 30}
    warm, cold = (
        nextbar.backtest("lstm", close, set={"epochs": 4, "warm_refits": n}, **options) for n in (9, 0)
    )
    first, (ours, theirs) = (
        80,
        (each.model(MARKET.dates[80])._fitted.weights[0].numpy() for each in (warm, cold)),
    )
    assert warm.fits["date"][1] == MARKET.dates[first]
    np.testing.assert_array_equal(ours[0], theirs[0])
    assert not np.allclose(ours[1], theirs[1])


@pytest.mark.parametrize("window", ["rolling", "expanding"])
def test_today_starts_from_the_head_of_its_chain(smoothed, window):
    expected = nextbar.backtest(smoothed, MARKET, window=window).record.forecasts.value
    for bar in (44, 45, 57):
        found = nextbar.today(smoothed, MARKET[: bar + 1], window=window).table["forecast"]
        np.testing.assert_array_equal(found, expected[bar - 30])


def test_a_cluster_gives_the_same_tuned_and_warm_forecasts(smoothed, tmp_path):
    distributed = pytest.importorskip("distributed")
    smoothed.write_text(
        SMOOTHED.replace("return self.level", "return self.sign * self.level\n    sign: int = 1")
    )
    settings = {"tune": "sign=-9..9", "tune_trials": 4, "train": 60}
    here = nextbar.backtest(smoothed, MARKET, jobs=1, **settings)
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, local_directory=tmp_path / "dask", **local
    ) as cluster:
        there = nextbar.backtest(smoothed, MARKET, cluster=cluster.scheduler_address, **settings)
    pd.testing.assert_frame_equal(there.fits, here.fits)
    pd.testing.assert_frame_equal(there.forecasts, here.forecasts)


def test_a_fitted_signal_given_to_a_new_run_cannot_show_skill_on_what_it_learnt_from(smoothed):
    again = nextbar.backtest(nextbar.backtest(smoothed, MARKET).model(), MARKET, rule="long-short").summary
    assert (again["trained_until"], again["skill"]) == (MARKET.date_text(-1), "untested")
