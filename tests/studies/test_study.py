import json
import shlex

import numpy as np
import pandas as pd
import pytest

import nextbar
from nextbar import Bars, PluginError, Rule, Signal, UserError
from nextbar.cli import main
from nextbar.feeds.sources.simulated import simulate
from nextbar.studies.analysis import reruns
from nextbar.studies.sweep import all_variants as sweep
from nextbar.studies.sweep import disk_backed as disk_backed
from nextbar.studies.sweep.variant_trader import FIGURES

MARKET = simulate(6, 260, seed=3, late=0.2, gaps=0.01)


def study(signal="reversal", data=MARKET, **settings):
    return nextbar.study(signal, data, **{"train": 30, "jobs": 1} | settings)


def same_figures(row, summary):
    for name in FIGURES:
        expected = summary[name]
        assert pd.isna(row[name]) if expected is None else row[name] == pytest.approx(expected, 1e-12), name


class Fragile(Signal):
    days: int = 1

    def validate(self):
        if self.days == 2:
            raise UserError("days cannot be 2.")

    def predict(self, past):
        return past.returns[-1] * (1 / (self.days - 3))


class Levered(Rule):
    times: float = 1.0

    def weights(self, forecast, past, held):
        return np.where(np.arange(len(forecast)) == 0, self.times, 0.0)


@pytest.fixture
def prices(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate(5, 220, seed=1).frame().to_csv("prices.csv")
    return "prices.csv"


def test_each_row_is_the_single_run_that_its_command_names(prices, capsys):
    variants = [
        {"signal": "ar,random", "rule": "B", "k": 2, "train": [30, 60], "seed": 4, "set": {"ar.lags": 2}},
        {
            "signal": "reversal",
            "rule": "top-bottom",
            "hold_band": 1,
            "rebalance": "weekly",
            "risk_free": 0.03,
        },
        {"signal": "mean", "window": "expanding", "sizing": "inverse-vol", "fill": "next-close", "refit": 5},
    ]
    results = study(None, prices, variants=variants, commission_bps=5).results
    assert results["error"].isna().all()
    assert results["start"].nunique() == results["bars"].nunique() == 1
    assert results["bars"][0] == 220 - 60
    for _, row in results.iterrows():
        assert main([*shlex.split(row["command"])[1:], "--json"]) == 0
        same_figures(row, json.loads(capsys.readouterr().out))


def test_forecasts_are_made_once_for_each_model():
    calls = []

    class Counted(Signal):
        days: int = 1

        def predict(self, past):
            calls.append(self.days)
            return past.returns[-self.days]

    result = study(Counted, rule="A,B", k="1..3", commission_bps=[0, 5], set={"days": [1, 2]})
    assert len(result.results) == 24
    assert sorted(calls) == [1] * 230 + [2] * 230


def test_failures_are_listed_and_the_rest_go_on():
    result = study(Fragile, rule="A", k=[1, 50], train=[30, 9000], set={"days": "1..3"})
    assert result.results["error"].isna().tolist() == [True] + [False] * 11
    assert list(result.returns) == [0]
    causes = " ".join(failure["error"] for failure in result.summary["failures"])
    for cause in ("needs 50 symbols", "Too little history", "days cannot be 2", "ZeroDivisionError"):
        assert cause in causes
    assert "11 variants failed" in repr(result)
    with pytest.raises(PluginError, match="ZeroDivisionError"):
        study(Fragile, rule="A,B", set={"days": 3})


def test_a_ruined_variant_matches_its_single_run_and_ranks_last():
    result = study(rule=Levered, set={"times": [60, 1]}, max_leverage=100)
    single = nextbar.backtest("reversal", MARKET, train=30, rule=Levered(times=60), max_leverage=100)
    assert single.summary["total_return"] == -1
    same_figures(result.results.loc[0], single.summary)
    assert result.summary["best"]["variant"] == 1


def test_given_forecasts_can_vary():
    table = -MARKET.frame("returns").iloc[30:]
    result = study(None, forecasts=[table, -table], rule="A,B")
    assert result.results["forecasts"].tolist() == ["DataFrame"] * 2 + ["DataFrame #2"] * 2
    assert result.summary["distinct"] == 2  # the top of one is the bottom of the other
    same_figures(result.results.loc[1], nextbar.backtest(None, MARKET, forecasts=table, rule="B").summary)


def test_results_on_disk_and_in_small_waves_are_the_same(monkeypatch):
    settings = {"signal": "ar,reversal", "rule": "A,B", "k": "1..3"}
    whole = study(**settings)
    monkeypatch.setattr(disk_backed, "IN_MEMORY", 1000)
    monkeypatch.setattr(sweep, "WAVE_CELLS", 4000)
    spilled = study(**settings)
    assert isinstance(spilled.comparison.sweep.returns, np.memmap)
    assert spilled.summary == whole.summary


def test_a_planted_edge_is_found_and_chosen():
    market = simulate(10, 900, seed=0, autocorrelation=-0.15)
    result = study("reversal,random", market, rule="A,B", k="1..4", set={"days": [1, 10]}, fill="close")
    best, summary = result.summary["best"], result.summary
    assert (best["signal"], best["days"], best["rule"]) == ("reversal", 1, "A")
    assert summary["skill"] and summary["pbo"] < 0.1 and summary["spa_p_value"] < 0.05
    assert set(result.selection["days"][-4:]) == {1}
    assert summary["selection"]["sharpe"] > summary["selection"]["benchmark"]["sharpe"]
    assert summary["forecast_tests"][0]["statistic"] > 0
    assert best["verified_difference"] < 1e-9


def test_a_neutral_edge_is_not_judged_against_a_rising_market():
    market = simulate(20, 800, seed=0, autocorrelation=-0.1, drift=0.6)
    summary = study(data=market, rule="top-bottom", k="2..4", set={"days": 1}).summary
    assert summary["best"]["total_return"] < summary["benchmark"]["total_return"]
    assert summary["spa_p_value"] < 0.05


def test_a_winner_that_saw_the_future_gets_no_claim_of_skill():
    summary = study(None, forecasts=MARKET.frame("returns").shift(-1), rule="A,B", fill="close").summary
    assert summary["deflated_sharpe"] > 0.99 and not summary["skill"]
    assert "look-ahead" in summary["headline"]


def test_drift_is_not_taken_for_skill():
    claims = 0
    for seed in range(8):
        result = study(data=simulate(8, 300, seed, drift=0.8), rule="A,B", k="1..7", set={"days": [1, 5]})
        claims += result.comparison.summary()["skill"]
    assert claims <= 1


@pytest.mark.parametrize("fill", ["close", "next-open"])
def test_selection_equals_a_single_run_that_switches_forecasts(fill):
    settings = {"rule": "A", "k": 2, "fill": fill, "commission_bps": 20}
    result = study("reversal,mean,random", select_every=10, **settings)
    returns, choices = result.returns, result.selection.set_index("date")
    for date, variant in choices["variant"].items():
        assert (returns[:date].mean() / returns[:date].std()).idxmax() == variant
    assert (choices["switch_cost"] > 0).sum() == result.summary["selection"]["switches"] > 0
    chosen = choices["variant"].reindex(result.dates).ffill().dropna()
    rows = [result.forecasts(int(v)).value[result.dates.get_loc(date)] for date, v in chosen.items()]
    table = pd.DataFrame(rows, chosen.index, list(MARKET.symbols))
    single = nextbar.backtest(None, MARKET, forecasts=table, **settings)
    np.testing.assert_allclose(result.equity["selection"].dropna(), single.equity, rtol=1e-12)


def test_selection_does_not_see_later_prices():
    changed = {name: MARKET[name].copy() for name in MARKET.fields}
    for values in changed.values():
        values[180:] *= np.random.default_rng(0).uniform(0.8, 1.2, (80, 6))
    curves = [
        study(data=data, rule="A,B", k="1..3", rebalance=[1, 7], select_every=5)
        .equity["selection"]
        .to_numpy()
        for data in (MARKET, Bars(MARKET.dates, MARKET.symbols, changed))
    ]
    np.testing.assert_array_equal(curves[0][:150], curves[1][:150])
    assert curves[0][-1] != curves[1][-1]


def test_the_breakdowns_agree_with_single_runs():
    result = study("random", rule="A", k=2, seed="0..3")
    summary, best = result.summary, result.results.loc[result.best]
    settings = {"train": 30, "rule": "A", "k": 2, "seed": best["seed"], "start": best["start"]}
    doubled = nextbar.backtest("random", MARKET, **settings, commission_bps=2, slippage_bps=4)
    assert {row["multiple"]: row["sharpe"] for row in summary["by_cost"]}[2] == doubled.summary["sharpe"]
    left_out = summary["without_symbol"][0]
    others = [symbol for symbol in MARKET.symbols if symbol != left_out["symbol"]]
    without = nextbar.backtest("random", MARKET, **settings, symbols=others)
    assert left_out["sharpe"] == pytest.approx(without.summary["sharpe"])
    assert np.prod([1 + row["best"] for row in summary["by_year"]]) - 1 == pytest.approx(best["total_return"])
    assert summary["over_seeds"][0]["median"] == pytest.approx(result.results["sharpe"].median())
    assert np.diff([row["volatility"] for row in summary["by_regime"]]).min() > 0


def test_the_command_writes_a_folder_whose_config_repeats_it(prices, tmp_path, capsys):
    flags = "--signal ar,reversal --rule A,B --k 1..2 --train 30,40 --set ar.lags=1,2 --select-every monthly"
    assert main(["study", *flags.split(), "--data", prices, "--out", "first", "--json"]) == 0
    printed = capsys.readouterr()
    summary = json.loads(printed.out)
    assert printed.err.startswith("Study of 24 variants, from 6 models.")
    assert summary["variants"] == len(pd.read_csv("first/results.csv")) == 24
    assert all(0 <= summary[name] <= 1 for name in ("deflated_sharpe", "pbo", "spa_p_value"))
    assert (
        json.loads((tmp_path / "first/best/summary.json").read_text())["sharpe"] == summary["best"]["sharpe"]
    )
    assert main(["study", "first/config.toml", "--out", "second"]) == 0
    assert "Leaderboard" in capsys.readouterr().out
    for name in ("results.csv", "selection.csv", "config.toml"):
        assert (tmp_path / "first" / name).read_text() == (tmp_path / "second" / name).read_text()


@pytest.mark.parametrize("bars", [31, 32, 100])
@pytest.mark.parametrize("settings", [{"rule": "A,B"}, {"rule": Levered(times=0), "seed": [0, 1]}])
def test_tiny_and_idle_studies_say_what_they_cannot_tell(bars, settings, tmp_path):
    result = study(data=simulate(3, bars), out=tmp_path, **settings)
    summary = json.loads((tmp_path / "summary.json").read_text())
    for name in ("deflated_sharpe", "pbo", "spa_p_value", "selection"):
        assert (summary[name] is None) == (name in summary["undefined"])
    assert ("cannot tell" in repr(result)) == (summary["deflated_sharpe"] is None)


def test_the_report_draws_and_keeps_text_as_text(tmp_path, open_page):
    hostile = "<img src=x onerror=alert(1)>"
    frame = simulate(5, 400).frame().rename(columns={"S00": hostile})
    study("ar,random", frame, rule="A,B", k="1,2,9", seed=[0, 1], out=tmp_path / "out")
    html = (tmp_path / "out/report.html").read_text()
    page = open_page(html, 390)
    assert page.locator(".hm image").count() >= 2
    assert page.locator("img").count() == 0
    text = page.inner_text("body")
    for words in ("Leaderboard", "Spread over seeds", "Chosen on the past", "8 variants failed", "by cost"):
        assert words in text


def test_a_large_universe_leaves_out_only_the_symbols_that_gained_or_lost_most(monkeypatch):
    settings = {"signal": "reversal", "data": simulate(8, 150), "train": 30, "rule": "A", "k": "1,2"}
    every = {row["symbol"]: row for row in nextbar.study(**settings).summary["without_symbol"]}
    monkeypatch.setattr(reruns, "RERUN_CELLS", 1)
    monkeypatch.setattr(reruns, "FEWEST_RERUNS", 3)
    study = nextbar.study(**settings)
    run = study.best_run
    spent = (run.trades["value"] + run.trades["commission"]).groupby(run.trades["symbol"]).sum()
    last = run.positions[run.positions["date"] == run.equity.index[-1]].set_index("symbol")
    profits = (last["weight"] * run.equity.iloc[-1]).sub(spent, fill_value=0)
    tried = {row["symbol"]: row for row in study.summary["without_symbol"]}
    assert len(every) == 8 and tried == {symbol: every[symbol] for symbol in profits.abs().nlargest(3).index}
