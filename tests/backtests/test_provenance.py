"""A config file that is used again says what has changed, and finds its signal."""

import os
import shlex
import subprocess
import sys

import pytest

import nextbar
from nextbar.backtests.config import shell_line

RUN = {"data": "simulated", "symbols": "S00,S01,S02", "start": "2021-06", "jobs": 1}
PLUGIN = """
from pathlib import Path
import nextbar

class Mine(nextbar.Signal):
    def predict(self, past):
        import acme, offsets
        return past.returns[-1] + offsets.OFFSET + float(Path(__file__).with_name("shift.txt").read_text())
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    files = {
        "signals/my_idea.py": PLUGIN,
        "signals/offsets.py": "OFFSET = 0",
        "signals/shift.txt": "0",
        "site-packages/acme.py": "",
        "site-packages/acme.dist-info/METADATA": "Name: acme\nVersion: 1.0",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    sys.modules.pop("acme", None)


def changes(result):
    return [note for note in result.summary["notes"] if "config file" in note]


@pytest.mark.parametrize("call", [nextbar.backtest, nextbar.study])
@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("signals/my_idea.py", "[-1]", "[-2]", "my_idea.py has changed"),
        ("signals/offsets.py", "0", "1", "offsets.py has changed"),
        ("signals/shift.txt", "0", "1", "The final equity has changed"),
        ("site-packages/acme.dist-info/METADATA", "1.0", "2.0", "acme 1.0 is now 2.0"),
    ],
)
def test_what_changed_is_named(project, call, file, old, new, said):
    call("my-idea", out="run", **RUN)
    (project / file).write_text((project / file).read_text().replace(old, new))
    (note,) = changes(call(config="run", jobs=1))
    assert said in note


def test_changed_forecasts_are_named_and_overrides_are_not(project):
    table = nextbar.backtest("mean", **RUN).forecasts
    table.to_csv("given.csv", index=False)
    nextbar.backtest(forecasts="given.csv", out="run", **RUN)
    assert changes(nextbar.backtest(config="run", slippage_bps=50)) == []
    table.assign(forecast=-table["forecast"]).to_csv("given.csv", index=False)
    assert "given.csv has changed" in changes(nextbar.backtest(config="run"))[0]


@pytest.mark.parametrize(
    ("call", "model"),
    [
        (nextbar.backtest, {"signal": "my-idea"}),
        (nextbar.backtest, {"signal": "ensemble", "set": {"members": ["my-idea", "mean"]}}),
        (nextbar.study, {"signal": "my-idea,mean"}),
    ],
)
def test_a_dropped_in_signal_is_found_from_another_folder(project, monkeypatch, call, model):
    first = call(out="run", **model, **RUN)
    monkeypatch.chdir(project / "site-packages")
    again = call(config=project / "run", jobs=1)
    assert again.equity.equals(first.equity) and changes(again) == []
    with pytest.raises(nextbar.UserError, match="Unknown signal"):
        call(**model, **RUN)


def test_commands_suit_both_shells(monkeypatch):
    words = ["a=b,c", "my prices.csv", "[1,2]", "^GSPC", "it's", r"C:\my data\x.csv", ""]
    assert shell_line(words) == r'''a=b,c "my prices.csv" "[1,2]" "^GSPC" "it's" "C:\my data\x.csv" ""'''
    words += ["$close / 2", "`x`", 'say "a"', "end\\", r"\\host\a b"]
    printed = subprocess.check_output(f"printf '%s\\n' {shell_line(words)}", shell=True, text=True)
    assert printed.splitlines() == shlex.split(shell_line(words)) == words
    with monkeypatch.context() as patch:
        patch.setattr(os, "name", "nt")
        line = shell_line(["$close / 2", 'say "a"', "my data\\"])
    assert line == subprocess.list2cmdline(["$close / 2", 'say "a"', "my data\\"])
