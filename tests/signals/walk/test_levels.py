"""Adjusted price levels hold later splits, so a signal must not read them."""

import numpy as np
import pandas as pd
import pytest

import nextbar
from nextbar import CheckFailed, Signal
from nextbar.feeds.sources.simulated import simulate


@pytest.fixture(scope="module")
def adjusted():
    """Every stock is at 100 some years later, as splits see to, so those that are low are the winners."""
    close = simulate(60, 3000, seed=1).frame()
    return (close / close.iloc[-1] * 100)[:1500]


class Cheap(Signal):
    train = 20

    def predict(self, past):
        return -past.close[-1]


class Thin(Signal):
    def predict(self, past):
        return -past.volume[-1]


class DollarChange(Signal):
    def predict(self, past):
        return past.close[-1] - past.close[-5]


def test_a_run_and_a_study_claim_no_skill_for_levels(adjusted):
    run = nextbar.backtest(Cheap, adjusted, rule="A", k=5).summary
    assert run["luck_p_value"] <= 0.05 and run["skill"] == "implausible"
    assert "raw_close" in run["verdict"][0]
    study = nextbar.study(Cheap, adjusted, rule="A", k="4,5", jobs=1).summary
    assert not study["skill"] and "level of adjusted prices" in study["implausible"]


@pytest.mark.parametrize("signal", [Cheap, Thin, DollarChange])
def test_check_fails_a_signal_that_reads_levels(signal):
    with pytest.raises(CheckFailed, match="adjusted prices"):
        nextbar.check_signal(signal)


@pytest.mark.parametrize(
    "predict",
    [
        lambda past: past.close[-1] / past.high[-20:].max(axis=0) + np.log(past.close[-1] * past.volume[-1]),
        lambda past: -past.raw_close[-1],
    ],
)
def test_ratios_money_volume_and_the_days_own_price_pass(predict):
    local = type("Local", (Signal,), {"predict": lambda self, past: predict(past)})
    assert nextbar.check_signal(local).passed


def test_check_on_data_catches_leaks_that_a_few_bars_hide():
    close = simulate(8, 1400).frame()
    coming = close.shift(-5) / close

    class Closure(Signal):
        def predict(self, past):
            return coming.reindex(index=[past.dates[-1]], columns=past.symbols).to_numpy()[0]

    class Featured(Signal):
        def predict(self, past):
            return past["centred"][-1]

    centred = (close.rolling(21, center=True).mean() / close).stack().rename_axis(["date", "symbol"])
    features = pd.DataFrame({"centred": centred}).reset_index()
    for signal, extra in ((Closure, {}), (Featured, {"features": features})):
        with pytest.raises(CheckFailed, match="rank correlation"):
            nextbar.check_signal(signal, close, **extra)
