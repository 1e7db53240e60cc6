"""Plugins that exit or crash, runs that are killed, and GPUs."""

import os
import subprocess
import sys
import time

import psutil
import pytest

import nextbar
from nextbar.cli import main
from nextbar.core.workers import Workers
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.catalog import SIGNALS
from nextbar.signals.networks.base import gpus_used

WALK = {"data": simulate(3, 60), "train": 10, "refit": 1}
PLUGIN = """
import os, signal, sys, time
import nextbar

class Mine(nextbar.Signal):
    days: int = 1
    device: str = "cpu"

    def {step}(self, past=None):
        {body}

    def predict(self, past):
        return {answer}

class Half(nextbar.Rule):
    size: float = 0.1

    def weights(self, forecast, past, held):
        if self.size == 0.2:
            os._exit(3)
        return [self.size] * 3
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    def write(body="pass", step="fit", answer="past.returns[-self.days]"):
        (tmp_path / "mine.py").write_text(PLUGIN.format(step=step, body=body, answer=answer))
        return str(tmp_path / "mine.py")

    monkeypatch.chdir(tmp_path)
    return write


@pytest.mark.parametrize(
    "parts", [{"answer": "sys.exit()"}, {"body": "sys.exit(0)"}, {"body": "sys.exit()", "step": "validate"}]
)
@pytest.mark.parametrize("command", [["--signal"], ["check"], ["study", "--signal"], ["today", "--signal"]])
def test_exiting_is_a_plugins_error(plugin, capsys, command, parts):
    file = plugin(**parts)
    assert main([*command, file, "--data", "simulated"]) == 1
    assert "SystemExit" in "".join(capsys.readouterr())


def test_variants_that_kill_their_workers_are_listed_and_the_rest_go_on(plugin):
    file = plugin("self.days == 2 and os.kill(os.getpid(), signal.SIGSEGV)")
    settings = {"rule": file, **WALK}
    results = nextbar.study(file, set={"days": "2,3", "size": [0.1, 0.2]}, jobs=2, **settings).results
    errors = results["error"].fillna("").tolist()
    assert [bool(error) for error in errors] == [True, True, False, True]
    assert "Signal mine" in errors[0] and "SIGSEGV" in errors[0] and "memory" not in errors[0]
    assert "Rule half" in errors[3]
    assert (
        results["final_equity"][2]
        == nextbar.backtest(file, set={"days": 3}, jobs=1, **settings).equity.iloc[-1]
    )


def test_workers_end_with_a_run_that_is_killed(plugin, tmp_path):
    file = plugin("open('started', 'w'); time.sleep(100)")
    command = [sys.executable, "-m", "nextbar", "--signal", file, "--data", "simulated", "--jobs", "2"]
    run = psutil.Popen(command, stderr=subprocess.DEVNULL)
    while not (tmp_path / "started").exists():
        assert run.poll() is None
        time.sleep(0.1)
    children = run.children(recursive=True)
    run.kill()
    run.wait()
    for _ in range(300):
        if not (alive := [each for each in children if each.is_running() and each.status() != "zombie"]):
            break
        time.sleep(0.1)
    for each in alive:
        each.kill()
    assert len(children) >= 2 and not alive


@pytest.fixture
def cards(monkeypatch):
    torch = pytest.importorskip("torch")

    def pretend(count):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)

    return pretend


def test_which_signals_use_the_cards(cards):
    cards(2)
    made = [("lstm", {}), ("lstm", {"device": "cpu"}), ("ar", {}), ("ensemble", {"members": ["ar", "nn"]})]
    assert [gpus_used(SIGNALS.create(*each)) for each in made] == [2, 0, 0, 2]


def test_one_card_is_used_by_this_process_alone(cards, plugin):
    cards(1)
    study = nextbar.study(plugin(answer="[os.getpid()] * 3"), set={"device": "auto,cpu"}, jobs=2, **WALK)
    assert set(study.forecasts(0).value.flat) == {os.getpid()}
    assert os.getpid() not in study.forecasts(1).value


def test_each_card_gets_one_process(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    seen = set(Workers(8).map(lambda: (os.environ["CUDA_VISIBLE_DEVICES"], os.getpid()), [()] * 6, gpus=2))
    assert sorted(card for card, _ in seen) == ["2", "5"]
