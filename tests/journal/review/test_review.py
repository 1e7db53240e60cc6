import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import spearmanr

import nextbar
from nextbar import UserError
from nextbar.cli import main
from nextbar.feeds.sources.simulated import simulate

SIGNAL = """
import nextbar

class Back(nextbar.Signal):
    train = 20

    def predict(self, past):
        return -past.returns[-1]
"""
BARS = simulate(6, 110, seed=1)
PRICES = BARS.frame().round(2)
DAYS = [BARS.date_text(row) for row in range(100, 110)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("back.py").write_text(SIGNAL)


def keep(days=DAYS[:5], prices=PRICES, **settings):
    for day in days:
        prices[:day].to_csv("prices.csv")
        decision = nextbar.today("back.py", "prices.csv", journal="j", **{"rule": "A", "k": 2} | settings)
    return decision


def causes(prices=None):
    if prices is not None:
        prices.to_csv("prices.csv")
    return {each["date"]: each["cause"] for each in nextbar.review("j").summary["mismatches"]}


def test_a_revised_price_is_named_and_later_bars_and_adjustments_are_no_mismatch():
    best = keep(DAYS[:3]).table["target_weight"].idxmax()
    keep(DAYS[3:5])
    adjusted = PRICES * [1, 1 / 3, 0.987, 7, 1, 0.5]
    assert causes(adjusted) == causes(adjusted.round(2)) == {}
    assert nextbar.review("j").revisions.empty
    adjusted.loc[DAYS[2], best] *= 1.1
    found = causes(adjusted)
    assert found[DAYS[2]] == "revised price" and found.keys() <= set(DAYS[2:4])
    review = nextbar.review("j")
    assert review.mismatches["detail"][0].startswith(f"{best}'s close on {DAYS[2]} was")
    assert (review.revisions["now"] / review.revisions["then"]).tolist() == approx([1.1])


def test_a_revision_before_the_journal_began_is_named():
    best = keep(DAYS[:1]).table["target_weight"].idxmax()
    revised = PRICES.copy()
    revised.loc[BARS.dates[99], best] *= 0.9
    assert causes(revised) == {DAYS[0]: "revised price"}


def test_a_late_bar_is_named():
    late = PRICES.copy()
    late.loc[DAYS[1], PRICES.pct_change().loc[DAYS[1]].idxmin()] = np.nan
    keep(DAYS[:2], late)
    keep(DAYS[2:4])
    assert causes() == {DAYS[1]: "late bar"}


def test_changed_code_is_named_and_changed_settings_are_not_held_against_earlier_evenings():
    keep(DAYS[:2], k=1)
    keep(DAYS[2:3])
    assert causes() == {}
    Path("back.py").write_text(SIGNAL.replace("-past", "past"))
    keep(DAYS[3:5])
    assert causes() == dict.fromkeys(DAYS[:3], "changed code")


def test_what_a_plugin_reads_elsewhere_is_not_blamed_on_the_data(monkeypatch):
    Path("back.py").write_text("import os" + SIGNAL.replace("-past", "float(os.environ['SIGN']) * past"))
    monkeypatch.setenv("SIGN", "1")
    keep(DAYS[:1])
    monkeypatch.setenv("SIGN", "-1")
    assert causes() == {DAYS[0]: "unknown"}


def test_missed_bars_and_corrections_are_no_mismatch_for_a_rule_that_looks_at_holdings():
    keep(DAYS[:1], hold_band=3)
    keep(DAYS[3:4], hold_band=3, holdings={"S00": 5, "S05": 5, "cash": 10})
    keep(DAYS[4:6], hold_band=3)
    summary = nextbar.review("j").summary
    assert (summary["decisions"], summary["mismatches"], summary["missed"]) == (4, [], DAYS[1:3])
    assert summary["recorded_late"] == 3


def test_the_live_figures_are_those_of_the_recorded_forecasts_and_the_account():
    keep()
    review, run = nextbar.review("j"), nextbar.backtest("back.py", "prices.csv", rule="A", k=2)
    returns = PRICES.pct_change().to_numpy()
    ics = [spearmanr(-returns[row], returns[row + 1])[0] for row in range(20, 104)]
    assert review.summary["rank_ic"]["live"] == approx(np.mean(ics[80:]))
    assert review.summary["rank_ic"]["expected"] == approx(np.mean(ics[:80]))
    assert review.summary["return"]["expected"] == approx((run.equity.iloc[80] / 1e6) ** (4 / 80) - 1)
    assert review.summary["turnover"]["live"] == approx(
        np.mean(run.record.ledger["traded"][81:] / run.equity.to_numpy()[80:-1])
    )
    assert review.equity.tolist() == run.equity[80:].tolist() and not review.summary["alarm"]


def test_an_edge_that_turns_raises_the_alarm():
    moves = np.random.default_rng(0).normal(0, 0.01, (140, 8))
    for row in range(1, 140):
        moves[row] += (-0.8 if row <= 120 else 0.9) * moves[row - 1]
    prices = pd.DataFrame(100 * np.exp(moves.cumsum(axis=0)), pd.bdate_range("2024-01-01", periods=140))
    keep(prices.index[120:], prices.add_prefix("S"), fill="close")
    summary = nextbar.review("j").summary
    assert summary["alarm"] and summary["rank_ic"]["status"] == "below" and "Alarm" in summary["headline"]


def test_the_record_opens_without_the_code_or_the_data():
    keep()
    Path("back.py").rename("moved.py")
    summary = nextbar.review("j").summary
    assert (summary["decisions"], summary["checked"]) == (5, 0) and "could not be checked" in summary[
        "headline"
    ]
    assert summary["rank_ic"]["status"] == "within"
    assert nextbar.review("j", signal="moved.py").summary["checked"] == 5
    Path("prices.csv").unlink()
    assert nextbar.review("j", out="out").summary["return"] == summary["return"]


def test_a_journal_of_format_1_opens_and_goes_on():
    stored = Path(__file__).with_name("format_1")
    shutil.copytree(stored / "journal", "j")
    prices = pd.read_csv(stored / "prices.csv")
    summary = nextbar.review("j", data=prices).summary
    assert (summary["decisions"], summary["checked"], summary["mismatches"]) == (2, 2, [])
    settings = {"train": 5, "rule": "A", "k": 2, "stop_loss": 0.02}
    decision = nextbar.today("reversal", prices, journal="j", **settings)
    assert decision.equity == approx(nextbar.backtest("reversal", prices, **settings).equity.iloc[-1])


def test_a_damaged_or_later_journal_is_refused():
    with pytest.raises(UserError, match="not a journal"):
        nextbar.review(".")
    keep(DAYS[:1])
    file = Path("j/evenings", DAYS[0], "decision.json")
    file.write_text(file.read_text().replace('"format": 1', '"format": 9'))
    with pytest.raises(UserError, match="later version"):
        nextbar.review("j")
    file.write_text("{")
    with pytest.raises(UserError, match="no longer as nextbar wrote it"):
        keep(DAYS[1:2])


def test_the_command_and_its_page(capsys, open_page):
    prices = PRICES.rename(columns={"S01": "<b>S01"})
    keep([*DAYS[:2], *DAYS[3:6]], prices)
    prices.loc[DAYS[4], "<b>S01"] *= 0.8
    prices.to_csv("prices.csv")
    Path("fills.csv").write_text(f"date,symbol,shares,price\n{DAYS[1]},S00,5,{PRICES.loc[DAYS[1], 'S00']}\n")
    assert main(["review", "j", "--fills", "fills.csv", "--out", "out", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["decisions"] == 5 and summary["mismatches"] and summary["costs"]["fills"] == 1
    page = open_page(Path("out/report.html").resolve(), 390)
    assert page.locator(".chart").count() == 4 and "<b>S01's close" in page.inner_text("body")
    assert main(["review", "j"]) == 0 and "revised price" in capsys.readouterr().out
