"""What holds for each of the signals of Golovachev's paper."""

import os
import subprocess
import sys

import numpy as np
import pytest

from nextbar.core.errors import UserError
from nextbar.feeds.bars import Bars
from nextbar.feeds.load import load_data
from nextbar.feeds.schedule import plan
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.catalog import SIGNALS
from nextbar.signals.walk.walk_forward import forecast

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(params=["ar", "haken-pca", "haken-ica", "lm", "lm pca", "lm none"])
def signal(request):
    name, _, preprocess = request.param.partition(" ")
    return SIGNALS.create(name, {"preprocess": preprocess} if preprocess else {})


def run(signal, bars, refit=3, jobs=1):
    return forecast(signal, bars, plan(bars, 80, refit), jobs)


def with_close(bars, close, columns=slice(None)):
    return Bars(
        bars.dates[: len(close)], np.array(bars.symbols)[columns].tolist(), {"close": close[:, columns]}
    )


def test_a_forecast_depends_on_no_other_symbol_and_no_later_bar(signal):
    bars = simulate(35, 130, late=0.3, gaps=0.05)
    whole = run(signal, bars, refit=7).value
    assert np.isfinite(whole[:, :24]).mean() > 0.7
    some = run(signal, with_close(bars, bars.close[:115], [33, 20, 1]), refit=7).value
    np.testing.assert_array_equal(some, whole[:35, [1, 20, 33]])
    changed = bars.close.copy()
    changed[101:] *= np.random.default_rng(0).uniform(0.5, 2, changed[101:].shape)
    np.testing.assert_array_equal(run(signal, with_close(bars, changed), refit=7).value[:21], whole[:21])


def test_a_missing_bar_is_as_if_the_date_did_not_exist(signal):
    bars = simulate(1, 120, gaps=0.1)
    traded = ~np.isnan(bars.close[:, 0])
    dense = Bars(bars.dates[traded], bars.symbols, {"close": bars.close[traded]})
    forecasts = []
    for past in (bars[: np.flatnonzero(traded)[-1] + 1], dense):
        signal.fit(past)
        forecasts.append(signal.predict(past))
    assert len(dense) < len(bars) and forecasts[0] == pytest.approx(forecasts[1], rel=1e-9)


def test_constant_prices_fail_alone_and_are_counted(signal):
    bars = simulate(5, 100)
    close = bars.close.copy()
    close[:, 0], close[:, 1] = 7.0, 1.001 ** np.arange(100)
    result = run(signal, with_close(bars, close))
    assert np.isnan(result.value[:, :2]).all()
    np.testing.assert_array_equal(result.value[:, 2:], run(signal, bars).value[:, 2:])
    assert (result.fits["failed"] == 2).all() and (result.fits["fitted"] == 3).all()
    with pytest.raises(UserError, match="fits failed"):
        run(signal, with_close(bars, close, [0, 1, 2]))


def test_no_skill_on_noise(signal):
    bars = simulate(1, 6000, drift=0)
    signs = np.sign(run(signal, bars, refit=40).value[:-1] * bars.returns[81:])
    assert abs(signs.sum()) < 3 * np.sqrt(signs.size)


def test_a_window_too_short_for_the_model_is_refused(signal):
    bars = simulate(2, 50)
    with pytest.raises(UserError, match="Raise --train"):
        forecast(signal, bars, plan(bars, 2, 1))


def test_workers_give_the_same_forecasts():
    signal, bars = SIGNALS.create("lm"), simulate(3, 120)
    np.testing.assert_array_equal(run(signal, bars, 1, jobs=2).value, run(signal, bars, 1).value)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("ar", {"lags": 0}, "lags must be at least 1 and at most 100"),
        ("ar", {"lags": 10**30}, "lags must be at least 1 and at most 100"),
        ("haken-pca", {"components": 11}, r"components must be from 1 to lags \(10\)"),
        ("haken-ica", {"components": 0}, "components must be"),
        ("haken-pca", {"noise": -1}, "noise must be"),
        ("haken-pca", {"attention": 0}, "attention must be at least"),
        ("haken-pca", {"attention": [1, 2]}, "one for each of 5"),
        ("haken-pca", {"B": -1}, "B / C must be"),
        ("haken-pca", {"C": 0}, "C must be"),
        ("haken-pca", {"readout": "first"}, "last, sum"),
        ("lm", {"hidden": 0}, "hidden must be"),
        ("lm", {"steps": 0}, "steps must be"),
        ("lm", {"lags": 3}, "components must be"),
        ("lm", {"preprocess": "none", "hidden": 50}, "601 weights"),
    ],
)
def test_impossible_parameters_are_refused(name, values, message):
    with pytest.raises(UserError, match=message):
        SIGNALS.create(name, values)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("ar", {}, [-0.00081755, -0.00389767, 0.01304634]),
        ("haken-pca", {"noise": 0}, [0.00569507, -0.03455095, 0.00346496]),
    ],
)
def test_reference_forecasts_on_real_prices(real_data, name, values, expected):
    bars = load_data(real_data / "golovachev30").bars
    schedule = plan(bars, 126, 1, start="2008-11-06", end="2008-11-06")
    forecasts = dict(zip(bars.symbols, forecast(SIGNALS.create(name, values), bars, schedule).value[0]))
    assert [forecasts[symbol] for symbol in ("AAPL", "BAC", "XOM")] == pytest.approx(expected, abs=6e-9)


def test_the_order_of_compilation_changes_no_bit(tmp_path):
    script = """
import sys, nextbar
for name in sys.argv[1:]:
    print(name, nextbar.today(name, "simulated", no_cache=True).table["forecast"].tolist())
"""
    names, printed = ["haken-pca", "haken-ica", "lm"], []
    for order in (names, names[::-1]):
        fresh = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / order[0])}
        output = subprocess.check_output([sys.executable, "-c", script, *order], env=fresh, text=True)
        printed.append(sorted(output.splitlines()))
    assert len(printed[0]) == len(names) and printed[0] == printed[1]
