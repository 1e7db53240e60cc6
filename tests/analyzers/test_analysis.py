"""The verdict and its figures, on whole runs."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import nextbar
from nextbar import Forecast, Signal
from nextbar.feeds.sources.simulated import simulate

FREE = {"commission_bps": 0, "slippage_bps": 0, "borrow_bps": 0}


class Follow(Signal):
    """Expects a tenth of the last return to repeat."""

    kind = "return"
    train = 30

    def predict(self, past):
        return past.returns[-1] / 10


class Up(Signal):
    train = 1

    def predict(self, past):
        return np.ones(len(past.symbols))


@pytest.fixture(scope="module")
def trending():
    return simulate(6, 1500, autocorrelation=0.1)


def summary(signal, bars, **settings):
    found = nextbar.backtest(signal, bars, **settings).summary
    json.dumps(found, allow_nan=False)
    for name, value in (found | found["forecast_quality"]).items():
        assert value is not None or name in {
            *found["undefined"],
            "ruined_on",
            "verified_difference",
            "implausible",
            "trained_until",
        }
    assert 2 <= len(found["verdict"]) <= 4
    return found


def test_skill_and_profit_are_separate_statements(trending):
    cheap, dear = (summary(Follow(), trending, rule="long-short", slippage_bps=bps) for bps in (0, 40))
    assert cheap["luck_p_value"] == dear["luck_p_value"] <= 0.01
    assert cheap["verdict"][0] == dear["verdict"][0]
    assert cheap["headline"].startswith("Strong evidence of skill; a profit after costs, ahead of")
    assert dear["headline"] == "Strong evidence of skill; a loss after costs"
    assert cheap["total_return"] > cheap["no_skill_high"] > cheap["no_skill_low"]
    assert cheap["sharpe_low"] < cheap["sharpe"] < cheap["sharpe_high"]


def test_scenarios_equal_runs_on_those_terms(trending):
    settings = {"rule": "A", "k": 2}
    found = summary(Follow(), trending, fill="close", **settings)
    free = summary(Follow(), trending, fill="close", **settings, **FREE)
    assert found["scenarios"]["before_costs"]["total_return"] == pytest.approx(free["total_return"])
    late = summary(Follow(), trending, fill="next-close", **settings)["total_return"]
    # The two book the last bar's trade differently, which is worth a few basis points.
    assert 1 + found["scenarios"]["one_bar_late"]["total_return"] == pytest.approx(1 + late, rel=1e-3)
    third = found["break_even_bps"] / 3
    level = summary(
        Follow(), trending, fill="close", commission_bps=third, slippage_bps=2 * third, **settings
    )
    assert level["total_return"] == pytest.approx(found["matched_benchmark_return"], abs=1e-4)
    assert "signal's own close" in found["verdict"][2] and "no cost" in free["verdict"][2]


@pytest.mark.parametrize("symbols", [1, 4])
@pytest.mark.parametrize("fill", ["close", "next-open", "next-close"])
def test_holding_a_rising_market_is_not_skill(symbols, fill):
    found = summary(Up(), simulate(symbols, 500, drift=0.6), fill=fill, risk_free=0.03)
    assert found["total_return"] > 0
    assert found["luck_p_value"] is None and "the benchmark" in found["undefined"]["luck_p_value"]


def test_stale_opens_are_named(trending):
    frame = trending.frame().stack().rename("close").rename_axis(["date", "symbol"]).reset_index()
    frame["open"] = frame.groupby("symbol")["close"].shift().fillna(frame["close"])
    flattery = summary(Follow(), frame)["verdict"][2]
    assert "stale opens (100%" in flattery and "own close" not in flattery


@pytest.mark.parametrize("sign", [1, -1])
def test_a_forecasts_file_off_by_one_bar_gets_a_warning(trending, sign, tmp_path):
    honest = sign * trending.frame("returns").rolling(5).sum().rename_axis(columns="symbol")
    for shift, skill in ((0, {"strong", "some", "none"}), (-1, {"implausible"})):
        honest.shift(shift).stack().dropna().rename("forecast").to_csv(tmp_path / "forecasts.csv")
        found = summary(None, trending, forecasts=tmp_path / "forecasts.csv")
        assert found["skill"] in skill
    assert "look-ahead" in found["headline"] and "dated by the bar" in found["verdict"][0]


@pytest.mark.parametrize("horizon", [1, 40])
def test_a_plugin_that_reads_the_prices_gets_a_warning(trending, horizon):
    close = trending.frame()
    future = (close.shift(-horizon) / close).rank(axis=1)

    class Cheat(Signal):
        def predict(self, past):
            return future.loc[past.dates[-1]]

    Cheat.horizon = horizon
    found = summary(Cheat(), trending, rule="A")
    assert found["skill"] == "implausible" and "evidence of skill" not in found["headline"]


def test_a_signal_that_may_read_the_open_is_scored_without_a_warning(trending):
    class Gap(Signal):
        next_open = True

        def predict(self, past):
            return np.log(past.next_open / past.close[-1])

    found = summary(Gap(), trending)
    assert found["headline"] == "Scored, but not traded" and found["forecast_quality"]["rank_ic"] > 0.3
    assert "already read" in summary(Gap(), trending, fill="same-open")["verdict"][-1]


def test_the_horizon_decides_which_returns_are_scored(trending):
    class Weekly(Follow):
        horizon = 5

    close = np.log(trending.frame())
    errors = ((close.shift(-5) - close - close.diff() / 10).iloc[30:] ** 2).sum().sum()
    assert summary(Weekly(), trending)["forecast_quality"]["squared_residuals"] == pytest.approx(errors)


def test_classes_and_volatility_are_scored(trending):
    class Full(Signal):
        def predict(self, past):
            weights = 0.9 ** np.arange(100)[::-1]
            variance = 0.8 * weights @ past.returns[-100:] ** 2 / weights.sum() + 0.2 * past.returns[1:].var(
                0
            )
            return Forecast(past.returns[-1], prob_up=0.5 + past.returns[-1], volatility=variance**0.5)

    found = summary(Full(), trending)
    quality = found["forecast_quality"]
    assert quality["accuracy"] == pytest.approx(found["hit_rate"])
    assert quality["qlike"] < quality["qlike_trailing"] and quality["qlike_p_value"] < 0.05
    assert found["undefined"]["r2"] == "the forecasts are scores, not returns"


@pytest.mark.parametrize("bars", [2, 3, 4, 30])
def test_tiny_and_motionless_runs_give_reasons(bars):
    moving = simulate(2, bars).frame()
    for prices in (moving, moving * 0 + 10):
        found = summary(Up(), prices)
        assert found["skill"] == "untested" and found["luck_p_value"] is None


def test_the_luck_test_is_calibrated_and_finds_an_edge():
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "calibration.py"))
    rates = script["false_alarms"](markets=30, years=1)
    assert 0.02 <= rates.mean() <= 0.08
    _, sharpe, found = script["power"](10, 1, "long-short")
    assert 1 < sharpe < 2 and found >= 0.8


def test_the_benchmark_is_held_at_the_exposure_that_the_verdict_states(trending):
    result = nextbar.backtest(Follow(), trending)
    found, market = result.summary, result.account["equal_weights"].pct_change()
    steady = (1 + found["market_exposure"] * market).prod() - 1
    assert found["matched_benchmark_return"] == pytest.approx(steady, rel=0.05)
    assert f"exposure of {found['market_exposure']:.0%}" in found["verdict"][1]


def test_bid_ask_bounce_is_an_edge_only_at_the_same_close():
    close = simulate(20, 800, seed=1).frame()
    close *= 1 + 0.004 * np.random.default_rng(0).choice([-1, 1], close.shape)
    settings = {"rule": "top-bottom", "k": 3, "set": {"days": 1}}
    found, at_close = (summary("reversal", close, fill=fill, **settings) for fill in (None, "close"))
    assert found["skill"] == "none" and "only at the same close" in " ".join(found["verdict"])
    assert found["same_close_luck_p_value"] == at_close["luck_p_value"] < 0.01
    assert found["scenarios"]["same_close"]["total_return"] == pytest.approx(at_close["total_return"])


def test_the_verdict_says_when_ties_decided_the_book():
    returns = simulate(40, 200).frame("returns").iloc[1:]
    coarse, fine = (
        summary(None, simulate(40, 200), forecasts=values, rule="A", k=3)
        for values in (np.sign(returns), returns)
    )
    assert coarse["tied_share"] > 0.9 and "Ties decided" in " ".join(coarse["verdict"])
    assert fine["tied_share"] == 0 and "Ties" not in " ".join(fine["verdict"])
