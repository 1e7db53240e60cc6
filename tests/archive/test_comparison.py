import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import nextbar
from nextbar import Rule, UserError
from nextbar.cli import main
from nextbar.feeds.sources.simulated import simulate
from nextbar.studies.sweep import all_variants

FORMAT_1 = Path(__file__).parents[1] / "released" / "format_1"
MARKET = simulate(6, 330, seed=1)
KEYS = ("variants", "deflated_sharpe", "pbo", "spa_p_value", "skill")


def run(signal="reversal", data=MARKET, **settings):
    return nextbar.backtest(signal, data, **{"train": 30, "rule": "A"} | settings)


def grid(**settings):
    return nextbar.study("reversal", MARKET, train=30, rule="A,B", k="1..3", jobs=1, **settings)


def statistics(result):
    return {key: result.summary[key] for key in KEYS}


def test_single_runs_get_the_statistics_of_the_same_study(tmp_path):
    study = grid(out=tmp_path / "study")
    runs = [run(rule=rule, k=k, out=tmp_path / "runs" / f"{rule}{k}") for rule in "AB" for k in (1, 2, 3)]
    for given in (runs, tmp_path / "runs", study, tmp_path / "study", [study, runs[0], runs[0].folder]):
        assert statistics(nextbar.compare(given)) == pytest.approx(statistics(study))
    found = nextbar.compare(*runs)
    assert list(found.settings) == ["rule", "k"]
    for name in ("total_return", "sharpe", "luck_p_value", "deflated_sharpe"):
        assert found.results[name].tolist() == pytest.approx(study.results[name].tolist())


def test_identical_runs_count_once():
    found = nextbar.compare(run(), run(k=2), run(seed=5))
    assert found.summary["variants"] == 2 and found.results["same_as"].notna().tolist() == [
        False,
        False,
        True,
    ]


def test_only_the_shared_dates_are_compared():
    early, late = run(end=MARKET.dates[280]), run(k=2, start=MARKET.dates[100])
    found = nextbar.compare(early, late)
    assert found.equity.index.equals(MARKET.dates[100:281])
    shared = early.equity[MARKET.dates[100] :]
    np.testing.assert_allclose(found.equity.iloc[:, 0], shared / shared.iloc[0])
    with pytest.raises(UserError, match="no shared dates"):
        nextbar.compare(run(end=MARKET.dates[90]), late)


def test_returns_are_compounded_over_dates_that_another_run_lacks():
    daily, sparse = run(), run(data=MARKET.frame().iloc[::5], train=6)
    curve = nextbar.compare(daily, sparse).equity.iloc[:, 0]
    np.testing.assert_allclose(curve, daily.equity[sparse.equity.index] / 1e6)


def test_a_ruined_run_does_not_cut_the_others_short():
    class Levered(Rule):
        def weights(self, forecast, past, held):
            return np.where(np.arange(len(forecast)) == 0, 60.0, 0.0)

    sound, ruined = run(), run(rule=Levered, max_leverage=100)
    found = nextbar.compare(ruined, sound)
    assert len(found.equity) == len(sound.equity) > len(ruined.equity)
    assert found.equity.iloc[-1, 0] == 0 and found.summary["best"]["title"] == sound.summary["title"]
    assert nextbar.compare(ruined, run(start=MARKET.dates[300])).summary["variants"] == 2


def test_a_winner_that_looked_ahead_gets_no_claim_of_skill():
    cheat = run(None, forecasts=MARKET.frame("returns").shift(-1).iloc[30:], train=None)
    found = nextbar.compare(run(), cheat).summary
    assert found["deflated_sharpe"] > 0.95 and not found["skill"] and "look-ahead" in found["headline"]


def test_a_study_without_its_tracks_still_counts_every_variant(monkeypatch):
    monkeypatch.setattr(all_variants, "TRACK_CELLS", 1)
    study = grid()
    found = nextbar.compare(study, run(k=2)).summary
    assert found["variants"] == 6 and found["deflated_sharpe"] == pytest.approx(
        study.summary["deflated_sharpe"]
    )
    assert found["pbo"] is None and "every variant's returns" in found["undefined"]["pbo"]


def test_format_1_is_compared():
    found = nextbar.compare(FORMAT_1 / "run", FORMAT_1 / "study").summary
    assert found["variants"] == 10 and 0 < found["deflated_sharpe"] < 1


def test_a_run_counts_the_tries_in_results_and_names_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("one.csv", "other.csv")):
        simulate(4, 200, seed).frame().to_csv(name)

    def said(*words):
        assert main([*words, "--signal", "reversal", "--train", "30", "--rule", "A"]) == 0
        return [line for line in capsys.readouterr().err.splitlines() if "nextbar compare" in line]

    assert "1 try on" in said("--data", "one.csv")[0]
    assert "1 try on" in said("--data", "one.csv")[0]
    assert "1 try on" in said("--data", "other.csv")[0]
    assert not said("--data", "one.csv", "--out", "elsewhere")
    (line,) = said("study", "--data", "one.csv", "--k", "1..3")
    assert "3 different tries" in line
    assert main([*shlex.split(line.partition(": nextbar")[2]), "--json", "--out", "compared"]) == 0
    assert json.loads(capsys.readouterr().out)["variants"] == 3
    with pytest.raises(UserError, match="another kind of result"):
        nextbar.load("compared")


def test_the_page_draws_and_keeps_text_as_text(tmp_path, open_page):
    hostile = run(k=2, out=tmp_path / "<img src=x onerror=alert(1)>")
    nextbar.compare(hostile, grid(), out=tmp_path / "out")
    page = open_page((tmp_path / "out/report.html").read_text(), 390)
    assert page.locator("img").count() == 0 and "<img src=x" in page.inner_text("body")
