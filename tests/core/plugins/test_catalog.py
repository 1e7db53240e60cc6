"""Every way of handing nextbar a plugin, each with two workers."""

import json
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import nextbar
from nextbar import PluginError, UserError
from nextbar.cli import main
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.catalog import SIGNALS

BARS = simulate(3, 60)
PLUGIN = """
from nextbar import Signal

class Mine(Signal):
    scale: float = 1.0

    def predict(self, past):
        return self.scale * past.returns[-1]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "signals").mkdir()
    return tmp_path


def scale_of(signal, **settings):
    made = nextbar.backtest(signal, BARS, train=10, refit=1, jobs=2, **settings).record.forecasts.value
    return np.unique(np.round(made / BARS.returns[10:], 9)).item()


def test_a_dropped_file_is_found_and_a_broken_one_spoils_only_itself(folder, capsys):
    (folder / "signals" / "my_model.py").write_text(PLUGIN)
    (folder / "signals" / "broken.py").write_text(PLUGIN + "\n1 / 0")
    assert scale_of("my-model", set={"scale": "2"}) == 2
    with pytest.raises(PluginError, match="ZeroDivisionError"):
        SIGNALS.find("broken")
    assert main(["signals"]) == 0
    listing = capsys.readouterr().out
    assert "Cannot be used: ZeroDivisionError" in listing
    assert "scale=1" in listing
    assert set(SIGNALS.sources()) == {*SIGNALS.built_in, "my-model", "broken"}


def test_a_name_clash_is_an_error(folder):
    (folder / "signals" / "ar.py").write_text(PLUGIN)
    with pytest.raises(UserError, match="Two signals are called 'ar'"):
        SIGNALS.find("ar")


def test_each_file_gets_the_helper_modules_beside_it(folder):
    for factor in (3, 4):
        (folder / str(factor)).mkdir()
        (folder / str(factor) / "helper.py").write_text(f"def scale():\n    return {factor}")
        (folder / str(factor) / "model.py").write_text(
            "import helper" + PLUGIN.replace("self.scale", "helper.scale()")
        )
        assert scale_of(f"{factor}/model.py") == factor


def test_a_file_with_two_signals_needs_the_class(folder):
    (folder / "two.py").write_text(PLUGIN + "\nclass Double(Mine):\n    scale = 2.0")
    with pytest.raises(UserError, match="Name one"):
        SIGNALS.find("two.py")
    assert scale_of("two.py:Double") == 2


def test_an_entry_point_of_another_package(folder):
    (folder / "theirs.py").write_text(PLUGIN)
    (folder / "theirs-1.dist-info").mkdir()
    (folder / "theirs-1.dist-info" / "METADATA").write_text("Name: theirs\nVersion: 1")
    (folder / "theirs-1.dist-info" / "entry_points.txt").write_text("[nextbar.signals]\nlast = theirs:Mine")
    command = [
        sys.executable,
        "-m",
        "nextbar",
        "--signal",
        "last",
        "--start",
        "2021",
        "--jobs",
        "2",
        "--json",
    ]
    assert '"title": "last' in subprocess.check_output(
        command, text=True, env=os.environ | {"PYTHONPATH": str(folder)}
    )


def test_a_class_without_a_file_as_in_a_notebook():
    cell = {"__name__": "__main__"}
    exec(PLUGIN, cell)
    assert scale_of(cell["Mine"](scale=5)) == 5


def test_new_writes_a_plugin_that_passes_the_check_and_is_never_overwritten(folder):
    assert main(["new", "my-idea"]) == 0
    assert main(["check", "my-idea"]) == 0
    assert main(["new", "my-idea"]) == main(["new", "signals/my_idea.py"]) == main(["new", "../x"]) == 2


def test_a_rule_from_a_file(folder):
    rule = """
        from nextbar import Rule

        class First(Rule):
            size: float = 0.5

            def weights(self, forecast, past, held):
                return {past.symbols[0]: self.size}
    """
    (folder / "first.py").write_text(textwrap.dedent(rule))
    options = {"train": 10, "rule": "first.py", "verify": True}
    positions = nextbar.backtest("ar", BARS, set={"size": 1.5}, max_leverage=2, **options).positions
    assert set(zip(positions["symbol"], positions["target_weight"])) == {("S00", 1.5)}
    with pytest.raises(UserError, match=r"Rule first, on 2010-01-18.*--max-leverage"):
        nextbar.backtest("ar", BARS, set={"size": 1.5}, **options)


def test_a_plugin_that_cannot_be_pickled_runs_on_one_core(folder, capsys):
    source = (
        PLUGIN.replace("return ", "assert LOCK\n        return ")
        + "\nimport threading\nLOCK = threading.Lock()"
    )
    (folder / "locked.py").write_text(source)
    assert scale_of("locked.py") == 1
    assert "one core" in capsys.readouterr().err


def test_printing_in_a_worker_leaves_the_json_whole(folder):
    (folder / "loud.py").write_text(PLUGIN.replace("return ", "print('hello', flush=True)\n        return "))
    command = [
        sys.executable,
        "-m",
        "nextbar",
        "--signal",
        "loud.py",
        "--start",
        "2021",
        "--jobs",
        "2",
        "--json",
    ]
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["symbols"] == 20
