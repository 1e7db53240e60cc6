"""`--signal formula`, wherever a signal can go."""

import json
import shlex
import tomllib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import nextbar
from nextbar.cli import main
from nextbar.core.values import pairs
from nextbar.feeds.schedule import plan
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.formula import Formula
from nextbar.signals.walk.levels import READS_LEVELS, reads_levels
from nextbar.signals.walk.walk_forward import forecast

BARS = simulate(8, 700, late=0.2, gaps=0.01)
TEXT = "If($close >= Mean($close, 20), CsDemean(EMA(returns, 30)), -Std(returns, 5))"


@pytest.mark.parametrize(("train", "refit", "jobs"), [(252, 21, 1), (5, 1, 1), (30, "never", 1), (60, 7, 2)])
def test_forecasts_are_the_formulas_values_however_the_bars_are_divided(train, refit, jobs):
    made = forecast(Formula(formula=TEXT), BARS, plan(BARS, train, refit, start="2011-06"), jobs).value
    expected = nextbar.evaluate(TEXT, BARS, start="2011-06").iloc[:, 0].unstack().to_numpy()
    known = ~np.isnan(made)
    assert known.mean() > 0.8
    assert_array_equal(made[known], expected[known])


def test_a_run_starts_once_the_windows_are_full():
    assert Formula(formula="Ref(Mean(close, 300), 20) / close").train == 320
    assert Formula(formula="EMA(returns, 50)").train == 252


def test_today_agrees_with_the_run():
    settings = {"set": {"formula": TEXT}, "rule": "top-bottom", "k": 2}
    last = nextbar.evaluate(TEXT, BARS).loc[BARS.dates[-1]].iloc[:, 0]
    assert_array_equal(nextbar.today("formula", BARS, **settings).table["forecast"][last.index], last)


@pytest.mark.parametrize(
    "text", [TEXT, "GroupDemean(returns)", "Corr(returns, Delta(Log(benchmark), 1), 60)"]
)
def test_it_passes_the_audit(text):
    assert nextbar.check_signal("formula", set={"formula": text}).passed


def test_it_reads_the_runs_benchmark_also_in_an_ensemble():
    text = "close / Ref(close, 9) - benchmark / Ref(benchmark, 9)"
    bars = simulate(6, 300)
    gains = bars.frame() / bars.frame().shift(9)
    expected = gains.sub(gains["S02"], axis=0)[252:].to_numpy()
    alone = nextbar.backtest("formula", bars, set={"formula": text}, benchmark="S02")
    assert_array_equal(alone.record.forecasts.value, expected)
    joined = nextbar.backtest("ensemble", bars, set=f"members=[formula(formula={text})]", benchmark="S02")
    assert_array_equal(np.sign(joined.record.forecasts.value), np.sign(expected))


def test_commas_survive_the_command_line_the_config_file_and_the_recorded_command(tmp_path, capsys):
    def run(words, folder):
        assert main([*words, "--out", str(tmp_path / folder), "--json"]) == 0
        assert tomllib.loads((tmp_path / folder / "config.toml").read_text())["set"]["formula"] == TEXT
        return json.loads(capsys.readouterr().out), (tmp_path / folder / "forecasts.csv").read_text()

    summary, made = run(["--signal", "formula", "--set", f"formula={TEXT},horizon=2", "--start", "2022"], "a")
    assert run(["--config", str(tmp_path / "a")], "b")[1] == made
    assert run(shlex.split(summary["command"])[1:], "c")[1] == made


def test_a_study_takes_a_list_of_formulas(tmp_path):
    texts = [TEXT, "close>=Ref(close, 2)", "close==Max(close, 5)", "Delta(close, 1)!=0"]
    words = ["study", "--signal", "formula", "--set", f"formula={','.join(texts)}", "--start", "2022-06"]
    assert main([*words, "--out", str(tmp_path / "typed")]) == 0
    typed = pd.read_csv(tmp_path / "typed" / "results.csv")
    assert typed["formula"].tolist() == texts
    assert all(f"formula={text}" in shlex.split(line) for text, line in zip(texts, typed["command"]))
    assert nextbar.study(config=tmp_path / "typed").results["formula"].tolist() == texts
    assert nextbar.study("formula", BARS, set={"formula": texts}).results["formula"].tolist() == texts


def test_a_comparison_after_a_comma_starts_no_parameter():
    assert pairs("--set", "a=x,y>=1,y==2,If(y<=3,1,0),b=2") == {"a": "x,y>=1,y==2,If(y<=3,1,0)", "b": "2"}


def test_a_set_is_sent_to_screen():
    with pytest.raises(nextbar.UserError, match="that is 158"):
        Formula(formula="alpha158")


def test_a_claim_of_skill_from_adjusted_levels_is_implausible():
    shocks = np.random.default_rng(0).normal(0, 0.01, (800, 12))
    growth = np.exp(np.cumsum(shocks + np.linspace(0.0015, -0.0015, 12), axis=0))
    close = growth * np.geomspace(0.01, 1000, 12)  # as if the winners had split since
    bars = nextbar.Bars(pd.bdate_range("2010", periods=800), [*"ABCDEFGHIJKL"], {"close": close})
    settings = {"rule": "top-bottom", "k": 4, "train": 20}
    for text in ("-close", "-close / benchmark"):
        assert (
            READS_LEVELS in nextbar.backtest("formula", bars, set={"formula": text}, **settings).analysis.leak
        )
    summary = nextbar.study("formula", bars, set={"formula": ["-close", "returns"]}, **settings).summary
    assert READS_LEVELS in summary["implausible"]
    assert not summary["skill"]
    with pytest.raises(nextbar.CheckFailed, match="level of adjusted prices"):
        nextbar.check_signal("formula", set={"formula": "-close"})


def test_the_1_added_to_a_volume_reads_no_level():
    bars = simulate(200, 60)
    assert not reads_levels(Formula(formula="Corr(close, Log(volume + 1), 5)"), bars, plan(bars, 20, 21), 59)
