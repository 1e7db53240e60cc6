import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import nextbar
from nextbar import Rule, Signal, StaleData
from nextbar.cli import main
from nextbar.core.folders import cache_folder
from nextbar.journal.records import Journal


class Warm(Signal):
    """Each fit takes a few steps from the weight of the one before, and notes the prices' level."""

    warm_refits = 5
    pooled = True

    def fit(self, past):
        rows = np.nan_to_num(past.returns)
        self.level = past.close[-1].copy()
        self.weight = getattr(self, "weight", 0.0)
        for _ in range(3):
            self.weight += 2 * ((rows[1:] - self.weight * rows[:-1]) * rows[:-1]).sum()

    def predict(self, past):
        return self.weight * past.returns[-1] - 0.01 * np.log(past.close[-1] / self.level)


class Remembering(Rule):
    """Holds a symbol from its best forecast until it is 2% off the price of that day."""

    def weights(self, forecast, past, held):
        entries = vars(self).setdefault("entries", np.full(len(held), np.nan))
        entries[~(np.abs(past.close[-1] / entries - 1) < 0.02)] = np.nan
        best = np.nanargmax(forecast)
        entries[best] = np.fmin(entries[best], past.close[-1, best])
        return ~np.isnan(entries) / 8


STOPS = {"stop_loss": 0.02, "take_profit": 0.05, "trailing_stop": 0.03}
RUNS = {
    "built-in": {
        "signal": "ar",
        "rule": "A",
        "k": 4,
        "hold_band": 2,
        "refit": "monthly",
        "rebalance": "weekly",
    },
    "warm": {"signal": Warm, "rule": "long-short", "refit": 9, "fill": "next-close"},
    "warm network": {"signal": "lstm", "refit": 20, "set": {"warm_refits": 2, "epochs": 2}, "jobs": 1},
    "optimal": {"signal": "ar", "rule": "optimal", "rebalance": 3, "impact": 1.0, **STOPS},
    "own rule": {"signal": "mean", "rule": Remembering, "fill": "close"},
}


def killed(monkeypatch, evening):
    """The run dies when all is written but the last rename."""

    def dying(draft, target):
        if target.parent.name == "evenings":
            shutil.copytree(draft, target.with_name(".nextbar-left") / target.name)
            raise KeyboardInterrupt
        return replace(draft, target)

    replace = Path.replace
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", dying)
        evening()


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("name", RUNS)
def test_sixty_evenings_give_the_backtests_decisions_and_equity(name, make_vendor, tmp_path, monkeypatch):
    if name == "warm network":
        pytest.importorskip("torch")
    exact = name in ("built-in", "warm", "warm network")  # halving a price loses no bit
    vendor = make_vendor() if exact else make_vendor(3.0, 0.02)
    settings, folder = RUNS[name] | {"train": 60, "start": vendor.dates[90]}, tmp_path / "journal"
    for evening in range(60):
        run = lambda: nextbar.today(data=vendor.on(evening), journal=folder, **settings)  # noqa: B023, E731
        if evening in (0, 31):
            killed(monkeypatch, run)
        if evening == 30:
            before = files(folder)
        assert not run().stale
    assert before.items() <= files(folder).items() and not list(folder.rglob(".nextbar-*"))

    record = nextbar.backtest(data=vendor.on(59), **settings).record
    ledger, evenings, tolerance = record.ledger, Journal(folder).evenings(), 0 if exact else 1e-7
    assert [each.stamp for each in evenings] == list(ledger.market.dates[30:])
    assert not any(each.missed or each.changes for each in evenings)

    def laid_out(values):
        return pd.DataFrame(list(values)).reindex(columns=ledger.market.symbols).to_numpy(float, True)

    assert_allclose(
        laid_out(each.table["forecast"] for each in evenings), record.forecasts.value[30:], tolerance
    )
    targets = laid_out(each.state.targets for each in evenings)
    targets[:7, 3] = ledger.targets[30:37, 3]  # not yet in the data
    assert_allclose(targets, ledger.targets[30:], 0, tolerance)
    assert_allclose([each.account["equity"] for each in evenings], ledger.equity[30:], tolerance)
    statuses = {trade["status"] for each in evenings for trade in each.trades}
    assert name != "optimal" or {"stop-loss", "trailing-stop", "take-profit"} <= statuses

    summary = nextbar.review(
        folder, data=vendor.on(59), signal=settings["signal"], rule=settings.get("rule")
    ).summary
    assert (summary["decisions"], summary["checked"], summary["mismatches"]) == (60, 60, [])
    assert summary["revisions"] == 0 and summary["notes"] == []
    assert summary["return"]["live"] == approx(ledger.equity[-1] / ledger.equity[30] - 1)


TOP = {"signal": "reversal", "rule": "A", "k": 2, "train": 60}


def evenings(vendor, folder, numbers, **settings):
    return [nextbar.today(data=vendor.on(n), journal=folder, **TOP | settings) for n in numbers][-1]


SLOW = """
import nextbar

class Slow(nextbar.Signal):
    train, refit = 60, 4

    def fit(self, past):
        print("fit")
        self.seen = 0

    def predict(self, past):
        print("predict")
        self.seen += 1
        return past.returns[-self.seen]
"""


@pytest.fixture
def slow(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW)
    return tmp_path / "slow.py"


def test_the_model_is_kept_and_asked_only_about_new_bars(vendor, tmp_path, slow, capsys):
    calls = []
    for evening in (0, 1, 3, 4, 5):
        decision = evenings(vendor, tmp_path / "j", [evening], signal=slow)
        calls.append(capsys.readouterr().out.split())
    assert calls[1:] == [["predict"], ["predict"] * 2, ["fit", "predict"], ["predict"]]
    assert decision.table["forecast"].equals(nextbar.today(slow, vendor.on(5)).table["forecast"])


MEMORY = {}


class InAGlobal(Rule):
    def weights(self, forecast, past, held):
        MEMORY["calls"] = MEMORY.get("calls", 0) + 1
        return {"S00": MEMORY["calls"] % 7 / 7}


class Unpicklable(Rule):
    def weights(self, forecast, past, held):
        return {"S00": next(vars(self).setdefault("calls", (n for n in range(999)))) % 7 / 7}


@pytest.mark.parametrize("rule", [Remembering, InAGlobal, Unpicklable])
def test_what_was_kept_is_worked_out_again_if_it_cannot_be_read(vendor, tmp_path, rule):
    settings = {"signal": Warm, "rule": rule, "k": None, "refit": 2, "start": vendor.dates[110]}
    for evening in range(5):
        decision = evenings(vendor, tmp_path / "j", [evening], **settings)
        kept = list(cache_folder("journals").rglob("*.*"))
        assert len(kept) == (2 if rule is Remembering else 1)
        for file in kept if evening % 2 else ():
            file.write_bytes(b"cno_such_module\nRule\n.")
    ledger = nextbar.backtest(data=vendor.on(4), **TOP | settings).record.ledger
    assert decision.equity == ledger.equity[-1]
    assert decision.table["target_weight"].tolist() == ledger.targets[-1].tolist()


def test_a_bar_is_decided_once_and_a_missed_one_never(vendor, tmp_path):
    folder = tmp_path / "j"
    first, last = evenings(vendor, folder, [0], fill="close"), evenings(vendor, folder, [3], fill="close")
    missed = [f"{date:%Y-%m-%d}" for date in vendor.dates[121:123]]
    assert Journal(folder).evenings()[-1].missed == missed and "Missed 2 bars" in last.notes[-1]
    assert last.table["shares"].to_numpy() == approx(first.table["shares"] + first.table["order_shares"])
    before = files(folder)
    vendor.table.loc[vendor.table["date"] == last.date, "close"] *= np.linspace(1.1, 0.9, 7)
    again = evenings(vendor, folder, [3], fill="close", k=1, holdings={"cash": 5})
    assert again.stale and again.table.equals(last.table) and "--k was 2 and is 1" in again.notes[-1]
    with pytest.raises(StaleData, match="never filled in"):
        evenings(vendor, folder, [2], fill="close")
    assert files(folder) == before


def test_changed_code_or_settings_begin_a_stretch_and_the_account_goes_on(vendor, tmp_path, slow):
    folder = tmp_path / "j"
    evenings(vendor, folder, [0, 1], signal=slow)
    evenings(vendor, folder, [2], signal=slow, jobs=1, no_cache=True)
    evenings(vendor, folder, [3], signal=slow, k=3, cash=500, start=vendor.dates[123])
    equity = nextbar.backtest(data=vendor.on(3), **TOP | {"signal": slow}).equity.iloc[-1]
    slow.write_text(SLOW.replace("return past", "return -past"))
    evenings(vendor, folder, [4, 5], signal=slow, k=3, cash=500, start=vendor.dates[123])
    found = Journal(folder).evenings()
    assert [each.stretch for each in found] == [1, 1, 1, 2, 3, 3]
    assert "--k was 2 and is 3" in found[3].changes and found[4].changes == ["slow.py has changed"]
    assert found[3].account["equity"] == equity
    assert (folder / "evenings" / found[0].date / "code" / "slow.py").read_text() == SLOW


def test_more_history_does_not_move_the_schedule(vendor, tmp_path):
    later = vendor.on(0).query("date >= '2010-01-06'")
    nextbar.today(data=later, journal=tmp_path / "j", rebalance=2, **TOP)
    assert not evenings(vendor, tmp_path / "j", [1], rebalance=2).rebalance
    assert Journal(tmp_path / "j").evenings()[-1].stretch == 1


def test_a_corrected_close_changes_a_holdings_value_and_a_split_its_shares(vendor, tmp_path):
    held = {"holdings": {"S00": 10, "S01": 10, "cash": 0}, "rebalance": "never"}
    wrong = vendor.on(12)
    wrong.loc[wrong.index[wrong["symbol"] == "S00"][-1], ["close", "adj_close"]] *= 1.05
    nextbar.today(data=wrong, journal=tmp_path / "j", **TOP | held)
    after = evenings(vendor, tmp_path / "j", [13], rebalance="never")
    assert after.table["shares"][["S00", "S01"]].tolist() == approx([10, 20])
    assert after.equity == approx(after.table["price"][["S00", "S01"]] @ [10, 20])


def test_holdings_correct_the_account_and_what_is_not_in_the_data_is_left_alone(vendor, tmp_path):
    folder, settings = tmp_path / "j", {"rebalance": "never", "stop_loss": 0.5}
    paper = evenings(vendor, folder, [0], **settings).table
    owned = paper["shares"].idxmax()
    real = evenings(vendor, folder, [1], holdings={owned: 7, "GOLD": 3, "cash": 100}, **settings)
    assert real.equity == approx(7 * real.table["price"][owned] + 100)
    assert real.table["stop_price"][owned] == approx(paper["stop_price"][owned])
    later = evenings(vendor, folder, [2], **settings)
    assert later.left_alone == real.left_alone == {"GOLD": 3} and "GOLD 3" in later.notes[-2]
    assert later.table["shares"].sum() == approx(7) and "GOLD" not in later.orders["symbol"].tolist()

    without = nextbar.today(data=vendor.on(3).query("symbol != @owned"), journal=folder, **TOP | settings)
    assert without.left_alone == approx({"GOLD": 3, owned: 7}) and without.equity == approx(100)
    back = evenings(vendor, folder, [4], **settings)
    assert back.left_alone == {"GOLD": 3} and back.equity == approx(7 * back.table["price"][owned] + 100)
    assert np.abs(nextbar.review(folder, data=vendor.on(4)).account["return"]).max() < 0.1


def test_a_position_that_the_paper_account_has_stopped_out_is_sold(tmp_path):
    prices = pd.DataFrame({"A": [100, 100, 100, 100, 80, 81.0]}, pd.bdate_range("2024-01-01", periods=6))
    settings = {"train": 1, "rule": "A", "rebalance": "never", "stop_loss": 0.1, "journal": tmp_path / "j"}
    assert nextbar.today("mean", prices[:4], **settings).orders["stop_price"].tolist() == [90]
    orders = nextbar.today("mean", prices, holdings={"A": 5}, **settings).orders
    assert orders[["side", "order_shares"]].to_numpy().tolist() == [["sell", -5]]


def test_exit_statuses_tell_stale_data_from_success(vendor, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def status(table, *more):
        table.to_csv("prices.csv", index=False)
        words = "today --signal reversal --train 60 --data prices.csv --journal j --out out --json"
        return main([*words.split(), *more])

    assert status(vendor.on(0)) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (
        printed.items() <= json.loads(Path("out/summary.json").read_text()).items() and not printed["stale"]
    )
    assert status(vendor.on(0)) == 3 and json.loads(capsys.readouterr().out)["stale"]
    assert status(vendor.on(1)[:-4]) == 3
    assert status(vendor.on(1).query("symbol < 'S05'")) == 3 and "lost 3 symbols" in capsys.readouterr().err
    assert status(vendor.on(1), "--max-age", "4") == 3
    assert status(vendor.on(1), "--max-age", "soon") == status(vendor.on(1), "--journal", "out") == 2
    assert len(Journal("j").names()) == 1
    assert status(vendor.on(1)) == 0


def test_two_runs_at_once_record_one_decision_and_a_killed_one_frees_the_lock(vendor, tmp_path):
    vendor.on(0).to_csv(tmp_path / "prices.csv", index=False)
    (tmp_path / "hangs.py").write_text(SLOW.replace('print("fit")', 'print("fit", flush=True); input()'))

    def start(signal):
        words = (
            f"-m nextbar today --signal {signal} --train 60 --data prices.csv --journal j --jobs 1".split()
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        return subprocess.Popen([sys.executable, *words], cwd=tmp_path, text=True, **pipes)

    with start("hangs.py") as stuck:
        assert "fit\n" in stuck.stderr
        runs = [start("reversal"), start("reversal")]
        waiting = [run.stderr.readline() for run in runs]
        stuck.kill()
    assert all("Waiting for another run" in line for line in waiting)
    assert sorted(run.communicate() and run.returncode for run in runs) == [0, 3]
    assert len(Journal(tmp_path / "j").names()) == 1
