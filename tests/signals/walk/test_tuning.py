import shlex
from typing import Any

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import nextbar
from nextbar import Signal, UserError
from nextbar.backtests.prepare import prepare
from nextbar.backtests.settings import settings_from
from nextbar.cli import main
from nextbar.core.workers import Workers
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.walk.store import Store, stored_walk

MARKET = simulate(6, 200)
QUICK = {"train": 80, "refit": 40}


def autoregressive(slopes, symbols=6, seed=0):
    returns = np.random.default_rng(seed).normal(0, 0.01, (len(slopes), symbols))
    for row in range(1, len(slopes)):
        returns[row] += slopes[row] * returns[row - 1]
    dates = pd.bdate_range("2020-01-01", periods=len(slopes))
    return pd.DataFrame(100 * np.exp(returns.cumsum(axis=0)), dates, list("ABCDEF")[:symbols])


class Slope(Signal):
    slope: float = 0.0
    other: float = 0.0

    kind = "return"

    def predict(self, past):
        return self.slope * past.returns[-1] + self.other * past.returns[-2]


def values(result):
    return result.record.forecasts.value


def test_the_choice_and_its_score_are_those_worked_out_by_hand():
    """With scikit-learn's ridge, on three splits of the second half, and labels of three bars."""

    class Pooled(Signal):
        alpha: float = 1.0
        kind, horizon = "return", 3

        def fit(self, past):
            self.ridge = Ridge(self.alpha).fit(*self.lagged(past, 1).pooled())

        def predict(self, past):
            return self.ridge.predict(past.returns[-1][:, None])

    close, alphas = autoregressive([0.2] * 200), [0.001, 0.03, 1.0]
    logs = np.log(close)
    inputs, labels = logs.diff().to_numpy(), logs.diff(3).shift(-3).to_numpy()
    fits = nextbar.backtest(Pooled, close, tune={"alpha": alphas}, **QUICK).fits
    for bar, chosen, score in zip((80, 120, 160), fits["tuned.alpha"], fits["tuning.score"], strict=True):
        errors, validated = dict.fromkeys(alphas, 0.0), np.arange(bar - 39, bar - 2)
        for alpha in alphas:
            for split in np.array_split(validated, 3):
                known = slice(bar - 79, split[0] - 2)
                ridge = Ridge(alpha).fit(inputs[known].reshape(-1, 1), labels[known].ravel())
                errors[alpha] += (
                    (ridge.predict(inputs[split].reshape(-1, 1)) - labels[split].ravel()) ** 2
                ).sum()
        assert chosen == min(errors, key=errors.get)
        assert score == pytest.approx(1 - errors[chosen] / (labels[validated] ** 2).sum())


@pytest.mark.parametrize(("by", "symbols"), [("error", 6), ("ic", 6), ("ic", 1)])
def test_it_follows_a_change_of_regime_only_afterwards(by, symbols):
    close = autoregressive([0.6] * 301 + [-0.6] * 200, symbols)
    result = nextbar.backtest(Slope, close, tune="slope=-0.6,0.6", tune_by=by, train=200, refit=100)
    assert result.fits["tuned.slope"].tolist() == [0.6, 0.6, -0.6, -0.6]
    assert result.model(close.index[399]).slope == 0.6
    np.testing.assert_allclose(values(result)[200], -0.6 * np.log(close).diff().iloc[400])


@pytest.mark.parametrize(("signal", "name", "value"), [("ridge", "alpha", 7), ("momentum", "days", 9)])
def test_a_single_value_gives_the_untuned_run(signal, name, value):
    tuned, plain = (
        nextbar.backtest(signal, MARKET, **QUICK, **{how: {name: value}}) for how in ("tune", "set")
    )
    np.testing.assert_array_equal(values(tuned), values(plain))


def test_a_large_space_is_searched_within_its_trials_and_repeats(capfd):
    close, tune = autoregressive([0.5] * 401), ["slope=-1..1:0.01", "other=-1..1:0.01"]
    one, two = (nextbar.backtest(Slope, close, tune=tune, tune_trials=40, train=400, jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one.fits, two.fits)
    assert 20 < one.fits["tuning.tried"][0] <= 40
    assert one.fits.loc[0, ["tuned.slope", "tuned.other"]].tolist() == pytest.approx([0.5, 0], abs=0.2)
    assert one.config["tune"] == {"slope": "-1.0..1.0:0.01", "other": "-1.0..1.0:0.01"}
    assert "study" not in capfd.readouterr().err


def test_a_baseline_gets_a_window_that_suits_its_longest_candidate():
    result = nextbar.backtest("momentum", simulate(3, 700), tune="days=5,300")
    assert (result.config["train"], result.fits["tuning.unscored"].sum()) == (600, 0)
    assert not [note for note in result.summary["notes"] if "--tune" in note]


def test_candidates_that_cannot_be_validated_are_counted():
    result = nextbar.backtest("momentum", MARKET, tune="days=5,60", **QUICK)
    assert result.fits["tuned.days"].tolist() == [5] * 3
    assert any("3 of the 6 trials" in note and "60" in note for note in result.summary["notes"])


def test_formulas_are_tuned_and_get_their_look_back():
    close, formulas = (
        autoregressive([0.5] * 200),
        ["-Log(close / Ref(close, 1))", "Log(close / Ref(close, 1))"],
    )
    result = nextbar.backtest("formula", close, tune={"formula": formulas}, **QUICK)
    assert set(result.fits["tuned.formula"]) == {formulas[1]}
    np.testing.assert_allclose(values(result)[-1], np.log(close).diff().iloc[-1])
    learnt = nextbar.backtest(
        "ridge", close, tune={"inputs": [formulas[1], "close / Ref(close, 30)"]}, **QUICK
    )
    assert learnt.fits["date"][0] == close.index[110]


def test_a_constructor_runs_for_each_candidate_and_derived_values_stay_out_of_the_config():
    class Derived(Slope):
        twice: float | None = None

        def __init__(self, **given):
            super().__init__(**given)
            self.twice = self.twice or 2 * self.slope

    result = nextbar.backtest(Derived, MARKET, tune="slope=1..500", tune_trials=3, **QUICK)
    assert result.model().twice == 2 * result.model().slope
    assert result.config["set"] == {"other": 0.0}


def test_a_warm_fit_continues_only_from_one_with_the_same_choice():
    class Counting(Slope):
        warm_refits, fits = 9, 0

        def fit(self, past):
            self.fits += 1
            return {"fits": self.fits}

    close = autoregressive([0.6] * 301 + [-0.6] * 200)
    result = nextbar.backtest(Counting, close, tune="slope=-0.6,0.6", train=200, refit=100)
    assert result.fits["fits"].tolist() == [1, 2, 1, 2]


def test_its_config_its_command_and_today_repeat_it(tmp_path):
    data, first = tmp_path / "prices.csv", tmp_path / "first"
    autoregressive([0.1] * 200).rename_axis("date").to_csv(data)
    options = {"set": ["estimator=Ridge", "estimator.fit_intercept=false"], "tune": "estimator.alpha=1,1e3"}
    result = nextbar.backtest("sklearn", data, out=first, **options, **QUICK)
    fitted = next(iter(result.model().by_symbol.values())).model
    assert (fitted.fit_intercept, fitted.alpha) == (False, result.fits["tuned.estimator.alpha"].iloc[-1])
    np.testing.assert_array_equal(values(nextbar.backtest(config=first)), values(result))
    assert main([*shlex.split(result.summary["command"])[1:], "--out", str(tmp_path / "again")]) == 0
    assert (tmp_path / "again/fits.csv").read_text() == (first / "fits.csv").read_text()
    np.testing.assert_array_equal(nextbar.today(config=first).table["forecast"], values(result)[-1])
    assert "tune" not in nextbar.backtest(config=first, set="estimator.alpha=3").config
    assert "tune" not in nextbar.backtest("ridge", config=first).config
    assert nextbar.backtest(config=first, tune="lags=1,2").config["tune"].keys() == {
        "lags",
        "estimator.alpha",
    }


def test_a_resumed_run_and_the_cache_tell_one_space_from_another(capfd):
    def walk(tune, stop=False, **options):
        run = prepare(
            settings_from({"signal": "momentum", "data": MARKET, "tune": tune, "train": 80, "refit": 3})
        )
        with stored_walk(run.signal, run.bars, run.schedule, Store(**options), Workers(1)) as walking:
            return walking.through(0) if stop else walking.finish().fits

    walk("days=1,9", stop=True, cache=False)
    resumed = walk("days=1,9", cache=False, resume=True)
    assert "1 of 3 blocks" in capfd.readouterr().err
    pd.testing.assert_frame_equal(resumed, walk("days=1,9"))
    assert set(walk("days=1,7", resume=True)["tuned.days"]) == {1, 7}


def test_a_study_tunes_the_signals_that_have_the_parameter(tmp_path):
    found = nextbar.study(
        "ridge,ar", MARKET, tune={"alpha": np.array([1, 1000])}, out=tmp_path / "s", **QUICK
    )
    single = nextbar.backtest("ridge", MARKET, tune="alpha=1,1000", **QUICK)
    assert found.results["total_return"][0] == pytest.approx(single.summary["total_return"])
    assert ["--tune" in command for command in found.results["command"]] == [True, False]
    again = nextbar.study(data=MARKET, config=tmp_path / "s")
    assert again.results["total_return"].tolist() == found.results["total_return"].tolist()
    both = nextbar.study("ridge", MARKET, variants=[{}, {"tune": "alpha=1,1000"}], **QUICK)
    assert both.summary["varied"] == ["tune"]


@pytest.mark.parametrize(("signal", "tune"), [("ridge", "alpha=1..1000"), (Slope, "slope=-1,1")])
def test_it_passes_check(signal, tune):
    assert nextbar.check_signal(signal, tune=tune, tune_trials=3, train=80).passed


class Silent(Slope):
    days: Any = 1

    def predict(self, past):
        return past.returns[-1] * (1 if len(past) == 80 else np.nan)


@pytest.mark.parametrize(
    ("signal", "settings", "message"),
    [
        ("ridge", {"tune": "alfa=1,2"}, "Did you mean 'alpha'"),
        ("ridge", {"tune": "alpha=-1,2"}, "alpha must be at least 0"),
        ("ridge", {"tune": "alpha="}, "alpha must be a finite number"),
        ("ridge", {"tune": "alpha=1,2", "set": "alpha=3"}, "both set and tuned"),
        ("ridge", {"tune": "horizon=1,2"}, "Vary that in a study"),
        ("ridge", {"tune": "rule.k=1,2"}, "Vary that in a study"),
        ("ridge", {"tune": "label=rank,return"}, "Vary it in a study"),
        ("ridge", {"tune": "inputs=close,Meen(close, 2)"}, "Meen"),
        ("ridge", {"tune": "lags=60,70"}, "no value of --tune works on half of the window"),
        ("ridge", {"tune": "alpha=1,2", "tune_splits": 50}, "leaves 39 for --tune"),
        ("sklearn", {"tune": "estimator.alfa=1,2"}, "alfa"),
        ("momentum", {"tune": "days=1,2", "tune_by": "error"}, "Use --tune-by ic"),
        (Silent, {"tune": "days=1,2"}, "no value of --tune gave forecasts"),
    ],
)
def test_mistakes_are_named(signal, settings, message):
    with pytest.raises(UserError, match=message):
        nextbar.backtest(signal, MARKET, **settings, **QUICK)
